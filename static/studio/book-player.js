// Hearing a book in its card, from any chapter that has been spoken, and on into the next.

import { addressOf } from "./books.js";
import { make, onPress } from "./dom.js";
import { hush, onChange, reporting, say, sound, state } from "./store.js";

const MARGIN_SECONDS = 0.2;

/** `place` is the card's, for its messages, and its name as the one who has the speakers. */
export function bookPlayer(card, book, place) {
  const [audio, menu, button] = ["audio", ".book-chapter", ".book-play"].map((each) => card.querySelector(each));
  let [loaded, stopAt] = [null, Infinity];

  function unload() {
    audio.removeAttribute("src");
    audio.load();
    [loaded, audio.hidden] = [null, true];
  }

  /** A chapter, or the stretch of it between two times. */
  async function play(number, from, to = Infinity) {
    const { start, stamp } = book().chapters[number - 1];
    if (!stamp) throw new Error("That chapter is still to be spoken.");
    sound(place);
    menu.value = number;
    const address = addressOf(book().id, `chapters/${number}`, { stamp });
    if (address !== audio.src) [loaded, audio.src, audio.hidden] = [stamp, address, false];
    audio.currentTime = from === undefined ? start : Math.max(from - MARGIN_SECONDS, 0);
    stopAt = to;
    await audio.play();
  }

  onPress(button, place, () => play(Number(menu.value)));
  menu.onchange = reporting(place, () => (audio.paused ? unload() : play(Number(menu.value))));
  audio.onplay = reporting(place, () => {
    if (state.sounding === "microphone") audio.pause();
    sound(place);
  });
  audio.ontimeupdate = () => {
    if (audio.currentTime < stopAt || audio.ended) return;
    stopAt = Infinity;
    audio.pause();
  };
  audio.onended = reporting(place, () => {
    const next = book().chapters[menu.value]?.stamp;
    return next && next !== loaded && stopAt === Infinity && play(Number(menu.value) + 1);
  });
  audio.onerror = () => {
    unload();
    say(place, "The chapter could not be played. Check that the server is running.", { kind: "error" });
  };

  function list(chapters) {
    const [chosen, stamps] = [menu.selectedIndex, chapters.map(({ stamp }) => stamp)];
    const option = ({ title, stamp }, index) =>
      make("option", { value: index + 1, disabled: !stamp }, `${index + 1}. ${title || "Untitled"}`);
    menu.replaceChildren(...chapters.map(option));
    if (stamps[chosen]) menu.selectedIndex = chosen;
    menu.parentElement.hidden = !stamps.some(Boolean);
    menu.hidden = chapters.length < 2;
    if (loaded && !stamps.includes(loaded)) unload();
  }

  const stops = [
    onChange(() => book().chapters, list),
    onChange(
      () => state.sounding === place,
      (hasSpeakers) => hasSpeakers || audio.pause(),
    ),
  ];
  return {
    play,
    remove() {
      for (const stop of stops) stop();
      hush(place);
      unload();
    },
  };
}
