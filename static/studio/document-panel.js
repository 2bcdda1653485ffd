// A file opened as the text: its encoding and its chapters.

import { copyOf, requestJson } from "./api.js";
import { offerClip } from "./clip.js";
import { $, counted, make, reporting, setText } from "./dom.js";
import { replace } from "./history.js";
import { say, state, touch, update, watch } from "./state.js";

const DOCUMENTS = ".epub,.docx,.pdf,.html,.htm,.xhtml,.md,.markdown,.txt,.srt,.vtt,text/plain";
const WITHOUT_ENCODING = ["epub", "docx", "pdf"];

/** Make a file the text, if it can be read. One that turns out to be a recording is offered as the clip. */
export async function openDocument(file, encoding = "") {
  const opening = { file, encoding };
  update({ opening });
  say(`Opening ${file.name}…`);
  let reply;
  try {
    reply = await requestJson("studio/text", { query: { encoding }, body: file });
  } catch (error) {
    if (state.opening !== opening) return;
    if (error.param !== "encoding") update({ opening: null });
    if (error.param === "clip") return offerClip(file);
    throw error;
  }
  const { format, notices, title, chapters } = reply;
  const texts = chapters.map(({ text }) => text.replace(/\r\n?/g, "\n"));
  const document = {
    name: file.name,
    file: await copyOf(file),
    format,
    encoding,
    title: title ?? file.name,
    titles: chapters.map(
      ({ title }, index) => `${index + 1}. ${title || "Untitled"} (${counted([...texts[index]].length, "character")})`,
    ),
    texts: new Blob([JSON.stringify(texts)]),
  };
  if (state.opening !== opening) return;
  update({ opening: null });
  const whole = texts.join("");
  const isTooLong = texts.length > 1 && [...whole].length > (state.server?.limits.characters ?? Infinity);
  replace("Open", { document, chapter: isTooLong ? "0" : "", text: isTooLong ? texts[0] : whole, textEdited: false });
  const shown = isTooLong
    ? ` It is too long to speak at once, so this is the first of its ${texts.length} chapters.`
    : "";
  say([`Opened ${file.name}.${shown}`, ...notices].join(" "));
}

export function mountDocumentPanel() {
  const picker = make("input", { type: "file", accept: DOCUMENTS });
  picker.onchange = reporting(() => {
    const [file] = picker.files;
    picker.value = "";
    return file && openDocument(file);
  });
  $("#open-text").onclick = () => picker.click();

  $("#encoding").onchange = reporting(({ target: { value } }) => {
    if (state.opening) return openDocument(state.opening.file, value);
    const { file, name } = state.document;
    return mayDropEdits() && openDocument(new File([file], name), value);
  });
  $("#chapter").onchange = reporting(async ({ target: { value: chapter } }) => {
    if (!mayDropEdits()) return;
    const texts = JSON.parse(await state.document.texts.text());
    replace("the change of chapter", { chapter, text: chapter ? texts[chapter] : texts.join(""), textEdited: false });
  });

  watch(["document", "chapter", "opening"], () => {
    const { format, encoding = "", title = "", titles = [] } = state.document ?? {};
    // Detection can be wrong, or give up. Either way the choice is then at hand.
    $("#encoding-field").hidden = !state.opening && (!format || WITHOUT_ENCODING.includes(format));
    $("#encoding").value = state.opening?.encoding ?? encoding;
    $("#document").hidden = !format && !state.opening;
    $("#chapter-field").hidden = titles.length < 2;
    setText($("#document-title"), `Chapter of ${title}`);
    $("#chapter").replaceChildren(
      new Option("All chapters", ""),
      ...titles.map((each, index) => new Option(each, index)),
    );
    $("#chapter").value = state.chapter;
  });
}

function mayDropEdits() {
  if (!state.textEdited || confirm("This reads the file again, in place of your edits. Go on?")) return true;
  touch("document");
  say("Your edits are kept, and the file was not read again.");
  return false;
}
