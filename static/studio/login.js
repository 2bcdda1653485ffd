// Logging in over the page, so that the work in it stays, and logging out.

import { $, onPress, setText } from "./dom.js";
import { ROOT, remember, secrets, send } from "./http.js";
import { lookAtServer } from "./server.js";
import { state, watch } from "./state.js";
import { clearStorage } from "./storage.js";

let asking = null;

/** Ask for the login or the key until one is accepted. Resolves to whether one was needed, and rejects on Escape. */
export function logIn() {
  return (asking ??= ask().finally(() => (asking = null)));
}

async function ask() {
  let guards = await guardsInTheWay();
  const isNeeded = Boolean(guards);
  const form = $("#login form");
  try {
    for (let problem = ""; guards; ) {
      const hasLogin = guards.includes("login");
      await prompt(hasLogin, problem);
      try {
        // A wrong login is a 400. A key is printable ASCII, and anything else could not go in a header.
        if (hasLogin) await send("login", { body: new FormData(form) }).catch(() => {});
        else remember("key", form.querySelector("#key").value.trim().replace(/[^!-~]/g, "?"));
        guards = await guardsInTheWay();
        problem = `That ${hasLogin ? "login" : "key"} was not accepted.`;
      } catch (error) {
        problem = error.message;
      }
    }
  } finally {
    form.reset();
  }
  await lookAtServer();
  return isNeeded;
}

/** Which credentials the server takes, or nothing if this visitor's will do. */
async function guardsInTheWay() {
  try {
    await send("studio/state");
  } catch (error) {
    if (error.status !== 401) throw error;
    return error.guards ?? [];
  }
}

/** The dialog closes on Enter, not on the server's answer: while it is open, it takes whatever is typed next. */
function prompt(hasLogin, problem) {
  const dialog = $("#login");
  const help = hasLogin || secrets.key ? "Your work is still here." : "It is the value of --api-key.";
  $("#login-fields").hidden = $("#login-fields").disabled = !hasLogin;
  $("#key").parentElement.hidden = $("#key").disabled = hasLogin;
  setText($("#login-title"), hasLogin ? "Log in again" : "This server needs its API key");
  setText($("#key-help"), problem || help);
  dialog.onsubmit = (event) => {
    event.preventDefault();
    dialog.close("given");
  };
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve, reject) => {
    dialog.onclose = () => {
      if (dialog.returnValue) resolve();
      else reject(new Error(`This server needs its ${hasLogin ? "login" : "key"}. Press "Log in" to give it.`));
    };
  });
}

export function mountLogin() {
  onPress($("#log-in"), logIn);
  onPress($("#log-out"), async () => {
    if (!confirm("Logging out clears your text, clip and takes from this browser. Log out?")) return;
    await clearStorage({ loggingOut: true });
    if (state.server.guards.includes("login")) location.assign(new URL("logout", ROOT));
    else location.reload();
  });
  watch(["server", "locked"], () => {
    $("#log-in").hidden = !state.locked;
    $("#log-out").hidden = state.locked || !(state.server?.guards.length || (state.server && secrets.token));
  });
  watch(["locked"], () => state.locked && logIn().catch(() => {}));
}
