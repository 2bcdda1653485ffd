// The last few drafts, in localStorage, whose writes are done before a reload can begin. Each tab writes its own.
// Every function here throws if the browser's storage is full or refused.

import { blobIdsIn, newId, pack, unpack } from "./database.js";
import { STORAGE_NAME } from "./http.js";
import { BLANK_DRAFT, pick } from "./state.js";

export const DRAFT_KEYS = Object.keys(BLANK_DRAFT);
const MAX_DRAFTS = 8;
const PREFIX = `${STORAGE_NAME} draft `;
const OWN = `${STORAGE_NAME} own draft`;
const SAVED_AT = /^\{"savedAt":(\d+)/;

let own = null; // { key, json }: where this tab last read or wrote its draft, and what

/** Every stored draft, newest first. */
function storedDrafts() {
  const drafts = Object.keys(localStorage).flatMap((key) => {
    const json = key.startsWith(PREFIX) && localStorage[key];
    return json ? { key, json, savedAt: Number(json.match(SAVED_AT)?.[1] ?? 0) } : [];
  });
  return drafts.sort((one, other) => other.savedAt - one.savedAt);
}

export const otherDrafts = () => storedDrafts().filter(({ key }) => key !== own?.key);

export const blobIdsInDrafts = () => storedDrafts().flatMap(({ json }) => blobIdsIn(json));

/** The draft that this tab had before a reload, or for a new tab, a copy of the newest. */
export function openingDraft() {
  const drafts = storedDrafts();
  own = drafts.find(({ key }) => key === sessionStorage[OWN]) ?? null;
  return readDraft((own ?? drafts[0])?.json ?? "{}");
}

/** What is missing, damaged or from another release is left blank. */
export async function readDraft(json) {
  const stored = await unpack(json).catch(() => null);
  const valueOf = (key) => {
    const value = stored?.[key];
    const isWhole = CHECKS[key] ?? ((each) => typeof each === typeof BLANK_DRAFT[key]);
    return value != null && isWhole(value) ? value : BLANK_DRAFT[key];
  };
  return Object.fromEntries(DRAFT_KEYS.map((key) => [key, valueOf(key)]));
}

const isText = (value) => typeof value === "string";
const CHECKS = {
  document: ({ file, texts, titles }) => file instanceof Blob && texts instanceof Blob && Array.isArray(titles),
  cast: (pairs) => Array.isArray(pairs) && pairs.every((pair) => Array.isArray(pair) && isText(pair[0])),
  clip: ({ file, peaks }) => file instanceof Blob && Array.isArray(peaks),
  clipPart: ({ start, duration }) => start >= 0 && duration > 0,
  options: (options) => Object.values(options).every((value) => isText(value) || typeof value === "boolean"),
};

/** Returns whether it is a new one. */
export function saveDraft() {
  // If it is not as we left it, this tab is a duplicate of another, or the draft has made room for newer ones.
  const isNew = !own || localStorage[own.key] !== own.json;
  const key = isNew ? PREFIX + newId() : own.key;
  const { json } = pack({ savedAt: Date.now(), ...pick(DRAFT_KEYS) });
  localStorage[key] = json;
  own = { key, json };
  if (!isNew) return false;
  sessionStorage[OWN] = key;
  // The same draft twice is no use, and would crowd out one that is.
  const seen = new Set();
  for (const draft of storedDrafts()) {
    const content = draft.json.replace(SAVED_AT, "");
    if (draft.key !== key && (seen.has(content) || seen.size >= MAX_DRAFTS)) localStorage.removeItem(draft.key);
    else seen.add(content);
  }
  return true;
}

/** Leave the stored draft as it is, and go on in a new one. */
export function setDraftAside() {
  own = null;
}

export function textOf({ json }) {
  try {
    return String(JSON.parse(json).text ?? "");
  } catch {
    return "";
  }
}
