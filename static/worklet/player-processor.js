// The AudioWorklet: a queue of interleaved stereo chunks, played on the audio thread.
//
// In:  {samples}, {play: true}, {end: true}, {mono}, {close: true}
// Out: {type: "playing", time, frame}, {type: "dry", frame}, {type: "drained"}
//
// Rendering allocates nothing: chunks are linked as they come, and a message goes out only when the state changes.

class PlayerProcessor extends AudioWorkletProcessor {
  constructor({ processorOptions: { mono, fadeFrames } }) {
    super();
    this.mono = mono;
    this.fadeStep = 1 / fadeFrames;
    this.head = this.tail = { samples: new Float32Array(0), next: null };
    this.offset = 0;
    this.queued = 0;
    this.played = 0;
    this.gain = 1;
    this.wanted = false;
    this.playing = false;
    this.ended = false;
    this.closed = false;
    this.port.onmessage = ({ data }) => this.receive(data);
  }

  receive({ samples, play, end, mono, close }) {
    if (samples?.length) {
      this.tail = this.tail.next = { samples, next: null };
      this.queued += samples.length / 2;
    }
    if (play) this.wanted = true;
    if (end) this.ended = true;
    if (close) this.closed = true;
    if (mono !== undefined) this.mono = mono;
  }

  process(_inputs, outputs) {
    if (this.closed) return false;
    if (!this.wanted) return true;
    if (!this.playing) {
      this.playing = true;
      this.port.postMessage({ type: "playing", time: currentTime, frame: this.played });
    }
    this.render(outputs[0][0], outputs[0][1]);
    if (this.queued) return true;
    this.wanted = this.playing = false;
    this.gain = 0;
    this.closed = this.ended;
    this.port.postMessage(this.ended ? { type: "drained" } : { type: "dry", frame: this.played });
    return true;
  }

  render(left, right) {
    const frames = Math.min(left.length, this.queued);
    for (let i = 0; i < frames; i++) {
      if (this.offset === this.head.samples.length) {
        this.head = this.head.next;
        this.offset = 0;
      }
      const l = this.head.samples[this.offset++];
      const r = this.head.samples[this.offset++];
      // The last frames before the queue runs dry fade out, and those after it fade in. None is skipped.
      this.gain = Math.min(1, this.gain + this.fadeStep, this.ended ? 1 : this.queued * this.fadeStep);
      this.queued--;
      left[i] = this.gain * (this.mono ? (l + r) / 2 : l);
      right[i] = this.gain * (this.mono ? (l + r) / 2 : r);
    }
    this.played += frames;
  }
}

registerProcessor("nano-tts-player", PlayerProcessor);
