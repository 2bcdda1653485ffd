// The page's one state. The user's edits change it through `act`, and other news through `update`.
// What is shown, stored and sent is derived from it. Only the `…-panel.js` files and their helpers touch the document.

import { same } from "./util.js";

const MAX_UNDO_STEPS = 100;

/** What the user has set up, as it is before they have. It is stored, and Undo takes it back. */
export const BLANK_DRAFT = {
  texts: [""], // each chapter's, as edited
  textEdited: false, // since it was last replaced as a whole
  document: null, // { id, name, file, format, encoding, title, titles, originals }, and those last as a Blob, `texts`
  chapter: "", // the index of the one in the text box, or "" for all of them
  part: 0, // which part is to be spoken, of a text that is too long for one request
  voice: "", // its uid, or left to the server, which chooses by the text's language
  voiceFilter: "",
  cast: [], // [role, uid] pairs
  clip: null, // { name, file, totalSeconds, peaks }
  clipPart: null, // { start, duration }, in seconds or as typed, or null to leave it to the server
  useClip: false,
  transcript: "",
  voiceName: "",
  options: {}, // the controls that have been changed, by name
  format: "wav",
  channels: "mono",
};

/** Work in progress, which is stored with the draft but is no step for Undo. */
export const BLANK_UNFINISHED = {
  recordings: [], // { file, at }, until the server has checked them
  retaking: null, // { takeId, span, text } of the sentence that is being corrected
};

const values = {
  ...BLANK_DRAFT,
  ...BLANK_UNFINISHED,
  undo: [],
  redo: [],
  otherDrafts: [], // { text, json } of other tabs, and from before the text was replaced
  messages: {}, // { text, kind, param, button }, by the place on the page that each is about
  inView: {}, // whether each of those places is
  spokenShown: null, // how much of the text as it will be spoken: its "start", or "all"

  server: null, // what `studio/state` last said
  trouble: null, // why the server cannot speak now
  locked: null, // the credentials that it takes, while it refuses ours
  asksLogin: false,
  connected: false, // its engine is ready, and its voices are known
  voices: [],
  damagedVoices: [],
  saved: null, // { uid, from }: the voice last saved, and what from
  undecoded: null, // { file, encoding }, if a file was refused for its encoding

  takes: [], // newest first
  waiting: null, // a press of Generate that has sent no request yet
  generation: null, // the request in flight
  take: null, // the one in the player
  cue: null, // { take, from, requestedAt, whole }: the last call for the player to begin
  playing: "ready", // or "waiting" for sound, "buffering", "playing", "paused", "stopped", "ended"
  ticks: 0, // counts up as the player moves, for whatever shows the time
  sounding: null, // who has the speakers: "take", an audition, or the "microphone", which needs them silent
};

// Reading and watching

const watchers = new Set();
const stale = new Set();
let keysRead = null;
let isNotifying = false;

export const state = new Proxy(values, {
  get: (_, key) => (keysRead?.add(key), values[key]),
  set: () => false,
});

export const pick = (keys) => Object.fromEntries(keys.map((key) => [key, state[key]]));

/** Run `view` now, and whenever a key that it has read changes. Returns the function that ends that. */
export function watch(view) {
  const watcher = { view };
  watchers.add(watcher);
  run(watcher);
  return () => watchers.delete(watcher);
}

/** Give `effect` the value of `select` and the one before, now and whenever it differs. */
export function onChange(select, effect) {
  let last = null;
  return watch(() => {
    const [value, before] = [select(), last];
    if (before && same(value, before.value)) return;
    last = { value };
    noting(null, () => effect(value, before?.value));
  });
}

export async function until(condition) {
  let stop;
  await new Promise((resolve) => (stop = watch(() => condition() && resolve())));
  stop();
}

function run(watcher) {
  try {
    noting((watcher.keys = new Set()), watcher.view);
  } catch (error) {
    reportError(error);
  }
}

function noting(keys, work) {
  const outer = keysRead;
  keysRead = keys;
  try {
    work();
  } finally {
    keysRead = outer;
  }
}

// Changing

export function update(changes) {
  const changed = changedKeys(changes);
  for (const key of changed) values[key] = changes[key];
  touch(...changed);
}

