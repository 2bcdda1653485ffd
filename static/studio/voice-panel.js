// Which voice speaks: a preset, a saved voice or the clip, and in a script, one for each name.

import { request, requestJson } from "./api.js";
import { auditionWith } from "./audition.js";
import { clipSound } from "./clip.js";
import { $, make, onPress, setValue } from "./dom.js";
import { send } from "./http.js";
import {
  AUTOMATIC,
  chosenVoice,
  namesIn,
  readRecipe,
  shownVoices,
  speaker,
  textFields,
  usesClip,
  voiceOf,
} from "./recipe.js";
import { hush, state, unsupported, update, watch } from "./state.js";

const LANGUAGES = new Intl.DisplayNames("en", { type: "language" });
const GROUPS = { preset: "Presets", saved: "Saved voices" };
const THE_CLIP = "\n"; // No voice has this name.

export function mountVoicePanel() {
  const menu = $("#voice select");
  const filter = $("#voice-language");
  menu.onchange = () => {
    if (menu.value === THE_CLIP) return update({ useClip: true });
    update({ voice: menu.value, useClip: false });
    // The server gets the voice ready meanwhile. Nothing depends on that.
    if (state.voice) send("studio/chosen", { query: { voice: state.voice }, method: "POST" }).catch(() => {});
  };
  filter.onchange = () => update({ voiceFilter: filter.value });
  auditionWith($("#preview"), "voice", async () =>
    usesClip() ? clipSound() : (await request("studio/preview", { query: { voice: chosenVoice().name } })).blob(),
  );

  watch(["voices", "voiceFilter"], () => {
    const codes = [...new Set(state.voices.map((voice) => voice.language).filter(Boolean))];
    filter.replaceChildren(new Option("All", ""), ...codes.map((code) => new Option(LANGUAGES.of(code), code)));
    filter.value = codes.includes(state.voiceFilter) ? state.voiceFilter : "";
    filter.closest("label").hidden = !codes.length;
  });
  watch(["server", "voices", "voice", "voiceFilter", "clip", "useClip"], () => {
    hush("voice");
    const clip = state.clip && !unsupported("ref_audio") ? [new Option(`Clone of ${state.clip.name}`, THE_CLIP)] : [];
    menu.replaceChildren(...clip, new Option(AUTOMATIC, ""), ...groups(shownVoices()));
    menu.value = usesClip() ? THE_CLIP : (chosenVoice()?.name ?? "");
    $("#preview").disabled = !usesClip() && !chosenVoice();
  });
  watch(["server", "voices", "voice", "voiceFilter", "clip", "useClip", "text", "cast"], () => {
    const cast = namesIn(state.text)
      .filter(voiceOf)
      .map((name) => `${name} as ${voiceOf(name)}`);
    const shown = cast.length ? `${cast.join(", ")}; the rest as ${speaker()}` : speaker();
    if ($("#speaker b")?.textContent === shown) return;
    $("#speaker").replaceChildren(cast.length ? "Speaking: " : "Speaking as: ", make("b", {}, shown));
  });
  mountCast();
}

function groups(voices) {
  const groupOf = ({ kind }) => GROUPS[kind] ?? GROUPS.preset;
  return Object.values(GROUPS)
    .map((label) => {
      const own = voices.filter((voice) => groupOf(voice) === label);
      return make("optgroup", { label }, ...own.map((voice) => new Option(voice.label, voice.name)));
    })
    .filter((group) => group.childElementCount);
}

function mountCast() {
  let shown = { names: [], voices: null };
  const give = (pairs) => {
    const others = state.cast.filter(([name]) => !pairs.some(([each]) => each.toLowerCase() === name.toLowerCase()));
    update({ cast: [...others, ...pairs] });
  };
  onPress($("#cast-all"), async () => {
    // Voices of the chosen one's language first, or else of the text's, and none twice while others are left.
    const wanted =
      chosenVoice()?.language ?? (await requestJson("studio/pieces", { json: textFields(readRecipe()) })).language;
    const taken = shown.names.map(voiceOf);
    const rank = ({ name, language }) => 2 * (language !== wanted) + taken.includes(name);
    const voices = [...state.voices].sort((one, other) => rank(one) - rank(other));
    give(shown.names.filter((name) => !voiceOf(name)).map((name, index) => [name, voices[index % voices.length].name]));
  });

  watch(["text", "voices", "cast"], () => {
    const names = state.voices.length ? namesIn(state.text) : [];
    if (shown.voices !== state.voices || names.join("\n") !== shown.names.join("\n")) {
      shown = { names, voices: state.voices };
      const field = (name) => {
        const onchange = ({ target }) => give([[name, target.value]]);
        const menu = make("select", { onchange }, new Option("None", ""), ...groups(state.voices));
        return make("label", { className: "field" }, make("span", { dir: "auto" }, name), menu);
      };
      $("#cast-names").replaceChildren(...names.map(field));
    }
    $("#cast").hidden = !names.length;
    $("#cast-all").disabled = names.every(voiceOf);
    document.querySelectorAll("#cast select").forEach((menu, index) => setValue(menu, voiceOf(names[index])));
  });
}
