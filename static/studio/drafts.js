// The last few drafts, in localStorage, whose writes are done before a reload can begin. Each tab writes its own.
// Every function here throws if the browser's storage is full or refused.

import { blobIdsIn, pack, unpack } from "./database.js";
import { STORAGE_NAME } from "./http.js";
import { BLANK_DRAFT, BLANK_UNFINISHED, act, pick } from "./store.js";
import { plainText, textOf, withText } from "./text.js";
import { newId } from "./util.js";

const BLANK = { ...BLANK_DRAFT, ...BLANK_UNFINISHED };
export const DRAFT_KEYS = Object.keys(BLANK);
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

/** A book would not fit. So of its chapters there is the `text` in the box, and `edits` of the file's other ones. */
function storedForm({ texts, ...draft }) {
  const { originals, ...document } = draft.document ?? {};
  const isEdited = ([index, text]) => texts.length > 1 && index !== draft.chapter && text !== originals[index];
  const edits = Object.fromEntries(Object.entries(texts).filter(isEdited));
  return { ...draft, document: originals && document, text: textOf({ texts, ...draft }), edits };
}

/** What is missing or damaged is left blank. Release 0.1.0 stored the same form, with no `edits`. */
async function readDraft(json) {
  const stored = await unpack(json).catch(() => null);
  const valueOf = (key) => {
    const value = stored?.[key];
    const isWhole = CHECKS[key] ?? ((each) => typeof each === typeof BLANK[key]);
    return value != null && isWhole(value) ? value : BLANK[key];
  };
  const draft = Object.fromEntries(DRAFT_KEYS.map((key) => [key, valueOf(key)]));
  const { document, chapter, clip, textEdited } = draft;
  const text = isText(stored?.text) ? stored.text : "";
  // 0.1.0 stored a mark for a number that was none, took a recording unchecked, and put more than titles in `titles`.
  draft.options = Object.fromEntries(Object.entries(draft.options).filter(([, value]) => value !== "\0"));
  if (clip && !clip.totalSeconds) Object.assign(draft, { clip: null, recordings: [{ file: clip.file, at: 0 }] });
  const originals = await document?.texts.text().then(JSON.parse, () => null);
  if (!originals) return { ...draft, ...plainText(text), textEdited, part: draft.part };
  const titles = document.titles.map((title) => (document.id ? title : title.replace(/^\d+\. | \([^(]*\)$/g, "")));
  const texts = withText(
    { texts: originals.map((original, index) => stored.edits?.[index] ?? original), chapter },
    text,
  );
  return { ...draft, texts, document: { id: document.name, ...document, titles, originals } };
}

const isText = (value) => typeof value === "string";
const CHECKS = {
  document: ({ file, texts, titles }) => file instanceof Blob && texts instanceof Blob && Array.isArray(titles),
  cast: (pairs) => Array.isArray(pairs) && pairs.every((pair) => Array.isArray(pair) && pair.every(isText)),
  clip: ({ file, peaks }) => file instanceof Blob && Array.isArray(peaks),
  clipPart: ({ start, duration }) => start != null && duration != null,
  options: (options) => Object.values(options).every((value) => isText(value) || typeof value === "boolean"),
  recordings: (list) => Array.isArray(list) && list.every((each) => each?.file instanceof Blob),
  retaking: ({ span, text }) => Array.isArray(span) && isText(text),
};

/** Returns whether it is a new one. */
export function saveDraft() {
  // If it is not as we left it, this tab is a duplicate of another, or the draft has made room for newer ones.
  const isNew = !own || localStorage[own.key] !== own.json;
  const key = isNew ? PREFIX + newId() : own.key;
  const { json } = pack({ savedAt: Date.now(), ...storedForm(pick(DRAFT_KEYS)) });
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

/** Go on from another stored draft. This one stays, as it is. */
export async function switchDraft(json) {
  const { recordings, retaking, ...draft } = await readDraft(json);
  setDraftAside();
  act("the change of draft", draft);
}

/** Leave the stored draft as it is, and go on in a new one. */
export function setDraftAside() {
  own = null;
}

export function storedText({ json }) {
  try {
    return String(JSON.parse(json).text ?? "");
  } catch {
    return "";
  }
}
