// The face of `nano_tts.ui.Player`. Its value is the id of the feed to play, or empty.

import { PEAKS_PER_SECOND, Sound } from "./sound.js";
import { waveform } from "../studio/waveform.js";
import { Speakers } from "../worklet/player.js";

const REFRESH_MS = 100;
const KEY_STEP_SECONDS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10 };
const ENDINGS = {
  ended: "Done.",
  stopped: "Stopped.",
  failed: "An error cut the sound short.",
  lost: "The connection to the server was lost.",
};

const speakers = new Speakers();
// Safari starts sound only inside a click, and any click in the app may be the one that leads to sound.
// `speakers.wake` would also claim the audio session, and so take the microphone from the app.
for (const type of ["click", "keydown"]) addEventListener(type, () => speakers.context.resume(), true);

export function mount({ element, props, server, trigger, watch }) {
  const $ = (selector) => element.querySelector(selector);
  const slider = $("input");
  const loadedIds = new Set(); // An event that has been replaced may still name its feed once more.
  let sound = null;
  let requestedAt = null;
  let timer = null;

  const actions = {
    pause: () => (sound.isWanted ? sound.pause() : sound.play()),
    stop() {
      sound.stop();
      trigger("stop");
    },
    replay: () => sound.play(0),
    download: () => save(sound.toWav()),
  };
  // They are never really disabled, which would throw the keyboard's focus out of the player.
  for (const button of element.querySelectorAll("button"))
    button.onclick = () => button.getAttribute("aria-disabled") === "false" && actions[button.name]();

  const seek = (seconds) => (sound.isWanted ? sound.play(seconds) : sound.pause(seconds));
  slider.oninput = () => seek(Number(slider.value));
  slider.onkeydown = (event) => {
    if (event.key === " ") actions.pause();
    else if (event.key in KEY_STEP_SECONDS) seek(sound.position + KEY_STEP_SECONDS[event.key]);
    else return;
    event.preventDefault();
  };

  const draw = waveform($("canvas"), () => ({
    peaks: sound?.peaks ?? [],
    full: 32768,
    span: span(sound) * PEAKS_PER_SECOND,
    solid: [0, (sound?.position ?? 0) * PEAKS_PER_SECOND],
  }));

  // Gradio marks an event's outputs from its start until its first value. That is all that it tells of the start.
  const frame = element.parentElement;
  new MutationObserver(() => {
    if (frame.classList.contains("pending")) requestedAt = performance.now() / 1000;
  }).observe(frame, { attributeFilter: ["class"] });

  function load() {
    if (loadedIds.has(props.value)) return;
    if (props.value) loadedIds.add(props.value);
    sound?.stop();
    requestedAt ??= performance.now() / 1000;
    sound = props.value ? new Sound(props.value, server, speakers, requestedAt, changed) : null;
    requestedAt = null;
    // Until the visitor has touched the page, the browser would keep it silent. It then waits for Play.
    if (speakers.context.state === "running" || navigator.userActivation?.hasBeenActive !== false) sound?.play();
    changed();
  }

  /** The drawing waits its turn: sound comes in many small parts, and the browser often shares cores with the model. */
  function changed(event) {
    if (event) trigger(event);
    timer ??= setTimeout(refresh, REFRESH_MS / 4);
  }

  function refresh() {
    timer = sound?.isWanted ? setTimeout(refresh, REFRESH_MS) : null;
    if (!element.isConnected) {
      sound?.stop();
      sound = null;
    }
    sound?.queue();
    draw();
    show($, sound);
  }

  watch("value", load);
  load();
}

function show($, sound) {
  const { seconds = 0, position = 0, state, isWanted, firstSoundSeconds, realTimeFactor } = sound ?? {};
  const isOpen = state === "open";
  const enabled = { pause: seconds || isOpen, stop: isWanted || isOpen, replay: seconds, download: seconds && !isOpen };
  for (const [name, is] of Object.entries(enabled)) $(`[name=${name}]`).setAttribute("aria-disabled", !is);
  Object.assign($("input"), { disabled: !seconds, max: span(sound), value: position, ariaValueText: clock(position) });
  const texts = {
    "[name=pause]": isWanted ? "Pause" : "Play",
    ".clock": `${clock(position)} / ${clock(seconds)}`,
    ".status": situation(sound),
    ".ttfp": seconds ? `${Math.round(1000 * firstSoundSeconds)} ms` : "–",
    ".rtf": realTimeFactor?.toFixed(realTimeFactor < 0.1 ? 3 : 2) ?? "–",
  };
  // A screen reader would repeat a status that is set again.
  for (const [selector, text] of Object.entries(texts))
    if ($(selector).textContent !== text) $(selector).textContent = text;
}

function situation(sound) {
  if (!sound) return "Ready.";
  if (sound.isAudible) return "Speaking…";
  if (sound.isWanted) return sound.seconds ? "Buffering…" : "Generating…";
  if (sound.isStopped) return ENDINGS.stopped;
  return sound.isAtEnd ? ENDINGS[sound.state] : "Paused.";
}

/** The seconds that the waveform is wide. While sound comes it grows in steps, so that the bars stand still between. */
function span(sound) {
  const { seconds = 0, state } = sound ?? {};
  return state === "open" ? 4 * 2 ** Math.ceil(Math.log2(Math.max(1, seconds / 4))) : seconds;
}

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

function save(blob) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: "speech.wav" });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
