// The browser's own means with sound: the microphone, and its decoders.

import { megabytes } from "./util.js";
import { toWav } from "../worklet/pcm.js";

const MAX_SECONDS = 30; // no more of a clip is used
const MAX_DECODED_BYTES = 2 ** 28;

export const microphoneProblem = navigator.mediaDevices?.getUserMedia
  ? null
  : "Browsers offer the microphone only on https:// and localhost. Upload a clip instead.";

/** Record until `signal` aborts, telling `onTick` the seconds so far. Resolves to a Blob, if it began. */
export async function record(signal, onStart, onTick) {
  // The browser's question may never be answered.
  const opening = openMicrophone();
  const microphone = await Promise.race([opening, new Promise((resolve) => (signal.onabort = () => resolve(null)))]);
  let timer;
  try {
    if (signal.aborted) return null;
    const recorder = new MediaRecorder(microphone, { audioBitsPerSecond: 128000 });
    const recorded = new Promise((resolve) => (recorder.ondataavailable = ({ data }) => resolve(data)));
    signal.onabort = () => recorder.stop();
    recorder.start();
    onStart();
    const startedAt = performance.now();
    timer = setInterval(() => {
      const seconds = (performance.now() - startedAt) / 1000;
      onTick(seconds);
      if (seconds >= MAX_SECONDS) recorder.stop();
    }, 100);
    return await recorded;
  } finally {
    clearInterval(timer);
    opening.then(
      (stream) => stream.getTracks().forEach((track) => track.stop()),
      () => {},
    );
  }
}

async function openMicrophone() {
  if (navigator.audioSession) navigator.audioSession.type = "auto"; // Safari cannot record in "playback".
  try {
    // What browsers do to a voice for calls would be cloned along with it.
    const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
    return await navigator.mediaDevices.getUserMedia({ audio });
  } catch (error) {
    throw new Error(
      error.name === "NotAllowedError"
        ? "The microphone is blocked. Allow it for this page, or upload a clip."
        : "No microphone could be opened. Connect one, or upload a clip.",
    );
  }
}

/** A recording that is over the server's limit, as 16-bit WAV that is not. It `isCut` if that has only its start. */
export async function shrunk(file, maxBytes) {
  const decoder = new OfflineAudioContext(2, 1, 48000);
  const sound =
    file.size < MAX_DECODED_BYTES && (await decoder.decodeAudioData(await file.arrayBuffer()).catch(() => {}));
  if (!sound) throw new Error(`That file is over the limit of ${megabytes(maxBytes)}. Use a shorter clip.`);
  const frames = Math.min(sound.length, Math.floor((maxBytes - 44) / 4));
  const samples = new Int16Array(2 * frames);
  for (const side of [0, 1]) {
    const channel = sound.getChannelData(Math.min(side, sound.numberOfChannels - 1));
    for (let i = 0; i < frames; i++) samples[2 * i + side] = 32767 * Math.max(-1, Math.min(1, channel[i]));
  }
  return { file: toWav(new Blob([samples]), sound.sampleRate), isCut: frames < sound.length };
}
