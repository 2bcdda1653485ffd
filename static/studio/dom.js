// Small helpers for the page. Text only ever enters the document as text, never as markup.

import { act, onChange, reporting, state, watch } from "./store.js";

export const TEXT_FIELDS = "textarea, [type=text]";

export const $ = (selector) => document.querySelector(selector);

/** A new element with these properties and children. */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Change an element's text only if it differs, since a screen reader announces every change of a live region. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setItems(list, texts) {
  if (list.textContent === texts.join("") && list.childElementCount === texts.length) return;
  list.replaceChildren(...texts.map((text) => make("li", { dir: "auto" }, text)));
}

/** An element that is there only while it has something to say. */
export function setNotice(element, text) {
  element.hidden = !text;
  setText(element, text || "");
}

/** Keep a menu's options as the [label, value] pairs that `read` gives. One that is open is not built again for nothing. */
export function listIn(menu, read) {
  onChange(read, (pairs) => menu.replaceChildren(...pairs.map((pair) => new Option(...pair))));
}

/** A field that is being typed in gets its value only when it is left. */
export function setValue(control, value) {
  const property = control.type === "checkbox" ? "checked" : "value";
  const write = () => control[property] !== value && (control[property] = value);
  const mustWait = control === document.activeElement && control.matches(TEXT_FIELDS);
  control.onblur = mustWait ? write : null;
  if (!mustWait) write();
}

/** Show what `read` gives in a control, and give `write` its edits. Those of a field or a slider merge into one. */
export function control(element, read, write) {
  const merges = element.matches(`${TEXT_FIELDS}, [type=range]`);
  element.addEventListener("input", () => {
    element.onblur = null;
    write(element.type === "checkbox" ? element.checked : element.value, { merges });
  });
  watch(() => setValue(element, read()));
}

/** A `control` for a key of the draft. */
export function bind(element, key, label) {
  const write = (value, how) => act(label, { [key]: value }, how);
  control(element, () => state[key], write);
}

/** Have `button` run `action` once for a double click, and not again while it is busy. A failure is shown at `place`. */
export function onPress(button, place, action) {
  button.onclick = async (event) => {
    if (button.type === "submit" && button.form && !button.form.reportValidity()) return;
    event.preventDefault();
    if (event.detail > 1 || button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    await reporting(place, action)(event);
    button.ariaBusy = "false";
  };
}

export function onFile(picker, place, action) {
  picker.onchange = () => {
    const [file] = picker.files;
    picker.value = "";
    if (file) reporting(place, action)(file);
  };
}

export function saveFile(name, blob) {
  const link = make("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}
