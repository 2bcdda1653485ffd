// An AudioContext must start inside the click, before the stream's rate is known, and a browser may not grant the
// rate that was asked for. This bridges the two rates when they differ.

const HALF_WIDTH = 24; // input frames on each side of an output frame
const PHASES = 512;

/** A streaming windowed-sinc resampler for interleaved stereo. The result does not depend on how the input is cut. */
export class Resampler {
  #fromRate;
  #toRate;
  #kernel = new Float32Array((PHASES + 1) * 2 * HALF_WIDTH);
  #held = new Float32Array(2 * (HALF_WIDTH - 1));
  // Where the next output frame's window starts in #held, in 1/toRate of a frame: whole numbers never drift.
  #position = 0;

  constructor(fromRate, toRate) {
    this.#fromRate = fromRate;
    this.#toRate = toRate;
    const cutoff = 0.92 * Math.min(1, toRate / fromRate);
    for (let phase = 0; phase <= PHASES; phase++) {
      for (let tap = 0; tap < 2 * HALF_WIDTH; tap++) {
        const x = Math.PI * (tap - (HALF_WIDTH - 1) - phase / PHASES);
        const blackman = 0.42 + 0.5 * Math.cos(x / HALF_WIDTH) + 0.08 * Math.cos((2 * x) / HALF_WIDTH);
        this.#kernel[phase * 2 * HALF_WIDTH + tap] = blackman * (x ? Math.sin(cutoff * x) / x : cutoff);
      }
    }
  }

  process(samples) {
    const input = new Float32Array(this.#held.length + samples.length);
    input.set(this.#held);
    input.set(samples, this.#held.length);
    const windows = input.length / 2 - 2 * HALF_WIDTH + 1;
    const frames = Math.max(0, Math.ceil((windows * this.#toRate - this.#position) / this.#fromRate));
    const output = new Float32Array(2 * frames);
    const kernel = this.#kernel;
    for (let frame = 0; frame < frames; frame++, this.#position += this.#fromRate) {
      const first = 2 * Math.floor(this.#position / this.#toRate);
      const row = 2 * HALF_WIDTH * Math.round(((this.#position % this.#toRate) * PHASES) / this.#toRate);
      let left = 0;
      let right = 0;
      for (let tap = 0; tap < 2 * HALF_WIDTH; tap++) {
        left += kernel[row + tap] * input[first + 2 * tap];
        right += kernel[row + tap] * input[first + 2 * tap + 1];
      }
      output[2 * frame] = left;
      output[2 * frame + 1] = right;
    }
    const used = Math.floor(this.#position / this.#toRate);
    this.#position -= used * this.#toRate;
    this.#held = input.slice(2 * used);
    return output;
  }

  /** The frames that the filter still holds. */
  finish() {
    return this.process(new Float32Array(2 * HALF_WIDTH));
  }
}
