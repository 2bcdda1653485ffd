// The form of speech options. Each control is named after the request field that it sets.

import { $, bind, control, setNotice, setText } from "./dom.js";
import { unsupported } from "./server.js";
import { act, onChange, state, watch } from "./store.js";

const controls = () => [...$("#options").elements].filter(({ name }) => name);

const labelOf = (field) => field.ariaLabel ?? field.labels[0].textContent.trim().split("\n")[0].trim();

export const optionLabels = () => Object.fromEntries(controls().map((field) => [field.name, labelOf(field)]));

function defaultOf(field) {
  if (field.type === "checkbox") return field.defaultChecked;
  return field.options ? field.options[0].value : field.defaultValue;
}

/** The options that were changed, for people. */
export function describeOptions({ seed, stream, pronunciations, ...options }) {
  const labels = optionLabels();
  const worded = (value) => (typeof value === "boolean" ? (value ? "on" : "off") : value);
  const changed = Object.entries(options).map(([name, value]) => value !== "" && `${labels[name]} ${worded(value)}`);
  return [...changed, pronunciations && "own pronunciations"];
}

export function mountOptionsPanel() {
  $("#options").onsubmit = (event) => event.preventDefault();
  bind($("#format"), "format", "the format");
  for (const field of controls()) {
    const write = (value, how) => {
      const { [field.name]: _, ...others } = state.options;
      field.ariaInvalid = null;
      act(labelOf(field), { options: value === defaultOf(field) ? others : { ...others, [field.name]: value } }, how);
    };
    control(field, () => state.options[field.name] ?? defaultOf(field), write);
  }
  watch(() => setText($("#speed-shown"), `${Number(state.options.speed ?? 1).toFixed(2)}×`));
  watch(restrict);
  onChange(() => state.messages.speech?.param, markFault);
}

function markFault(param) {
  for (const field of controls()) {
    field.ariaInvalid = field.name === param || null;
    if (field.name !== param) continue;
    field.closest("details")?.setAttribute("open", "");
    field.focus();
  }
}

/** Disable what the engine cannot honour, and say why. A choice of one mode is no choice, so that menu goes. */
function restrict() {
  const reasons = new Set();
  for (const field of controls()) {
    const reason = unsupported(field.name);
    field.disabled = Boolean(reason);
    field.closest("label").title = reason ?? "";
    if (field.name === "mode") field.closest("label").hidden = Boolean(reason);
    else if (reason) reasons.add(reason);
    if (reason) field.setAttribute("aria-describedby", "unsupported");
    else field.removeAttribute("aria-describedby");
  }
  $("[name=seed]").placeholder = unsupported("seed") ? "Not in this engine" : "Random";
  setNotice($("#unsupported"), [...reasons].join(" "));
}
