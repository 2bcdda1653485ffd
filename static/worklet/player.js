// Plays a stream of PCM as it arrives, with no gaps.

import { toFloat } from "./pcm.js";
import { Pacer } from "./pacer.js";
import { Resampler } from "./resampler.js";
import { ScheduledSink, WorkletSink } from "./sinks.js";

const PACE_INTERVAL_MS = 50;
const MIN_BUFFERED_SECONDS = 0.01; // more than the resampler holds back

const now = () => performance.now() / 1000;

/** The page's one AudioContext. It is made early, so that a click has only to wake it. */
export class Speakers {
  constructor(context = new AudioContext({ sampleRate: 48000, latencyHint: "interactive" })) {
    this.context = context;
    const loading = context.audioWorklet?.addModule(new URL("player-processor.js", import.meta.url));
    this.sinkClass = loading?.then(() => WorkletSink).catch(() => ScheduledSink) ?? Promise.resolve(ScheduledSink);
  }

  /** Call this inside the click: Safari starts sound nowhere else. */
  wake() {
    // Without this, the mute switch of an iPhone silences Web Audio.
    if (navigator.audioSession) navigator.audioSession.type = "playback";
    this.context.resume();
  }

  /** A player for one stream. `requestedAt` is in seconds, on the clock of `performance.now()`. */
  async open(options) {
    return new Player(this.context, await this.sinkClass, options);
  }
}

class Player {
  /** "buffering", "playing" or "finished". */
  state = "buffering";
  underruns = 0;
  receivedSeconds = 0;

  #context;
  #sink;
  #pacer;
  #resampler;
  #sampleRate;
  #onChange;
  #timer;
  #ended = false;
  #mark = { seconds: 0, time: null }; // the position at a time on the context's clock; no time while silent

  constructor(context, Sink, { sampleRate, mono = true, requestedAt = now(), expectedSeconds = 0, onChange }) {
    this.#context = context;
    this.#sampleRate = sampleRate;
    this.#onChange = onChange;
    this.#sink = new Sink(context, mono, (event) => this.#handle(event));
    this.#pacer = new Pacer(requestedAt, expectedSeconds);
    this.#resampler = sampleRate === context.sampleRate ? null : new Resampler(sampleRate, context.sampleRate);
    this.#timer = setInterval(() => this.#pace(), PACE_INTERVAL_MS);
  }

  get playedSeconds() {
    const { seconds, time } = this.#mark;
    const since = time === null ? 0 : Math.max(0, this.#context.currentTime - time);
    return Math.min(seconds + since, this.receivedSeconds);
  }

  get bufferedSeconds() {
    return this.state === "finished" ? 0 : this.receivedSeconds - this.playedSeconds;
  }

  /** Add an Int16Array of interleaved stereo. */
  push(samples) {
    if (!samples.length || this.state === "finished") return;
    this.receivedSeconds += samples.length / 2 / this.#sampleRate;
    this.#pacer.arrived(now(), this.receivedSeconds);
    const floats = toFloat(samples);
    this.#sink.push(this.#resampler?.process(floats) ?? floats);
    this.#pace();
  }

  /** Nothing more is coming: play what is left. */
  end() {
    if (this.#resampler) this.#sink.push(this.#resampler.finish());
    this.#sink.end();
    this.#ended = true;
    this.#pace();
  }

  /** Play what has come without waiting for the pacer, though more may follow. */
  playBuffered() {
    if (this.bufferedSeconds > MIN_BUFFERED_SECONDS) this.#play();
  }

  setMono(mono) {
    this.#sink.setMono(mono);
  }

  stop() {
    if (this.state === "finished") return;
    this.#mark = { seconds: this.playedSeconds, time: null };
    clearInterval(this.#timer);
    this.#sink.close();
    this.#enter("finished");
  }

  #pace() {
    if (this.#ended || this.#pacer.isReady(now(), this.playedSeconds)) this.#play();
  }

  #play() {
    if (this.state !== "buffering") return;
    this.#enter("playing");
    this.#sink.play();
  }

  #handle({ type, time = null, frame }) {
    if (type === "drained") {
      this.#mark = { seconds: this.receivedSeconds, time };
      this.stop();
      return;
    }
    this.#mark = { seconds: frame / this.#context.sampleRate, time };
    if (type === "dry") {
      this.underruns++;
      this.#pacer.ranDry();
      this.#enter("buffering");
      this.#pace();
    }
  }

  #enter(state) {
    this.state = state;
    this.#onChange?.(this);
  }
}
