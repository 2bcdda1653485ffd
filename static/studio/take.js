// One generated speech: how it was made, its sound as 16-bit stereo, and where its sentences are.

import { copiesOnDisk } from "./database.js";
import { lengthOf } from "./text.js";
import { newId } from "./util.js";

export const PEAKS_PER_SECOND = 50;
const FRAME_BYTES = 4;

/** Its public fields are what is stored. */
export class Take {
  id = newId();
  madeAt = Date.now();
  recipe = null;
  engine = null;
  seed = null;
  sampleRate = 48000;
  /** The sound, as Blobs, which a browser is free to move from memory to disk. */
  blocks = [];
  /** The loudest sample, from 0 to 255, in each 1/PEAKS_PER_SECOND of a second. */
  peaks = [];
  /** Each is { text, span, voice, language, start, end, words }, and a word is { text, start, end }, in seconds. */
  sentences = [];
  notices = [];
  /** Once it is edited, these also have the `audioSeconds` that were made in that time. */
  meters = { firstAudioSeconds: 0, elapsedSeconds: 0, chunks: 0, underruns: 0 };
  isWhole = false;
  isEdited = false;
  isKept = false;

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

  get settledSeconds() {
    return this.#blockFrames / this.sampleRate;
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

  /**
   * A copy with `other`, a take at the same rate, in place of some neighbouring sentences. Every other sample stays as
   * it is. `recipe` has the corrected text, in which the other's own text begins at `offset`.
   */
  withSentences(old, other, recipe, offset) {
    const [start, end] = [old[0].start, old.at(-1).end];
    const whole = { ...old[0], span: [0, lengthOf(other.recipe.text)], start: 0, end: other.seconds, words: [] };
    const spoken = other.sentences.length ? other.sentences : [whole];
    // Pauses that its tags ask for, before and after, are in this take already.
    const from = spoken[0].start;
    const to = other.seconds - spoken.at(-1).end < 0.01 ? other.seconds : spoken.at(-1).end;
    const frame = (seconds) => Math.round(seconds * this.sampleRate);
    const peak = (seconds) => Math.round(seconds * PEAKS_PER_SECOND);
    const moved = (sentences, frames, characters) =>
      sentences.map((each) => ({
        ...later(each, frames / this.sampleRate),
        span: each.span.map((at, side) => Math.max(old[0].span[0] + side, at + characters)),
      }));
    const following = this.sentences.slice(this.sentences.indexOf(old.at(-1)) + 1);
    const growth = lengthOf(recipe.text) - lengthOf(this.recipe.text);
    return new Take({
      ...this,
      id: newId(),
      recipe,
      blocks: [
        ...this.#between(0, frame(start)),
        ...other.#between(frame(from), frame(to)),
        ...this.#between(frame(end)),
      ],
      peaks: this.peaks
        .slice(0, peak(start))
        .concat(other.peaks.slice(peak(from), peak(to)), this.peaks.slice(peak(end))),
      sentences: [
        ...this.sentences.slice(0, this.sentences.indexOf(old[0])),
        ...moved(spoken, frame(start) - frame(from), offset),
        ...moved(following, frame(start) + frame(to) - frame(from) - frame(end), growth),
      ],
      notices: [...new Set([...this.notices, ...other.notices])],
      meters: { ...this.meters, audioSeconds: this.meters.audioSeconds || this.seconds },
      isEdited: true,
      isKept: false,
    });
  }

  /** The blocks from one frame to another. Those that are not cut are the same Blobs, which are stored only once. */
  #between(first, last = Infinity) {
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
