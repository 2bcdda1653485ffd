// Requests to our own server, with whatever credentials this visitor has.

import { $ } from "./dom.js";
import { quotaHeaders } from "./space.js";

// Found from this file's own address, so it is right behind any proxy and in any frame.
const ROOT = new URL("../../", import.meta.url);

const secrets = { key: recall("key"), token: recall("token") };
let asking = null;

// The owner's link ends in #token=…, which browsers send to no server. It is taken out of sight at once.
function takeOwnerToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  remember("token", token);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}
takeOwnerToken();
addEventListener("hashchange", () => takeOwnerToken() && location.reload());

class RequestError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** `fetch` for a path under the app's root. `json` is sent as the body. A failure throws a `RequestError`. */
export async function request(path, { json, ...init } = {}) {
  const headers = { ...(path.endsWith("audio/speech") && (await quotaHeaders())) };
  if (secrets.key) headers.authorization = `Bearer ${secrets.key}`;
  if (secrets.token) headers["x-owner-token"] = secrets.token;
  if (json) {
    headers["content-type"] = "application/json";
    init.body = JSON.stringify(json);
  }
  let response;
  try {
    response = await fetch(new URL(path, ROOT), { method: init.body ? "POST" : "GET", ...init, headers });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new RequestError("The server cannot be reached. Check that it is still running.");
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ?? `The server answered ${response.status} ${response.statusText}.`;
  throw new RequestError(message, response.status);
}

export const requestJson = async (path, init) => (await request(path, init)).json();

/** Ask for the API key. Resolves once one has been entered. */
export function askForKey() {
  const dialog = $("#key-dialog");
  asking ??= new Promise((resolve) => {
    $("#key-help").textContent = secrets.key ? "That key was not accepted." : "It is the value of --api-key.";
    dialog.onclose = () => {
      // A key is printable ASCII, and anything else could not go in a header.
      remember("key", $("#key").value.trim().replace(/[^!-~]/g, "?"));
      $("#key").value = "";
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

// Storage throws in a frame whose cookies are blocked. The secret then lasts until the page is reloaded.
function recall(name) {
  try {
    return sessionStorage.getItem(`nano-tts ${ROOT.pathname} ${name}`);
  } catch {
    return null;
  }
}

function remember(name, value) {
  secrets[name] = value;
  try {
    sessionStorage.setItem(`nano-tts ${ROOT.pathname} ${name}`, value);
  } catch {}
}
