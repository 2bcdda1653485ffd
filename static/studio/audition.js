// Short sounds played for their own sake: a voice's preview, or the part of the clip that will be cloned.

import { hush, onChange, reporting, sound, state } from "./store.js";

/** Have `button` play the Blob that `load` resolves to, as `who`. A second press stops it. */
export function auditionWith(button, who, place, load) {
  const audio = new Audio();
  let turn = 0;
  audio.onended = () => hush(who);

  button.onclick = reporting(place, async () => {
    if (state.sounding === who) return hush(who);
    sound(who);
    const mine = turn;
    audio.load(); // Inside the click, this lets Safari play the element once the sound has come.
    try {
      const blob = await load();
      if (turn !== mine) return;
      audio.src = URL.createObjectURL(blob);
      await audio.play();
    } catch (error) {
      if (turn === mine) hush(who);
      throw error;
    }
  });

  const follow = (isSounding) => {
    button.ariaPressed = isSounding;
    if (isSounding) return;
    turn++;
    audio.pause();
    URL.revokeObjectURL(audio.src);
    audio.removeAttribute("src");
  };
  return onChange(() => state.sounding === who, follow);
}
