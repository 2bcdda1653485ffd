// The take on show, live or finished, and this visit's list of takes: replay, scrub and download.

import { stopAudition } from "./audition.js";
import { display } from "./display.js";
import { $, clock, make, reporting, say, setItems, setText } from "./dom.js";

const MAX_TAKES = 8;
// Not every frame: the browser often shares a few cores with the model.
const REFRESH_MS = 100;
const KEY_STEP_SECONDS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

export class Deck {
  #audio = $("#take-audio");
  #scrub = $("#scrub");
  #takes = new Map(); // each take's list item, oldest first
  #take = null;
  #generation = null;
  #timer;
  #stopLive;
  #onSeed;

  /** `stopLive` ends the generation in progress, and `onSeed` is handed a seed to use again. */
  constructor({ stopLive, onSeed }) {
    this.#stopLive = stopLive;
    this.#onSeed = onSeed;
    for (const type of ["play", "pause", "seeked"]) this.#audio.addEventListener(type, () => this.refresh());
    $("#replay").onclick = () => (this.#audio.paused ? this.#play() : this.pause());
    $("#download").onclick = () => this.#download(this.#take, $("#format").value);
    this.#scrub.oninput = () => this.#seek(Number(this.#scrub.value));
    this.#scrub.onkeydown = (event) => {
      if (!(event.key in KEY_STEP_SECONDS)) return;
      event.preventDefault();
      this.#seek(Number(this.#scrub.value) + KEY_STEP_SECONDS[event.key]);
    };
    $("#format").addEventListener("change", () => this.refresh());
    new ResizeObserver(() => this.refresh()).observe($("#waveform"));
    // The canvas does not follow a change between light and dark by itself.
    new MutationObserver(() => this.refresh()).observe(document.body, { attributeFilter: ["class"] });
  }

  /** Show a generation as it happens. */
  follow(generation) {
    this.#generation = generation;
    this.show(generation.take);
  }

  /** Add a take whose audio has all come to the list. */
  keep(take) {
    const details = [take.speaker, take.seed && `seed ${take.seed}`, `${take.seconds.toFixed(1)} s`];
    if (take.stopped) details.push("stopped early");
    const open = make(
      "button",
      { className: "take" },
      make("span", { dir: "auto" }, take.text.slice(0, 200)),
      make("span", { className: "hint" }, details.filter(Boolean).join(" · ")),
    );
    open.onclick = () => {
      this.show(take);
      this.#play();
    };
    const item = make("li", {}, open);
    if (take.seed && !$("[name=seed]").disabled) {
      item.append(make("button", { className: "chip", onclick: () => this.#onSeed(take.seed) }, "Use seed"));
    }
    $("#takes").prepend(item);
    this.#takes.set(take, item);
    if (this.#takes.size > MAX_TAKES) {
      const [[oldest, oldestItem]] = this.#takes;
      oldestItem.remove();
      this.#takes.delete(oldest);
    }
    if (take === this.#take) this.show(take);
    else this.refresh();
  }

  /** Put a take, or nothing, on show. */
  show(take) {
    this.#take = take;
    this.pause();
    URL.revokeObjectURL(this.#audio.src);
    if (this.#takes.has(take)) this.#audio.src = URL.createObjectURL(take.wav);
    else this.#audio.removeAttribute("src");
    this.#audio.load();
    this.refresh();
  }

  pause() {
    this.#audio.pause();
  }

  refresh() {
    const take = this.#take;
    const generation = this.#generation?.take === take ? this.#generation : null;
    const live = generation?.live;
    const position = live ? (generation.player?.playedSeconds ?? 0) : this.#audio.currentTime;
    display(take, position, live ? generation : null);
    setItems($("#notices"), take?.notices ?? []);

    const seconds = take?.seconds ?? 0;
    $("#replay").disabled = $("#download").disabled = this.#scrub.disabled = !this.#takes.has(take);
    Object.assign(this.#scrub, { max: seconds, value: position, ariaValueText: clock(position) });
    setText($("#replay"), this.#audio.paused ? (live ? "Replay" : "Play") : "Pause");
    setText($("#download"), `Download ${$("#format").value}`);
    for (const [each, item] of this.#takes) item.firstChild.ariaCurrent = each === take;

    clearTimeout(this.#timer);
    if (live || !this.#audio.paused) this.#timer = setTimeout(() => this.refresh(), REFRESH_MS);
  }

  #play = reporting(() => {
    this.#stopLive();
    stopAudition();
    return this.#audio.play();
  });

  #seek(seconds) {
    this.#audio.currentTime = seconds;
    if (this.#generation?.live) this.#play();
  }

  #download = reporting(async (take, format) => {
    say(`Preparing the ${format} file…`);
    const file = await take.toFile(format);
    const link = make("a", { href: URL.createObjectURL(file), download: file.name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
    say(`Downloaded ${file.name}.`);
  });
}
