// Which voice speaks: a preset, a saved voice or the clip.

import { auditionWith } from "./audition.js";
import { clipSound } from "./clip.js";
import { $, listIn, make, onPress, setNotice, setText, setValue } from "./dom.js";
import { send } from "./http.js";
import { readSettings } from "./recipe.js";
import { editVoice, removeDamaged, removeVoice } from "./saved-voices.js";
import { request, unsupported } from "./server.js";
import { act, hush, onChange, state, watch } from "./store.js";
import { counted, same } from "./util.js";
import { AUTOMATIC, chooseVoice, goneFrom, labelOf, nameOf, uidOf, usesClip, voiceFor } from "./voices.js";

const LANGUAGES = new Intl.DisplayNames("en", { type: "language" });
const GROUPS = { preset: "Presets", saved: "Saved voices" };
const THE_CLIP = "\n"; // No voice has this name.

const filled = new WeakMap();

/** Fill a menu with the voices, and choose one. That one is there whatever the filter, and even if it is gone. */
export function fillVoiceMenu(menu, id, noneLabel, { first = [], language: wanted, key = "uid" } = {}) {
  const chosen = voiceFor(id)?.uid ?? id;
  const voices = state.voices.filter(
    ({ uid, language }) => !wanted || !language || language === wanted || uid === chosen,
  );
  const loose = [...first, [noneLabel, ""], ...(id && !voiceFor(id) ? [[labelOf(id), id]] : [])];
  if (!same(filled.get(menu), [loose, voices])) {
    const optionsOf = (kind) =>
      voices.filter((voice) => voice.kind === kind).map((voice) => new Option(voice.label, voice[key]));
    const groups = Object.entries(GROUPS).map(([kind, label]) => make("optgroup", { label }, ...optionsOf(kind)));
    menu.replaceChildren(...loose.map((pair) => new Option(...pair)), ...groups.filter((group) => group.firstChild));
    filled.set(menu, [loose, voices]);
  }
  setValue(menu, voiceFor(id)?.[key] ?? id);
}

export function mountVoicePanel() {
  const [menu, filter] = [$("#voice select"), $("#voice-language")];
  const chosen = () => (usesClip() ? undefined : voiceFor(state.voice));
  menu.onchange = () => {
    if (menu.value === THE_CLIP) return act("the choice of voice", { useClip: true });
    chooseVoice(uidOf(menu.value));
    // The server gets the voice ready meanwhile. Nothing depends on that.
    if (chosen()) send("studio/chosen", { query: { voice: chosen().name }, method: "POST" }).catch(() => {});
  };
  filter.onchange = () => act("the filter", { voiceFilter: filter.value });
  auditionWith($("#preview"), "voice", "voice", async () =>
    usesClip() ? clipSound() : (await request("studio/preview", { query: { voice: chosen().name } })).blob(),
  );
  onChange(
    () => [state.voice, usesClip() && state.clip],
    () => hush("voice"),
  );
  $("#edit-voice").onclick = () => edit(chosen());
  onPress($("#remove-voice"), "voice", () => removeVoice(chosen().uid).then(() => menu.focus()));
  onPress($("#remove-damaged"), "voice", removeDamaged);

  const codes = () => [...new Set(state.voices.map((voice) => voice.language).filter(Boolean))];
  listIn(filter, () => [["All", ""], ...codes().map((code) => [LANGUAGES.of(code), code])]);
  watch(() => {
    const language = codes().includes(state.voiceFilter) ? state.voiceFilter : "";
    const first = state.clip && !unsupported("ref_audio") ? [[`Clone of ${state.clip.name}`, THE_CLIP]] : [];
    setValue(filter, language);
    filter.closest("label").hidden = !codes().length;
    fillVoiceMenu(menu, state.voice, AUTOMATIC, { first, language, key: "name" });
    if (usesClip()) menu.value = THE_CLIP;
    $("#preview").disabled = !usesClip() && !chosen();
    $("#edit-voice").hidden = $("#remove-voice").hidden = !chosen()?.editable;
    $("#damaged").hidden = !state.damagedVoices.length;
    setText($("#damaged span"), `${counted(state.damagedVoices.length, "saved voice")} cannot be read.`);
  });
  watch(() => {
    const settings = readSettings();
    const own = settings.useClip ? `Clone of ${settings.clip.name}` : labelOf(settings.voice);
    const roles = settings.cast.map(([role, id]) => `${role} as ${voiceFor(id) ? nameOf(id) : labelOf(id)}`).join(", ");
    setText($("#speaker span"), roles ? "Speaking: " : "Speaking as: ");
    setText($("#speaker b"), roles ? `${roles}; the rest as ${own}` : own);
    setNotice($("#voice-gone"), goneFrom(settings) && `${goneFrom(settings)} Choose another.`);
  });
}

function edit({ uid, name, ref_text: transcript }) {
  const dialog = $("#voice-dialog");
  $("#new-name").value = name;
  $("#new-transcript").value = transcript ?? "";
  setText($("#voice-problem"), "");
  $("#keep-voice").onclick = () => dialog.close();
  onPress($("#change-voice"), "voice", () =>
    editVoice(uid, $("#new-name").value, $("#new-transcript").value).then(
      (isDone) => isDone && dialog.close(),
      (error) => setText($("#voice-problem"), error.message),
    ),
  );
  dialog.showModal();
}
