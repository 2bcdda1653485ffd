// The list of books, and the button that adds to it.

import { bookCard } from "./book-card.js";
import { mountCast } from "./book-cast.js";
import { bookFor, books, lookAtBooks, orderBook } from "./books.js";
import { $, onPress, setText } from "./dom.js";
import { onChange, say, state, watch } from "./store.js";
import { isSubtitles, isTooLong, shownText } from "./text.js";
import { sleep } from "./util.js";

const BUSY_POLL_SECONDS = 0.5;
const POLL_SECONDS = 10;

const cards = new Map();

export async function mountBooks() {
  mountCast();
  onPress($("#make-book"), "book-tools", async () => {
    say("book-tools", "Checking the text and the voices…");
    const id = await orderBook();
    say("book-tools", null);
    say(`book ${id}`, bookFor(id).step ? null : "Nothing has changed since this was made.");
    cards.get(id).reveal();
  });
  watch(() => {
    const text = shownText();
    $("#make-book").hidden = !(state.server?.owner && (state.document || isSubtitles(text) || isTooLong(text)));
    setText($("#make-book"), isSubtitles(text) ? "Make it on the server" : "Make the whole book");
  });
  onChange(() => books().map(({ id }) => id), list);
  onChange(() => [state.server?.owner, state.connected], lookAtBooks);

  for (let waited = 0; ; waited += BUSY_POLL_SECONDS) {
    await sleep(BUSY_POLL_SECONDS);
    const isBusy = books().some(({ step }) => step);
    if (isBusy || (!document.hidden && waited % POLL_SECONDS === 0)) await lookAtBooks();
  }
}

/** A card that stays is not moved, which would take its focus. */
function list(ids) {
  $("#book").hidden = !ids.length;
  for (const [id, card] of cards) if (!ids.includes(id) && cards.delete(id)) card.remove();
  ids.forEach((id, index) => {
    if (cards.has(id)) return;
    cards.set(id, bookCard(id, { isOpen: index === 0 }));
    $("#books").insertBefore(cards.get(id).element, $("#books").children[index] ?? null);
  });
}
