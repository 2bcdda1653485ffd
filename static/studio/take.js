// One generated speech: how it was made, its sound as 16-bit stereo, and where its sentences are.

import { copiesOnDisk, newId } from "./database.js";
import { retyped } from "./retyping.js";

export const PEAKS_PER_SECOND = 50;
const FRAME_BYTES = 4;

/** Its public fields are what is stored. */
export class Take {
  id = newId();
  madeAt = Date.now();
  recipe = null;
  speaker = "";
  seed = null;
  sampleRate = 48000;
  /** The sound, as Blobs, which a browser is free to move from memory to disk. */
  blocks = [];
  /** The loudest sample, from 0 to 255, in each 1/PEAKS_PER_SECOND of a second. */
  peaks = [];
  /** Each is { text, span, voice, language, start, end, words }, and a word is { text, start, end }, in seconds. */
  sentences = [];
  notices = [];
  meters = { firstAudioSeconds: 0, elapsedSeconds: 0, chunks: 0, underruns: 0 };
  isWhole = false;
  isEdited = false;
  isKept = false;
  /** Why it broke off, if it did. */
  problem = null;

  #fresh = []; // what has come since the last block, as Int16Arrays
  #blockFrames;
  #frames;
  #isOpen = false;
  #waiting = [];

  constructor(fields) {
    Object.assign(this, fields);
    this.#frames = this.#blockFrames = this.blocks.reduce((sum, block) => sum + block.size / FRAME_BYTES, 0);
  }

  /** A take whose sound is still to come. */
  static open(fields) {
    const take = new Take(fields);
    take.#isOpen = true;
    return take;
  }

  get isOpen() {
    return this.#isOpen;
  }

  get frames() {
    return this.#frames;
  }

  get seconds() {
    return this.#frames / this.sampleRate;
  }

  get pcm() {
    return new Blob([...this.blocks, ...this.#fresh]);
  }

  /** Add an Int16Array of interleaved stereo. */
  add(samples) {
    const peaksPerFrame = PEAKS_PER_SECOND / this.sampleRate;
    for (let i = 0; i < samples.length; i += 2, this.#frames++) {
      const bin = Math.floor(this.#frames * peaksPerFrame);
      const level = Math.min(255, Math.max(Math.abs(samples[i]), Math.abs(samples[i + 1])) >> 7);
      if (bin === this.peaks.length || level > this.peaks[bin]) this.peaks[bin] = level;
    }
    this.#fresh.push(samples);
    this.#announce();
  }

  /** Make a block of what has come. */
  settle() {
    if (this.#frames > this.#blockFrames) this.blocks.push(new Blob(this.#fresh));
    this.#fresh = [];
    this.#blockFrames = this.#frames;
  }

  close() {
    this.settle();
    this.#isOpen = false;
    this.#announce();
  }

  /** Once its blocks are stored, use the stored copies, and let go of those in memory. */
  async moveToDisk() {
    const copies = await copiesOnDisk(this.blocks);
    this.blocks = this.blocks.map((block) => copies.get(block) ?? block);
  }

  /** A voice that it was made with has another name now. */
  renameVoice(oldName, name) {
    const renamed = (voice) => (voice === oldName ? name : voice);
    const { voice, cast } = this.recipe;
    this.recipe = { ...this.recipe, voice: renamed(voice), cast: cast.map(([role, each]) => [role, renamed(each)]) };
    for (const sentence of this.sentences) sentence.voice = renamed(sentence.voice);
  }

  /** Resolves when more sound has come, or no more will. */
  change() {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  /** Up to a second of samples from `frame` on, which must have come. */
  async read(frame) {
    if (frame < this.#blockFrames) {
      return new Int16Array(await new Blob(this.#between(frame, frame + this.sampleRate)).arrayBuffer());
    }
    let offset = 2 * (frame - this.#blockFrames);
    for (const part of this.#fresh) {
      if (offset < part.length) return part.subarray(offset, offset + 2 * this.sampleRate);
      offset -= part.length;
    }
  }

  /** The index of the sentence that is being spoken at this time, or was last. */
  sentenceAt(seconds) {
    return Math.max(
      0,
      this.sentences.findLastIndex(({ start }) => start <= seconds + 1e-3),
    );
  }

  /** A copy with `other`, a take at the same rate, in place of one sentence. Every other sample stays as it is. */
  withSentence(index, other) {
    const old = this.sentences[index];
    const [first, last] = [old.start, old.end].map((seconds) => Math.round(seconds * this.sampleRate));
    const [firstPeak, lastPeak] = [old.start, old.end].map((seconds) => Math.round(seconds * PEAKS_PER_SECOND));
    const { text, span } = retyped(this.recipe.text, old, other.recipe.text);
    const growth = [...text].length - [...this.recipe.text].length;
    const delay = (other.frames - (last - first)) / this.sampleRate;
    const spoken = other.sentences.length ? other.sentences : [{ ...old, start: 0, end: other.seconds, words: [] }];
    const sentences = [
      ...this.sentences.slice(0, index),
      ...spoken.map((each) => ({ ...later(each, first / this.sampleRate), span })),
      ...this.sentences
        .slice(index + 1)
        .map((each) => ({ ...later(each, delay), span: each.span.map((at) => at + growth) })),
    ];
    return new Take({
      ...this,
      id: newId(),
      recipe: { ...this.recipe, text },
      blocks: [...this.#between(0, first), ...other.blocks, ...this.#between(last, Infinity)],
      peaks: this.peaks.slice(0, firstPeak).concat(other.peaks, this.peaks.slice(lastPeak)),
      sentences,
      notices: [...new Set([...this.notices, ...other.notices])],
      isEdited: true,
    });
  }

  /** The blocks from one frame to another. Those that are not cut are the same Blobs, which are stored only once. */
  #between(first, last) {
    let end = 0;
    return this.blocks.flatMap((block) => {
      const start = end;
      end += block.size;
      const [from, to] = [Math.max(first * FRAME_BYTES, start), Math.min(last * FRAME_BYTES, end)];
      if (from >= to) return [];
      return to - from === block.size ? block : block.slice(from - start, to - start);
    });
  }

  #announce() {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}

function later(timed, seconds) {
  const moved = { ...timed, start: timed.start + seconds, end: timed.end + seconds };
  return timed.words ? { ...moved, words: timed.words.map((word) => later(word, seconds)) } : moved;
}
