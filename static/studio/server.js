// What the page knows of the server, and requests that ask for another login if the last has ended.

import { send, sendJson } from "./http.js";
import { say, state, until, update } from "./store.js";

const PATIENCE_MS = 6000;
export const ENGINE_NAMES = { moss: "MOSS-TTS-Nano", piper: "Piper", remote: "Remote server" };

let voicesStamp = null;
let latest = Promise.resolve();

/** Why the engine cannot honour a request's field, if it cannot. */
export const unsupported = (field) => state.server?.engine?.unsupported[field];

/** One look at a time, so that an old answer never overwrites a newer one. */
export const lookAtServer = () => (latest = latest.then(look));

async function look() {
  try {
    const server = await read("studio/state");
    update({ server });
    const trouble = server.state === "failed" ? server.message : server.problem;
    if (server.engine && !trouble && server.voices_stamp !== voicesStamp) {
      const { voices, damaged_voices: damagedVoices } = await read("proxy/v1/audio/voices");
      const gone = state.voices.filter(({ uid }) => !voices.some((voice) => voice.uid === uid)).map(({ name }) => name);
      const more = gone.length > 3 ? ` and ${gone.length - 3} more` : "";
      if (gone.length) say("voice", `No longer available: ${gone.slice(0, 3).join(", ")}${more}.`);
      update({ voices, damagedVoices });
      voicesStamp = server.voices_stamp;
    }
    if (state.trouble && !trouble) {
      for (const [place, { text }] of Object.entries(state.messages))
        if (place === "speech" || text === state.trouble) say(place, null);
    }
    update({ trouble, locked: null, connected: Boolean(server.engine && !trouble) });
  } catch ({ status, guards = [], message }) {
    const locked = status === 401 ? guards : state.locked;
    update({ trouble: status === 401 ? "Log in to go on." : message, locked, connected: false });
  }
}

const read = (path) => sendJson(path, { signal: AbortSignal.timeout(PATIENCE_MS) });

/** Ask for the login or the key, if one is needed. Resolves to whether it was, and rejects if none is given. */
export async function logIn() {
  await lookAtServer();
  if (!state.locked) return false;
  update({ asksLogin: true });
  await until(() => !state.asksLogin);
  if (!state.locked) return true;
  throw new Error(`This server needs its ${state.locked.includes("login") ? "login" : "key"}. Press "Log in".`);
}

/** Wait for a model that is loading. If it could not be loaded, a request for speech has the server try again. */
export async function serverSettled() {
  if (state.trouble) await logIn();
  await until(() => state.connected || state.trouble);
}

/** As `send`, for a request that the user is waiting for. */
export async function request(path, init) {
  try {
    return await send(path, init);
  } catch (error) {
    // With --api-base, a 401 may be the other server's.
    if (error.status !== 401 || !(await logIn())) throw error;
    return send(path, init);
  }
}

export const requestJson = async (path, init) => (await request(path, init)).json();
