// The browser's IndexedDB. It has the takes, and each Blob of theirs or of a draft's, once, however many share it.

import { STORAGE_NAME } from "./http.js";
import { newId } from "./util.js";

const OPEN_PATIENCE_MS = 5000;

const ids = new WeakMap();
const readBack = new WeakSet();
let database = null;
let holdsBlobs = null;
let writing = Promise.resolve(); // One write at a time, in the order in which they were asked for.

/** A value as JSON, and the Blobs that this names, by their ids. */
export function pack(value) {
  const blobs = new Map();
  const json = JSON.stringify(value, (_, each) => {
    if (!(each instanceof Blob)) return each;
    if (!ids.has(each)) ids.set(each, newId());
    blobs.set(ids.get(each), each);
    return { $blob: ids.get(each) };
  });
  return { json, blobs };
}

/** A Blob that cannot be had comes back as null. */
export async function unpack(json) {
  const blobs = await readBlobs(blobIdsIn(json));
  return JSON.parse(json, (_, each) => (each?.$blob ? (blobs.get(each.$blob) ?? null) : each));
}

export const blobIdsIn = (json) => [...json.matchAll(/\{"\$blob":"([\d-]+)"\}/g)].map(([, id]) => id);

/** The stored copy of each of `blobs` that is still in memory, of which Chromium may allow as little as 500 MB. */
export async function copiesOnDisk(blobs) {
  const inMemory = (await holdsBlobs) ? blobs.filter((blob) => ids.has(blob) && !readBack.has(blob)) : [];
  const copies = await readBlobs(inMemory.map((blob) => ids.get(blob)));
  return new Map(inMemory.map((blob) => [blob, copies.get(ids.get(blob))]));
}

/** Every stored take's fields. */
export async function storedTakes() {
  await writing;
  const records = await transact("readonly", ({ takes }) => result(takes.getAll())).catch(() => []);
  return Promise.all(records.map(({ json }) => unpack(json)));
}

/**
 * Write the takes in `put` and the Blobs in `files`, and delete the takes in `remove`, all or nothing.
 * `spared` gives the ids of the Blobs that are used elsewhere. With it, those that nothing uses are deleted.
 */
export function write({ put, remove, files: others, spared }) {
  const records = put.map((take) => ({ id: take.id, ...pack(take) }));
  const needed = new Map([pack(others), ...records].flatMap(({ blobs }) => [...blobs]));
  return inTurn(async () => {
    const values = (await (holdsBlobs ??= probeBlobs())) ? needed : await asBytes(needed);
    await transact("readwrite", async ({ takes, files }) => {
      for (const { id, json, blobs } of records) takes.put({ json, blobs: [...blobs.keys()] }, id);
      for (const { id } of remove) takes.delete(id);
      const present = new Set(await result(files.getAllKeys()));
      for (const [id, value] of values) if (!present.has(id)) files.put(value, id);
      if (!spared) return;
      const used = new Set([...(await result(takes.getAll())).flatMap(({ blobs }) => blobs), ...spared()]);
      for (const id of present) if (!used.has(id) && !needed.has(id)) files.delete(id);
    });
  });
}

export function clearDatabase() {
  return inTurn(() => transact("readwrite", (stores) => Object.values(stores).forEach((each) => each.clear())));
}

function inTurn(work) {
  const mine = writing.then(work);
  writing = mine.catch(() => {});
  return mine;
}

async function readBlobs(wanted) {
  const blobs = new Map();
  const read = async (files, id) => {
    const value = await result(files.get(id));
    if (!value) return;
    const blob = value instanceof Blob ? value : new Blob([value.bytes], { type: value.type });
    blobs.set(id, blob);
    ids.set(blob, id);
    readBack.add(blob);
  };
  if (!wanted.length) return blobs;
  await transact("readonly", ({ files }) => Promise.all(wanted.map((id) => read(files, id)))).catch(() => {});
  return blobs;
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
    const opening = indexedDB.open(STORAGE_NAME, 1);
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
