// The waveform, the clock and the meters.

import { $, clock, setText } from "./dom.js";
import { PEAKS_PER_SECOND } from "./take.js";

const BAR_PITCH = 4; // CSS pixels

/** Show `take`, or nothing, with the playhead at `position` seconds. `generation` is given while it is live. */
export function display(take, position, generation) {
  const seconds = take?.seconds ?? 0;
  const elapsed = generation?.elapsedSeconds ?? take?.elapsedSeconds;
  const meters = {
    ttfp: seconds && `${Math.round(1000 * take.firstAudioSeconds)} ms`,
    rtf: seconds && (elapsed / seconds).toFixed(elapsed / seconds < 0.1 ? 3 : 2),
    speed: seconds && `${(seconds / elapsed).toFixed(1)}×`,
    audio: seconds && `${seconds.toFixed(1)} s`,
    buffer: seconds && `${(generation?.player.bufferedSeconds ?? 0).toFixed(1)} s`,
    underruns: seconds && String(take.underruns),
    chunks: seconds && String(take.chunks),
    elapsed: take && `${elapsed.toFixed(2)} s`,
  };
  for (const [name, text] of Object.entries(meters)) setText($(`#meter-${name}`), text || "–");
  setText($("#clock"), `${clock(position)} / ${clock(seconds)}`);

  const receiving = generation && generation.phase !== "received";
  Object.assign($("#progress"), { hidden: !receiving, value: generation?.progress ?? 0 });
  // While audio comes, the scale grows in steps, so that the bars stand still between them.
  const span = receiving ? 4 * 2 ** Math.ceil(Math.log2(Math.max(1, seconds / 4))) : seconds;
  drawWaveform($("#waveform"), take?.peaks ?? [], span * PEAKS_PER_SECOND, position * PEAKS_PER_SECOND);
}

/** `span` and `position` count peaks. What has been played is solid, and what has not come yet is a dotted line. */
function drawWaveform(canvas, peaks, span, position) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { strokeStyle: getComputedStyle(canvas).color, lineWidth: 2.5, lineCap: "round" });

  const bars = Math.floor(width / BAR_PITCH) - 2;
  for (let bar = 0; bar < bars; bar++) {
    const first = Math.floor((bar * span) / bars);
    const last = Math.min(peaks.length, Math.max(first + 1, Math.floor(((bar + 1) * span) / bars)));
    let peak = 0;
    for (let i = first; i < last; i++) peak = Math.max(peak, peaks[i]);
    const reach = 0.1 + 0.45 * height * peak ** 0.7; // the power lifts quiet sounds into view
    const x = (bar + 1.5) * BAR_PITCH;
    pen.globalAlpha = first < position ? 1 : first < peaks.length ? 0.45 : 0.25;
    pen.beginPath();
    pen.moveTo(x, height / 2 - reach);
    pen.lineTo(x, height / 2 + reach);
    pen.stroke();
  }
}
