// The one player. It plays the take on show from any point, whether or not all of it has come.

import { recall, remember } from "./http.js";
import { hush, onChange, say, sound, state, update, watch } from "./store.js";
import { clamp, sleep } from "./util.js";
import { Speakers } from "../worklet/player.js";

// More than the pacer ever waits for. A fast server can be an hour ahead, and the rest stays in the take, as 16 bits.
const FEED_AHEAD_SECONDS = 40;

const positions = new Map(); // where each take was left, by its id
let speakers = null;
let player = null;
let origin = 0; // where in the take `player` began, or where the take rests
let feeding = new AbortController();

/** Whatever shows it is shown again at each tick. */
export const position = () => (state.ticks, origin + (player?.playedSeconds ?? 0));

export const tick = () => update({ ticks: state.ticks + 1 });

export const isPlaying = () => state.sounding === "take";

/** Call this inside a click that will lead to sound: Safari starts it nowhere else. */
export const wakeSpeakers = () => speakers.wake();

const isAtEnd = () => !state.take.isOpen && position() > state.take.seconds - 0.05;

/** `requestedAt` is when a take that has just been asked for was, and `whole` has it wait for all of its sound. */
export function play(from = isAtEnd() ? 0 : position(), { requestedAt, whole = false } = {}) {
  const { take } = state;
  sound("take");
  speakers.wake();
  halt();
  origin = clamp(from, 0, take.seconds);
  update({ playing: origin < take.seconds ? "playing" : "waiting" });
  tick();
  feed(take, feeding.signal, requestedAt, whole).catch(() => {
    pause();
    say("speech", "The browser has lost this take's sound. Restore it, and generate it again.", { kind: "error" });
  });
}

export const pause = () => hush("take");

export const stop = () => rest("stopped", 0);

export function seek(seconds) {
  if (isPlaying()) play(seconds);
  else rest("paused", clamp(seconds, 0, state.take.seconds));
}

/** The player begins where this tab left it, or on the newest take. */
export function mountPlayback() {
  const [id, seconds] = (recall("position") ?? "").split(" ");
  speakers = new Speakers();
  positions.set(id, Number(seconds));
  update({ take: state.takes.find((take) => take.id === id) ?? state.takes[0] ?? null });
  addEventListener("pagehide", () => state.take && remember("position", `${state.take.id} ${position()}`));

  const follow = ({ take, cue }, before) => {
    if (take !== before?.take) {
      if (before?.take) positions.set(before.take.id, position());
      const from = Math.min(positions.get(take?.id) ?? 0, take?.seconds ?? 0);
      rest(state.playing === "stopped" ? "stopped" : "ready", from);
    }
    if (cue !== before?.cue && cue?.take === take) play(cue.from, cue);
  };
  onChange(() => ({ take: state.take, cue: state.cue }), follow);
  onChange(
    isPlaying,
    (is) => is || (["waiting", "buffering", "playing"].includes(state.playing) && rest("paused", position())),
  );
  watch(() => (state.channels, player?.setMono(state.channels === "mono")));
}

function rest(playing, seconds) {
  halt();
  origin = seconds;
  update({ playing });
  hush("take");
  tick();
}

function halt() {
  feeding.abort();
  feeding = new AbortController();
  player?.stop();
  player = null;
}

async function feed(take, signal, requestedAt, whole) {
  while (take.isOpen && (whole || !take.frames)) await take.change();
  if (signal.aborted) return;
  const earlierUnderruns = take.meters.underruns;
  const follow = ({ state: playing, underruns }) => {
    if (signal.aborted) return;
    take.meters.underruns = earlierUnderruns + underruns;
    if (playing === "finished") rest("ended", take.seconds);
    else update({ playing });
  };
  const mine = await speakers.open({
    sampleRate: take.sampleRate,
    mono: state.channels === "mono",
    requestedAt: whole ? undefined : requestedAt,
    expectedSeconds: guessSeconds(take.recipe) - origin,
    onChange: follow,
  });
  if (signal.aborted) return mine.stop();
  player = mine;
  for (let frame = Math.round(origin * take.sampleRate); !signal.aborted;) {
    if (mine.bufferedSeconds > FEED_AHEAD_SECONDS) await sleep(1);
    else if (frame < take.frames) {
      const samples = await take.read(frame);
      frame += samples.length / 2;
      mine.push(samples);
    } else if (take.isOpen) {
      follow(mine);
      await take.change();
    } else return mine.end();
  }
}

/** Roughly how long a text takes to say. A letter of Chinese, Japanese or Korean is about a syllable. */
function guessSeconds({ text, options }) {
  const syllabic = text.match(/[\u3040-\u9fff\uac00-\ud7af]/g)?.length ?? 0;
  return (syllabic / 4 + (text.length - syllabic) / 13) / (options.speed ?? 1);
}
