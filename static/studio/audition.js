// Short sounds played for their own sake: a voice's preview, or the part of the clip that will be cloned.

import { reporting } from "./dom.js";
import { hush, sound, state, watch } from "./state.js";

/** Have `button` play the Blob that `load` resolves to, as `who`. A second press stops it. */
export function auditionWith(button, who, load) {
  const audio = new Audio();
  let turn = 0;
  audio.onended = () => hush(who);

  button.onclick = reporting(async () => {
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

  watch(["sounding"], () => {
    button.ariaPressed = state.sounding === who;
    if (state.sounding === who) return;
    turn++;
    audio.pause();
    URL.revokeObjectURL(audio.src);
    audio.removeAttribute("src");
  });
}
