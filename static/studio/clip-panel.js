// The clip to clone, from a file or the microphone. It lives in this tab, and the server keeps no file of it.

import { requestJson } from "./api.js";
import { audition, stopAudition } from "./audition.js";
import { $, clock, reporting, say, setItems, setText } from "./dom.js";
import { microphoneProblem, record } from "./recorder.js";

export class ClipPanel {
  file = null;

  #dataUrl = null;
  #recording = null;
  #maxBytes = Infinity;
  #onChange;

  /** `onChange` hears when the clip comes into or out of use, and `onRecord` that the microphone is about to open. */
  constructor({ onChange, onRecord }) {
    this.#onChange = onChange;
    const picker = $("#clip-file");
    picker.onchange = () => {
      if (picker.files.length) this.#take(picker.files[0]);
      picker.value = "";
    };
    const zone = $("#cloning");
    zone.ondragover = zone.ondragleave = zone.ondrop = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      if (zone.disabled) return;
      zone.toggleAttribute("data-dragging", event.type === "dragover");
      if (event.type === "drop") this.#take(event.dataTransfer.files[0]);
    };
    $("#record").onclick = () => (this.#recording ? this.#recording.abort() : this.#record(onRecord));
    $("#use-clip").onchange = onChange;
    $("#play-clip").onclick = reporting(() => audition($("#play-clip"), () => this.file));
    $("#discard-clip").onclick = () => {
      this.reset();
      picker.focus();
    };
    if (microphoneProblem) {
      Object.assign($("#record"), { disabled: true, title: microphoneProblem });
      $("#clip-help").append(` ${microphoneProblem}`);
    }
  }

  get inUse() {
    return $("#use-clip").checked;
  }

  set inUse(inUse) {
    $("#use-clip").checked = inUse;
    this.#onChange();
  }

  get transcript() {
    return $("#transcript").value.trim();
  }

  /** The request's fields for this clip. */
  async read() {
    return { ref_text: this.transcript || undefined, ref_audio: await this.#dataUrl };
  }

  /** `reason` says why the engine cannot clone, if it cannot. */
  restrict(reason, maxBytes) {
    this.#maxBytes = maxBytes;
    $("#cloning").disabled = Boolean(reason);
    if (!reason) return;
    setText($("#clip-help"), reason);
    this.reset();
  }

  reset() {
    this.#recording?.abort("discard");
    stopAudition();
    this.file = this.#dataUrl = null;
    $("#clip").hidden = true;
    $("#transcript").value = $("#voice-name").value = "";
    this.inUse = false;
  }

  #take = reporting(async (file) => {
    if (file.size > this.#maxBytes) {
      const megabytes = (bytes) => Number((bytes / 2 ** 20).toFixed(1));
      throw new Error(
        `That file is ${megabytes(file.size)} MB, over the limit of ${megabytes(this.#maxBytes)} MB. Use a shorter clip.`,
      );
    }
    if (this.file) this.reset();
    this.file = file;
    this.#dataUrl = readDataUrl(file);
    setText($("#clip-name"), file.name);
    setItems($("#clip-notices"), ["Checking the clip…"]);
    $("#clip").hidden = false;
    this.inUse = true;
    try {
      const { seconds, notices } = await requestJson("studio/clip", { body: file });
      if (this.file === file) setItems($("#clip-notices"), [`${seconds.toFixed(1)} s will be used.`, ...notices]);
    } catch (error) {
      if (this.file !== file) return;
      // The clip stays chosen, so that Generate does not quietly speak in another voice.
      setItems($("#clip-notices"), [error.message]);
      throw error;
    }
  });

  #record = reporting(async (onRecord) => {
    const button = $("#record");
    onRecord();
    const { signal } = (this.#recording = new AbortController());
    button.ariaPressed = "true";
    say("Recording. Speak for 3 to 15 seconds, then press Finish.");
    let file;
    try {
      file = await record(signal, (seconds) => setText(button, `Finish ${clock(Math.floor(seconds))}`));
    } finally {
      this.#recording = null;
      button.ariaPressed = "false";
      setText(button, "Record");
    }
    if (signal.reason === "discard") return;
    say("Recorded.");
    await this.#take(file);
  });
}

function readDataUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error(`${file.name} could not be read. Choose it again.`));
    reader.readAsDataURL(file);
  });
}
