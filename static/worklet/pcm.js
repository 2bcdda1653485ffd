// Raw s16le audio on its way in from the network, and on its way out as a WAV file.

/** Turns bytes cut at any point into whole stereo frames. */
export class FrameDecoder {
  #channels;
  #held = new Uint8Array(0);

  constructor(channels) {
    this.#channels = channels;
  }

  /** The interleaved stereo samples of every frame that `bytes` completes. Mono goes to both sides. */
  decode(bytes) {
    const channels = this.#channels;
    // The copy also aligns the samples, which a network chunk does not promise.
    const joined = new Uint8Array(this.#held.length + bytes.length);
    joined.set(this.#held);
    joined.set(bytes, this.#held.length);
    const frames = Math.floor(joined.length / (2 * channels));
    this.#held = joined.slice(frames * 2 * channels);
    const samples = new Int16Array(joined.buffer, 0, frames * channels);
    if (channels === 2) return samples;

    const stereo = new Int16Array(frames * 2);
    const right = Math.min(1, channels - 1);
    for (let frame = 0; frame < frames; frame++) {
      stereo[2 * frame] = samples[frame * channels];
      stereo[2 * frame + 1] = samples[frame * channels + right];
    }
    return stereo;
  }
}

export function toFloat(samples) {
  const floats = new Float32Array(samples.length);
  for (let i = 0; i < samples.length; i++) floats[i] = samples[i] / 32768;
  return floats;
}

/** A WAV file around `pcm`, a Blob of s16le stereo. */
export function toWav(pcm, sampleRate) {
  const header = new DataView(new ArrayBuffer(44));
  const tag = (offset, text) => [...text].forEach((letter, i) => header.setUint8(offset + i, letter.charCodeAt(0)));
  tag(0, "RIFF");
  header.setUint32(4, 36 + pcm.size, true);
  tag(8, "WAVEfmt ");
  header.setUint32(16, 16, true); // size of the format chunk
  header.setUint16(20, 1, true); // integer PCM
  header.setUint16(22, 2, true); // channels
  header.setUint32(24, sampleRate, true);
  header.setUint32(28, sampleRate * 4, true); // bytes a second
  header.setUint16(32, 4, true); // bytes a frame
  header.setUint16(34, 16, true); // bits a sample
  tag(36, "data");
  header.setUint32(40, pcm.size, true);
  return new Blob([header, pcm], { type: "audio/wav" });
}
