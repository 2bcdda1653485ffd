// What outlives the tab. The draft is in Web Storage, whose writes are done before a reload can begin. The takes are in
// IndexedDB, and so is each Blob of either, once, however many of them share it.

import { ROOT } from "./http.js";
import { BLANK_DRAFT, pick, update, watch } from "./state.js";

const NAME = `nano-tts ${ROOT.pathname}`;
const LOGGED_OUT = "nano-tts-logged-out";
const DRAFT_KEYS = Object.keys(BLANK_DRAFT);
const OPEN_PATIENCE_MS = 5000;

const ids = new WeakMap();
const otherTabs = new BroadcastChannel(NAME);
let database = null;
let holdsBlobs = null;
let writing = Promise.resolve(); // One write at a time, in the order in which they were asked for.
let isCleared = false;

export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Restore the draft, and keep it from now on. `onChange` is told when another tab has changed the takes. */
export async function openStorage(onChange) {
  await loggingOut;
  // Each tab has a copy of its own, so that two keep theirs apart. Clearing changes the name, which disowns them all.
  const edition = attempt(() => (localStorage[`${NAME} edition`] ??= newId()));
  const own = `${NAME} draft ${edition}`;
  const json = attempt(() => sessionStorage[own] ?? localStorage[`${NAME} draft`]);
  const draft = json ? await unpack(json).catch(() => ({})) : {};
  if (!draft.clip?.file) Object.assign(draft, { clip: null, useClip: false });
  if (!(draft.document?.file && draft.document.texts)) draft.document = null;
  update(Object.fromEntries(DRAFT_KEYS.filter((key) => key in draft).map((key) => [key, draft[key]])));

  let isRestoring = true;
  watch(DRAFT_KEYS, () => {
    const { json } = pack(pick(DRAFT_KEYS));
    if (isCleared) return;
    attempt(() => (sessionStorage[own] = json));
    if (!isRestoring) attempt(() => (localStorage[`${NAME} draft`] = json));
  });
  watch(["clip", "document"], () => isRestoring || store());
  isRestoring = false;

  otherTabs.onmessage = async ({ data }) => {
    if (data === "cleared") return (clearWebStorage(), location.reload());
    await store({ quietly: true }); // That tab may have swept away a file that only this one's draft uses.
    onChange();
  };
}

/** Every stored take's fields. */
export async function storedTakes() {
  await writing;
  const records = await transact("readonly", ({ takes }) => result(takes.getAll())).catch(() => []);
  return Promise.all(records.map(({ json }) => unpack(json)));
}

/**
 * Write the takes in `put`, delete those in `remove`, and bring the Blobs into line, all or nothing.
 * `quietly` deletes no Blob and tells no other tab. Resolves to whether it worked.
 */
export function store({ put = [], remove = [], quietly = false } = {}) {
  const records = put.map((take) => ({ id: take.id, ...pack(take) }));
  const needed = new Map([pack(pick(["clip", "document"])), ...records].flatMap(({ blobs }) => [...blobs]));
  const write = async () => {
    const values = (await (holdsBlobs ??= probeBlobs())) ? needed : await asBytes(needed);
    await transact("readwrite", async ({ takes, files }) => {
      if (isCleared) return;
      for (const { id, json, blobs } of records) takes.put({ json, blobs: [...blobs.keys()] }, id);
      for (const { id } of remove) takes.delete(id);
      const present = new Set(await result(files.getAllKeys()));
      for (const [id, value] of values) if (!present.has(id)) files.put(value, id);
      if (quietly) return;
      const used = new Set((await result(takes.getAll())).flatMap(({ blobs }) => blobs));
      for (const id of present) if (!used.has(id) && !needed.has(id)) files.delete(id);
    });
    if (!quietly) otherTabs.postMessage("changed");
    return true;
  };
  return (writing = writing.then(write).catch((error) => (report(error), false)));
}

/** WebKit stores no Blob in a private window. */
function probeBlobs() {
  const probe = ({ files }) => result(files.put(new Blob(["?"]), "probe")).then(() => files.delete("probe"));
  return transact("readwrite", probe).then(Boolean, () => false);
}

/** Those of `blobs` that are not stored yet, as plain bytes. */
async function asBytes(blobs) {
  const present = new Set(await transact("readonly", ({ files }) => result(files.getAllKeys())));
  const missing = [...blobs].filter(([id]) => !present.has(id));
  return Promise.all(missing.map(async ([id, blob]) => [id, { bytes: await blob.arrayBuffer(), type: blob.type }]));
}

/** Forget everything, in every tab. The caller then leaves the page. */
export async function clearStorage() {
  clearWebStorage();
  await transact("readwrite", (stores) => Object.values(stores).forEach((each) => each.clear())).catch(() => {});
  otherTabs.postMessage("cleared");
}

function clearWebStorage() {
  isCleared = true;
  attempt(() => {
    for (const area of [localStorage, sessionStorage]) {
      for (const key of Object.keys(area))
        if (key.startsWith(`${NAME} `) && / draft| edition/.test(key)) delete area[key];
    }
  });
}

// The server sets this cookie on the way out, since `logout` can be visited without the page's button.
const loggingOut = (async () => {
  if (!attempt(() => document.cookie)?.includes(`${LOGGED_OUT}=`)) return;
  await clearStorage();
  document.cookie = `${LOGGED_OUT}=; max-age=0${location.protocol === "https:" ? "; secure; samesite=none" : ""}`;
  isCleared = false;
})();

function pack(value) {
  const blobs = new Map();
  const json = JSON.stringify(value, (_, each) => {
    if (!(each instanceof Blob)) return each;
    if (!ids.has(each)) ids.set(each, newId());
    blobs.set(ids.get(each), each);
    return { $blob: ids.get(each) };
  });
  return { json, blobs };
}

/** A Blob that is not there comes back as null. */
async function unpack(json) {
  const blobs = new Map();
  JSON.parse(json, (key, each) => (key === "$blob" && blobs.set(each, null), each));
  const load = async (files, id) => {
    const value = await result(files.get(id));
    if (!value) return;
    const blob = value instanceof Blob ? value : new Blob([value.bytes], { type: value.type });
    blobs.set(id, blob);
    ids.set(blob, id);
  };
  if (blobs.size) {
    await transact("readonly", ({ files }) => Promise.all([...blobs.keys()].map((id) => load(files, id)))).catch(
      report,
    );
  }
  return JSON.parse(json, (_, each) => (each?.$blob ? blobs.get(each.$blob) : each));
}

async function transact(mode, work) {
  const transaction = (await (database ??= connect())).transaction(["takes", "files"], mode);
  const completion = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  const stores = { takes: transaction.objectStore("takes"), files: transaction.objectStore("files") };
  return (await Promise.all([work(stores), completion]))[0];
}

function connect() {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open(NAME, 1);
    opening.onupgradeneeded = () => ["takes", "files"].forEach((name) => opening.result.createObjectStore(name));
    result(opening).then(resolve, reject);
    setTimeout(reject, OPEN_PATIENCE_MS);
  });
}

function result(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** Storage throws when it is full, and in a frame whose cookies are blocked. */
function attempt(action) {
  try {
    return action();
  } catch (error) {
    report(error);
  }
}

function report(error) {
  const cause =
    error?.name === "QuotaExceededError" ? "This browser's storage is full" : "This browser refuses storage";
  update({ storageProblem: `${cause}, so a reload may lose some of your work. Download the takes that you need.` });
}