/** Tell the watchers of values that have changed in place, as a take does while it grows. */
export function touch(...keys) {
  for (const watcher of watchers) if (keys.some((key) => watcher.keys.has(key))) stale.add(watcher);
  if (isNotifying) return;
  isNotifying = true;
  for (const watcher of stale) if (stale.delete(watcher) && watchers.has(watcher)) run(watcher);
  isNotifying = false;
}

const changedKeys = (changes) => Object.keys(changes).filter((key) => !same(changes[key], values[key]));

// The user's actions. One that has waited for the server counts from the moment at which it was asked for.

const chosenAt = {};
let lastMoment = 0;
let openStep = null;

export const moment = () => (lastMoment = Math.max(lastMoment + 1, Date.now()));

export const isOvertaken = (key, at) => chosenAt[key] > at;

/** Those of `changes` on which the user has made no choice since `at`. */
export const stillWanted = (at, changes) =>
  Object.fromEntries(Object.entries(changes).filter(([key]) => !isOvertaken(key, at)));

/**
 * One edit, and one step for Undo. With `merges`, it goes on with a step of the same label, as typing does.
 * `revert` takes back what was done besides `changes`, and returns the function that would do that again.
 */
export function act(label, changes, { at = moment(), merges = false, revert } = {}) {
  const earlier = merges && openStep?.label === label ? openStep : null;
  const changed = changedKeys(changes);
  choose(Object.keys(changes), at);
  if (!changed.length && !revert) return;
  const step = { label, before: { ...pick(changed), ...earlier?.before }, revert };
  const steps = earlier ? values.undo.slice(0, -1) : values.undo;
  const isTypedBack = earlier && same(changes[changed[0]], earlier.before[changed[0]]);
  openStep = merges && !isTypedBack ? step : null;
  update({
    ...(isTypedBack ? earlier.before : changes),
    undo: isTypedBack ? steps : [...steps, step].slice(-MAX_UNDO_STEPS),
    redo: [],
    messages: messagesAfter(changes),
  });
}

export const isUnderWay = (label) => openStep?.label === label;

export const undo = () => takeStep("undo", "redo");

export const redo = () => takeStep("redo", "undo");

function takeStep(from, to) {
  if (!values[from].length) return;
  const { label, before, revert } = values[from].at(-1);
  const opposite = { label, before: pick(Object.keys(before)), revert: revert?.() };
  openStep = null;
  choose(Object.keys(before), moment());
  const steps = { [from]: values[from].slice(0, -1), [to]: [...values[to], opposite] };
  update({ ...before, ...steps, messages: messagesAfter(before) });
}

function choose(keys, at) {
  for (const key of keys) chosenAt[key] = Math.max(chosenAt[key] ?? 0, at);
}

// Messages. An "info" goes at the user's next edit. A "warning" or an "error" stays until it is dealt with.

/** What each of a request's fields is derived from, but for the options. */
const SOURCES = {
  input: ["texts", "chapter"],
  voice: ["voice", "cast", "useClip"],
  cast: ["cast"],
  name: ["voiceName"],
  ref_start: ["clipPart"],
  ref_duration: ["clipPart"],
};

/** An error that names a field is dealt with once that is edited. */
function messagesAfter(changes) {
  const field = (param, draft) => SOURCES[param]?.map((key) => draft[key]) ?? draft.options[param];
  const stays = ({ kind, param }) =>
    kind !== "info" && same(field(param, values), field(param, { ...values, ...changes }));
  return Object.fromEntries(Object.entries(values.messages).filter(([, message]) => stays(message)));
}

/** `button` is { label, run }. No text takes the place's message away. */
export function say(place, text, { kind = "info", ...more } = {}) {
  const { [place]: _, ...others } = values.messages;
  update({ messages: text ? { ...others, [place]: { text, kind, ...more } } : others });
}

/** `action` as an event handler that clears a place's message, and shows its own failure there. */
export function reporting(place, action) {
  return async (...args) => {
    say(place, null);
    try {
      await action(...args);
    } catch ({ name, message, param, button }) {
      if (name !== "AbortError") say(place, message, { kind: "error", param, button });
    }
  };
}

// The speakers

/** Give them to `who`. Whoever had them falls silent. */
export function sound(who) {
  checkMicrophone();
  update({ sounding: who });
}

export function hush(who) {
  if (values.sounding === who) update({ sounding: null });
}

export function checkMicrophone() {
  if (values.sounding === "microphone") throw new Error("The microphone is on. Finish the recording first.");
}
