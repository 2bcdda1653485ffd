// The owner's whole book. The server makes it, so it goes on when this tab is closed.

import { mountCast } from "./book-cast.js";
import { $, onPress, saveFile, setItems, setText } from "./dom.js";
import { sendJson } from "./http.js";
import { inOurWords } from "./messages.js";
import { currentBook } from "./recipe.js";
import { request, requestJson } from "./server.js";
import { onChange, state, update, watch } from "./store.js";
import { counted, megabytes, sleep, toDataUrl } from "./util.js";

const RUNNING_POLL_SECONDS = 1;
const POLL_SECONDS = 10;

let commands = 0;

export async function mountBooks() {
  mountCast();
  onPress($("#make-book"), "book", makeBook);
  onPress($("#pause-book"), "book", () =>
    command(state.book.state === "running" ? "studio/book/stop" : "studio/book/resume"),
  );
  onPress($("#remove-book"), "book", async () => {
    if (!confirm(`Remove "${state.book.title}" from the server, with all that has been spoken of it?`)) return;
    await command("studio/book", { method: "DELETE" });
  });
  onPress($("#download-book"), "book", async () => {
    const name = `${state.book.title}.m4b`;
    saveFile(name, await (await request("studio/book/file")).blob());
  });
  watch(() => ($("#make-book").hidden = !(state.server?.owner && state.document)));
  watch(show);
  onChange(() => state.server?.owner, look);

  for (let waited = 0; ; waited += RUNNING_POLL_SECONDS) {
    await sleep(RUNNING_POLL_SECONDS);
    if (!document.hidden && (state.book?.state === "running" || waited % POLL_SECONDS === 0)) await look();
  }
}

async function look() {
  if (!state.server?.owner) return;
  const before = commands;
  const reply = await sendJson("studio/book").catch(() => null);
  if (reply && commands === before) update({ book: reply.book });
}

async function command(path, init) {
  commands++;
  const { book } = await requestJson(path, { method: "POST", ...init });
  commands++;
  update({ book });
}

async function makeBook() {
  const { book, document: opened, textEdited } = state;
  const isReplaced = book?.state === "done" || (book && book.state !== "running" && book.title !== opened.title);
  const questions = [
    textEdited && "The book is made from the file, without your edits to the text.",
    isReplaced && `It replaces "${book.title}" on the server.`,
  ].filter(Boolean);
  if (questions.length && !confirm(`${questions.join(" ")} Go on?`)) return;
  const { fields } = await currentBook();
  const file = { document: await toDataUrl(opened.file), name: opened.name, encoding: opened.encoding || undefined };
  await command("studio/book", { json: { ...fields, ...file } });
  $("#book").scrollIntoView({ block: "nearest" });
}

function show() {
  const book = state.server?.owner ? state.book : null;
  $("#book").hidden = !book;
  if (!book) return;
  const percent = `${Math.floor(100 * book.fraction)}%`;
  const left = book.seconds_left === null ? "" : `, about ${counted(Math.ceil(book.seconds_left / 60), "minute")} left`;
  const words = {
    running: `${percent} spoken${left}.`,
    stopped: `Stopped at ${percent}.`,
    failed: inOurWords(book.message ?? ""),
    done: `Done: ${megabytes(book.size_bytes)}.`,
  };
  setText($("#book-title"), book.title);
  setText($("#book-status"), words[book.state]);
  setItems(
    $("#book-notices"),
    book.notices.map((notice) => inOurWords(notice)),
  );
  $("#book-progress").value = book.fraction;
  setText($("#pause-book"), book.state === "running" ? "Stop" : "Go on");
  $("#pause-book").hidden = book.state === "done";
  $("#download-book").hidden = book.state !== "done";
}
