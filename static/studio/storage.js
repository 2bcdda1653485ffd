// Keeps the draft and the takes in this browser, tells its other tabs, and clears it all.

import { clearDatabase, write } from "./database.js";
import {
  DRAFT_KEYS,
  blobIdsInDrafts,
  openingDraft,
  otherDrafts,
  saveDraft,
  setDraftAside,
  storedText,
} from "./drafts.js";
import { STORAGE_NAME, remember } from "./http.js";
import { onChange, pick, say, state, update } from "./store.js";
import { same } from "./util.js";

const LOGGED_OUT = "nano-tts-logged-out";

const otherTabs = new BroadcastChannel(STORAGE_NAME);
const problems = { drafts: null, database: null };
let isCleared = false;

/** Restore the draft, and keep it from now on. `onTakesChange` is told when another tab has changed the takes. */
export async function openStorage(onTakesChange) {
  await loggingOut;
  update((await attempt(openingDraft)) ?? {});
  listDrafts();
  addEventListener("storage", listDrafts);

  onChange(() => pick(DRAFT_KEYS), keepDraft);

  otherTabs.onmessage = ({ data }) => {
    if (data === "changed") return onTakesChange();
    clearWebStorage(data === "logged out");
    location.reload();
  };
}

const filesOf = ({ clip, document, recordings }) => [clip?.file, document?.file, document?.texts, recordings];

function keepDraft(draft, before) {
  if (!before || isCleared) return;
  // Typing that is replaced at a stroke stays as an earlier draft.
  if (before.textEdited && !draft.textEdited && !same(before.texts, draft.texts)) setDraftAside();
  const isNew = attempt(saveDraft);
  if (isNew !== undefined) report("drafts", null);
  if (isNew) listDrafts();
  if (isNew || !same(filesOf(before), filesOf(draft))) store();
}

/**
 * Write the takes in `put`, delete those in `remove`, and bring the files into line. A take that is still coming
 * `isUnfinished`, and no other tab is told of it. Resolves to whether it worked.
 */
export async function store({ put = [], remove = [], isUnfinished = false } = {}) {
  if (isCleared) return false;
  const spared = isUnfinished ? null : () => attempt(blobIdsInDrafts) ?? [];
  try {
    await write({ put, remove, files: filesOf(state), spared });
  } catch (error) {
    report("database", error);
    return false;
  }
  report("database", null);
  if (!isUnfinished) otherTabs.postMessage("changed");
  return true;
}

/** Forget all the work, in every tab, and if `loggingOut`, the key and the owner's token. Then leave the page. */
export async function clearStorage({ loggingOut = false } = {}) {
  clearWebStorage(loggingOut);
  await clearDatabase().catch(() => {});
  otherTabs.postMessage(loggingOut ? "logged out" : "cleared");
}

function clearWebStorage(loggingOut) {
  isCleared = true;
  if (loggingOut) for (const secret of ["key", "token"]) remember(secret, "");
  attempt(() => {
    for (const key of Object.keys(localStorage)) if (key.startsWith(`${STORAGE_NAME} `)) localStorage.removeItem(key);
  });
}

// The server sets this cookie on the way out, since `logout` can be visited without the page's button.
const loggingOut = (async () => {
  if (!attempt(() => document.cookie)?.includes(`${LOGGED_OUT}=`)) return;
  await clearStorage({ loggingOut: true });
  document.cookie = `${LOGGED_OUT}=; max-age=0${location.protocol === "https:" ? "; secure; samesite=none" : ""}`;
  isCleared = false;
})();

function listDrafts() {
  const drafts = attempt(otherDrafts) ?? [];
  update({ otherDrafts: drafts.map((draft) => ({ json: draft.json, text: storedText(draft) })) });
}

/** Web Storage throws when it is full, and in a frame whose cookies are blocked. */
function attempt(action) {
  try {
    return action();
  } catch (error) {
    report("drafts", error);
  }
}

/** Note how the last use of one kind of storage went. */
function report(kind, error) {
  const isFull = error?.name === "QuotaExceededError";
  const problem = error === null ? null : isFull ? "This browser's storage is full" : "This browser refuses storage";
  if (problems[kind] === problem) return;
  problems[kind] = problem;
  const cause = problems.drafts ?? problems.database;
  const text = cause && `${cause}, so a reload may lose some of your work. Download the takes that you need.`;
  say("storage", text, { kind: "warning" });
}
