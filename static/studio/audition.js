// Short clips played for their own sake: a voice's preview, or the clip to clone. One at a time.

const audio = new Audio();
let pressed = null;

audio.onended = stopAudition;

/** Play the Blob that `load` resolves to, showing `button` as pressed. A second press stops it. */
export async function audition(button, load) {
  const again = pressed?.button === button;
  stopAudition();
  if (again) return;
  const mine = (pressed = { button });
  button.ariaPressed = "true";
  audio.load(); // Inside the click, this lets Safari play the element once the clip has come.
  try {
    const blob = await load();
    if (pressed !== mine) return;
    audio.src = URL.createObjectURL(blob);
    await audio.play();
  } catch (error) {
    if (pressed === mine) stopAudition();
    throw error;
  }
}

export function stopAudition() {
  if (!pressed) return;
  pressed.button.ariaPressed = "false";
  pressed = null;
  audio.pause();
  URL.revokeObjectURL(audio.src);
  audio.removeAttribute("src");
}
