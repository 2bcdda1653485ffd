// What the user can ask for that makes, ends or brings back a take.

import { clipSettled, finishRecording } from "./clip.js";
import { Generation } from "./generation.js";
import { replace, swap } from "./history.js";
import { logIn } from "./login.js";
import { play, show, stop, wakeSpeakers } from "./playback.js";
import { readRecipe, speaker, speechFields } from "./recipe.js";
import { lookAtServer } from "./server.js";
import { BLANK_DRAFT, say, sound, state, unsupported, until, update } from "./state.js";
import { Take } from "./take.js";
import { addTake, checkpoint, reviseTake } from "./takes.js";

const CHECKPOINT_MS = 2000;

/** Speak the draft. `requestedAt` is in seconds, on the clock of `performance.now()`. */
export async function generate(requestedAt) {
  sound(null);
  const { text, take: previous } = state;
  const take = Take.open({ recipe: readRecipe() });
  show(take);
  play(0, { requestedAt, whole: take.recipe.options.stream === false });
  const fields = (async () => {
    await Promise.all([serverSettled(), clipSettled()]);
    Object.assign(take, { recipe: readRecipe(text), speaker: speaker() });
    return speechFields(take.recipe);
  })();
  const timer = setInterval(checkpoint, CHECKPOINT_MS, take);
  try {
    await run(new Generation(take, requestedAt), fields);
  } finally {
    clearInterval(timer);
    if (take.frames) addTake(take);
    else if (state.take === take) {
      const wasStopped = state.playing === "stopped";
      show(state.takes.includes(previous) ? previous : null);
      if (wasStopped) stop();
    }
  }
}

/** Speak one sentence of a take again, as `text`, in its own voice and with the take's own options. */
export async function retake(take, index, text) {
  const sentence = take.sentences[index];
  if (text === sentence.text && unsupported("seed")) {
    throw new Error("This engine always says the same words in the same way. Change them, or their punctuation.");
  }
  sound(null);
  wakeSpeakers();
  const { options, useClip } = take.recipe;
  const recipe = {
    ...take.recipe,
    text,
    voice: sentence.voice ?? take.recipe.voice,
    useClip: useClip && !sentence.voice,
    // Alone, a sentence may be too short to tell its language by. Another server tells for itself.
    options: { ...(state.server?.engine?.name !== "remote" && { language: sentence.language }), ...options, seed: "" },
  };
  const fields = speechFields(recipe).then((each) => ({ ...each, sample_rate: take.sampleRate, channels: 2 }));
  const spoken = Take.open({ recipe });
  await run(new Generation(spoken, performance.now() / 1000, { isRetake: true }), fields);
  if (!spoken.isWhole || !state.takes.includes(take)) return;

  const edited = take.withSentence(index, spoken);
  // The text box gets the correction too, unless it has moved on.
  const isCorrected = state.text === take.recipe.text && state.text !== edited.recipe.text;
  reviseTake(take, edited, swap(isCorrected ? { text: edited.recipe.text, textEdited: true } : {}));
  if (state.take === edited && !state.sounding) play(sentence.start);
}

/** End the sound, the server's work and any recording. What has come of each is kept. */
export function stopAll() {
  const isUnderWay = state.generation || ["waiting", "buffering", "playing", "paused"].includes(state.playing);
  state.generation?.stop();
  if (isUnderWay) stop();
  if (state.sounding === "microphone") finishRecording();
  else sound(null);
}

/** Put back all that made a take, so that Generate makes it again. */
export function restore({ recipe, seed, isEdited }) {
  const options = { ...recipe.options, ...(seed && { seed }) };
  replace("Restore", { ...recipe, options, voiceFilter: "", textEdited: false, document: null });
  const voices = [...(recipe.useClip ? [] : [recipe.voice]), ...recipe.cast.map(([, voice]) => voice)];
  const missing = new Set(voices.filter((voice) => voice && !state.voices.some(({ name }) => name === voice)));
  const caveats = [
    missing.size && `This server has no voice named ${[...missing].join(" or ")}.`,
    recipe.useClip && unsupported("ref_audio"),
    recipe.options.mode && unsupported("mode"),
    isEdited && seed && "What was retaken will sound new.",
  ];
  say(["Restored the take's text, voice and options.", ...caveats.filter(Boolean)].join(" "));
}

export function reset() {
  stopAll();
  replace("Reset", BLANK_DRAFT);
  show(null);
  say("Reset. Your takes are still in the list.");
}

/** One request at a time. A failure is not reported once another has taken its place. */
async function run(generation, fields) {
  state.generation?.stop();
  update({ generation });
  try {
    await generation.run(fields);
  } catch (error) {
    if (state.generation === generation) throw error;
  } finally {
    if (state.generation === generation) update({ generation: null });
    if (!state.connected || !generation.take.isWhole) lookAtServer();
  }
}

/** Wait for a model that is loading. If it could not be loaded, the request has the server try again. */
async function serverSettled() {
  if (state.trouble) await (state.locked ? logIn() : lookAtServer());
  await until(["connected", "trouble"], () => state.connected || state.trouble);
}
