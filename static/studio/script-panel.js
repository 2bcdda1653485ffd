// The take's text, which follows its sound. A sentence can be played from, and retaken or corrected.

import { $, make, onPress, reporting, setText } from "./dom.js";
import { pause, play, position, seek } from "./playback.js";
import { retake } from "./speaking.js";
import { state, update, watch } from "./state.js";

const KEY_STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

let marked = { element: null, word: null };

export function mountScriptPanel() {
  const script = $("#script");
  const current = () => state.take.sentenceAt(position());
  script.onclick = reporting(({ target }) => {
    const index = [...script.children].indexOf(target.closest(".sentence"));
    if (index >= 0 && getSelection().isCollapsed) play(state.take.sentences[index].start);
  });
  script.onkeydown = (event) => {
    if (!(event.key in KEY_STEPS)) return;
    event.preventDefault();
    const next = state.take.sentences[current() + KEY_STEPS[event.key]];
    if (next) seek(next.start);
  };

  // The form belongs to one take, and rests while another is in the player.
  const editing = () => (state.retaking?.take === state.take ? state.retaking : null);
  $("#edit-sentence").onclick = () => {
    pause();
    update({ retaking: { take: state.take, index: current() } });
    $("#correction").value = state.take.sentences[current()].text;
    $("#correction").focus();
  };
  $("#cancel-retake").onclick = () => {
    if (state.generation?.isRetake) state.generation.stop();
    update({ retaking: null });
    $("#edit-sentence").focus();
  };
  onPress($("#retake"), async () => {
    const { take, index } = state.retaking;
    await retake(take, index, $("#correction").value.trim());
    if (state.takes.includes(take)) return;
    update({ retaking: null });
    $("#pause").focus();
  });

  watch(["take", "takes", "generation", "retaking"], () => {
    const { take, generation } = state;
    const sentences = take?.sentences ?? [];
    $("#script-panel").hidden = !sentences.length;
    $("#retaking").hidden = !editing();
    $("#edit-sentence").parentElement.hidden = Boolean(editing());
    $("#edit-sentence").disabled = Boolean(generation) || !state.takes.includes(take);

    while (script.childElementCount > sentences.length) script.lastElementChild.remove();
    sentences.forEach(({ text }, index) => {
      setText(script.children[index] ?? script.appendChild(make("span", { className: "sentence", dir: "auto" })), text);
    });
  });
  watch(["take", "takes", "generation", "retaking", "ticks"], () => {
    if (state.take?.sentences[current()] && script.children[current()]) mark(script, editing()?.index ?? current());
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
