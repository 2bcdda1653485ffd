// The form of speech options. Each control is named after the request field that it sets.

import { $, setText } from "./dom.js";

export class OptionsPanel {
  form = $("#options");

  constructor() {
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.addEventListener("input", () => this.#showSpeed());
    this.#showSpeed();
  }

  /** The request's fields. Empty ones are left to the server, which also judges the values. */
  read() {
    const fields = {};
    for (const control of this.form.elements) {
      const { name, type, value } = control;
      if (!name || control.disabled) continue;
      if (control.validity.badInput) throw new Error(`${control.labels[0].textContent.trim()} should be a number.`);
      if (type === "checkbox") fields[name] = control.checked;
      else if (value.trim()) fields[name] = (PARSERS[name] ?? PARSERS[type] ?? String)(value.trim());
    }
    return fields;
  }

  /** Disable what the engine cannot honour. `unsupported` maps field names to the reason. */
  restrict(unsupported) {
    const reasons = new Set();
    for (const control of this.form.elements) {
      if (!control.name) continue;
      const reason = unsupported[control.name];
      control.disabled = Boolean(reason);
      control.closest("label").title = reason ?? "";
      if (reason) {
        reasons.add(reason);
        control.setAttribute("aria-describedby", "unsupported");
      }
    }
    if (unsupported.seed) this.form.elements.seed.placeholder = "Not in this engine";
    $("#unsupported").hidden = !reasons.size;
    setText($("#unsupported"), [...reasons].join(" "));
  }

  setSeed(seed) {
    this.form.elements.seed.value = seed;
  }

  reset() {
    this.form.reset();
    this.#showSpeed();
  }

  #showSpeed() {
    setText($("#speed-shown"), `${Number(this.form.elements.speed.value).toFixed(2)}×`);
  }
}

const PARSERS = {
  number: Number,
  range: Number,

  seed(text) {
    if (!/^\d+$/.test(text)) throw new Error("The seed should be a whole number, or empty for a random one.");
    // A seed may have 64 bits, which a JavaScript number would round.
    return Number.isSafeInteger(Number(text)) ? Number(text) : text;
  },

  pronunciations(text) {
    const lines = text.split("\n").filter((line) => line.trim());
    return Object.fromEntries(
      lines.map((line) => {
        const match = line.match(/^\s*(\S.*?)\s*(?:→|->|=>|=)\s*(\S.*?)\s*$/);
        if (!match) throw new Error(`Write each pronunciation like "SQL = sequel", not "${line.trim()}".`);
        return match.slice(1);
      }),
    );
  },
};
