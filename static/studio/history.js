// Undo and redo for whatever replaces the user's work at a stroke. Typing has the browser's own.

import { $, setText } from "./dom.js";
import { pick, say, state, update, watch } from "./state.js";

const MAX_STEPS = 30;

/** Note something just done. `revert` takes it back, and returns the function that would do it again. */
export function record(label, revert) {
  update({ undo: [...state.undo, { label, revert, text: state.text }].slice(-MAX_STEPS), redo: [] });
}

/** `update`, in a way that can be undone. */
export function replace(label, changes) {
  if (Object.keys(changes).some((key) => changes[key] !== state[key])) record(label, swap(changes));
}

/** `update`, which returns the function that takes it back. */
export function swap(changes) {
  const before = pick(Object.keys(changes));
  update(changes);
  return () => swap(before);
}

function step(from, to) {
  const { label, revert } = state[from].at(-1);
  const opposite = { label, revert: revert(), text: state.text };
  update({ [from]: state[from].slice(0, -1), [to]: [...state[to], opposite] });
  say(`${from === "undo" ? "Undid" : "Redid"} ${label}.`);
}

export function mountHistory() {
  $("#undo").onclick = () => step("undo", "redo");
  $("#redo").onclick = () => step("redo", "undo");
  watch(["undo", "redo"], () => {
    $("#undo").hidden = !state.undo.length;
    $("#redo").hidden = !state.redo.length;
    setText($("#undo"), `Undo ${state.undo.at(-1)?.label ?? ""}`);
  });

  addEventListener("keydown", (event) => {
    const key = event.key?.toLowerCase();
    if (!(event.ctrlKey || event.metaKey) || event.altKey || (key !== "z" && key !== "y")) return;
    const [from, to] = key === "y" || event.shiftKey ? ["redo", "undo"] : ["undo", "redo"];
    // What has been typed since goes first, and so does typing in any other field.
    const inField = event.target.matches("dialog *, [type=text], [type=number], textarea:not(#text *)");
    if (inField || state[from].at(-1)?.text !== state.text) return;
    event.preventDefault();
    step(from, to);
  });
}
