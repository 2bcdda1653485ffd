// A recipe is all that decides a take's sound. It is derived from the draft, sent as a request, and can be put back.

import { clipQueries, inlined, partFields, usedPart } from "./clip.js";
import { ENGINE_NAMES, unsupported } from "./server.js";
import { BLANK_DRAFT, act, say, state } from "./store.js";
import { isTooLong, otherOutline, outline, partIndex, parts, plainText, shownText, speakers, textOf } from "./text.js";
import { withPronunciations } from "./text.js";
import { fault } from "./util.js";
import { OWN_VOICE, goneFrom, nameOf, roleVoice, usesClip, withVoices } from "./voices.js";
import { settled } from "./waiting.js";

const WORDED_OPTIONS = ["mode", "language", "pronunciations"];

/** The draft's, but for its text, with a cast for these roles. */
export function readSettings(roles = speakers({ shown: true })) {
  const { voice, clip, transcript, options } = state;
  return {
    voice,
    cast: roles.map((role) => [role, roleVoice(role)]).filter(([, id]) => id),
    uncast: roles.filter((role) => !roleVoice(role)),
    options: Object.fromEntries(Object.entries(options).filter(([name]) => !unsupported(name))),
    useClip: usesClip(),
    ...(usesClip() && { clip, clipPart: usedPart(), transcript }),
  };
}

/** With `source`, which says where its text is from: which file, chapter and part, and where its chapters end. */
export function readRecipe() {
  const { document, chapter, texts } = state;
  const [text, part] = [shownText(), parts()[partIndex()]];
  const source = { document: document?.id, chapter };
  if (part) Object.assign(source, { part: partIndex(), parts: parts().length, lead: part.lead.length });
  else source.lengths = (chapter ? [text] : texts).map(({ length }) => length);
  return { ...readSettings(), source, text: part ? part.lead + text.slice(part.start, part.end) : text };
}

/** Wait until nothing is on its way that would change the request. */
const ready = (...outlines) =>
  settled(() => [
    ...(state.cast.length ? outlines : isTooLong(shownText()) ? [outline] : []),
    ...(usesClip() ? clipQueries() : []),
  ]);

export const currentRecipe = () => ready(outline).then(readRecipe);

/** All the chapters, and the request's other fields. */
export async function currentBook() {
  await ready(outline, otherOutline);
  const [{ texts, document }, recipe] = [state, readSettings(speakers())];
  const { input, by_sentence, realtime, word_timestamps, ...fields } = await inlined(speechFields(recipe));
  return { texts, document, recipe, fields };
}

/** The request's fields, but for the clip's. Options that are as the page began are the server's defaults too. */
export function textFields({ text, voice, cast, uncast = [], options: { stream, ...options } }) {
  // In a script, a name that has no voice is still a label, and is not read out.
  const roles = [...cast, ...uncast.map((role) => [role, OWN_VOICE])];
  return {
    ...Object.fromEntries(Object.entries(options).map(([name, value]) => [name, optionField(name, value)])),
    input: text,
    voice: nameOf(voice) || undefined,
    cast: cast.length ? Object.fromEntries(roles.map(([role, id]) => [role, nameOf(id)])) : undefined,
    by_sentence: true,
    realtime: stream,
  };
}

/** No voice is ever put in place of one that is gone. A clip is still a file. */
export function speechFields(recipe) {
  if (goneFrom(recipe)) throw fault("voice", `${goneFrom(recipe)} Choose another.`);
  const fields = textFields(recipe);
  if (!recipe.useClip) return fields;
  const { clip, clipPart, transcript } = recipe;
  const cloning = { ...partFields(clipPart), ref_text: transcript.trim() || undefined };
  return { ...fields, voice: undefined, ...cloning, ref_audio: clip.file };
}

function optionField(name, value) {
  if (typeof value === "boolean" || WORDED_OPTIONS.includes(name)) return value;
  const [typed, number] = [value.trim(), Number(value.replace(",", "."))];
  if (!typed) return undefined;
  if (name !== "seed" && Number.isFinite(number)) return number;
  if (name !== "seed") throw fault(name, `${name} should be a number.`);
  if (!/^\d+$/.test(typed)) throw fault(name, "The seed should be a whole number, or empty for a random one.");
  return Number.isSafeInteger(number) ? number : typed; // A seed may have 64 bits, which a number would round.
}

/** What to say if a take was made by another engine than the one that is running. */
export function otherEngine({ engine }) {
  const [theirs, ours] = [engine, state.server?.engine?.name].map((name) => ENGINE_NAMES[name] ?? name);
  return theirs && ours && theirs !== ours ? `This take was made by ${theirs}, and ${ours} is running now.` : null;
}

export const cutUp = (text, lengths) => {
  let end = 0;
  return lengths.map((length) => text.slice(end, (end += length)));
};

/** Put back all that made a take, so that Generate makes it again. Its file stays open, and no pronunciation goes. */
export function restore(take) {
  const { text, source = {}, cast, uncast = [], options, ...voice } = take.recipe;
  const isInFile = Boolean(source.document) && source.document === state.document?.id;
  const chapter = isInFile ? source.chapter : state.chapter;
  const isIntact = "part" in source && textOf({ texts: state.texts, chapter }).includes(text.slice(source.lead));
  let words = plainText(text);
  if ("part" in source && (isInFile || isIntact)) words = { chapter, part: source.part };
  else if (isInFile) {
    const texts = state.texts.toSpliced(Number(chapter), source.lengths.length, ...cutUp(text, source.lengths));
    words = { texts, textEdited: false, chapter };
  }
  const { pronunciations, ...others } = { ...options, ...(take.seed && { seed: take.seed }) };
  act("Restore", {
    ...words,
    ...voice,
    ...(isInFile ? withVoices([...cast, ...uncast.map((role) => [role, ""])]) : { cast }),
    options: withPronunciations({ ...others, ...standingOptions() }, pronunciations),
  });
  const caveats = [
    !words.texts && !isIntact && "The chapter has been edited since, and those edits stay.",
    otherEngine(take),
    goneFrom(take.recipe),
    voice.useClip && unsupported("ref_audio"),
    options.mode && unsupported("mode"),
    take.isEdited && take.seed && "What was retaken will sound new.",
  ].filter(Boolean);
  const kind = caveats.length ? "warning" : "info";
  say("page", ["Restored the take's text, voice and options.", ...caveats].join(" "), { kind });
}

export function reset() {
  act("Reset", { ...BLANK_DRAFT, options: standingOptions() });
  say("page", "Reset. Your takes and pronunciations are still here.");
}

/** The list of pronunciations is built up over many texts, so only the user takes from it. */
export function standingOptions() {
  const { pronunciations } = state.options;
  return pronunciations ? { pronunciations } : {};
}
