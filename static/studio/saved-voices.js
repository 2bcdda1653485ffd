// What the server's owner can do with voices: save the clip as one, rename one, edit its transcript, and remove it.

import { request, requestJson } from "./api.js";
import { clipSettled } from "./clip.js";
import { $, bind, onPress, setText } from "./dom.js";
import { chosenVoice, partFields, usesClip } from "./recipe.js";
import { lookAtServer } from "./server.js";
import { pick, say, state, update, watch } from "./state.js";
import { renameVoiceInTakes } from "./takes.js";

const SAVED_FROM = ["clip", "clipPart", "transcript", "voiceName"];

const pathOf = (name) => `proxy/v1/audio/voices/${encodeURIComponent(name)}`;

export function mountSavedVoices() {
  const saveButton = $("#save-voice button");
  bind($("#voice-name"), "voiceName");
  // The panel stays as it is, so that nothing moves under the finger, and the button rests until something changes.
  const markSaved = (isSaved) => {
    saveButton.disabled = isSaved;
    setText(saveButton, isSaved ? "Saved" : "Save voice");
  };
  onPress(saveButton, async () => markSaved(await save()));
  watch([...SAVED_FROM, "voice"], () => markSaved(false));

  $("#edit-voice").onclick = edit;
  onPress($("#remove-voice"), remove);
  watch(["server", "voices", "voice", "voiceFilter", "clip", "useClip"], () => {
    const { can_save: canSave, owner } = state.server ?? {};
    $("#save-voice").hidden = !canSave;
    $("#cannot-save").hidden = Boolean(owner);
    $("#edit-voice").hidden = $("#remove-voice").hidden = usesClip() || !chosenVoice()?.editable;
  });
}

/** Resolves to whether what the panel now shows has been saved. */
async function save() {
  await clipSettled();
  const saved = pick(SAVED_FROM);
  const replace = await mayTake(saved.voiceName);
  if (replace === null) return false;
  say(`Saving ${saved.voiceName}…`);
  const body = new FormData();
  const fields = { name: saved.voiceName, ref_text: saved.transcript.trim(), replace, ...partFields(saved.clipPart) };
  for (const [name, value] of Object.entries(fields)) if (value !== undefined) body.set(name, value);
  body.set("audio_sample", saved.clip.file, "clip");
  const voice = await requestJson("proxy/v1/audio/voices", { body });
  await lookAtServer();
  if (state.clip === saved.clip) update({ voice: voice.name, useClip: false });
  say([`Saved ${voice.name}.`, ...voice.notices].join(" "));
  return SAVED_FROM.every((key) => state[key] === saved[key]);
}

/** Whether a name must be taken from a voice other than `own`, or null if the user would rather not. */
async function mayTake(name, own) {
  const { taken_by: holder } = await requestJson("studio/voice-name", { query: { name } });
  if (!holder || holder === own) return false;
  return confirm(`There is already a voice named "${holder}". Replace it?`) || null;
}

function edit() {
  const { name: oldName, ref_text: transcript } = chosenVoice();
  const dialog = $("#voice-dialog");
  $("#new-name").value = oldName;
  $("#new-transcript").value = transcript ?? "";
  setText($("#voice-problem"), "");
  $("#keep-voice").onclick = () => dialog.close();
  onPress($("#change-voice"), async () => {
    try {
      const replace = await mayTake($("#new-name").value, oldName);
      if (replace === null) return;
      const json = { name: $("#new-name").value, ref_text: $("#new-transcript").value.trim(), replace };
      const { name } = await requestJson(pathOf(oldName), { method: "PATCH", json });
      await lookAtServer();
      update({ voice: name, cast: state.cast.map(([role, voice]) => [role, voice === oldName ? name : voice]) });
      renameVoiceInTakes(oldName, name);
      dialog.close();
      say(name === oldName ? `Changed ${name}.` : `Renamed ${oldName} to ${name}.`);
    } catch (error) {
      setText($("#voice-problem"), error.message);
    }
  });
  dialog.showModal();
}

async function remove() {
  const { name } = chosenVoice();
  if (!confirm(`Remove the saved voice "${name}"? This cannot be undone.`)) return;
  try {
    await request(pathOf(name), { method: "DELETE" });
  } finally {
    await lookAtServer();
  }
  update({ voice: "" });
  $("#voice select").focus();
  say(`Removed ${name}.`);
}
