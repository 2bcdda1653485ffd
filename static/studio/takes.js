// The list of takes: which stay, within what budget, and how each change to it is stored and can be undone.

import { storedTakes } from "./database.js";
import { store } from "./storage.js";
import { act, say, state, touch, update } from "./store.js";
import { Take } from "./take.js";
import { clamp, counted, quoted, sleep } from "./util.js";

export const MAX_TAKES = 20; // besides those that are kept
export const BUDGET_BYTES = 2 ** 30;

const unstored = new WeakSet();
let changes = 0;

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
  const before = changes;
  const stored = await storedTakes();
  if (changes > before) return loadTakes();
  const whole = stored.filter(({ id, blocks }) => id !== state.generation?.take.id && blocks.every(Boolean));
  const takes = whole.map((fields) => {
    const known = state.takes.find(({ id, blocks }) => id === fields.id && blocks.length === fields.blocks.length);
    return known ? Object.assign(known, fields) : new Take(fields);
  });
  list([...takes, ...state.takes.filter((take) => !isStored(take) && !takes.includes(take))]);
}

/** Keep what is stored of a take ahead of what can have been heard, so that a reload or a crash loses none of that. */
export async function storeAsItComes(generation) {
  const { take } = generation;
  while (take.isOpen) {
    if (take.seconds === take.settledSeconds) await take.change();
    else {
      await checkpoint(take);
      const aheadSeconds = take.settledSeconds - generation.elapsedSeconds + take.meters.firstAudioSeconds;
      await sleep(clamp(Math.max(aheadSeconds / 2, take.seconds / 100), 0.2, 2)); // A long take is slower to write.
    }
  }
}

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
  const leaving = [];
  while (loose.length >= MAX_TAKES || (mayFit && bytesOf([take, ...kept, ...loose]) > BUDGET_BYTES)) {
    leaving.push(loose.pop());
  }
  exchange(leaving, [take]);
  if (!leaving.length) return;

  const dropped = [...leaving, ...(state.messages.room?.dropped ?? [])].slice(0, Math.max(MAX_TAKES, leaving.length));
  const run = () => {
    for (const each of dropped) each.isKept = true;
    exchange([], dropped);
  };
  const which = dropped.length > 1 ? counted(dropped.length, "old take") : quoted(dropped[0].recipe.text);
  say("room", `Removed ${which} to make room.`, { kind: "warning", button: { label: "Undo, and keep", run }, dropped });
}

export function removeTake(take) {
  const swap = (leaving, coming) => (exchange(leaving, coming), () => swap(coming, leaving));
  act("the take's removal", {}, { revert: swap([take], []) });
}

/** Put one version of a take in place of another, or beside it if that is kept. Returns what takes that back. */
export function revise(old, next) {
  const isShown = state.take?.id === old.id;
  exchange(
    state.takes.filter(({ id, isKept }) => id === old.id && !isKept),
    [next],
  );
  if (isShown) update({ take: next });
  return () => revise(next, old);
}

/** It is no step for Undo, which so never takes the mark off. */
export function keepTake(take, isKept) {
  // Else a browser that is short of disk may clear the site's storage. Plain HTTP has no such request.
  if (isKept) navigator.storage?.persist().catch(() => {});
  take.isKept = isKept;
  list(state.takes);
  if (isStored(take)) store({ put: [take] });
}

function exchange(leaving, coming) {
  const staying = state.takes.filter(({ id }) => ![...leaving, ...coming].some((take) => take.id === id));
  const fits = bytesOf([...coming, ...staying.filter(isStored)]) <= BUDGET_BYTES;
  const mark = (stored) => coming.forEach((take) => (stored ? unstored.delete(take) : unstored.add(take)));
  mark(fits);
  store(fits ? { put: coming, remove: leaving } : { remove: [...leaving, ...coming] }).then((worked) => {
    mark(fits && worked);
    touch("takes");
    if (fits && worked) coming.forEach((take) => take.moveToDisk());
  });
  list([...coming, ...staying]);
}

const newestFirst = (one, other) =>
  other.madeAt - one.madeAt || other.isEdited - one.isEdited || one.id.localeCompare(other.id);

/** The player follows its take by its id, unless that is one which is not listed yet. */
function list(takes) {
  const { take } = state;
  const shown = state.takes.includes(take) ? (takes.find(({ id }) => id === take.id) ?? null) : take;
  changes++;
  update({ takes: takes.toSorted(newestFirst), take: shown });
  touch("takes");
}
