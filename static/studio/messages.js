// Each message stands in its own place. While that is out of view, it is also in the bar above Generate, which never is.

import { $, make } from "./dom.js";
import { optionLabels } from "./options-panel.js";
import { onChange, reporting, say, state, update } from "./store.js";

const CLIP_LABELS = { ref_audio: "the clip", ref_text: "Transcript", ref_start: "From", ref_duration: "Length" };

const places = new WeakMap();
const leftAt = {}; // how far the page was scrolled when each place last went out of view
// The bar covers the window's foot.
const sighting = new IntersectionObserver((entries) => entries.forEach(noteSight), {
  rootMargin: "0px 0px -140px",
  threshold: 0.9,
});

function noteSight({ target, isIntersecting }) {
  const place = places.get(target);
  // A message in the bar makes the page longer, which can bring its own place back into view. It would then flicker.
  if (isIntersecting && state.messages[place] && leftAt[place] === scrollY) return;
  if (!isIntersecting) leftAt[place] = scrollY;
  update({ inView: { ...state.inView, [place]: isIntersecting } });
}

/** A server's message, with the page's own names for its fields. */
export function inOurWords(message, param) {
  const labels = { ...CLIP_LABELS, ...optionLabels() };
  // A name that is also a plain word is only the field's where it begins the message.
  return message.replace(" over the API", "").replace(/\b[a-z]+(?:_[a-z]+)*\b/g, (word, at) => {
    const isField = word.includes("_") || word === "nq" || (word === param && at === 0);
    return isField && Object.hasOwn(labels, word) ? labels[word] : word;
  });
}

/** Note that `element` shows a place's message in its own way. */
export function standFor(element, place) {
  places.set(element, place);
  sighting.observe(element);
}

export function showMessages(element, place) {
  Object.assign(element, { role: "status" }).classList.add("messages");
  standFor(element, place);
  return showIn(element, (each) => each === place);
}

export function mountMessages() {
  for (const element of document.querySelectorAll("[data-messages]")) showMessages(element, element.dataset.messages);
  showIn($("#alert"), (place) => !state.inView[place]);
}

function showIn(element, belongs) {
  const read = () => Object.entries(state.messages).filter(([place]) => belongs(place));
  return onChange(read, (messages) => element.replaceChildren(...messages.map(lineFor)));
}

function lineFor([place, { text, kind, param, button }]) {
  const line = make("p", { className: `message ${kind}` }, make("span", { dir: "auto" }, inOurWords(text, param)));
  if (button) line.append(make("button", { className: "link", onclick: reporting(place, button.run) }, button.label));
  if (kind !== "info") line.append(make("button", { ariaLabel: "Dismiss", onclick: () => say(place, null) }, "×"));
  return line;
}
