// Small helpers for the page. Text only ever enters the document as text, never as markup.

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

export function say(message, kind = "info") {
  $("#status").dataset.kind = kind;
  setText($("#status"), message);
  if (kind === "error") revealStatus();
}

/** On a phone, the player is below the controls. */
export function revealStatus() {
  $("#status").scrollIntoView({ block: "nearest" });
}

/** `action` as an event handler whose failure is shown in the status line. */
export function reporting(action) {
  return async (...args) => {
    try {
      await action(...args);
    } catch (error) {
      if (error.name !== "AbortError") say(error.message, "error");
    }
  };
}

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

export function clock(seconds) {
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}
