// The take's text, which follows its sound. A sentence can be played from, and retaken or corrected.

import { $, control, make, onPress, setText } from "./dom.js";
import { pause, play, position, seek, wakeSpeakers } from "./playback.js";
import { beginRetake, cancelRetake, retake, within } from "./retake.js";
import { onChange, reporting, say, state, update, watch } from "./store.js";

const KEY_STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };
const CHOSEN_SECONDS = 5; // after its end, for which a sentence that was clicked is still the one to retake

let marked = { element: null, word: null };
let clicked = null;

/** The form belongs to one take, and rests while another is in the player. */
export const retaking = () => (state.take && state.retaking?.takeId === state.take.id ? state.retaking : null);

const current = () => state.take.sentenceAt(position());

function chosen() {
  const { sentences } = state.take;
  if (retaking()) return within(state.take, retaking().span);
  const isNear = clicked?.start - 0.01 <= position() && position() < clicked.end + CHOSEN_SECONDS;
  return [isNear && sentences.includes(clicked) ? clicked : sentences[current()]];
}

export function mountScriptPanel() {
  const script = $("#script");
  script.onclick = reporting("speech", ({ target }) => {
    const sentence = state.take.sentences[[...script.children].indexOf(target.closest(".sentence"))];
    if (sentence && getSelection().isCollapsed) play((clicked = sentence).start);
  });
  script.onkeydown = (event) => {
    if (!(event.key in KEY_STEPS)) return;
    event.preventDefault();
    clicked = state.take.sentences[current() + KEY_STEPS[event.key]] ?? clicked;
    if (clicked) seek(clicked.start);
  };
  $("#scrub").addEventListener("input", () => (clicked = null));

  onPress($("#edit-sentence"), "retake", async () => {
    const index = state.take.sentences.indexOf(chosen()[0]);
    pause();
    await beginRetake(state.take, index);
    $("#correction").focus();
  });
  $("#cancel-retake").onclick = () => {
    cancelRetake();
    $("#edit-sentence").focus();
  };
  onPress($("#retake"), "retake", async () => {
    wakeSpeakers();
    await retake();
    if (!retaking() && document.activeElement.matches("body, #retaking *")) $("#pause").focus();
  });
  onChange(
    () => state.take?.id,
    () => say("retake", null),
  );
  control(
    $("#correction"),
    () => state.retaking?.text ?? "",
    (text) => update({ retaking: { ...state.retaking, text } }),
  );

  watch(() => {
    const sentences = state.take?.sentences ?? [];
    $("#script-panel").hidden = !sentences.length;
    $("#retaking").hidden = !retaking();
    $("#edit-sentence").parentElement.hidden = Boolean(retaking());
    $("#edit-sentence").disabled = Boolean(state.generation) || !state.takes.includes(state.take);
    $("#retake").disabled = Boolean(state.generation && !state.generation.isRetake);

    while (script.childElementCount > sentences.length) script.lastElementChild.remove();
    sentences.forEach(({ text }, index) => {
      setText(script.children[index] ?? script.appendChild(make("span", { className: "sentence", dir: "auto" })), text);
    });
  });
  watch(() => {
    if (!state.take?.sentences.length) return;
    const outlined = chosen().map((sentence) => script.children[state.take.sentences.indexOf(sentence)]);
    for (const each of new Set([...script.querySelectorAll(".chosen"), ...outlined]))
      each?.classList.toggle("chosen", outlined.includes(each));
    if (script.children[current()]) mark(script, current());
  });
}

function mark(script, index) {
  const element = script.children[index];
  const { text, words } = state.take.sentences[index];
  const word = words.findLast(({ start }) => start <= position()) ?? null;
  const wasRewritten = word && !element.childElementCount;
  if (element === marked.element && word === marked.word && !wasRewritten) return;

  if (marked.element) Object.assign(marked.element, { ariaCurrent: null, textContent: marked.element.textContent });
  element.ariaCurrent = true;
  // Each word is looked for after the one before it, since the same one may come twice.
  let [start, end] = [0, 0];
  for (const each of words.slice(0, words.indexOf(word) + 1)) {
    const found = text.indexOf(each.text, end);
    if (found >= 0) [start, end] = [found, found + each.text.length];
  }
  if (word) element.replaceChildren(text.slice(0, start), make("mark", {}, text.slice(start, end)), text.slice(end));

  // Only the box scrolls, and only for a new sentence, so that the user can look elsewhere.
  const top = element.offsetTop - script.scrollTop;
  if (element !== marked.element && (top < 0 || top + element.offsetHeight > script.clientHeight)) {
    script.scrollTop = element.offsetTop - 8;
  }
  marked = { element, word };
}
