// The text box: its count, its examples, and the text as it will be spoken.

import { requestJson } from "./api.js";
import { $, counted, make, setText } from "./dom.js";
import { readDraft } from "./drafts.js";
import { replace, type } from "./history.js";
import { inOurWords } from "./options-panel.js";
import { readRecipe, textFields } from "./recipe.js";
import { state, watch } from "./state.js";

const TYPING_PAUSE_MS = 300;

export function mountTextPanel() {
  const box = $("#text textarea");
  box.dir = "auto";
  box.addEventListener("input", () => box.value !== state.text && type(box.value));
  // Gradio would take Shift+Enter to mean "submit".
  $("#text").addEventListener("keypress", (event) => event.stopPropagation(), { capture: true });
  watch(["text"], () => {
    if (box.value === state.text) return;
    box.value = state.text;
    box.dispatchEvent(new Event("input", { bubbles: true })); // So that Gradio knows, and fits the box to it.
  });

  watch(["text", "server"], () => {
    const count = [...state.text].length; // code points, as the server counts
    const limit = state.server?.limits.characters ?? Infinity;
    const excess = count > limit ? `, over the limit of ${limit.toLocaleString("en")}` : "";
    setText($("#count"), counted(count, "character") + excess);
    $("#count").dataset.over = count > limit;
  });
  mountExamples();
  mountOtherDrafts();
  mountSpoken();
}

function mountExamples() {
  const menu = $("#more-examples");
  const chips = document.querySelectorAll("[data-example]");
  const show = (text, language) => {
    const { language: chosen, ...others } = state.options;
    replace("the example", {
      text,
      textEdited: false,
      document: null,
      ...(chosen && chosen !== language && { options: others }),
    });
  };
  for (const chip of chips) chip.onclick = () => show(chip.dataset.example, chip.lang);
  menu.onchange = () => menu.value && show(menu.value, menu.selectedOptions[0].lang);

  watch(["text"], () => menu.value !== state.text && (menu.value = ""));
  watch(["server"], () => {
    const languages = state.server?.engine?.languages;
    for (const each of [...chips, ...menu.querySelectorAll("[lang]")])
      each.hidden = languages?.includes(each.lang) === false;
    menu.hidden = !menu.querySelector("[lang]:not([hidden])");
    $("#language-field").hidden = languages?.length === 1 && !state.options.language;
  });
}

function mountOtherDrafts() {
  const menu = $("#other-drafts");
  let shown = [];
  menu.onchange = async () => {
    const { json } = shown[menu.selectedIndex - 1];
    menu.selectedIndex = 0;
    replace("the change of draft", await readDraft(json));
  };
  watch(["otherDrafts", "text"], () => {
    const seen = new Set([state.text]);
    const drafts = state.otherDrafts.filter(({ text }) => text.trim() && !seen.has(text) && seen.add(text));
    menu.hidden = !drafts.length;
    if (drafts.length === shown.length && drafts.every((draft, index) => draft === shown[index])) return;
    shown = drafts;
    menu.replaceChildren(new Option("Drafts…"), ...drafts.map(({ text }) => new Option(text.trim().slice(0, 60))));
  });
}

function mountSpoken() {
  let timer;
  let asking = new AbortController();

  async function prepare(all) {
    asking.abort();
    if (!$("#spoken").open) return;
    const { signal } = (asking = new AbortController());
    let more = 0;
    try {
      const reply = await requestJson("studio/pieces", { json: { ...textFields(readRecipe()), all }, signal });
      $("#pieces").replaceChildren(...reply.pieces.map(itemFor));
      more = reply.more_characters;
    } catch (error) {
      if (signal.aborted) return;
      $("#pieces").replaceChildren(make("p", { className: "hint" }, inOurWords(error.message, error.param)));
    }
    $("#more-pieces").hidden = !more;
    setText($("#more-pieces"), `Show the other ${counted(more, "character")}`);
  }

  $("#spoken").ontoggle = () => prepare(false);
  $("#more-pieces").onclick = () => prepare(true);
  watch(["text", "options", "cast", "voice", "connected"], () => {
    clearTimeout(timer);
    timer = setTimeout(prepare, TYPING_PAUSE_MS, false);
  });
}

function itemFor({ text, voice, pause_seconds: seconds }) {
  if (!text) return make("li", { className: "hint pause" }, `a pause of ${Number(seconds.toFixed(2))} s`);
  return make("li", { dir: "auto" }, voice ? make("b", {}, `${voice}: `) : "", text);
}
