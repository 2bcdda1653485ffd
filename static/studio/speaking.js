// Generate: from the draft as it is once all pending work has ended, to a take in the list.

import { Generation } from "./generation.js";
import { currentRecipe, speechFields, textFields } from "./recipe.js";
import { lookAtServer, request, serverSettled } from "./server.js";
import { checkMicrophone, state, update } from "./store.js";
import { Take } from "./take.js";
import { addTake, storeAsItComes } from "./takes.js";
import { isSubtitles, partIndex, parts, shownText } from "./text.js";
import { refreshVoices } from "./voices.js";

/** `requestedAt` is in seconds, on the clock of `performance.now()`. */
export async function generate(requestedAt = performance.now() / 1000) {
  checkMicrophone();
  const press = Symbol();
  let recipe, fields;
  update({ waiting: press });
  try {
    await serverSettled();
    await refreshVoices(state);
    // A request that would be refused does not end the one that is running.
    if (state.generation) await request("studio/pieces", { json: textFields(await currentRecipe()) });
    fields = speechFields((recipe = await currentRecipe()));
    checkMicrophone();
  } catch (error) {
    if (state.waiting !== press) return;
    update({ waiting: null });
    throw error;
  }
  if (state.waiting !== press) return;

  const [take, previous] = [Take.open({ recipe }), state.take];
  const generation = new Generation(take, requestedAt, { isVoiceOver: isSubtitles(recipe.text) });
  const running = run(generation, fields);
  update({ waiting: null, take, cue: { take, from: 0, requestedAt, whole: recipe.options.stream === false } });
  storeAsItComes(generation);
  try {
    await running;
  } finally {
    if (take.frames) addTake(take);
    else if (state.take === take) update({ take: state.takes.includes(previous) ? previous : null });
  }
}

/** One request at a time. A failure is not reported once another has taken its place. */
export async function run(generation, fields) {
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

/** End the server's work. What has come of it is kept. */
export function stopGenerating() {
  update({ waiting: null });
  state.generation?.stop();
}

/** A take has been heard to its end. If it is a part of the text in the box, go on to the next. */
export function speakOn({ isWhole, recipe: { text, source } }) {
  const isNext = source?.part === partIndex() && source.part + 1 < parts().length;
  if (!isWhole || !isNext || state.waiting || state.generation || !shownText().includes(text.slice(source.lead)))
    return;
  update({ part: source.part + 1 });
  return generate();
}
