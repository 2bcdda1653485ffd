// Speaking one sentence of a take again. It is corrected as it was typed, with its labels, tags and Markdown.

import { Generation } from "./generation.js";
import { cutUp, otherEngine, speechFields, standingOptions } from "./recipe.js";
import { requestJson, unsupported } from "./server.js";
import { run } from "./speaking.js";
import { act, moment, say, sound, state, update } from "./store.js";
import { Take } from "./take.js";
import { revise } from "./takes.js";
import { lengthOf, spliced, textOf } from "./text.js";
import { goneFrom, isUid, nameOf, refreshVoices } from "./voices.js";

const SURE_CONTEXT_CHARACTERS = 8;

let latestPress = null;

/** The server's spans count code points. */
const slice = (text, start, end) => [...text].slice(start, end).join("");

export const within = (take, [start, end]) => take.sentences.filter(({ span }) => span[0] < end && span[1] > start);

/**
 * Open the form on a sentence. A long one, or one with tags, is spoken in pieces whose places in the typed text are
 * rough. So the span grows until it has whole typed sentences and whole pieces.
 */
export async function beginRetake(take, index) {
  const press = (latestPress = Symbol());
  const { text } = take.recipe;
  const { ends } = await requestJson("studio/sentence-ends", { json: { texts: [text] } });
  await refreshVoices(take.recipe);
  if (press !== latestPress) return;
  let [start, end] = take.sentences[index].span;
  for (let length = -1; end - start > length;) {
    length = end - start;
    const spans = [[start, end], ...within(take, [start, end]).map(({ span }) => span)];
    start = ends.findLast((at) => at <= Math.min(...spans.flat())) ?? 0;
    end = ends.find((at) => at >= Math.max(...spans.flat())) ?? lengthOf(text);
  }
  const typed = slice(text, start, end);
  const span = [end - lengthOf(typed.trimStart()), start + lengthOf(typed.trimEnd())];
  const retaking = { takeId: take.id, span, text: typed.trim() };
  // There is one form, so Undo must have back what was typed in it for another take.
  if (hasCorrection()) act("the change of sentence", { retaking });
  else update({ retaking });
}

function hasCorrection({ retaking: form, takes } = state) {
  const take = takes.find(({ id }) => id === form?.takeId);
  return Boolean(take) && form.text !== slice(take.recipe.text, ...form.span);
}

export function cancelRetake() {
  if (state.generation?.isRetake) state.generation.stop();
  update({ retaking: null });
  say("retake", null);
}

/** Speak what the form has, in the sentence's own voice, with the take's options and today's pronunciations. */
export async function retake() {
  const [at, { takeId, span, text: entered }] = [moment(), state.retaking];
  const find = () => state.takes.find(({ id }) => id === takeId);
  const [take, correction] = [find(), entered.trim()];
  const [before, old, after] = [[0, span[0]], span, [span[1]]].map((range) => slice(take.recipe.text, ...range));
  const sentences = within(take, span);
  const { pronunciations, ...others } = take.recipe.options;
  const options = { ...others, ...standingOptions() };
  const recipe = aloneRecipe({ ...take.recipe, options }, sentences, before, correction);
  const gone = goneFrom({ ...recipe, voice: isUid(recipe.voice) ? recipe.voice : "" });
  const obstacle = otherEngine(take) || gone || (recipe.useClip && unsupported("ref_audio"));
  if (obstacle)
    throw new Error(`${obstacle} A new sentence would not match. Restore the take, and generate all of it.`);
  if (correction === old && options.pronunciations === pronunciations && unsupported("seed")) {
    throw new Error("This engine always says the same words in the same way. Change them, or their punctuation.");
  }

  sound(null);
  const fields = { ...speechFields({ ...recipe, voice: "" }), sample_rate: take.sampleRate, channels: 2 };
  if (!recipe.useClip) fields.voice = nameOf(recipe.voice) || undefined;
  const spoken = Take.open({ recipe });
  await run(new Generation(spoken, performance.now() / 1000, { isRetake: true }), fields);
  if (!spoken.isWhole || !find()) return;

  const { source } = take.recipe;
  const edit = [before.length, before.length + old.length, correction];
  const lengths =
    source?.lengths && spliced(cutUp(take.recipe.text, source.lengths), ...edit).map(({ length }) => length);
  const corrected = { ...take.recipe, options, text: before + correction + after, source: { ...source, lengths } };
  const edited = take.withSentences(
    within(take, span),
    spoken,
    corrected,
    span[0] + lengthOf(correction) - lengthOf(recipe.text),
  );
  const texts = correction === old ? state.texts : correctedTexts(source, [before, old, after], correction);
  const changes = texts && texts !== state.texts ? { texts, textEdited: true } : {};
  act("the retake", changes, { at, revert: revise(find(), edited) });
  if (!texts) say("retake", "Only the take is corrected: the text no longer has that sentence.", { kind: "warning" });
  // What has been typed in the form meanwhile is a further correction.
  const form = state.retaking?.takeId === takeId && state.retaking;
  const further = { ...form, takeId: edited.id, span: [span[0], span[0] + lengthOf(correction)] };
  if (form) update({ retaking: form.text === entered ? null : further });
  if (state.take === edited && !state.sounding) update({ cue: { take: edited, from: sentences[0].start } });
}

/** The recipe that speaks a sentence alone as it would be spoken after `before`. */
function aloneRecipe(recipe, sentences, before, text) {
  const [first, last] = [sentences[0], sentences.at(-1)];
  const voice = (text.includes("</voice") ? last : first).voice;
  let lead = "";
  if (/^[^<]*<\/voice/.test(text) && first.voice) lead = `[voice ${nameOf(first.voice)}] `;
  // In the middle of a line, "Bob:" is no label.
  else if (recipe.cast.length && recipe.options.normalize_text !== false && /\S[^\S\n]*$/.test(before.slice(-80)))
    lead = "[pause 0s] ";
  // Alone, a sentence may be too short to tell its language by. Another server tells for itself.
  const language = state.server?.engine?.name !== "remote" && first.language;
  const options = { ...(language && { language }), ...recipe.options, seed: "" };
  return { ...recipe, text: lead + text, voice: voice ?? recipe.voice, useClip: recipe.useClip && !voice, options };
}

/** The draft's chapters with the correction, if they still have the sentence. Its neighbours tell it from its twins. */
function correctedTexts(source, [before, old, after], correction) {
  const isInFile = Boolean(source?.document) && source.document === state.document?.id;
  const chapter = isInFile ? source.chapter : state.chapter;
  const text = textOf({ texts: state.texts, chapter });
  const agreement = (at) => {
    let [back, on] = [0, 0];
    while (back < before.length && before.at(-1 - back) === text[at - 1 - back]) back++;
    while (on < after.length && after[on] === text[at + old.length + on]) on++;
    return back + on;
  };
  const places = [];
  for (let at = text.indexOf(old); at >= 0; at = text.indexOf(old, at + 1)) places.push([agreement(at), at]);
  const [[score, at] = []] = places.sort(([one], [other]) => other - one);
  const isOnlyOne = places.length === 1 && !before.includes(old) && !after.includes(old);
  if (!isOnlyOne && !(score >= Math.min(SURE_CONTEXT_CHARACTERS, before.length + after.length))) return null;
  const offset = state.texts.slice(0, Number(chapter)).join("").length + at;
  return spliced(state.texts, offset, offset + old.length, correction);
}
