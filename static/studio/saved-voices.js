// What the server's owner can do with voices: save the clip as one, rename one, edit its transcript, and remove it.

import { clipQueries, isCleaned, partFields, usedPart } from "./clip.js";
import { lookAtServer, request, requestJson } from "./server.js";
import { act, isOvertaken, moment, say, state, update } from "./store.js";
import { same } from "./util.js";
import { voiceFor } from "./voices.js";
import { pending, settled } from "./waiting.js";

const VOICES = "proxy/v1/audio/voices";

const savedFrom = () => [state.clip?.file, state.clipPart, isCleaned(), state.transcript, state.voiceName];

/** Whether the server has what the clip's panel shows. */
export const isSaved = () => Boolean(same(state.saved?.from, savedFrom()) && voiceFor(state.saved.uid));

export async function saveVoice() {
  const at = moment();
  await settled(clipQueries);
  if (!state.clip) return;
  const [from, { clip, voiceName: name, transcript }] = [savedFrom(), state];
  const fields = { name, ref_text: transcript.trim(), clean_reference: isCleaned(), ...partFields(usedPart()) };
  if ((fields.replace = await mayTake(name)) === null) return;
  const body = new FormData();
  for (const [field, value] of Object.entries(fields)) if (value !== undefined) body.set(field, value);
  body.set("audio_sample", clip.file, "clip");
  const { uid, notices, name: saved } = await change(VOICES, { body });
  if (!isOvertaken("useClip", at)) act("the choice of voice", { voice: uid, useClip: false }, { at });
  update({ saved: { uid, from } });
  say("save", [`Saved ${saved}.`, ...notices].join(" "));
}

/** Resolves to whether it was done. */
export async function editVoice(uid, name, transcript) {
  const own = async () => {
    await lookAtServer();
    if (!voiceFor(uid)) throw new Error("That voice has been removed.");
    return voiceFor(uid).name;
  };
  const replace = await mayTake(name, await own());
  if (replace === null) return false;
  await change(pathOf(await own()), { method: "PATCH", json: { name, ref_text: transcript.trim(), replace } });
  return true;
}

export async function removeVoice(uid) {
  const at = moment();
  if (!confirm(`Remove the saved voice "${voiceFor(uid).name}"? This cannot be undone.`)) return;
  await lookAtServer(); // Its name may be another's by now.
  const name = voiceFor(uid)?.name;
  if (name) await change(pathOf(name), { method: "DELETE" });
  if (!isOvertaken("voice", at)) act("the choice of voice", { voice: "" }, { at });
  say("voice", name && `Removed ${name}.`);
}

export async function removeDamaged() {
  if (!confirm("Delete the files of the saved voices that cannot be read? This cannot be undone.")) return;
  for (const file of state.damagedVoices) await change(pathOf(file), { method: "DELETE" });
}

const pathOf = (name) => `${VOICES}/${encodeURIComponent(name)}`;

/** Generate waits for it, and so has the voices' new names. What it takes from the list is no news to the user. */
async function change(path, init) {
  const reply = await pending(request(path, init).finally(lookAtServer));
  say("voice", null);
  return reply.json();
}

/** Whether a name must be taken from a voice other than `own`, or null if the user would rather not. */
async function mayTake(name, own) {
  const { taken_by: holder } = await requestJson("studio/voice-name", { query: { name } });
  if (!holder || holder === own) return false;
  const isOurs = state.voices.some((voice) => voice.name === holder && voice.kind === "saved");
  const outcome = isOurs ? "Its recording is destroyed." : "That one is hidden while yours has the name.";
  return confirm(`There is already a voice named "${holder}". Replace it? ${outcome}`) || null;
}
