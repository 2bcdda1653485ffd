// The text: a list of chapters, of which the box shows one or all. It is typed, or opened from a file.

import { offerClip } from "./clip.js";
import { sendJson } from "./http.js";
import { requestJson } from "./server.js";
import { act, isOvertaken, moment, say, state, stillWanted, update } from "./store.js";
import { copyOf, newId } from "./util.js";
import { uidOf, withVoices } from "./voices.js";
import { pending, query } from "./waiting.js";

export const TYPING = "the typing";

export const textOf = ({ texts, chapter }) => (chapter ? texts[chapter] : texts.join(""));

export const shownText = () => textOf(state);

export const isSubtitles = (text) => /^\s*(WEBVTT|(\d+\s+)?\d+:\d\d[\d:,. ]*-+>)/.test(text);

/** Characters are code points, as the server counts them. */
export const lengthOf = (text) => text.length - (text.match(/[\ud800-\udbff][\udc00-\udfff]/g)?.length ?? 0);

export const isTooLong = (text) => lengthOf(text) > (state.server?.limits.characters ?? Infinity) && !isSubtitles(text);

/** The changes that put a text in place of all that is there. */
export const plainText = (text) => ({ texts: [text], textEdited: false, document: null, chapter: "", part: 0 });

/** Chapters, with `words` in place of a stretch of them all joined. */
export function spliced(texts, start, end, words) {
  let [offset, rest] = [texts.join("").length, words];
  const splice = (text, index) => {
    offset -= text.length;
    const [from, to] = [start - offset, end - offset];
    const isHere = from >= 0 && (from < text.length || index === texts.length - 1);
    // A paste over several chapters gives each what follows its own first line.
    const line = from < 0 && to > 0 && text.trim() ? rest.lastIndexOf(`\n${text.split("\n", 1)[0]}\n`) : -1;
    const cut = isHere ? 0 : line < 0 ? rest.length : line + 1;
    const own = rest.slice(cut);
    rest = rest.slice(0, cut);
    return text.slice(0, Math.max(from, 0)) + own + text.slice(Math.max(to, 0));
  };
  return texts.reduceRight((after, text, index) => [splice(text, index), ...after], []);
}

/** The one edit that makes `old` into `text`, as [start, end, words]. The words end at `caret` or after it. */
export function difference(old, text, caret = 0) {
  let [start, tail] = [0, 0];
  while (tail < Math.min(old.length, text.length - caret) && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  while (start < Math.min(old.length, text.length) - tail && old[start] === text[start]) start++;
  return [start, old.length - tail, text.slice(start, text.length - tail)];
}

/** The chapters, once the box has `text`. */
export const withText = ({ texts, chapter }, text, caret) =>
  chapter ? texts.with(chapter, text) : spliced(texts, ...difference(texts.join(""), text, caret));

/** The user has made this of the text in the box. A file of which nothing is left is closed. */
export function type(text, caret) {
  const old = shownText();
  const [start, end] = difference(old, text, caret);
  const isAllNew = !state.chapter && old.length - (end - start) < 3;
  const changes = isAllNew ? plainText(text) : { texts: withText(state, text, caret) };
  act(TYPING, { ...changes, textEdited: true }, { merges: true });
}

export const chooseChapter = (chapter) => act("the change of chapter", { chapter, part: 0 });

/** The options, with the lines of another list of pronunciations that theirs lacks. A later line wins, so those lead. */
export function withPronunciations(options, list = "") {
  const own = options.pronunciations?.split("\n") ?? [];
  const others = list.split("\n").filter((line) => line.trim() && !own.includes(line));
  return others.length ? { ...options, pronunciations: [...others, ...own].join("\n") } : options;
}

// What the server finds in it

const readOutline = async (texts, signal) =>
  texts.some(Boolean) ? sendJson("studio/outline", { json: { texts }, signal }) : { speakers: [], parts: [] };

/** The speakers of the text in the box, and if it is too long, its parts, as { start, end, lead }. */
export const outline = query("outline", () => [shownText()], readOutline);

/** The other chapters are asked about apart, so that typing does not send the whole book. */
export const otherOutline = query(
  "otherOutline",
  () => state.texts.filter((_, index) => state.chapter && index !== Number(state.chapter)),
  readOutline,
);

/** The names that a cast can give voices to, in all the chapters or only in the one that is `shown`. */
export function speakers({ shown = false } = {}) {
  const names = (shown ? [outline] : [outline, otherOutline]).flatMap(({ value }) => value?.speakers ?? []);
  return names.filter((name, index) => names.findIndex((each) => each.toLowerCase() === name.toLowerCase()) === index);
}

export const parts = () => (isTooLong(shownText()) && outline.value?.parts) || [];

export const partIndex = () => Math.min(state.part, parts().length - 1);

// Files

let opening = null;

/** Make a file the text, if it can be read. One that turns out to be a recording is offered as the clip. */
export const openDocument = (file, encoding = "") => (opening = pending(open(file, encoding, moment())));

/** Resolves when the last file has been opened or refused. */
export const untilOpened = () => Promise.allSettled([opening]);

async function open(file, encoding, at) {
  update({ undecoded: null });
  say("text", `Opening ${file.name}…`);
  let reply;
  try {
    reply = await requestJson("studio/text", { query: { encoding }, body: file });
  } catch (error) {
    if (error.param === "encoding") update({ undecoded: { file, encoding } });
    if (error.param !== "clip") throw error;
    say("text", null);
    return offerClip(file, at);
  }
  const { format, notices, title, chapters, voice, cast, pronunciations } = reply;
  const texts = chapters.map(({ text }) => text.replace(/\r\n?/g, "\n"));
  const document = {
    id: newId(),
    name: file.name,
    file: await copyOf(file),
    format,
    encoding,
    title: title ?? file.name,
    titles: chapters.map(({ title }) => title ?? ""),
    originals: texts,
    texts: new Blob([JSON.stringify(texts)]),
  };
  if (isOvertaken("texts", at)) {
    const button = { label: "Open it", run: () => openDocument(file, encoding) };
    return say("text", `${file.name} was not opened, since the text changed meanwhile.`, { kind: "warning", button });
  }
  const chapter = texts.length > 1 && isTooLong(texts.join("")) ? "0" : "";
  // A script names its own voices and pronunciations.
  const script = stillWanted(at, {
    ...(voice && { voice: uidOf(voice), useClip: false }),
    ...(cast.length && withVoices(cast.map(([role, name]) => [role, uidOf(name)]))),
  });
  if (pronunciations) script.options = withPronunciations(state.options, pronunciations);
  act("Open", { texts, textEdited: false, document, chapter, part: 0, ...script }, { at });
  const shown = chapter && ` It is too long to speak at once, so this is the first of its ${texts.length} chapters.`;
  say("text", [`Opened ${file.name}.${shown}`, ...notices].join(" "), { kind: notices.length ? "warning" : "info" });
}
