// Requests to our own server, with whatever credentials this visitor has.

import { quotaHeaders } from "./space.js";

// Found from this file's own address, so it is right behind any proxy and in any frame.
export const ROOT = new URL("../../", import.meta.url);
/** Several apps may share an origin, and so its storage. */
export const STORAGE_NAME = `nano-tts ${ROOT.pathname}`;

export const secrets = { key: recall("key"), token: recall("token") };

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

/**
 * `fetch` for a path under the app's root. `json` is sent as the body, and `query` without its empty values.
 * A failure throws an Error with the reply's `status`, `param` and `guards`, as far as there was a reply.
 */
export async function send(path, { json, query = {}, ...init } = {}) {
  const url = new URL(path, ROOT);
  for (const [name, value] of Object.entries(query)) if (value != null) url.searchParams.set(name, value);
  const headers = { ...(/(audio\/speech|voice-over)$/.test(path) && (await quotaHeaders())) };
  if (secrets.key) headers.authorization = `Bearer ${secrets.key}`;
  if (secrets.token) headers["x-owner-token"] = secrets.token;
  if (json) {
    headers["content-type"] = "application/json";
    init.body = JSON.stringify(json);
  }
  let response;
  try {
    response = await fetch(url, { method: init.body ? "POST" : "GET", ...init, headers });
  } catch (error) {
    if (init.signal?.reason?.name === "TimeoutError") throw new Error("The server is not answering.");
    if (error.name === "AbortError") throw error;
    throw new Error("The server cannot be reached. Check that it is still running.");
  }
  if (response.ok) return response;
  const { error, guards } = await response.json().catch(() => ({}));
  const message = error?.message ?? `The server answered ${response.status} ${response.statusText}.`;
  throw Object.assign(new Error(message), { status: response.status, param: error?.param, guards });
}

export const sendJson = async (path, init) => (await send(path, init)).json();

// For the life of this tab. Storage throws in a frame whose cookies are blocked, and a secret then lasts until a reload.
export function recall(name) {
  try {
    return sessionStorage.getItem(`${STORAGE_NAME} ${name}`);
  } catch {
    return null;
  }
}

export function remember(name, value) {
  if (name in secrets) secrets[name] = value;
  try {
    sessionStorage.setItem(`${STORAGE_NAME} ${name}`, value);
  } catch {}
}
