// One press of Generate: the request, its stream into the player, and the take that it leaves.

import { request, requestJson } from "./api.js";
import { sleep } from "./dom.js";
import { FrameDecoder } from "../worklet/pcm.js";

const POLL_SECONDS = 0.5;

export class Generation {
  /** "waiting" for the first audio, "receiving" it, or "received". */
  phase = "waiting";
  /** The share of the text that has been made, where the server tells. */
  progress = 0;
  /** "done" or "failed", once `run` has settled. */
  outcome = null;
  player = null;

  #clickedAt;
  #onChange;
  #abort = new AbortController();

  /** `clickedAt` is on the clock of `performance.now()`. */
  constructor(take, clickedAt, onChange) {
    this.take = take;
    this.#clickedAt = clickedAt / 1000;
    this.#onChange = onChange;
  }

  get stopped() {
    return this.#abort.signal.aborted;
  }

  /** Whether audio is still to come, or to be played. */
  get live() {
    if (this.stopped) return false;
    return this.phase !== "received" || (this.player !== null && this.player.state !== "finished");
  }

  get elapsedSeconds() {
    return this.phase === "received" ? this.take.elapsedSeconds : performance.now() / 1000 - this.#clickedAt;
  }

  /** Resolves when all the audio has come, or after `stop`. The player may still have some to play. */
  async run(fields, speakers, isMono) {
    try {
      await this.#run(fields, speakers, isMono);
      this.outcome = "done";
    } catch (error) {
      this.outcome = "failed";
      throw error;
    }
  }

  /** Silence the player. Dropping the connection is what ends the server's work. */
  stop() {
    this.#abort.abort();
    this.player?.stop();
  }

  async #run(fields, speakers, isMono) {
    let id = null;
    let broken = false;
    try {
      const json = { ...(await fields), input: this.take.text, response_format: "pcm" };
      const response = await request("proxy/v1/audio/speech", { json, signal: this.#abort.signal });
      id = response.headers.get("x-request-id");
      this.take.seed = response.headers.get("x-seed");
      this.take.sampleRate = Number(response.headers.get("x-audio-sample-rate")) || 48000;
      this.player = await speakers.open({
        sampleRate: this.take.sampleRate,
        mono: isMono(),
        requestedAt: this.#clickedAt,
        expectedSeconds: guessSeconds(this.take.text) / (json.speed ?? 1),
        onChange: ({ underruns }) => {
          this.take.underruns = underruns;
          this.#onChange();
        },
      });
      this.#follow(id);
      broken = await this.#receive(response).then(
        () => false,
        () => true,
      );
    } catch (error) {
      if (!this.stopped) throw error;
    } finally {
      this.take.elapsedSeconds = this.elapsedSeconds;
      this.take.stopped = this.stopped || broken;
      this.phase = "received";
      if (this.stopped) this.player?.stop();
      else this.player?.end();
    }
    if (this.stopped) return;
    const report = await this.#report(id);
    if (broken) throw new Error(report?.error?.message ?? "The connection broke before the speech ended. Try again.");
    if (!this.take.seconds) throw new Error("The server sent no audio.");
  }

  async #receive(response) {
    const decoder = new FrameDecoder(Number(response.headers.get("x-audio-channels")) || 2);
    const reader = response.body.getReader();
    for (let read = await reader.read(); !read.done && !this.stopped; read = await reader.read()) {
      const samples = decoder.decode(read.value);
      this.player.push(samples);
      this.take.firstAudioSeconds ??= this.elapsedSeconds;
      this.take.chunks++;
      this.take.add(samples);
      if (this.phase === "waiting") {
        this.phase = "receiving";
        this.#onChange();
      }
    }
  }

  async #follow(id) {
    do await sleep(POLL_SECONDS);
    while (this.phase !== "received" && (await this.#report(id)));
  }

  /** What raw audio cannot carry. A server that has no such report still speaks. */
  async #report(id) {
    const report = id && (await requestJson(`proxy/v1/audio/speech/${encodeURIComponent(id)}`).catch(() => null));
    if (report) {
      this.progress = report.characters_spoken / report.characters || 0;
      if (report.notices?.length > this.take.notices.length) this.take.notices = report.notices;
      this.#onChange();
    }
    return report;
  }
}

/** Roughly how long a text takes to say. A letter of Chinese, Japanese or Korean is about a syllable. */
function guessSeconds(text) {
  const syllabic = text.match(/[\u3040-\u9fff\uac00-\ud7af]/g)?.length ?? 0;
  return syllabic / 4 + (text.length - syllabic) / 13;
}
