// The page's entry point. Gradio lays the page out; from then on, every click goes straight to our own routes.

import { stopAudition } from "./audition.js";
import { Deck } from "./deck.js";
import { $, reporting, revealStatus, say } from "./dom.js";
import { engineReady } from "./engine.js";
import { Generation } from "./generation.js";
import { OptionsPanel } from "./options.js";
import { Speakers } from "../worklet/player.js";
import { Take } from "./take.js";
import { TextPanel } from "./text-panel.js";
import { VoicePanel } from "./voice-panel.js";

// One element from each of the page's Gradio components.
const PARTS = "#engine, #text textarea, #count, #voice, #options, #speaker, #generate, #stop, #reset, #status, #takes";

class Studio {
  #speakers = new Speakers();
  #options = new OptionsPanel();
  #text = new TextPanel(this.#options);
  #voices = new VoicePanel(() => this.#silence());
  #deck = new Deck({ stopLive: () => this.#stopLive("Stopped the live sound, to replay."), onSeed: (seed) => this.#useSeed(seed) });
  #generation = null;
  #narrated = null;
  #connected = false;
  #connecting = this.#connect();

  constructor() {
    this.#connecting.catch((error) => say(error.message, "error"));
    $("#generate").addEventListener("click", (event) => this.#generate(event));
    $("#generate").ariaKeyShortcuts = "Control+Enter Meta+Enter";
    $("#stop").addEventListener("click", () => this.#silence());
    $("#reset").addEventListener("click", () => this.#reset());
    $("#channels").onchange = () => this.#generation?.player?.setMono(isMono());
    addEventListener("pagehide", () => this.#silence());
    addEventListener("keydown", (event) => {
      if (event.isComposing || event.repeat || $("#key-dialog").open) return;
      if (event.key === "Escape") this.#silence();
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      this.#generate(event);
    });
  }

  async #connect() {
    const state = await engineReady();
    this.#text.limit(state.limits.characters);
    this.#options.restrict(state.engine.unsupported);
    await this.#voices.configure(state);
    this.#connected = true;
  }

  #generate = reporting(async (event) => {
    this.#speakers.wake();
    this.#silence();
    const take = new Take(this.#text.text, this.#voices.speaker);
    const generation = new Generation(take, event.timeStamp, () => this.#narrate(generation));
    this.#generation = generation;
    this.#narrated = null;
    this.#deck.follow(generation);
    this.#narrate(generation);
    revealStatus();
    try {
      await generation.run(this.#readFields(take), this.#speakers, isMono);
      this.#narrate(generation);
      if (!this.#connected && take.seconds) this.#connecting = this.#connect();
    } catch (error) {
      if (generation === this.#generation) throw error;
    } finally {
      if (take.seconds) this.#deck.keep(take);
      this.#deck.refresh();
    }
  });

  async #readFields(take) {
    // If the model could not be loaded, the request has the server try again.
    if (!this.#connected) await this.#connecting.catch(() => {});
    take.speaker = this.#voices.speaker;
    return { ...this.#options.read(), ...(await this.#voices.read()) };
  }

  /** Put the generation's state into words. */
  #narrate(generation) {
    if (generation !== this.#generation) return;
    this.#deck.refresh();
    const { take, player, outcome } = generation;
    if (generation.stopped || outcome === "failed") return;
    let words;
    if (!take.seconds) words = this.#connected ? "Generating…" : "Waiting for the model to load…";
    else if (player.state === "buffering") words = "Buffering…";
    else if (player.state === "playing" || !outcome) words = "Speaking…";
    else words = `Done: ${take.seconds.toFixed(1)} s of audio.`;
    // Said once, so that it does not cover a newer message, such as a download's.
    if (words !== this.#narrated) say(words);
    this.#narrated = words;
  }

  #stopLive(message) {
    const generation = this.#generation;
    if (!generation?.live) return;
    if (generation.outcome !== "failed") say(message);
    generation.stop();
  }

  #silence() {
    this.#stopLive("Stopped.");
    this.#deck.pause();
    stopAudition();
  }

  #useSeed(seed) {
    this.#options.setSeed(seed);
    say(`The seed is now ${seed}.`);
  }

  #reset() {
    this.#silence();
    this.#generation = null;
    $("#channels").value = "mono";
    this.#options.reset();
    this.#text.reset();
    this.#voices.reset();
    this.#deck.show(null);
    say("Reset. Your takes are still in the list.");
  }
}

const isMono = () => $("#channels").value === "mono";

const mounting = new MutationObserver(start);
mounting.observe(document.body, { childList: true, subtree: true });
start();

function start() {
  if (!PARTS.split(",").every($)) return;
  mounting.disconnect();
  new Studio();
  document.body.dataset.ready = "";
}
