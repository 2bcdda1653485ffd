// The text box: its count, language, examples, files, and the text as it will be spoken.

import { requestJson } from "./api.js";
import { $, make, reporting, say, setItems, setText } from "./dom.js";

const TYPING_PAUSE_MS = 300;
const DOCUMENTS = ".epub,.docx,.pdf,.html,.htm,.xhtml,.md,.markdown,.txt,.srt,.vtt,text/plain";
const WITHOUT_ENCODING = ["epub", "docx", "pdf"];

export class TextPanel {
  #box = $("#text textarea");
  #options;
  #maxCharacters = Infinity;
  #file = null;
  #timer;
  #preparing = new AbortController();

  constructor(options) {
    this.#options = options;
    this.#box.dir = "auto";
    this.#box.addEventListener("input", () => this.#changed());
    options.form.addEventListener("change", () => this.#changed());
    $("#language").onchange = () => this.#changed(); // It is one of the form's controls, but not inside it.
    $("#spoken").ontoggle = () => this.#prepare();
    for (const chip of document.querySelectorAll("[data-example]")) {
      chip.onclick = () => this.#showExample(chip.dataset.example, chip.lang);
    }
    $("#more-examples").onchange = ({ target }) => {
      if (target.value) this.#showExample(target.value, target.selectedOptions[0].lang);
    };

    const picker = make("input", { type: "file", accept: DOCUMENTS });
    picker.onchange = () => {
      this.#open(picker.files[0]);
      picker.value = "";
    };
    $("#open-text").onclick = () => picker.click();
    $("#encoding").onchange = () => this.#open(this.#file, $("#encoding").value);
    this.#box.addEventListener("drop", (event) => {
      if (!event.dataTransfer.files.length) return;
      event.preventDefault();
      this.#open(event.dataTransfer.files[0]);
    });
    this.#changed();
  }

  get text() {
    return this.#box.value;
  }

  set text(text) {
    this.#box.value = text;
    this.#box.dispatchEvent(new Event("input", { bubbles: true }));
  }

  limit(maxCharacters) {
    this.#maxCharacters = maxCharacters;
    this.#changed();
  }

  reset() {
    this.text = "";
    $("#encoding-field").hidden = true;
  }

  #showExample(text, language) {
    if ($("#language").value !== language) $("#language").value = "";
    this.text = text;
  }

  #open = reporting(async (file, encoding = "") => {
    if (!file) return;
    this.#file = file;
    $("#encoding").value = encoding;
    // Detection can be wrong, or give up. Either way the choice is then at hand.
    $("#encoding-field").hidden = false;
    const { text, format, notices } = await requestJson(`studio/text?${new URLSearchParams({ encoding })}`, { body: file });
    $("#encoding-field").hidden = WITHOUT_ENCODING.includes(format);
    this.text = text;
    say([`Opened ${file.name}.`, ...notices].join(" "));
  });

  #changed() {
    if ($("#more-examples").value !== this.text) $("#more-examples").value = "";
    const count = [...this.text].length; // code points, as the server counts
    const over = count > this.#maxCharacters;
    const limit = over ? `, over the limit of ${this.#maxCharacters.toLocaleString("en")}` : "";
    setText($("#count"), `${count.toLocaleString("en")} character${count === 1 ? "" : "s"}${limit}`);
    $("#count").dataset.over = over;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#prepare(), TYPING_PAUSE_MS);
  }

  async #prepare() {
    this.#preparing.abort();
    if (!$("#spoken").open) return;
    const { signal } = (this.#preparing = new AbortController());
    try {
      const { language, pronunciations, normalize_text } = this.#options.read();
      const json = { input: this.text, language, pronunciations, normalize_text };
      setItems($("#pieces"), (await requestJson("studio/pieces", { json, signal })).pieces);
    } catch (error) {
      if (!signal.aborted) $("#pieces").replaceChildren(make("p", { className: "hint" }, error.message));
    }
  }
}
