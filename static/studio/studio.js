// The page's entry point, its main buttons and its keys. Gradio lays the page out, and every click is our own.

import { mountBooks } from "./book-panel.js";
import { finishRecording, followClip, offerClip } from "./clip.js";
import { mountClipPanel } from "./clip-panel.js";
import { $, TEXT_FIELDS, setText } from "./dom.js";
import { mountMessages } from "./messages.js";
import { mountOptionsPanel } from "./options-panel.js";
import { mountPlayback, stop, wakeSpeakers } from "./playback.js";
import { mountPlayerPanel, togglePause } from "./player-panel.js";
import { reset } from "./recipe.js";
import { mountScriptPanel, retaking } from "./script-panel.js";
import { mountServerPanel } from "./server-panel.js";
import { generate, stopGenerating } from "./speaking.js";
import { openStorage } from "./storage.js";
import { isUnderWay, redo, reporting, sound, state, undo, update, watch } from "./store.js";
import { checkpoint, loadTakes } from "./takes.js";
import { mountTakesPanel } from "./takes-panel.js";
import { TYPING, openDocument, otherOutline, outline } from "./text.js";
import { mountTextPanel } from "./text-panel.js";
import { sleep } from "./util.js";
import { mountVoicePanel } from "./voice-panel.js";

// One element from each of the page's Gradio components.
const PARTS = "#engine, #text textarea, #count, #voice, #options, #speaker, #generate, #stop, #reset, #status, #takes";
const TAKES_SPACE = "button, summary, select, textarea, input:not([type=range])";

const pressGenerate = reporting("speech", (event) => {
  if (state.sounding !== "microphone") wakeSpeakers();
  const generating = generate(event.timeStamp / 1000);
  $("#player").scrollIntoView({ block: "nearest" });
  // Else Space would generate again, and not pause.
  if (event.type === "click") $("#pause").focus({ preventScroll: true });
  return generating;
});

/** End the sound, the server's work and any recording. What has come of each is kept. */
function stopAll() {
  const isBusy = state.waiting || state.generation || ["buffering", "playing", "paused"].includes(state.playing);
  stopGenerating();
  if (isBusy) stop();
  if (state.sounding === "microphone") finishRecording();
  else sound(null);
}

function mountActions() {
  $("#generate").addEventListener("click", pressGenerate);
  $("#generate").ariaKeyShortcuts = "Control+Enter Meta+Enter";
  $("#stop").addEventListener("click", stopAll);
  $("#reset").addEventListener("click", () => {
    stopAll();
    reset();
    update({ take: null });
  });
  $("#undo").onclick = undo;
  $("#redo").onclick = redo;
  watch(() => {
    $("#undo").hidden = state.undo.every(({ label }) => label === TYPING);
    $("#redo").hidden = !state.redo.length;
    setText($("#undo span"), ` ${state.undo.at(-1)?.label ?? ""}`);
  });
  addEventListener("pagehide", () => {
    if (state.generation && !state.generation.isRetake) checkpoint(state.generation.take);
    stopAll();
  });
  addEventListener("keydown", (event) => {
    const action = !event.isComposing && $("[data-admitted]") && !$("dialog[open]") && actionOf(event);
    if (!action) return;
    event.preventDefault();
    if (!event.repeat || action === undo || action === redo) action(event);
  });
}

function actionOf({ key = "", target, ctrlKey, metaKey, altKey, shiftKey }) {
  const command = (ctrlKey || metaKey) && !altKey && key.toLowerCase();
  const isRetaking = retaking() && target.closest("#retaking");
  if (key === "Escape") return isRetaking ? () => $("#cancel-retake").click() : stopAll;
  if (command === "enter") return isRetaking ? () => $("#retake").click() : pressGenerate;
  if (key === " " && target.closest("#studio, body:not(:has(:focus))") && !target.matches(TAKES_SPACE))
    return state.take && togglePause;
  // The browser undoes typing a word at a time.
  const isTyping = target.closest("#text") ? isUnderWay(TYPING) : target.matches(TEXT_FIELDS);
  if (!isTyping && (command === "z" || command === "y")) {
    const isRedo = command === "y" || shiftKey;
    return state[isRedo ? "redo" : "undo"].length && (isRedo ? redo : undo);
  }
}

/** A file dropped anywhere is the clip or the text, by what it holds. */
function mountDropping() {
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      const [onClip, [file]] = [$("#cloning").contains(event.target), event.dataTransfer.files];
      $("#cloning").toggleAttribute("data-dragging", onClip && type === "dragover");
      if (type !== "drop" || !file) return;
      (onClip || /^(audio|video)\//.test(file.type) ? reporting("clip", offerClip) : reporting("text", openDocument))(
        file,
      );
    });
  }
}

async function start() {
  if (!PARTS.split(",").every($)) return;
  mounting.disconnect();
  await openStorage(loadTakes);
  await loadTakes();
  outline.follow();
  otherOutline.follow();
  followClip();
  mountPlayback();
  mountOptionsPanel();
  mountTextPanel();
  mountVoicePanel();
  mountClipPanel();
  mountPlayerPanel();
  mountScriptPanel();
  mountTakesPanel();
  mountBooks();
  mountMessages();
  mountActions();
  mountDropping();
  mountServerPanel();
  document.body.dataset.ready = "";
  if (new URLSearchParams(location.search).get("view") === "api") showApiView();
}

/** When the address asks for "Use via API", Gradio takes it to be open but never loads it. So shut it, and open it. */
async function showApiView() {
  while (!$("footer .show-api")) await sleep(0.1);
  $("footer .show-api").click();
  await sleep(0);
  $("footer .show-api").click();
}

const mounting = new MutationObserver(start);
mounting.observe(document.body, { childList: true, subtree: true });
start();
