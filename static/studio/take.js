// One generated speech, kept in this tab as 16-bit stereo, with what was measured while it came.

import { request } from "./api.js";
import { toWav } from "../worklet/pcm.js";

export const PEAKS_PER_SECOND = 50;

export class Take {
  sampleRate = 48000;
  seed = null;
  notices = [];
  stopped = false;
  /** The loudest sample, from 0 to 1, in each 1/PEAKS_PER_SECOND of a second. */
  peaks = [];
  firstAudioSeconds = null;
  elapsedSeconds = 0;
  chunks = 0;
  underruns = 0;

  #parts = [];
  #frames = 0;

  constructor(text, speaker) {
    this.text = text;
    this.speaker = speaker;
  }

  get seconds() {
    return this.#frames / this.sampleRate;
  }

  /** Add an Int16Array of interleaved stereo. */
  add(samples) {
    const peaksPerFrame = PEAKS_PER_SECOND / this.sampleRate;
    for (let i = 0; i < samples.length; i += 2, this.#frames++) {
      const bin = Math.floor(this.#frames * peaksPerFrame);
      const level = Math.max(Math.abs(samples[i]), Math.abs(samples[i + 1])) / 32768;
      if (bin === this.peaks.length || level > this.peaks[bin]) this.peaks[bin] = level;
    }
    this.#parts.push(samples);
  }

  /** The samples as one Blob, which a browser is free to move from memory to disk. */
  get pcm() {
    this.#parts = [new Blob(this.#parts)];
    return this.#parts[0];
  }

  get wav() {
    return toWav(this.pcm, this.sampleRate);
  }

  /** The take as a File in `format`. The server compresses these same samples: nothing is generated again. */
  async toFile(format) {
    const query = new URLSearchParams({ format, sample_rate: this.sampleRate });
    const local = format === "wav" || format === "pcm";
    const content = local ? this[format] : await (await request(`studio/encode?${query}`, { body: this.pcm })).blob();
    const words = (this.text.slice(0, 200).match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["speech"]).join("-");
    const name = [[...words].slice(0, 40).join("").replace(/-$/, ""), this.seed].filter(Boolean).join("-");
    return new File([content], `${name}.${format}`, { type: content.type });
  }
}
