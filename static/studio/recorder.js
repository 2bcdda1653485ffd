// The microphone.

const MAX_SECONDS = 30; // no more of a clip is used

export const microphoneProblem = navigator.mediaDevices?.getUserMedia
  ? null
  : "Browsers offer the microphone only on https:// and localhost. Upload a clip instead.";

/** Record until `signal` aborts, telling `onTick` the seconds so far. Resolves to a File, if it began. */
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
    const blob = await recorded;
    return new File([blob], "your recording", { type: blob.type });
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
