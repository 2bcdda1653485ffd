// Keeps what the page knows of the server true: whether it answers, its engine, and its voices.

import { $, setText, sleep } from "./dom.js";
import { sendJson } from "./http.js";
import { state, update, watch } from "./state.js";

const NAMES = { moss: "MOSS-TTS-Nano", piper: "Piper", remote: "Remote server" };
const LOADING_POLL_SECONDS = 0.3;
const POLL_SECONDS = 2;
const PATIENCE_MS = 6000;

let voicesStamp = null;
let latest = Promise.resolve();

/** One look at a time, so that an old answer never overwrites a newer one. */
export const lookAtServer = () => (latest = latest.then(look));

async function look() {
  try {
    const server = await read("studio/state");
    if (differs(server, state.server)) update({ server });
    const trouble = server.state === "failed" ? server.message : server.problem;
    if (server.engine && !trouble && server.voices_stamp !== voicesStamp) {
      const { voices } = await read("proxy/v1/audio/voices");
      if (differs(voices, state.voices)) update({ voices });
      voicesStamp = server.voices_stamp;
    }
    update({ trouble, locked: false, connected: Boolean(server.engine && !trouble) });
  } catch (error) {
    const locked = error.status === 401;
    update({ trouble: locked ? "Log in to go on." : error.message, locked, connected: false });
  }
}

const read = (path) => sendJson(path, { signal: AbortSignal.timeout(PATIENCE_MS) });

const differs = (one, other) => JSON.stringify(one) !== JSON.stringify(other);

export async function mountServer() {
  watch(["server", "trouble", "locked", "connected"], show);
  document.addEventListener("visibilitychange", () => document.hidden || lookAtServer());
  for (;;) {
    if (!document.hidden || state.generation || !state.server) await lookAtServer();
    await sleep(state.connected || state.trouble ? POLL_SECONDS : LOADING_POLL_SECONDS);
  }
}

function show() {
  const { server, trouble, locked, connected } = state;
  const engine = server?.engine;
  let text = server?.message || "Connecting…";
  if (trouble)
    text = locked ? "Locked" : server?.state === "failed" ? "The model could not be loaded" : "Not connected";
  else if (connected)
    text = [NAMES[engine.name] ?? engine.name, engine.device, engine.precision].filter(known).join(" · ");
  $(".engine").dataset.state = trouble ? "failed" : connected ? "ready" : "loading";
  setText($("#engine"), text);

  const notice = (locked ? "" : (trouble ?? engine?.notice)) ?? "";
  $("#engine-notice").hidden = !notice;
  setText($("#engine-notice"), notice);
  if (server?.fraction == null) $("#loading").removeAttribute("value");
  else $("#loading").value = server.fraction;
}

const known = (part) => part !== "unknown";
