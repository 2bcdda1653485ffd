// The player's face: the status, the waveform, the clock, the meters and the downloads.

import { request } from "./api.js";
import { $, bind, clock, onPress, reporting, saveFile, setItems, setText } from "./dom.js";
import { inOurWords } from "./options-panel.js";
import { isPlaying, pause, play, position, seek, show } from "./playback.js";
import { say, state, update, watch } from "./state.js";
import { PEAKS_PER_SECOND } from "./take.js";
import { waveform } from "./waveform.js";
import { toWav } from "../worklet/pcm.js";

// Not every frame: the browser often shares a few cores with the model.
const REFRESH_MS = 100;
const KEY_STEP_SECONDS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10 };

export const togglePause = reporting(() => state.take && (isPlaying() ? pause() : play()));

export function mountPlayerPanel() {
  const scrub = $("#scrub");
  bind($("#channels"), "channels");
  $("#pause").onclick = togglePause;
  $("#back-to-live").onclick = reporting(() => {
    show(state.generation.take);
    play(0);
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
  onPress($("#download"), () => download(state.take, state.format, soundFile));
  for (const format of ["srt", "vtt"])
    onPress($(`#captions-${format}`), () => download(state.take, format, captionsFile));

  const draw = waveform($("#waveform"), () => ({
    peaks: state.take?.peaks ?? [],
    full: 255,
    span: span() * PEAKS_PER_SECOND,
    solid: [0, position() * PEAKS_PER_SECOND],
  }));
  let timer;
  watch(["take", "takes", "playing", "generation", "format", "ticks"], () => {
    draw();
    showControls();
    showMeters();
    clearTimeout(timer);
    if (isPlaying() || state.generation) timer = setTimeout(() => update({ ticks: state.ticks + 1 }), REFRESH_MS);
  });
  mountStatus();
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
  $("#pause").disabled = !take;
  setText($("#pause"), isPlaying() ? "Pause" : "Play");
  Object.assign($("#scrub"), { disabled: !seconds, max: span(), value: position(), ariaValueText: clock(position()) });
  setText($("#clock"), `${clock(position())} / ${clock(seconds)}`);
  Object.assign($("#progress"), { hidden: !generation, value: generation?.progress ?? 0 });
  const isComplete = seconds > 0 && generation?.take !== take;
  $("#download").disabled = !isComplete;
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
  const shown = {
    ttfp: seconds && `${Math.round(1000 * meters.firstAudioSeconds)} ms`,
    rtf: seconds && elapsed && (elapsed / seconds).toFixed(elapsed / seconds < 0.1 ? 3 : 2),
    speed: seconds && elapsed && `${(seconds / elapsed).toFixed(1)}×`,
    audio: seconds && `${seconds.toFixed(1)} s`,
    buffer: seconds && `${Math.max(0, seconds - position()).toFixed(1)} s`,
    underruns: seconds && String(meters.underruns),
    chunks: seconds && String(meters.chunks),
    elapsed: elapsed && `${elapsed.toFixed(2)} s`,
  };
  for (const [name, text] of Object.entries(shown)) setText($(`#meter-${name}`), text || "–");
}

/** The status line has the latest news: a message, or a change in what the player is doing. */
function mountStatus() {
  let last;
  watch(["take", "playing", "generation", "trouble", "connected"], () => {
    const message = situation();
    if (message.text !== last) update({ message });
    last = message.text;
  });
  watch(["message"], () => {
    const { text, kind, param } = state.message;
    $("#status").dataset.kind = kind;
    setText($("#status"), kind === "error" ? inOurWords(text, param) : text);
    // The line above Generate is in view on a phone, where the player may not be.
    setText($("#alert"), kind === "error" ? $("#status").textContent : "");
  });
}

function situation() {
  const { take, playing, generation, trouble, connected } = state;
  const info = (text) => ({ text, kind: "info" });
  const error = (text) => ({ text, kind: "error" });
  if (take?.problem && playing !== "ready") return error(take.problem);
  if (playing === "playing") return info("Speaking…");
  if (trouble && (generation || playing === "ready")) return error(trouble);
  if (generation?.isRetake) return info("Speaking that sentence again…");
  if (playing === "paused") return info(take.isOpen ? "Paused. The rest is still being made." : "Paused.");
  if (playing === "stopped") return info("Stopped.");
  if (playing === "buffering") return info("Buffering…");
  if (playing === "ended" && take.frames && (!generation || generation.take === take))
    return info(`Done: ${take.seconds.toFixed(1)} s of audio.`);
  if (generation || playing === "waiting") return info(connected ? "Generating…" : "Waiting for the model to load…");
  return info("Ready when you are.");
}

async function download(take, format, make) {
  say(`Preparing the ${format} file…`);
  const words = (take.recipe.text.slice(0, 200).match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["speech"]).join("-");
  const stem = [[...words].slice(0, 40).join("").replace(/-$/, ""), take.seed].filter(Boolean).join("-");
  saveFile(`${stem}.${format}`, await make(take, format));
  say(`Downloaded ${stem}.${format}.`);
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
