// One request for speech, which fills a take with its sound, and with what raw audio cannot carry.

import { inlined, requestSpeech } from "./clip.js";
import { sendJson } from "./http.js";
import { request, unsupported } from "./server.js";
import { state, touch } from "./store.js";
import { sleep } from "./util.js";
import { uidOf } from "./voices.js";
import { FrameDecoder } from "../worklet/pcm.js";

const POLL_SECONDS = 0.4;
const REPORT_PATIENCE_MS = 3000;

export class Generation {
  /** The share of the text that has been made, where the server tells. */
  progress = 0;

  #abort = new AbortController();
  #serverError = null;

  /** `take` is open, and `requestedAt` is in seconds, on the clock of `performance.now()`. */
  constructor(take, requestedAt, { isRetake = false, isVoiceOver = false } = {}) {
    Object.assign(this, { take, requestedAt, isRetake, isVoiceOver });
  }

  get isStopped() {
    return this.#abort.signal.aborted;
  }

  get elapsedSeconds() {
    return performance.now() / 1000 - this.requestedAt;
  }

  /** Dropping the connection is what ends the server's work. */
  stop() {
    this.#abort.abort();
  }

  /** Resolves when all has come, or after `stop`. */
  async run(fields) {
    const { take } = this;
    const { signal } = this.#abort;
    let following = null;
    try {
      const json = { ...fields, response_format: "pcm", stream: true };
      const response = this.isVoiceOver
        ? await request("studio/voice-over", { json: await inlined(json), signal })
        : await requestSpeech(json, { signal });
      take.engine = state.server?.engine?.name ?? null;
      take.seed = unsupported("seed") ? null : response.headers.get("x-seed");
      take.sampleRate = Number(response.headers.get("x-audio-sample-rate")) || 48000;
      const receiving = this.#receive(response);
      following = this.#follow(response.headers.get("x-request-id"), receiving);
      take.isWhole = await receiving;
    } catch (error) {
      if (!this.isStopped) throw error;
    } finally {
      take.meters.elapsedSeconds = this.elapsedSeconds;
      take.close();
    }
    await following;
    if (this.isStopped) return;
    if (!take.isWhole) throw new Error(this.#serverError ?? "The connection broke before the speech ended. Try again.");
    if (!take.frames) throw new Error("The server sent no audio.");
  }

  /** Resolves to whether the reply came to its end. */
  async #receive(response) {
    const { take } = this;
    const decoder = new FrameDecoder(Number(response.headers.get("x-audio-channels")) || 2);
    const reader = response.body.getReader();
    try {
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        take.meters.firstAudioSeconds ||= this.elapsedSeconds;
        take.meters.chunks++;
        take.add(decoder.decode(read.value));
      }
      return true;
    } catch {
      return false;
    }
  }

  async #follow(id, receiving) {
    const pause = () => Promise.race([sleep(POLL_SECONDS).then(() => true), receiving.then(() => false)]);
    do await this.#report(id);
    while (await pause());
    await this.#report(id);

    // The server may have sent more than was read.
    const { take } = this;
    const heard = (items) => items.filter(({ start }) => start < take.seconds);
    take.sentences = heard(take.sentences).map((sentence) => ({
      ...sentence,
      end: Math.min(sentence.end, take.seconds),
      words: heard(sentence.words),
    }));
  }

  async #report(id) {
    const { take } = this;
    // The last sentence may have grown since, and words come some time after their sound.
    const wordless = take.recipe.options.word_timestamps ? take.sentences.findIndex(({ words }) => !words.length) : -1;
    const settled = take.sentences.slice(0, wordless);
    const query = { after_ms: Math.round(1000 * (take.sentences[settled.length]?.start ?? 0)) };
    let report;
    try {
      const signal = AbortSignal.timeout(REPORT_PATIENCE_MS);
      report = await sendJson(`proxy/v1/audio/speech/${encodeURIComponent(id)}`, { query, signal });
    } catch {
      return; // The sound matters more, and may still be coming.
    }
    this.progress = report.characters_spoken / report.characters || 0;
    this.#serverError = report.error?.message;
    take.notices = report.notices;
    take.sentences = [...settled, ...sentencesOf(report)];
    touch("take");
  }
}

function sentencesOf({ sentences = [], words = [] }) {
  const timed = ({ start_ms, end_ms, word, ...rest }) => ({
    text: word,
    ...rest,
    start: start_ms / 1000,
    end: end_ms / 1000,
  });
  return sentences.map((sentence, index) => {
    const until = sentences[index + 1]?.start_ms ?? Infinity;
    const own = words.filter(({ start_ms }) => sentence.start_ms <= start_ms && start_ms < until);
    return { ...timed(sentence), voice: sentence.voice && uidOf(sentence.voice), words: own.map(timed) };
  });
}
