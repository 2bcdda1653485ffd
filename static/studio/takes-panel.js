// The list of takes, and how much of the browser's storage they have.

import { $, make, megabytes, onPress, setText } from "./dom.js";
import { describeOptions } from "./options-panel.js";
import { play, show } from "./playback.js";
import { AUTOMATIC } from "./recipe.js";
import { restore } from "./speaking.js";
import { state, watch } from "./state.js";
import { clearStorage } from "./storage.js";
import { BUDGET_BYTES, MAX_TAKES, bytesOf, isStored, keepTake, nextToGo, putBack, removeTake } from "./takes.js";

const items = new WeakMap();

export function mountTakesPanel() {
  const list = $("#takes");
  onPress($("#clear"), async () => {
    if (!confirm("Clear your text, options, clip and all takes from this browser? This cannot be undone.")) return;
    await clearStorage();
    location.reload();
  });

  watch(["takes"], () => {
    const next = nextToGo();
    const shown = state.takes.map((take) => {
      const item = items.get(take) ?? items.set(take, itemFor(take)).get(take);
      const warning = !isStored(take) ? "Not stored: download it" : take === next ? "Goes next, unless kept" : "";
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
  watch(["takes", "take"], () => {
    for (const take of state.takes) items.get(take).firstChild.ariaCurrent = take === state.take;
  });
  $("#put-back").onclick = putBack;
  watch(["takesNote", "storageProblems"], () => {
    const cause = Object.values(state.storageProblems).find(Boolean);
    const problem = cause && `${cause}, so a reload may lose some of your work. Download the takes that you need.`;
    setText($("#takes-note"), [state.takesNote?.text, problem].filter(Boolean).join(" "));
    $("#put-back").hidden = !state.takesNote?.dropped;
  });
}

function itemFor(take) {
  const { recipe, seed } = take;
  const picked = take.speaker === AUTOMATIC && [...new Set(take.sentences.map(({ voice }) => voice))].join(", ");
  const details = [
    recipe.cast.map(([, voice]) => voice).join(", ") || picked || take.speaker,
    seed && `seed ${seed}`,
    `${take.seconds.toFixed(1)} s`,
    !take.isWhole && "stopped early",
    take.isEdited && "edited",
    ...describeOptions(recipe.options),
  ];
  const button = (properties, action, ...children) => {
    const element = make("button", { className: "chip", ...properties }, ...children);
    onPress(element, action);
    return element;
  };
  const replay = ({ detail }) => {
    show(take);
    play(0);
    if (detail) $("#pause").focus(); // So that Space pauses.
  };
  return make(
    "li",
    {},
    button(
      { className: "take" },
      replay,
      make("span", { dir: "auto" }, recipe.text.slice(0, 200)),
      make("span", { className: "hint" }, details.filter(Boolean).join(" · ")),
    ),
    make(
      "div",
      { className: "line" },
      button({ title: "Put back its text, voice and options" }, () => restore(take), "Restore"),
      button({ ariaPressed: false, title: "Never remove it to make room" }, () => keepTake(take, !take.isKept), "Keep"),
      button({}, () => removeTake(take), "Remove"),
      make("span", { className: "hint warning" }),
    ),
  );
}
