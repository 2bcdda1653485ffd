// The one home of the page's state. A panel shows it through `watch`, and changes it through `update`.

/** What the user has set up, as it is before they have. It outlives the tab. */
export const BLANK_DRAFT = {
  text: "",
  textEdited: false, // since it was last replaced as a whole
  document: null, // { name, file, format, encoding, title, titles, texts }, where the last is a Blob of JSON
  chapter: "", // its index, or "" for all of them
  voice: "", // or left to the server, which chooses by the text's language
  voiceFilter: "",
  cast: [], // [name, voice] pairs
  clip: null, // { name, file, totalSeconds, peaks }
  clipPart: null, // { start, duration }, or null to leave it to the server
  useClip: false,
  transcript: "",
  voiceName: "",
  options: {}, // the controls that have been changed, by name
  format: "wav",
  channels: "mono",
};

export const state = {
  ...BLANK_DRAFT,
  otherDrafts: [], // { text, json } of other tabs, and from before the text was replaced
  opening: null, // { file, encoding }, while it is being read or if it was refused for its encoding
  undo: [],
  redo: [],

  server: null, // what `studio/state` last said
  trouble: null, // why the server cannot speak now
  locked: false,
  connected: false, // its engine is ready, and its voices are known
  voices: [],
  book: null,

  takes: [], // newest first
  takesNote: null, // { text, dropped }, where the second has the takes that made room
  storageProblems: { drafts: null, database: null },
  generation: null, // the request in flight
  take: null, // the one in the player
  ticks: 0, // counts up while the player or a request runs, for whatever shows the time
  retaking: null, // { take, index } of the sentence that is being corrected
  playing: "ready", // or "waiting" for sound, "buffering", "playing", "paused", "stopped", "ended"
  sounding: null, // who has the speakers: "take", "voice", "clip", or the "microphone", which needs them silent
  clipCheck: null, // what the model will get of the clip
  message: null, // { text, kind, param }
};

const watchers = [];

/** Call `watcher` now, and whenever one of `keys` changes. */
export function watch(keys, watcher) {
  watchers.push({ keys, watcher });
  watcher();
}

export function update(changes) {
  const changed = Object.keys(changes).filter((key) => changes[key] !== state[key]);
  Object.assign(state, changes);
  touch(...changed);
}

/** Tell the watchers of values that have changed in place, as a take does while it grows. */
export function touch(...changed) {
  for (const { keys, watcher } of [...watchers]) if (keys.some((key) => changed.includes(key))) watcher();
}

/** Resolves once `condition`, which depends on `keys`, holds. */
export async function until(keys, condition) {
  if (condition()) return;
  let entry;
  await new Promise((resolve) => watchers.push((entry = { keys, watcher: () => condition() && resolve() })));
  watchers.splice(watchers.indexOf(entry), 1);
}

export const pick = (keys) => Object.fromEntries(keys.map((key) => [key, state[key]]));

/** Why the engine cannot honour a request's field, if it cannot. */
export const unsupported = (field) => state.server?.engine?.unsupported[field];

/** Give the speakers to `who`. Whoever had them falls silent. */
export function sound(who) {
  if (state.sounding === "microphone") throw new Error("The microphone is on. Finish the recording first.");
  update({ sounding: who });
}

export function hush(who) {
  if (state.sounding === who) update({ sounding: null });
}

export const say = (text) => update({ message: { text, kind: "info" } });

export function complain({ name, message, param }) {
  if (name !== "AbortError") update({ message: { text: message, kind: "error", param } });
}
