// Two ways to put interleaved stereo on the speakers, behind one interface: push, play, end, setMono and close.
// Each holds what it is given until `play`, and tells `notify` when it is playing, has run dry, or has drained.

const FADE_SECONDS = 0.005;
const LEAD_SECONDS = 0.02;

export class WorkletSink {
  #node;

  constructor(context, mono, notify) {
    this.#node = new AudioWorkletNode(context, "nano-tts-player", {
      numberOfInputs: 0,
      outputChannelCount: [2],
      processorOptions: { mono, fadeFrames: Math.round(FADE_SECONDS * context.sampleRate) },
    });
    this.#node.port.onmessage = ({ data }) => notify(data);
    this.#node.connect(context.destination);
  }

  push(samples) {
    this.#node.port.postMessage({ samples }, [samples.buffer]);
  }

  play() {
    this.#node.port.postMessage({ play: true });
  }

  end() {
    this.#node.port.postMessage({ end: true });
  }

  setMono(mono) {
    this.#node.port.postMessage({ mono });
  }

  close() {
    this.#node.port.onmessage = null;
    this.#node.port.postMessage({ close: true });
    this.#node.disconnect();
  }
}

/** For plain http:// on a network, where browsers offer no AudioWorklet: buffers scheduled end to end. */
export class ScheduledSink {
  #context;
  #notify;
  #output;
  #waiting = [];
  #sources = new Set();
  #playing = false;
  #ended = false;
  #frame = 0; // frames scheduled so far
  #nextFrame = 0; // where the next buffer starts, on the context's clock

  constructor(context, mono, notify) {
    this.#context = context;
    this.#notify = notify;
    this.#output = new GainNode(context, { channelCountMode: "explicit" });
    this.setMono(mono);
    this.#output.connect(context.destination);
  }

  push(samples) {
    if (!samples.length) return;
    const buffer = this.#context.createBuffer(2, samples.length / 2, this.#context.sampleRate);
    for (const channel of [0, 1]) {
      const data = buffer.getChannelData(channel);
      for (let i = 0; i < data.length; i++) data[i] = samples[2 * i + channel];
    }
    this.#waiting.push(buffer);
    // A buffer that would start in the past waits: the last one is about to report that the sink ran dry.
    if (this.#playing && this.#endTime > this.#context.currentTime + FADE_SECONDS) this.#schedule();
  }

  play() {
    const { currentTime, baseLatency, sampleRate } = this.#context;
    this.#playing = true;
    // The audio thread renders in bursts, ahead of `currentTime`.
    this.#nextFrame = Math.ceil((currentTime + 2 * baseLatency + LEAD_SECONDS) * sampleRate);
    if (this.#frame) {
      this.#output.gain.setValueAtTime(0, this.#endTime).linearRampToValueAtTime(1, this.#endTime + FADE_SECONDS);
    }
    this.#notify({ type: "playing", time: this.#endTime, frame: this.#frame });
    this.#schedule();
    this.#settle();
  }

  end() {
    this.#ended = true;
    if (this.#playing) this.#cancelFadeOut();
  }

  /** Web Audio's own down-mix from two channels to one is their mean. */
  setMono(mono) {
    this.#output.channelCount = mono ? 1 : 2;
  }

  close() {
    this.#playing = false;
    this.#sources.forEach((source) => source.stop());
    this.#output.disconnect();
  }

  get #endTime() {
    return this.#nextFrame / this.#context.sampleRate;
  }

  #schedule() {
    if (!this.#waiting.length) return;
    if (this.#sources.size) this.#cancelFadeOut();
    for (const buffer of this.#waiting.splice(0)) {
      const source = new AudioBufferSourceNode(this.#context, { buffer });
      source.onended = () => {
        this.#sources.delete(source);
        this.#settle();
      };
      source.connect(this.#output);
      source.start(this.#endTime);
      this.#sources.add(source);
      this.#nextFrame += buffer.length;
      this.#frame += buffer.length;
    }
    if (this.#ended) return;
    // Fade out in case nothing more comes. The next buffer calls it off.
    this.#output.gain.setValueAtTime(1, this.#endTime - FADE_SECONDS).linearRampToValueAtTime(0, this.#endTime);
  }

  #cancelFadeOut() {
    this.#output.gain.cancelScheduledValues(this.#endTime - FADE_SECONDS);
  }

  #settle() {
    if (!this.#playing || this.#sources.size) return;
    this.#playing = false;
    this.#notify(this.#ended && !this.#waiting.length ? { type: "drained" } : { type: "dry", frame: this.#frame });
  }
}
