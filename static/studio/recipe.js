// A recipe is all that decides a take's sound. It is read from the draft, sent as a request, and can be put back.

import { toDataUrl } from "./api.js";
import { optionFields } from "./options-panel.js";
import { state, unsupported } from "./state.js";

// A label of up to three words, as the server finds it. Not a web address, nor a time of day.
// It may be in bold, whose marks have backslashes in a document that was opened.
const LABEL =
  /^ *(?:\\?[*_]){0,2}(\p{L}[\p{L}\p{M}\p{N}.'’-]{0,29}(?: [\p{L}\p{M}\p{N}.'’-]{1,30}){0,2})(?:\\?[*_]){0,2} ?[:：](?!\/\/|\d\d)/gmu;
const MAX_NAMES = 16;
export const AUTOMATIC = "Automatic";

export const usesClip = () => state.useClip && state.clip !== null && !unsupported("ref_audio");

/** The voices that pass the filter. A saved voice has no language of its own, so it passes every one. */
export function shownVoices() {
  const { voices, voiceFilter } = state;
  if (!voices.some(({ language }) => language === voiceFilter)) return voices;
  return voices.filter(({ language }) => !language || language === voiceFilter);
}

/**
 * The user's choice stays theirs while it cannot be had. If the filter hides it, the first that is shown stands in.
 * If the server lacks it, or they have made none, there is no voice, and the server chooses.
 */
export function chosenVoice() {
  const isChosen = ({ name }) => name === state.voice;
  return state.voices.some(isChosen) ? (shownVoices().find(isChosen) ?? shownVoices()[0]) : undefined;
}

export function speaker() {
  return usesClip() ? `Clone of ${state.clip.name}` : (chosenVoice()?.label ?? AUTOMATIC);
}

/** The commonest names that begin the text's lines, in the order in which they first do. */
export function namesIn(text) {
  const found = new Map();
  for (const [, name] of text.matchAll(LABEL)) {
    const key = name.toLowerCase();
    found.set(key, { name, lines: 0, ...found.get(key) }).get(key).lines++;
  }
  const commonest = [...found.values()].sort((one, other) => other.lines - one.lines).slice(0, MAX_NAMES);
  return [...found.values()].filter((each) => commonest.includes(each)).map(({ name }) => name);
}

/** The voice that has been given to a name, if the engine has it. */
export function voiceOf(name) {
  const [, voice] = state.cast.find(([each]) => each.toLowerCase() === name.toLowerCase()) ?? [];
  return state.voices.some((each) => each.name === voice) ? voice : "";
}

/** The draft's recipe, for its own text or another. */
export function readRecipe(text = state.text) {
  const { clip, clipPart, transcript, options } = state;
  return {
    text,
    voice: state.voices.length ? (chosenVoice()?.name ?? "") : state.voice,
    cast: namesIn(text)
      .map((name) => [name, voiceOf(name)])
      .filter(([, voice]) => voice),
    options: Object.fromEntries(Object.entries(options).filter(([name]) => !unsupported(name))),
    useClip: usesClip(),
    ...(usesClip() && { clip, clipPart, transcript }),
  };
}

export const partFields = (part) => ({ ref_start: part?.start, ref_duration: part?.duration });

/** The request's fields, but for the clip's. */
export function textFields({ text, voice, cast, options }) {
  const { stream, ...fields } = optionFields(options);
  return {
    ...fields,
    input: text,
    voice: voice || undefined,
    cast: cast.length ? Object.fromEntries(cast) : undefined,
    by_sentence: true,
    realtime: stream,
  };
}

export async function speechFields(recipe) {
  const fields = textFields(recipe);
  if (!recipe.useClip) return fields;
  const { clip, clipPart, transcript } = recipe;
  const cloning = { ref_audio: await toDataUrl(clip.file), ref_text: transcript.trim() || undefined };
  return { ...fields, voice: undefined, ...cloning, ...partFields(clipPart) };
}
