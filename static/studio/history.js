// Undo and redo for whatever replaces the user's work at a stroke, and for the typing in between.

import { $, setText } from "./dom.js";
import { setDraftAside } from "./drafts.js";
import { pick, say, state, update, watch } from "./state.js";

const MAX_STEPS = 30;
const TYPING = "the typing";

// The step for the typing under way. The browser can still undo that a word at a time, so Ctrl+Z is left to it.
let typing = null;

/** Note something just done. `revert` takes it back, and returns the function that would do it again. */
export function record(label, revert) {
  typing = null;
  update({ undo: [...state.undo, { label, revert }].slice(-MAX_STEPS), redo: [] });
}

/** `update`, in a way that can be undone. */
export function replace(label, changes) {
  if (Object.keys(changes).some((key) => changes[key] !== state[key])) record(label, swap(changes));
}

/** `update`, which returns the function that takes it back. Typed text that it displaces stays as an earlier draft. */
export function swap(changes) {
  const before = pick(Object.keys(changes));
  if (state.textEdited && "text" in changes && changes.text !== state.text) setDraftAside();
  update(changes);
  return () => swap(before);
}

/** The user has made this of the text. */
export function type(text) {
  if (typing?.before.text === text) {
    const { before } = typing;
    typing = null;
    return update({ ...before, undo: state.undo.slice(0, -1) });
  }
  if (!typing) {
    const before = pick(["text", "textEdited"]);
    record(TYPING, () => swap(before));
    typing = { before };
  }
  update({ text, textEdited: true });
}

function step(from, to) {
  const { label, revert } = state[from].at(-1);
  typing = null;
  const opposite = { label, revert: revert() };
  update({ [from]: state[from].slice(0, -1), [to]: [...state[to], opposite] });
  say(`${from === "undo" ? "Undid" : "Redid"} ${label}.`);
}

export function mountHistory() {
  $("#undo").onclick = () => step("undo", "redo");
  $("#redo").onclick = () => step("redo", "undo");
  watch(["undo", "redo"], () => {
    $("#undo").hidden = state.undo.every(({ label }) => label === TYPING);
    $("#redo").hidden = !state.redo.length;
    setText($("#undo span"), ` ${state.undo.at(-1)?.label ?? ""}`);
  });

  addEventListener("keydown", (event) => {
    const key = event.key?.toLowerCase();
    if (!(event.ctrlKey || event.metaKey) || event.altKey || (key !== "z" && key !== "y")) return;
    const [from, to] = key === "y" || event.shiftKey ? ["redo", "undo"] : ["undo", "redo"];
    const inOtherField = event.target.matches("dialog *, [type=text], [type=number], textarea:not(#text *)");
    if (typing || inOtherField || !state[from].length) return;
    event.preventDefault();
    step(from, to);
  });
}
