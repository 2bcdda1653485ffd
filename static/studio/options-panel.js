// The form of speech options. Each control is named after the request field that it sets.

import { $, bind, setText, setValue, valueOf } from "./dom.js";
import { state, unsupported, update, watch } from "./state.js";

const OTHER_LABELS = { ref_audio: "the clip", ref_text: "Transcript", ref_start: "From", ref_duration: "Length" };
// A number field does not tell what was typed in it, if that is no number.
const NOT_A_NUMBER = "\0";

const controls = () => [...$("#options").elements].filter(({ name }) => name);

const labelOf = (control) => control.ariaLabel ?? control.labels[0].textContent.trim().split("\n")[0].trim();

function defaultOf(control) {
  if (control.type === "checkbox") return control.defaultChecked;
  return control.options ? control.options[0].value : control.defaultValue;
}

/** The request's fields. Empty ones are left to the server, which also judges the values. */
export function optionFields(options) {
  const fields = {};
  for (const control of controls()) {
    const { name, type } = control;
    const value = options[name] ?? defaultOf(control);
    if (unsupported(name) || value === "") continue;
    if (value === NOT_A_NUMBER) throw fault(name, `${labelOf(control)} should be a number.`);
    if (name === "seed") fields.seed = seedOf(value.trim());
    else fields[name] = type === "number" || type === "range" ? Number(value) : value;
  }
  return fields;
}

/** The options that were changed, for people. */
export function describeOptions(options) {
  return controls()
    .filter(({ name }) => name in options && name !== "seed" && name !== "stream")
    .map((control) => {
      const value = options[control.name];
      if (control.type === "textarea") return "own pronunciations";
      return `${labelOf(control)} ${typeof value === "boolean" ? (value ? "on" : "off") : value}`;
    });
}

/** A server's message, with the page's own names for its fields. */
export function inOurWords(message, param) {
  const labels = {
    ...OTHER_LABELS,
    ...Object.fromEntries(controls().map((control) => [control.name, labelOf(control)])),
  };
  // A name that is also a plain word is only the field's where it begins the message.
  return message.replace(/\b[a-z]+(?:_[a-z]+)*\b/g, (word, at) => {
    const isField = word.includes("_") || word === "nq" || (word === param && at === 0);
    return isField && Object.hasOwn(labels, word) ? labels[word] : word;
  });
}

export function mountOptionsPanel() {
  $("#options").onsubmit = (event) => event.preventDefault();
  bind($("#format"), "format");
  for (const control of controls()) {
    control.addEventListener("input", () => {
      const { [control.name]: _, ...others } = state.options;
      const value = control.validity.badInput ? NOT_A_NUMBER : valueOf(control);
      control.ariaInvalid = null;
      update({ options: value === defaultOf(control) ? others : { ...others, [control.name]: value } });
    });
  }

  watch(["options"], () => {
    for (const control of controls()) {
      const value = state.options[control.name] ?? defaultOf(control);
      if (value !== NOT_A_NUMBER && control.validity.badInput) control.value = value;
      setValue(control, value === NOT_A_NUMBER ? "" : value);
    }
    setText($("#speed-shown"), `${Number($("[name=speed]").value).toFixed(2)}×`);
  });
  watch(["server"], restrict);
  watch(["message"], () => {
    for (const control of controls()) {
      const isAtFault = control.name === state.message?.param;
      control.ariaInvalid = isAtFault || null;
      if (!isAtFault) continue;
      control.closest("details")?.setAttribute("open", "");
      control.focus();
    }
  });
}

/** Disable what the engine cannot honour, and say why. A choice of one mode is no choice, so that menu goes. */
function restrict() {
  const reasons = new Set();
  for (const control of controls()) {
    const reason = unsupported(control.name);
    control.disabled = Boolean(reason);
    control.closest("label").title = reason ?? "";
    if (control.name === "mode") control.closest("label").hidden = Boolean(reason);
    else if (reason) reasons.add(reason);
    if (reason) control.setAttribute("aria-describedby", "unsupported");
    else control.removeAttribute("aria-describedby");
  }
  $("[name=seed]").placeholder = unsupported("seed") ? "Not in this engine" : "Random";
  $("#unsupported").hidden = !reasons.size;
  setText($("#unsupported"), [...reasons].join(" "));
}

function seedOf(text) {
  if (!/^\d*$/.test(text)) throw fault("seed", "The seed should be a whole number, or empty for a random one.");
  // A seed may have 64 bits, which a JavaScript number would round.
  return text && Number.isSafeInteger(Number(text)) ? Number(text) : text || undefined;
}

const fault = (param, message) => Object.assign(new Error(message), { param });
