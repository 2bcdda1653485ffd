// The masthead: whether the server answers, its engine, and logging in and out. A login is asked for over the work.

import { $, onPress, setNotice, setText } from "./dom.js";
import { ROOT, remember, secrets, send } from "./http.js";
import { ENGINE_NAMES, logIn, lookAtServer } from "./server.js";
import { clearStorage } from "./storage.js";
import { onChange, state, update, watch } from "./store.js";
import { sleep } from "./util.js";

const LOADING_POLL_SECONDS = 0.3;
const POLL_SECONDS = 2;

export async function mountServerPanel() {
  const guards = () => state.locked ?? state.server?.guards ?? [];
  onPress($("#log-in"), "page", logIn);
  onPress($("#log-out"), "page", async () => {
    if (!confirm("Logging out clears your text, clip and takes from this browser. Log out?")) return;
    await clearStorage({ loggingOut: true });
    if (guards().includes("login")) location.assign(new URL("logout", ROOT));
    else location.reload();
  });
  watch(() => {
    $("#log-in").hidden = !state.locked;
    $("#log-out").hidden = !guards().length && !secrets.token;
    // The stored work is shown only to someone whom the server has let in, or who has no server to ask.
    document.body.toggleAttribute("data-admitted", Boolean(state.server || (state.trouble && !state.locked)));
  });
  watch(showEngine);
  onChange(
    () => Boolean(state.locked),
    (isLocked) => (isLocked ? update({ asksLogin: true }) : $("#login").close()),
  );
  onChange(
    () => state.asksLogin,
    (asks) => asks && ask(),
  );

  document.addEventListener("visibilitychange", () => document.hidden || lookAtServer());
  for (;;) {
    if (!document.hidden || state.generation || state.waiting || !state.server) await lookAtServer();
    await sleep(state.connected || state.trouble ? POLL_SECONDS : LOADING_POLL_SECONDS);
  }
}

function showEngine() {
  const { server, trouble, locked, connected } = state;
  const { name, device, precision, notice } = server?.engine ?? {};
  let text = server?.message || "Connecting…";
  if (trouble)
    text = locked ? "Locked" : server?.state === "failed" ? "The model could not be loaded" : "Not connected";
  else if (connected)
    text = [ENGINE_NAMES[name] ?? name, device, precision].filter((part) => part !== "unknown").join(" · ");
  $(".engine").dataset.state = trouble ? "failed" : connected ? "ready" : "loading";
  setText($("#engine"), text);
  setNotice($("#engine-notice"), !locked && (trouble ?? notice));
  if (server?.fraction == null) $("#loading").removeAttribute("value");
  else $("#loading").value = server.fraction;
}

/** Ask for the login or the key until one is accepted, or Escape is pressed. */
async function ask() {
  const form = $("#login form");
  for (let problem = ""; state.locked;) {
    const hasLogin = state.locked.includes("login");
    if (!(await prompt(hasLogin, problem))) break;
    // A wrong login is a 400. A key is printable ASCII, and anything else could not go in a header.
    if (hasLogin) await send("login", { body: new FormData(form) }).catch(() => {});
    else
      remember(
        "key",
        $("#key")
          .value.trim()
          .replace(/[^!-~]/g, "?"),
      );
    problem = await send("studio/state").then(
      () => "",
      ({ status, message }) => (status === 401 ? `That ${hasLogin ? "login" : "key"} was not accepted.` : message),
    );
    await lookAtServer();
  }
  form.reset();
  update({ asksLogin: false });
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
  return new Promise((resolve) => (dialog.onclose = () => resolve(Boolean(dialog.returnValue))));
}
