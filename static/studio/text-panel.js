// The text box: its count, its examples, its file, and the text as it will be spoken.

import { $, listIn, make, onFile, setText, setValue } from "./dom.js";
import { switchDraft } from "./drafts.js";
import { sendJson } from "./http.js";
import { inOurWords } from "./messages.js";
import { readRecipe, textFields } from "./recipe.js";
import { act, onChange, reporting, state, update, watch } from "./store.js";
import { chooseChapter, difference, lengthOf, openDocument, partIndex, parts, plainText } from "./text.js";
import { shownText, type, untilOpened } from "./text.js";
import { counted, quoted, same } from "./util.js";
import { query } from "./waiting.js";

const DOCUMENTS = ".epub,.docx,.pdf,.html,.htm,.xhtml,.md,.markdown,.txt,.srt,.vtt,text/plain";
const WITHOUT_ENCODING = ["epub", "docx", "pdf"];

export function mountTextPanel() {
  const box = $("#text textarea");
  box.dir = "auto";
  box.addEventListener("input", () => box.value !== shownText() && type(box.value, box.selectionEnd));
  // Gradio would take Shift+Enter to mean "submit".
  $("#text").addEventListener("keypress", (event) => event.stopPropagation(), { capture: true });
  onChange(shownText, (text) => {
    setText($("#count"), counted(lengthOf(text), "character"));
    if (box.value === text) return;
    const [start, end, words] = difference(box.value, text);
    box.setRangeText(words, start, end); // The caret stays by its word.
    box.dispatchEvent(new Event("input", { bubbles: true })); // So that Gradio knows, and fits the box to it.
  });
  mountExamples();
  mountOtherDrafts();
  mountDocument();
  mountSpoken();
}

function mountExamples() {
  const menu = $("#more-examples");
  const chips = document.querySelectorAll("[data-example]");
  const show = (text, language) => {
    const { language: chosen, ...others } = state.options;
    act("the example", { ...plainText(text), ...(chosen !== language && { options: others }) });
  };
  for (const chip of chips) chip.onclick = () => show(chip.dataset.example, chip.lang);
  menu.onchange = () => menu.value && show(menu.value, menu.selectedOptions[0].lang);

  watch(() => menu.value !== shownText() && (menu.value = ""));
  watch(() => {
    const languages = state.server?.engine?.languages;
    for (const each of [...chips, ...menu.querySelectorAll("[lang]")])
      each.hidden = languages?.includes(each.lang) === false;
    menu.hidden = !menu.querySelector("[lang]:not([hidden])");
    $("#language-field").hidden = languages?.length === 1 && !state.options.language;
  });
}

function mountOtherDrafts() {
  const menu = $("#other-drafts");
  const drafts = () => {
    const seen = new Set([shownText()]);
    return state.otherDrafts.filter(({ text }) => text.trim() && !seen.has(text) && seen.add(text));
  };
  menu.onchange = () => {
    switchDraft(drafts()[menu.selectedIndex - 1].json);
    menu.selectedIndex = 0;
  };
  listIn(menu, () => [["Drafts…"], ...drafts().map(({ text }) => [text.trim().slice(0, 60)])]);
  watch(() => (menu.hidden = !drafts().length));
}

function mountDocument() {
  const picker = make("input", { type: "file", accept: DOCUMENTS });
  onFile(picker, "text", openDocument);
  $("#open-text").onclick = () => picker.click();
  $("#close-text").onclick = () => act("Close", plainText(""));
  $("#chapter").onchange = ({ target }) => chooseChapter(target.value);
  $("#part").onchange = ({ target }) => act("the choice of part", { part: Number(target.value) });

  // Detection can be wrong, or give up. Either way the choice is then at hand.
  const encoded = () => state.undecoded ?? (WITHOUT_ENCODING.includes(state.document?.format) ? null : state.document);
  onChange(shownText, () => update({ undecoded: null }));
  $("#encoding").onchange = reporting("text", async ({ target }) => {
    const { value } = target;
    await untilOpened(); // A choice that is made meanwhile is for that file, and not for the one before.
    if (!encoded()) return;
    const { file, name = file.name, originals = state.texts, encoding } = encoded();
    if (same(originals, state.texts) || confirm("This reads the file again, in place of your edits. Go on?"))
      return openDocument(new File([file], name), value);
    target.value = encoding;
  });

  const chapters = () => (state.texts.length > 1 ? state.document.titles : []);
  listIn($("#chapter"), () => [
    ["All chapters", ""],
    ...chapters().map((title, index) => [`${index + 1}. ${title || "Untitled"}`, index]),
  ]);
  const opening = ({ start }) => quoted(shownText().slice(start, start + 100));
  listIn($("#part"), () =>
    parts().map((part, index) => [`${index + 1} of ${parts().length}: ${opening(part)}`, index]),
  );
  watch(() => {
    $("#close-text").hidden = !state.document;
    $("#encoding-field").hidden = !encoded();
    $("#chapter-field").hidden = !chapters().length;
    $("#part-field").hidden = !parts().length;
    $("#document").hidden = !$("#document label:not([hidden])");
    setText($("#document-title"), `Chapter of ${state.document?.title}`);
    setValue($("#encoding"), encoded()?.encoding ?? "");
    setValue($("#chapter"), state.chapter);
    setValue($("#part"), String(partIndex()));
  });
}

function mountSpoken() {
  const question = () => state.spokenShown && [state.spokenShown, readRecipe()];
  const pieces = query("pieces", question, ([shown, recipe], signal) =>
    sendJson("studio/pieces", { json: { ...textFields(recipe), all: shown === "all" }, signal }),
  );
  pieces.follow();
  $("#spoken").ontoggle = ({ target }) => update({ spokenShown: target.open ? "start" : null });
  $("#more-pieces").onclick = () => update({ spokenShown: "all" });
  const show = ({ value, error }) => {
    const problem = error ? [make("p", { className: "hint" }, inOurWords(error.message, error.param))] : [];
    $("#pieces").replaceChildren(...(value?.pieces.map(itemFor) ?? problem));
    $("#more-pieces").hidden = !value?.more_characters;
    setText($("#more-pieces"), `Show the other ${counted(value?.more_characters ?? 0, "character")}`);
  };
  onChange(() => ({ value: pieces.value, error: pieces.error }), show);
}

function itemFor({ text, voice, pause_seconds: seconds }) {
  if (!text) return make("li", { className: "hint pause" }, `a pause of ${Number(seconds.toFixed(2))} s`);
  return make("li", { dir: "auto" }, voice ? make("b", {}, `${voice}: `) : "", text);
}
