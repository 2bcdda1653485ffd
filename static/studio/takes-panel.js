// The list of takes, and how much of the browser's storage they have.

import { $, make, onPress, setText } from "./dom.js";
import { describeOptions } from "./options-panel.js";
import { play } from "./playback.js";
import { restore } from "./recipe.js";
import { clearStorage } from "./storage.js";
import { checkMicrophone, state, update, watch } from "./store.js";
import { BUDGET_BYTES, MAX_TAKES, bytesOf, isStored, keepTake, nextToGo, removeTake } from "./takes.js";
import { isSubtitles } from "./text.js";
import { megabytes } from "./util.js";
import { AUTOMATIC, OWN_VOICE, labelOf, nameOf } from "./voices.js";

const items = new WeakMap();

export function mountTakesPanel() {
  const list = $("#takes");
  onPress($("#clear"), "page", async () => {
    if (!confirm("Clear your text, options, clip and all takes from this browser? This cannot be undone.")) return;
    await clearStorage();
    location.reload();
  });

  watch(() => {
    const next = nextToGo();
    const shown = state.takes.map((take) => {
      const item = items.get(take) ?? items.set(take, itemFor(take)).get(take);
      const warning = !isStored(take) ? "Not stored: download it" : take === next ? "Goes next, unless kept" : "";
      setText(item.querySelector(".details"), detailsOf(take));
      setText(item.querySelector(".warning"), warning);
      item.querySelector("[aria-pressed]").ariaPressed = take.isKept;
      return item;
    });
    // Items that stay are not moved, which would take the focus from them.
    for (const item of [...list.children]) if (!shown.includes(item)) item.remove();
    shown.forEach((item, index) => list.children[index] === item || list.insertBefore(item, list.children[index]));
    const used = shown.length ? ` They use ${megabytes(bytesOf(state.takes.filter(isStored)))}.` : "";
    const budget = `your last ${MAX_TAKES} takes and those that you keep, up to ${BUDGET_BYTES / 2 ** 30} GB`;
    setText($("#budget"), `This browser holds ${budget}.${used}`);
  });
  watch(() =>
    state.takes.forEach((take) => items.has(take) && (items.get(take).firstChild.ariaCurrent = take === state.take)),
  );
}

/** Its first words. Those of subtitles come without their times. */
export function openingOf({ recipe: { text } }) {
  return (isSubtitles(text) ? text.replace(/^WEBVTT.*|^\d+$|^.*-->.*$|<[^>]*>/gm, "").trim() : text).slice(0, 200);
}

export function voicesOf({ recipe: { voice, cast, useClip, clip }, sentences }) {
  const own = useClip ? `Clone of ${clip.name}` : voice && labelOf(voice);
  const heard = sentences.length ? sentences.map((each) => each.voice) : cast.map(([, id]) => id);
  const names = new Set(heard.map((id) => (id && id !== OWN_VOICE ? nameOf(id) : own)).filter(Boolean));
  return (!cast.length && own) || [...names].join(", ") || AUTOMATIC;
}

function detailsOf(take) {
  const made = new Date(take.madeAt);
  const day = made.toDateString() === new Date().toDateString() ? undefined : "medium";
  const { part, parts } = take.recipe.source ?? {};
  const details = [
    made.toLocaleString([], { dateStyle: day, timeStyle: "medium" }),
    parts && `part ${part + 1} of ${parts}`,
    voicesOf(take),
    take.seed && `seed ${take.seed}`,
    `${take.seconds.toFixed(1)} s`,
    !take.isWhole && "stopped early",
    take.isEdited && "edited",
    ...describeOptions(take.recipe.options),
  ];
  return details.filter(Boolean).join(" · ");
}

function itemFor(take) {
  const button = (properties, action, ...children) => {
    const element = make("button", { className: "chip", ...properties }, ...children);
    onPress(element, "speech", action);
    return element;
  };
  const replay = () => {
    checkMicrophone();
    update({ take });
    play(0);
    $("#pause").focus(); // So that Space pauses.
  };
  const remove = () => {
    const neighbour = item.nextElementSibling ?? item.previousElementSibling;
    removeTake(take);
    (neighbour?.firstChild ?? $("#undo")).focus({ preventScroll: true });
  };
  const item = make(
    "li",
    {},
    button(
      { className: "take" },
      replay,
      make("span", { dir: "auto" }, openingOf(take)),
      make("span", { className: "hint details" }),
    ),
    make(
      "div",
      { className: "line" },
      button({ title: "Put back its text, voice and options" }, () => restore(take), "Restore"),
      button({ ariaPressed: false, title: "Never remove it to make room" }, () => keepTake(take, !take.isKept), "Keep"),
      button({}, remove, "Remove"),
      make("span", { className: "hint warning" }),
    ),
  );
  return item;
}
