// The player's face: the status, the waveform, the clock, the meters and the downloads.

import { $, bind, onPress, saveFile, setItems, setText } from "./dom.js";
import { inOurWords, standFor } from "./messages.js";
import { isPlaying, pause, play, position, seek, tick } from "./playback.js";
import { request } from "./server.js";
import { speakOn } from "./speaking.js";
import { onChange, reporting, state, update, watch } from "./store.js";
import { PEAKS_PER_SECOND } from "./take.js";
import { openingOf, voicesOf } from "./takes-panel.js";
import { clock } from "./util.js";
import { waveform } from "./waveform.js";
import { toWav } from "../worklet/pcm.js";

// Not every frame: the browser often shares a few cores with the model.
const REFRESH_MS = 100;
const KEY_STEP_SECONDS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10 };

export const togglePause = () => (isPlaying() ? pause() : state.take && reporting("speech", play)());

export function mountPlayerPanel() {
  const scrub = $("#scrub");
  bind($("#channels"), "channels", "the channels");
  $("#pause").onclick = togglePause;
  $("#back-to-live").onclick = reporting("speech", () => {
    update({ take: state.generation.take });
    play();
  });
  scrub.oninput = () => seek(Number(scrub.value));
  // On iOS a slider moves only by its thumb.
  scrub.onpointerup = ({ offsetX, pointerType }) =>
    pointerType === "touch" && seek((offsetX / scrub.clientWidth) * span());
  scrub.onkeydown = (event) => {
    if (!(event.key in KEY_STEP_SECONDS)) return;
    event.preventDefault();
    seek(position() + KEY_STEP_SECONDS[event.key]);
  };
  onPress($("#download"), "player", () => download(state.take, state.format, soundFile));
  for (const format of ["srt", "vtt"])
    onPress($(`#captions-${format}`), "player", () => download(state.take, format, captionsFile));

  const draw = waveform($("#waveform"), () => ({
    peaks: state.take?.peaks ?? [],
    full: 255,
    span: span() * PEAKS_PER_SECOND,
    solid: [0, position() * PEAKS_PER_SECOND],
  }));
  let timer;
  watch(() => {
    draw();
    showControls();
    showMeters();
    clearTimeout(timer);
    if (isPlaying() || state.generation) timer = setTimeout(tick, REFRESH_MS);
  });
  onChange(
    () => state.playing === "ended" && !state.generation,
    (hasEnded) => hasEnded && !state.messages.speech && reporting("speech", speakOn)(state.take),
  );

  standFor($("#status"), "speech");
  watch(() => {
    const { text, param } = state.messages.speech ?? {};
    const isIdle = state.playing === "ready" || (state.playing !== "playing" && (state.waiting || state.generation));
    const problem = text ?? (isIdle && state.trouble);
    $("#status").dataset.kind = problem ? "error" : "info";
    setText($("#status"), problem ? inOurWords(problem, param) : situation());
  });
}

/** The seconds that the waveform is wide. While sound comes it grows in steps, so that the bars stand still between. */
function span() {
  const { seconds = 0, isOpen } = state.take ?? {};
  return isOpen ? 4 * 2 ** Math.ceil(Math.log2(Math.max(1, seconds / 4))) : seconds;
}

function showControls() {
  const { take, generation } = state;
  const seconds = take?.seconds ?? 0;
  $("#back-to-live").hidden = !generation || generation.isRetake || generation.take === take;
  $("#pause").disabled = !take && !state.waiting;
  setText($("#pause"), isPlaying() ? "Pause" : "Play");
  Object.assign($("#scrub"), { disabled: !seconds, max: span(), value: position(), ariaValueText: clock(position()) });
  setText($("#clock"), `${clock(position())} / ${clock(seconds)}`);
  Object.assign($("#progress"), { hidden: !generation, value: generation?.progress ?? 0 });
  const isComplete = seconds > 0 && generation?.take !== take;
  // While Whisper is being fetched, the sound is whole and the request is not.
  $("#download").disabled = !isComplete && !(seconds > 0 && state.server?.fetching);
  setText($("#download"), `Download ${state.format}`);
  $("#captions-srt").disabled = $("#captions-vtt").disabled = !isComplete || !take.sentences.length;
  setItems(
    $("#notices"),
    (take?.notices ?? []).map((notice) => inOurWords(notice)),
  );
}

function showMeters() {
  const { take, generation } = state;
  const { seconds = 0, meters } = take ?? {};
  const elapsed = take?.isOpen && generation?.take === take ? generation.elapsedSeconds : meters?.elapsedSeconds;
  const rtf = elapsed / (meters?.audioSeconds ?? seconds);
  const shown = {
    ttfp: seconds && `${Math.round(1000 * meters.firstAudioSeconds)} ms`,
    rtf: seconds && elapsed && rtf.toFixed(rtf < 0.1 ? 3 : 2),
    speed: seconds && elapsed && `${(1 / rtf).toFixed(1)}×`,
    audio: seconds && `${seconds.toFixed(1)} s`,
    buffer: seconds && `${Math.max(0, seconds - position()).toFixed(1)} s`,
    underruns: seconds && String(meters.underruns),
    chunks: seconds && String(meters.chunks),
    elapsed: elapsed && `${elapsed.toFixed(2)} s`,
  };
  for (const [name, text] of Object.entries(shown)) setText($(`#meter-${name}`), text || "–");
}

function situation() {
  const { take, playing, waiting, generation, connected, server } = state;
  const cut = take && !take.isWhole && !take.isOpen && state.takes.includes(take) ? " This take was cut short." : "";
  if (generation && server?.fetching) return server.fetching;
  if (playing === "playing") return "Speaking…";
  if (generation?.isRetake) return "Speaking that sentence again…";
  if (waiting) return connected ? "Generating…" : "Waiting for the model to load…";
  if (playing === "paused") return take.isOpen ? "Paused. The rest is still being made." : "Paused.";
  if (playing === "stopped") return "Stopped.";
  if (playing === "buffering") return "Buffering…";
  if (playing === "ended" && take.frames && (!generation || generation.take === take))
    return `Done: ${take.seconds.toFixed(1)} s of audio.${cut}`;
  return generation ? "Generating…" : cut.trim() || "Ready when you are.";
}

async function download(take, format, make) {
  const words = (text, most) => [...(text.match(/[\p{L}\p{M}\p{N}]+/gu) ?? []).join("-")].slice(0, most).join("");
  const stem = [words(openingOf(take), 40), words(voicesOf(take).replace(/ \(\w+\)$/, ""), 30), take.seed];
  saveFile(`${words(stem.join(" "), 100)}.${format}`, await make(take, format));
}

/** The server compresses these same samples: nothing is generated again. */
async function soundFile({ pcm, sampleRate }, format) {
  if (format === "pcm") return pcm;
  if (format === "wav") return toWav(pcm, sampleRate);
  return (await request("studio/encode", { query: { format, sample_rate: sampleRate }, body: pcm })).blob();
}

async function captionsFile(take, format) {
  const sentences = take.sentences.map(({ text, start, end, words }) => ({ text, start, end, words }));
  return (await request("studio/captions", { json: { format, sentences } })).blob();
}
