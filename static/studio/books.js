// The owner's books. The server makes and keeps them, so they go on when this tab is closed.

import { make } from "./dom.js";
import { ROOT, secrets, sendJson } from "./http.js";
import { currentBook } from "./recipe.js";
import { requestJson } from "./server.js";
import { state, until, update } from "./store.js";
import { isSubtitles } from "./text.js";
import { toDataUrl } from "./util.js";

const PATIENCE_MS = 6000;
const MAX_TITLE_CHARACTERS = 40;

let commands = 0;

/** The newest first. */
export const books = () => (state.server?.owner && state.books?.toReversed()) || [];

export const bookFor = (id) => books().find((book) => book.id === id);

/** An answer that a command has overtaken is dropped. While there is none, `booksAreStale`. */
export async function lookAtBooks() {
  if (!state.server?.owner) return;
  const before = commands;
  const reply = await sendJson("studio/books", { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
  if (commands === before) update({ books: reply?.books ?? state.books, booksAreStale: !reply });
}

export async function command(path, init) {
  commands++;
  const { books, id } = await requestJson(`studio/books${path}`, { method: "POST", ...init });
  commands++;
  update({ books, booksAreStale: false });
  return id;
}

/** Make one of all the chapters, as they are on the page. Resolves to its id, which is the same after an edit. */
export async function orderBook() {
  const { texts, document, fields } = await currentBook();
  const text = texts.join("");
  // A file is sent for its title, author, cover and chapters' titles. Subtitles have none of those.
  const order =
    document && !isSubtitles(text) && !["srt", "vtt"].includes(document.format)
      ? { document: await toDataUrl(document.file), encoding: document.encoding || undefined, texts }
      : { document: await toDataUrl(new Blob([text])), encoding: "utf-8" };
  const firstWords = text.match(/\p{L}[\p{L}\p{M}\p{N} ,'’]*/u)?.[0].slice(0, MAX_TITLE_CHARACTERS);
  const name = document?.name ?? (isSubtitles(text) ? "Voice-over" : firstWords);
  return command("", { json: { ...fields, ...order, name } });
}

/** A link or an audio element sends no key. So where one is needed, the address has the book's ticket. */
export function addressOf(id, path, query) {
  const address = new URL(`studio/books/${id}/${path}`, ROOT);
  address.search = new URLSearchParams({ ...query, ...((secrets.key || secrets.token) && { ticket: bookFor(id).ticket }) });
  return address.href;
}

/** It is written first if need be. If that is stopped or fails, the book's status says so. */
export async function downloadBook(id, format) {
  await (format === "earlier" ? command("", { method: "GET" }) : command(`/${id}/files/${format}`));
  await until(() => !bookFor(id)?.step || bookFor(id).downloads[format]);
  const file = bookFor(id)?.downloads[format];
  if (file) make("a", { href: addressOf(id, `files/${format}`), download: file.name }).click();
}
