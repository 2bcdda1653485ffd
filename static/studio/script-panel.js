// The take's text, which follows its sound. A sentence can be played from, and retaken or corrected.

import { $, make, onPress, reporting, setText } from "./dom.js";
import { pause, play, position, seek } from "./playback.js";
import { retake } from "./speaking.js";
import { state, touch, watch } from "./state.js";

const KEY_STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

let marked = { element: null, word: null };
let editing = null; // { take, index }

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

  const edit = (target) => {
    editing = target;
    touch("take");
    if (target) $("#correction").value = target.take.sentences[target.index].text;
    $(target ? "#correction" : "#edit-sentence").focus();
  };
  $("#edit-sentence").onclick = () => {
    pause();
    edit({ take: state.take, index: current() });
  };
  $("#cancel-retake").onclick = () => {
    if (state.generation?.isRetake) state.generation.stop();
    edit(null);
  };
  onPress($("#retake"), async () => {
    await retake(editing.take, editing.index, $("#correction").value.trim());
    if (!editing) $("#pause").focus();
  });

  watch(["take", "takes", "playing", "generation"], () => {
    const { take, generation } = state;
    const sentences = take?.sentences ?? [];
    if (editing?.take !== take) editing = null;
    $("#script-panel").hidden = !sentences.length;
    $("#retaking").hidden = !editing;
    $("#edit-sentence").parentElement.hidden = Boolean(editing);
    $("#edit-sentence").disabled = Boolean(generation) || !state.takes.includes(take);

    while (script.childElementCount > sentences.length) script.lastElementChild.remove();
    sentences.forEach(({ text }, index) => {
      setText(script.children[index] ?? script.appendChild(make("span", { className: "sentence", dir: "auto" })), text);
    });
    if (sentences.length) mark(script, editing?.index ?? current());
  });
}

function mark(script, index) {
  const element = script.children[index];
  const { text, words } = state.take.sentences[index];
  const word = words.findLast(({ start }) => start <= position()) ?? null;
  if (element === marked.element && word === marked.word && Boolean(word) === element.childElementCount > 0) return;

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
