// The page's entry point. Gradio lays the page out; from then on, every click goes straight to our own routes.

import { mountBookPanel } from "./book-panel.js";
import { offerClip } from "./clip.js";
import { mountClipPanel } from "./clip-panel.js";
import { mountDocumentPanel, openDocument } from "./document-panel.js";
import { $, reporting, sleep } from "./dom.js";
import { mountHistory } from "./history.js";
import { mountLogin } from "./login.js";
import { mountOptionsPanel } from "./options-panel.js";
import { mountPlayback, show } from "./playback.js";
import { mountPlayerPanel, togglePause } from "./player-panel.js";
import { mountSavedVoices } from "./saved-voices.js";
import { mountScriptPanel } from "./script-panel.js";
import { mountServer } from "./server.js";
import { generate, reset, stopAll } from "./speaking.js";
import { state } from "./state.js";
import { openStorage } from "./storage.js";
import { checkpoint, loadTakes } from "./takes.js";
import { mountTakesPanel } from "./takes-panel.js";
import { mountTextPanel } from "./text-panel.js";
import { mountVoicePanel } from "./voice-panel.js";

// One element from each of the page's Gradio components.
const PARTS =
  "#engine, #text textarea, #count, #voice, #options, #speaker, #generate, #stop, #reset, #status, #book, #takes";
const TAKES_SPACE = "button, summary, select, textarea, input:not([type=range])";

const pressGenerate = reporting((event) => {
  const generating = generate(event.timeStamp / 1000);
  $("#player").scrollIntoView({ block: "nearest" });
  // Else Space would generate again, and not pause.
  if (event.type === "click") $("#pause").focus({ preventScroll: true });
  return generating;
});

function mountActions() {
  $("#generate").addEventListener("click", pressGenerate);
  $("#generate").ariaKeyShortcuts = "Control+Enter Meta+Enter";
  $("#stop").addEventListener("click", stopAll);
  $("#reset").addEventListener("click", reset);
  addEventListener("pagehide", () => {
    if (state.generation && !state.generation.isRetake) checkpoint(state.generation.take);
    stopAll();
  });
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.isComposing || $("dialog[open]")) return;
    if (key === "Escape") return stopAll();
    const generates = key === "Enter" && (event.ctrlKey || event.metaKey);
    const pauses =
      key === " " && state.take && target.closest("#studio, body:not(:has(:focus))") && !target.matches(TAKES_SPACE);
    if (!generates && !pauses) return;
    event.preventDefault();
    if (event.repeat) return;
    if (pauses) togglePause();
    else if (target.id === "correction") $("#retake").click();
    else pressGenerate(event);
  });
}

/** A file dropped anywhere is the clip or the text, by what it holds. */
function mountDropping() {
  const drop = reporting((file, onClip) =>
    (onClip || /^(audio|video)\//.test(file.type) ? offerClip : openDocument)(file),
  );
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      const onClip = $("#cloning").contains(event.target);
      $("#cloning").toggleAttribute("data-dragging", onClip && type === "dragover");
      if (type === "drop" && event.dataTransfer.files.length) drop(event.dataTransfer.files[0], onClip);
    });
  }
}

async function start() {
  if (!PARTS.split(",").every($)) return;
  mounting.disconnect();
  await openStorage(loadTakes);
  await loadTakes();
  mountPlayback();
  show(state.takes[0] ?? null);
  mountOptionsPanel();
  mountTextPanel();
  mountDocumentPanel();
  mountVoicePanel();
  mountClipPanel();
  mountSavedVoices();
  mountPlayerPanel();
  mountScriptPanel();
  mountTakesPanel();
  mountBookPanel();
  mountHistory();
  mountActions();
  mountDropping();
  mountLogin();
  mountServer();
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
