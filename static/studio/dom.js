// Small helpers for the page. Text only ever enters the document as text, never as markup.

import { complain, state, update, watch } from "./state.js";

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

/** Change a control's value only if it differs, which leaves the caret, and a half-typed number, alone. */
export function setValue(control, value) {
  const property = control.type === "checkbox" ? "checked" : "value";
  if (control[property] !== value) control[property] = value;
}

export const valueOf = (control) => (control.type === "checkbox" ? control.checked : control.value);

/** Keep a control and a key of the state the same. */
export function bind(control, key) {
  control.addEventListener("input", () => update({ [key]: valueOf(control) }));
  watch([key], () => setValue(control, state[key]));
}

/** `action` as an event handler whose failure is shown in the status line. */
export function reporting(action) {
  return async (...args) => {
    try {
      await action(...args);
    } catch (error) {
      complain(error);
    }
  };
}

/** Have `button` run `action` once for a double click, and not again while it is busy. */
export function onPress(button, action) {
  button.onclick = reporting(async (event) => {
    if (button.type === "submit" && button.form && !button.form.reportValidity()) return;
    event.preventDefault();
    if (event.detail > 1 || button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    try {
      await action(event);
    } finally {
      button.ariaBusy = "false";
    }
  });
}

export function saveFile(name, blob) {
  const link = make("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

export function clock(seconds) {
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const megabytes = (bytes) => `${Number((bytes / 2 ** 20).toFixed(1)).toLocaleString("en")} MB`;

export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
