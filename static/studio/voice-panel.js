// Which voice speaks: a preset, a saved voice, or a clip.

import { request, requestJson } from "./api.js";
import { audition, stopAudition } from "./audition.js";
import { ClipPanel } from "./clip-panel.js";
import { $, make, reporting, say } from "./dom.js";

const LANGUAGES = new Intl.DisplayNames("en", { type: "language" });

export class VoicePanel {
  #menu = $("#voice select");
  #filter = $("#voice-language");
  #voices = [];
  #clip;

  /** `silence` stops whatever else is sounding. */
  constructor(silence) {
    this.#clip = new ClipPanel({ onChange: () => this.#showSpeaker(), onRecord: silence });
    this.#menu.onchange = () => {
      stopAudition();
      this.#clip.inUse = false;
      // The server gets the voice ready meanwhile. Nothing depends on that.
      request(`studio/chosen?${new URLSearchParams({ voice: this.#menu.value })}`, { method: "POST" }).catch(() => {});
    };
    this.#filter.onchange = () => this.#fill(this.#menu.value);
    $("#preview").onclick = reporting(() =>
      audition($("#preview"), async () => {
        const query = new URLSearchParams({ voice: this.#menu.value });
        return (await request(`studio/preview?${query}`)).blob();
      }),
    );
    $("#remove-voice").onclick = reporting(() => this.#remove());
    $("#save-voice").onsubmit = reporting((event) => {
      event.preventDefault();
      return this.#save($("#voice-name").value);
    });
    this.#fill();
  }

  /** Who will speak, for people. */
  get speaker() {
    if (this.#clip.inUse) return `Clone of ${this.#clip.file.name}`;
    return this.#chosen?.label ?? "The default voice";
  }

  /** The request's fields for the voice. */
  async read() {
    return this.#clip.inUse ? this.#clip.read() : { voice: this.#chosen?.name };
  }

  /** Follow the server's state, once its engine is ready. */
  async configure({ engine, limits, can_save }) {
    this.#clip.restrict(engine.unsupported.ref_audio, limits.clip_bytes);
    $("#save-voice").hidden = !can_save;
    $("#cannot-save").hidden = can_save || engine.name === "remote";
    await this.#load(this.#menu.value);
  }

  reset() {
    this.#filter.value = "";
    this.#fill();
    this.#clip.reset();
  }

  get #chosen() {
    return this.#voices.find((voice) => voice.name === this.#menu.value);
  }

  async #load(name) {
    this.#voices = (await requestJson("proxy/v1/audio/voices")).voices;
    const codes = new Set(this.#voices.map((voice) => voice.language).filter(Boolean));
    this.#filter.replaceChildren(new Option("All", ""), ...[...codes].map((code) => new Option(LANGUAGES.of(code), code)));
    this.#fill(name);
  }

  #fill(name) {
    const language = this.#filter.value;
    // A saved voice has no language of its own, so it passes every filter.
    const shown = this.#voices.filter((voice) => !language || !voice.language || voice.language === language);
    const groups = Object.entries({ preset: "Presets", saved: "Saved voices" }).map(([kind, label]) => {
      const voices = shown.filter((voice) => voice.kind === kind);
      return make("optgroup", { label }, ...voices.map((voice) => new Option(voice.label, voice.name)));
    });
    this.#menu.replaceChildren(...groups.filter((group) => group.childElementCount));
    if (!shown.length) this.#menu.append(new Option("Default", ""));
    this.#menu.value = (shown.find((voice) => voice.name === name) ?? shown[0])?.name ?? "";
    this.#filter.closest("label").hidden = this.#filter.length < 2;
    this.#showSpeaker();
  }

  #showSpeaker() {
    $("#speaker").replaceChildren("Speaking as: ", make("b", {}, this.speaker));
    $("#remove-voice").hidden = this.#chosen?.kind !== "saved";
    $("#preview").disabled = !this.#chosen;
  }

  async #save(name) {
    const taken = this.#voices.find((voice) => voice.name.toLowerCase() === name.trim().toLowerCase());
    if (taken && !confirm(`There is already a voice named "${taken.name}". Replace it?`)) return;
    const body = new FormData();
    body.set("name", name);
    body.set("audio_sample", this.#clip.file, "clip");
    body.set("ref_text", this.#clip.transcript);
    body.set("replace", Boolean(taken));
    const voice = await requestJson("proxy/v1/audio/voices", { body });
    await this.#load(voice.name);
    this.#clip.reset();
    this.#menu.focus();
    say([`Saved ${voice.name}.`, ...voice.notices].join(" "));
  }

  async #remove() {
    const { name } = this.#chosen;
    if (!confirm(`Remove the saved voice "${name}"? This cannot be undone.`)) return;
    await request(`proxy/v1/audio/voices/${encodeURIComponent(name)}`, { method: "DELETE" });
    await this.#load();
    this.#menu.focus();
    say(`Removed ${name}.`);
  }
}
