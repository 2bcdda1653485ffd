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
  const guards = await guardsInTheWay();
  if (guards) await prompt(guards.includes("login"));
  await lookAtServer();
  return Boolean(guards);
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

function prompt(hasLogin) {
  const dialog = $("#login");
  const form = dialog.firstElementChild;
  const what = hasLogin ? "login" : "key";
  $("#login-fields").hidden = $("#login-fields").disabled = !hasLogin;
  $("#key").parentElement.hidden = $("#key").disabled = hasLogin;
  setText($("#login-title"), hasLogin ? "Log in again" : "This server needs its API key");
  setText($("#key-help"), hasLogin || secrets.key ? "Your work is still here." : "It is the value of --api-key.");

  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      // A wrong login is a 400. A key is printable ASCII, and anything else could not go in a header.
      if (hasLogin) await send("login", { body: new FormData(form) }).catch(() => {});
      else
        remember(
          "key",
          $("#key")
            .value.trim()
            .replace(/[^!-~]/g, "?"),
        );
      if (await guardsInTheWay()) setText($("#key-help"), `That ${what} was not accepted.`);
      else dialog.close("accepted");
    } catch (error) {
      setText($("#key-help"), error.message);
    }
  };
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve, reject) => {
    dialog.onclose = () => {
      form.reset();
      if (dialog.returnValue) resolve();
      else reject(new Error(`This server needs its ${what}. Press "Log in" to give it.`));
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
