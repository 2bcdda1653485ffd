// The clip to clone, from a file or the microphone. It lives in this browser, and the server keeps no file of it.

import { copyOf, request, requestJson } from "./api.js";
import { megabytes } from "./dom.js";
import { replace } from "./history.js";
import { partFields } from "./recipe.js";
import { record } from "./recorder.js";
import { hush, say, sound, state, unsupported, update } from "./state.js";

let queue = Promise.resolve(); // Clips are taken in the order in which they were offered.
let pending = null;
let recording = null;

/** Resolves once the last clip offered has been taken, and rejects if it is refused: no other voice should speak. */
export const clipSettled = () => pending;

/** Check a file, and only if it will do, make it the clip. */
export function offerClip(file) {
  finishRecording();
  return enqueue(() => take(file));
}

export function startRecording(onTick) {
  sound("microphone");
  recording = new AbortController();
  const { signal } = recording;
  say("Opening the microphone. If the browser asks, allow it.");
  const onStart = () => say("Recording. Speak for 3 to 15 seconds, then press Finish.");
  const recorded = record(signal, onStart, onTick).finally(() => hush("microphone"));
  recorded.catch(() => {}); // It is reported in its turn.
  return enqueue(async () => {
    const file = await recorded;
    if (file && signal.reason !== "discard") await take(file, { isOnlyCopy: true });
    else say("Nothing was recorded.");
  });
}

export function finishRecording(reason) {
  recording?.abort(reason);
}

export function discardClip() {
  if (state.sounding === "microphone") return finishRecording("discard");
  replace("Discard", { clip: null, clipPart: null, useClip: false, transcript: "", voiceName: "" });
  say("Discarded the clip.");
}

/** Ask what the model will get, if the clip, its part or its cleaning has changed, or `again` if there was no answer. */
export async function checkClip({ again = false } = {}) {
  const { clip, clipCheck } = state;
  const key = JSON.stringify(query(state.clipPart));
  if (!clip || !state.connected || unsupported("ref_audio")) return;
  if (clipCheck?.clip === clip && clipCheck.key === key && !(again && clipCheck.answer?.wasCutOff)) return;
  const mine = { clip, key };
  update({ clipCheck: mine });
  const asked = { query: { ...query(state.clipPart), peaks: !clip.totalSeconds }, body: clip.file };
  const answer = await requestJson("studio/clip", asked).catch(failure);
  if (state.clipCheck === mine) update(outcome(clip, answer, state.clipPart));
}

/** Exactly what the model will get. */
export async function clipSound() {
  return (await request("studio/clip/sound", { query: query(state.clipPart), body: state.clip.file })).blob();
}

function enqueue(action) {
  const mine = (pending = queue.then(action));
  queue = mine.catch(() => {}).then(() => pending === mine && (pending = null));
  return mine;
}

/** The only copy of a recording is taken unchecked if the server cannot say. `checkClip` asks again. */
async function take(file, { isOnlyCopy = false } = {}) {
  const limit = state.server?.limits.clip_bytes ?? Infinity;
  if (unsupported("ref_audio")) throw new Error(unsupported("ref_audio"));
  if (file.size > limit) {
    throw new Error(`That file is ${megabytes(file.size)}, over the limit of ${megabytes(limit)}. Use a shorter clip.`);
  }
  say(`Checking ${file.name}…`);
  const { clip: old, transcript, voiceName } = state;
  const copy = await copyOf(file);
  const answer = await requestJson("studio/clip", { query: query(null), body: copy }).catch((error) => {
    if (!isOnlyCopy || error.status === 400) throw error;
    return failure(error);
  });
  const clip = { name: file.name, file: copy, totalSeconds: null, peaks: [] };
  // These were the old clip's, unless they have been typed while this one was on its way.
  const stale = Object.entries({ transcript, voiceName }).filter(([key, value]) => old && state[key] === value);
  const cleared = Object.fromEntries(stale.map(([key]) => [key, ""]));
  replace("the new clip", { useClip: true, ...cleared, ...outcome(clip, answer, null) });
  say(`The clip is now ${file.name}.`);
}

const query = (part) => ({ ...partFields(part), clean_reference: state.options.clean_reference ?? true });

const failure = ({ message, status }) => ({ problem: message, wasCutOff: status !== 400 });

/** The changes that the server's answer makes. */
function outcome(known, answer, part) {
  const clip = answer.peaks ? { ...known, totalSeconds: answer.total_seconds, peaks: answer.peaks } : known;
  const clipPart = answer.proposed ? { start: answer.start, duration: answer.duration } : part;
  return { clip, clipPart, clipCheck: { clip, key: JSON.stringify(query(clipPart)), answer } };
}
