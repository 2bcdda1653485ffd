// The jitter buffer's policy: how much sound to hold before playing. All times are in seconds.

const CUSHION = 0.08;
const MAX_CUSHION = 2;
const BURST = 0.015; // reads this close to the first are one chunk that the network cut up
const MIN_SENTENCE = 0.5; // a first chunk this long comes from a server that makes a sentence at a time
const MAX_SENTENCE = 10;
const SENTENCE_BURST = 0.1; // a sentence takes longer to cross the network, and has a pause behind it
const HEADROOM = 1.1; // a rate that is barely real time will not stay so
const MIN_STRETCH = 8;
const MAX_STRETCH = 30;
const WINDOW = 5;

export class Pacer {
  #requestedAt;
  #expectedSeconds;
  #cushion = CUSHION;
  #first = null; // {at, total} of the first burst
  #recent = []; // {at, total} of the arrivals that span the last WINDOW

  /** `expectedSeconds` is a guess at the length of the whole stream. */
  constructor(requestedAt, expectedSeconds) {
    this.#requestedAt = requestedAt;
    this.#expectedSeconds = expectedSeconds;
  }

  /** Note that by the time `at`, `total` seconds of sound have come. */
  arrived(at, total) {
    if (!this.#first || at - this.#first.at < (this.#first.total < MIN_SENTENCE ? BURST : SENTENCE_BURST)) {
      this.#first = { at: this.#first?.at ?? at, total };
      this.#recent = [this.#first];
      return;
    }
    this.#recent.push({ at, total });
    while (at - this.#recent[1].at > WINDOW) this.#recent.shift();
  }

  ranDry() {
    this.#cushion = Math.min(4 * this.#cushion, MAX_CUSHION);
  }

  /** Whether playing from `played` seconds on can be expected to last. */
  isReady(now, played) {
    if (!this.#first) return false;
    const last = this.#recent.at(-1);
    const buffered = last.total - played;
    if (last === this.#first) return buffered >= MIN_SENTENCE && this.#outlastsNextSentence(now - last.at, buffered);

    // The time to the first chunk is queueing and prefill, which say nothing about the rate.
    const rateSince = (start) => (last.total - start.total) / (last.at - start.at);
    const rate = Math.min(rateSince(this.#first), rateSince(this.#recent[0])) / HEADROOM;
    if (rate >= 1) return buffered >= this.#cushion;
    // While a stretch plays, only `rate` of it is made. The rest must be here already, and so must one more chunk.
    const stretch = Math.min(Math.max(this.#expectedSeconds - played, MIN_STRETCH), MAX_STRETCH);
    return buffered >= stretch * (1 - rate) + (last.total - this.#recent.at(-2).total) + this.#cushion;
  }

  /** With one sentence here, all that is known of the rate is how long that one took. */
  #outlastsNextSentence(waited, buffered) {
    const { at, total } = this.#first;
    const cost = (at - this.#requestedAt) / total;
    const next = Math.min(Math.max(this.#expectedSeconds - total, total), MAX_SENTENCE);
    return cost <= 1 && waited + buffered >= cost * next;
  }
}
