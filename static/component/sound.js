// One feed's sound: fetched from the server as it is made, kept for replay, and played from any point.

import { FrameDecoder, toWav } from "../worklet/pcm.js";

export const PEAKS_PER_SECOND = 50;
const QUEUE_AHEAD_SECONDS = 40; // more than the pacer ever waits for; the rest stays here, as 16 bits
const STALL_SECONDS = 0.5;
const QUIET_PEAK = 1000; // -30 dB
const RETRIES = 10;
const RETRY_MS = 1000;

const now = () => performance.now() / 1000;

export class Sound {
  /** Of the feed: "open", "ended", "failed", "stopped" or "lost". */
  state = "open";
  /** From Stop until it is played or moved again. */
  isStopped = false;
  peaks = [];
  firstSoundSeconds = null;
  realTimeFactor = null;

  #id;
  #server;
  #speakers;
  #requestedAt;
  #onChange;
  #sampleRate = 1;
  #blocks = []; // interleaved stereo Int16Arrays
  #frames = 0;
  #arrivedAt = 0;
  #origin = 0; // the second at which `#run` began, or where the sound rests
  #run = null; // {opening, player, block, skip, isEnded} from play until pause

  /** `onChange` is given "end" when the last of the sound has been heard. */
  constructor(id, server, speakers, requestedAt, onChange) {
    this.#id = id;
    this.#server = server;
    this.#speakers = speakers;
    this.#requestedAt = requestedAt;
    this.#onChange = onChange;
    this.#fetchAll();
  }

  get seconds() {
    return this.#frames / this.#sampleRate;
  }

  get position() {
    return this.#origin + (this.#run?.player?.playedSeconds ?? 0);
  }

  /** Whether it is playing, or will as soon as it can. */
  get isWanted() {
    return Boolean(this.#run);
  }

  get isAudible() {
    return this.#run?.player?.state === "playing";
  }

  get isAtEnd() {
    return this.state !== "open" && this.position >= this.seconds;
  }

  play(from = this.isAtEnd ? 0 : this.position) {
    this.pause(from);
    this.#run = { player: null, block: 0, skip: 2 * Math.round(this.#origin * this.#sampleRate) };
    this.queue();
    this.#onChange();
  }

  pause(at = this.position) {
    const run = this.#run;
    this.#run = null;
    this.isStopped = false;
    this.#origin = Math.min(Math.max(at, 0), this.seconds);
    run?.player?.stop();
    this.#onChange();
  }

  /** End the server's work too. What has come can be played again. */
  stop() {
    this.#close("stopped");
    this.pause(0);
    this.isStopped = true;
  }

  toWav() {
    return toWav(new Blob(this.#blocks), this.#sampleRate);
  }

  /** Give the player what it has room for. Call it every so often while it plays. */
  async queue() {
    const run = this.#run;
    if (!run || run.isEnded) return;
    if (!this.#frames) {
      if (this.state !== "open") this.#finish();
      return;
    }
    const player = await (run.opening ??= this.#open(run));
    if (run !== this.#run || run.isEnded) return;
    while (run.block < this.#blocks.length && player.bufferedSeconds < QUEUE_AHEAD_SECONDS) {
      const block = this.#blocks[run.block++];
      player.push(block.subarray(run.skip));
      run.skip = Math.max(0, run.skip - block.length);
    }
    run.isEnded = this.state !== "open" && run.block === this.#blocks.length;
    if (run.isEnded) player.end();
    // The source may be waiting for its text, as during a tool call. Sound that ends in a pause is safe to run out of.
    else if (now() - this.#arrivedAt > STALL_SECONDS && this.peaks.at(-1) < QUIET_PEAK) player.playBuffered();
  }

  #finish() {
    this.pause(this.seconds);
    this.#onChange("end");
  }

  async #open(run) {
    const onChange = ({ state }) => {
      if (run !== this.#run) return;
      if (state === "finished") this.#finish();
      else this.#onChange();
    };
    const requestedAt = this.#blocks.length === 1 ? this.#requestedAt : undefined;
    run.player = await this.#speakers.open({ sampleRate: this.#sampleRate, mono: false, requestedAt, onChange });
    if (run !== this.#run) run.player.stop();
    return run.player;
  }

  async #fetchAll() {
    const decoder = new FrameDecoder(2);
    for (let failures = 0; this.state === "open"; ) {
      // Gradio's client gives nothing if the request fails.
      const reply = await this.#server.fetch_feed({ id: this.#id, frames: this.#frames });
      if (this.state !== "open") return;
      if (reply?.state === "stopped") return this.stop();
      if (reply) {
        failures = 0;
        if (reply.pcm) this.#add(decoder.decode(fromBase64(reply.pcm)), reply);
        if (reply.state !== "open") this.#close(reply.state);
      } else if (++failures > RETRIES) this.#close("lost");
      else await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      this.queue();
      this.#onChange();
    }
  }

  #add(samples, { sampleRate, isPaced }) {
    for (let i = 0; i < samples.length; i++) {
      const at = Math.floor(((this.#frames + (i >> 1)) * PEAKS_PER_SECOND) / sampleRate);
      this.peaks[at] = Math.max(this.peaks[at] ?? 0, Math.abs(samples[i]));
    }
    this.#sampleRate = sampleRate;
    this.#blocks.push(samples);
    this.#frames += samples.length / 2;
    this.#arrivedAt = now();
    const elapsed = this.#arrivedAt - this.#requestedAt;
    this.firstSoundSeconds ??= elapsed;
    // Once the server holds its source back, the time says nothing of how fast that is.
    if (!isPaced) this.realTimeFactor = elapsed / this.seconds;
  }

  #close(state) {
    if (this.state !== "open") return;
    this.state = state;
    this.#server.stop_feed(this.#id);
  }
}

function fromBase64(text) {
  return Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
}
