// The clip to clone, from a file or the microphone. It lives in this browser, and the server keeps no file of it.

import { sendJson } from "./http.js";
import { record, shrunk } from "./recorder.js";
import { request, requestJson, unsupported } from "./server.js";
import {
  act,
  hush,
  isOvertaken,
  moment,
  onChange,
  reporting,
  say,
  sound,
  state,
  stillWanted,
  update,
} from "./store.js";
import { clock, copyOf, fault, toDataUrl } from "./util.js";
import { pending, query, settled } from "./waiting.js";

const RECORDING = "your recording";

/** What the server calls each file that it has prepared. */
const digests = new WeakMap();
const beingChecked = new WeakSet();
let microphone = null;

export const isCleaned = () => state.options.clean_reference ?? true;

/** What the model will get of the clip, and which part the server proposes if the user has chosen none. */
export const clipCheck = query(
  "clipCheck",
  () => (state.clip && !unsupported("ref_audio") ? [state.clip.file, state.clipPart, isCleaned()] : null),
  ([body, part, clean], signal) =>
    sendJson("studio/clip", { query: { ...fields(part, clean), peaks: false }, body, signal }).then(noteDigest(body)),
);

const noteDigest = (file) => (answer) => {
  digests.set(file, answer.digest);
  return answer;
};

/** These fields with their `ref_audio`, if they have one, turned from a file into a data URL. */
export const inlined = async (json) => ({ ...json, ref_audio: json.ref_audio && (await toDataUrl(json.ref_audio)) });

/** Sending a clip again would take longer than the first sound does. So it is only named, while the server knows it. */
export async function requestSpeech(json, init) {
  const post = (fields) => request("proxy/v1/audio/speech", { ...init, json: fields });
  const digest = digests.get(json.ref_audio);
  try {
    if (digest) return await post({ ...json, ref_audio: digest });
  } catch (error) {
    if (error.param !== "ref_audio") throw error;
  }
  return post(await inlined(json));
}

export const checked = () => (clipCheck.isCurrent && state.clip ? clipCheck.value : undefined);

/** The part that the panel marks. */
export const shownPart = () =>
  state.clipPart ?? (checked() && { start: checked().start, duration: checked().duration });

/** The part that a request names. It is known once `clipQueries` are current. */
export const usedPart = () => (state.clipPart || checked()?.proposed ? shownPart() : null);

export const clipQueries = () => (state.clipPart ? [] : [clipCheck]);

/** Seconds, from a number or as they were typed: "60", "1:00" or "1,5". */
export function secondsOf(typed) {
  const parts = String(typed).replace(",", ".").split(":");
  return parts.reduce((sum, part) => 60 * sum + Number(part), 0);
}

export function partFields(part) {
  const field = (param, typed = "") => {
    if (!Number.isFinite(secondsOf(typed))) throw fault(param, `${param} should be a time, such as 75 or 1:15.`);
    return String(typed).trim() ? secondsOf(typed) : undefined;
  };
  return { ref_start: field("ref_start", part?.start), ref_duration: field("ref_duration", part?.duration) };
}

const fields = (part, clean) => ({ ...partFields(part), clean_reference: clean });

/** The transcript was of the old part, so it goes in the same step. */
export function movePart(clipPart, how) {
  const hadTranscript = Boolean(state.transcript);
  act("the clip's part", { clipPart, transcript: "" }, how);
  if (hadTranscript) say("clip", "The transcript was of the old part, and has been cleared. Undo brings both back.");
}

export function discardClip() {
  if (state.sounding === "microphone") return finishRecording("discard");
  act("Discard", { clip: null, clipPart: null, useClip: false, transcript: "", voiceName: "" });
}

/** Exactly what the model will get. */
export async function clipSound() {
  await settled(clipQueries);
  return (await request("studio/clip/sound", { query: fields(usedPart(), isCleaned()), body: state.clip.file })).blob();
}

/** Check a file, and only if it will do, make it the clip. */
export function offerClip(file, at = moment()) {
  finishRecording();
  return pending(accept(file, file.name, at));
}

async function accept(given, name, at) {
  if (unsupported("ref_audio")) throw new Error(unsupported("ref_audio"));
  say("clip", `Checking ${name}…`);
  const limit = state.server?.limits.clip_bytes ?? Infinity;
  const { file, isCut } = given.size > limit ? await shrunk(given, limit) : { file: await copyOf(given) };
  const clean = isCleaned();
  const value = await requestJson("studio/clip", { query: fields(null, clean), body: file }).then(noteDigest(file));
  if (isOvertaken("clip", at)) {
    const button = { label: "Use it", run: () => offerClip(new File([file], name)) };
    return say("clip", `The clip changed meanwhile, so ${name} was not used.`, { kind: "warning", button });
  }
  const clip = { name, file, totalSeconds: value.total_seconds, peaks: value.peaks };
  update({ clipCheck: { asked: [file, null, clean], value } });
  act("the new clip", { clip, clipPart: null, ...stillWanted(at, { useClip: true, transcript: "" }) }, { at });
  say("clip", isCut && `That file is too large, so this is its first ${clock(clip.totalSeconds)}.`, {
    kind: "warning",
  });
}

export function startRecording(onTick) {
  sound("microphone");
  microphone = new AbortController();
  const [{ signal }, at] = [microphone, moment()];
  say("clip", "Opening the microphone. If the browser asks, allow it.");
  const onStart = () => say("clip", "Recording. Speak for 3 to 15 seconds, then press Finish.");
  const keep = (file) => {
    if (!file || signal.reason === "discard") return say("clip", "Nothing was recorded.");
    update({ recordings: [...state.recordings, { file, at }] });
    return checkRecordings();
  };
  const recorded = record(signal, onStart, onTick).finally(() => hush("microphone"));
  return pending(recorded.then(keep));
}

export const finishRecording = (reason) => microphone?.abort(reason);

/** A recording is the only copy. So it is stored at once, and waits there until the server has judged it. */
function checkRecordings() {
  const check = async ({ file, at }) => {
    const forget = () => update({ recordings: state.recordings.filter((each) => each.file !== file) });
    beingChecked.add(file);
    try {
      await accept(file, RECORDING, at);
      forget();
    } catch (error) {
      if (error.status === 400) forget();
      else Object.assign(error, { message: `${error.message} The recording is kept.`, button });
      throw error;
    } finally {
      beingChecked.delete(file);
    }
  };
  const button = { label: "Try again", run: checkRecordings };
  return Promise.all(
    state.recordings.filter(({ file }) => !beingChecked.has(file)).map((each) => pending(check(each))),
  );
}

export function followClip() {
  clipCheck.follow();
  const canCheck = () => state.connected && !unsupported("ref_audio");
  onChange(canCheck, (can) => can && state.recordings.length && reporting("clip", checkRecordings)());
}
