// The list of takes: which stay, within what budget, and how each change to it is stored and can be undone.

import { storedTakes } from "./database.js";
import { record } from "./history.js";
import { show } from "./playback.js";
import { state, touch, update } from "./state.js";
import { store } from "./storage.js";
import { Take } from "./take.js";

export const MAX_TAKES = 20; // besides those that are kept
export const BUDGET_BYTES = 2 ** 30;

const unstored = new WeakSet();

export const isStored = (take) => !unstored.has(take);

/** Their sound, and the clips that they were made with. */
export function bytesOf(takes) {
  const blobs = new Set(takes.flatMap(({ blocks, recipe }) => [...blocks, recipe.clip?.file]));
  return [...blobs].reduce((sum, blob) => sum + (blob?.size ?? 0), 0);
}

/** The take that is next to make room, if the list is nearly full. */
export function nextToGo() {
  const loose = state.takes.filter((take) => !take.isKept);
  return loose.length >= MAX_TAKES || bytesOf(state.takes) > 0.8 * BUDGET_BYTES ? loose.at(-1) : undefined;
}

/** Bring the list into line with what is stored, which another tab may have changed. */
export async function loadTakes() {
  const before = state.takes;
  const stored = (await storedTakes()).filter(
    ({ id, blocks }) => id !== state.generation?.take.id && blocks.every(Boolean),
  );
  if (state.takes !== before) return loadTakes();
  const takes = stored.map((fields) => {
    const known = before.find(({ id, blocks }) => id === fields.id && blocks.length === fields.blocks.length);
    return known ? Object.assign(known, fields) : new Take(fields);
  });
  update({ takes: newestFirst([...takes, ...before.filter((take) => !isStored(take) && !takes.includes(take))]) });
}

/** Store what has come of a take, so that a reload or a crash does not lose it. */
export async function checkpoint(take) {
  take.settle();
  if (!take.frames || bytesOf([take, ...state.takes]) > BUDGET_BYTES) return;
  if (await store({ put: [take], isUnfinished: true })) take.moveToDisk();
}

/** List a new take. The oldest that are not kept make room for it, if that would be enough. */
export function addTake(take) {
  const kept = state.takes.filter((each) => each.isKept);
  const loose = state.takes.filter((each) => !each.isKept);
  const mayFit = bytesOf([take, ...kept]) <= BUDGET_BYTES;
  const dropped = [];
  while (loose.length >= MAX_TAKES || (mayFit && bytesOf([take, ...kept, ...loose]) > BUDGET_BYTES)) {
    dropped.push(loose.pop());
  }
  exchange(dropped, [take]);
  if (dropped.length)
    update({ takesNote: { text: `Removed ${dropped.map(quoted).join(", ")} to make room.`, dropped } });
}

/** Bring back the takes that have just made room, and keep them. */
export function putBack() {
  const { dropped } = state.takesNote;
  for (const take of dropped) take.isKept = true;
  exchange([], dropped);
}

export function removeTake(take) {
  record("the take's removal", exchange([take], []));
  update({ takesNote: { text: `Removed ${quoted(take)}.` } });
}

/** Put an edited take in its original's place. `alongside` is another change, to be undone with it. */
export function reviseTake(original, edited, alongside) {
  const both = (one, other) => () => both(one(), other());
  record("the retake", both(exchange([original], [edited]), alongside));
}

export function keepTake(take, isKept) {
  // Else a browser that is short of disk may clear the site's storage. Plain HTTP has no such request.
  if (isKept) navigator.storage?.persist().catch(() => {});
  take.isKept = isKept;
  touch("takes");
  if (isStored(take)) store({ put: [take] });
}

export function renameVoiceInTakes(oldName, name) {
  for (const take of state.takes) take.renameVoice(oldName, name);
  store({ put: state.takes.filter(isStored) });
}

/** Returns the function that takes it back. */
function exchange(leaving, coming) {
  const takes = newestFirst([...coming, ...state.takes.filter(({ id }) => !leaving.some((take) => take.id === id))]);
  const fits = bytesOf(takes.filter((take) => coming.includes(take) || isStored(take))) <= BUDGET_BYTES;
  const mark = (stored) => coming.forEach((take) => (stored ? unstored.delete(take) : unstored.add(take)));
  mark(fits);
  store(fits ? { put: coming, remove: leaving } : { remove: [...leaving, ...coming] }).then((worked) => {
    mark(fits && worked);
    touch("takes");
    if (fits && worked) coming.forEach((take) => take.moveToDisk());
  });
  update({ takes, takesNote: null });
  if (leaving.includes(state.take)) show(coming[0] ?? null);
  return () => exchange(coming, leaving);
}

const newestFirst = (takes) => takes.sort((one, other) => other.madeAt - one.madeAt);

function quoted({ recipe }) {
  const characters = [...recipe.text.slice(0, 100).trim()];
  return `“${characters.slice(0, 40).join("")}${characters.length > 40 ? "…" : ""}”`;
}
