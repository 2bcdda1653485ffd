// The line that names the engine, and the wait for it to load.

import { askForKey, requestJson } from "./api.js";
import { $, setText, sleep } from "./dom.js";

const NAMES = { moss: "MOSS-TTS-Nano", piper: "Piper", remote: "Remote server" };
const POLL_SECONDS = 0.3;
const RETRY_SECONDS = 2;

/** Show the engine's progress until it is ready, and resolve to the server's state. Rejects if it cannot load. */
export async function engineReady() {
  for (;;) {
    let state;
    try {
      state = await requestJson("studio/state");
    } catch (error) {
      const locked = error.status === 401;
      show("failed", locked ? "Locked" : error.message);
      await (locked ? askForKey() : sleep(RETRY_SECONDS));
      continue;
    }
    if (state.state === "failed") {
      show("failed", "The model could not be loaded");
      throw new Error(state.message);
    }
    if (state.engine) {
      const { name, device, precision, notice } = state.engine;
      show("ready", [NAMES[name] ?? name, device, precision].filter((part) => part !== "unknown").join(" · "));
      Object.assign($("#engine-notice"), { hidden: !notice, textContent: notice ?? "" });
      return state;
    }
    show("loading", state.message);
    if (state.fraction === null) $("#loading").removeAttribute("value");
    else $("#loading").value = state.fraction;
    await sleep(POLL_SECONDS);
  }
}

function show(state, text) {
  $(".engine").dataset.state = state;
  setText($("#engine"), text);
}
