// Shows the clip and the part of it that will be cloned, and lets the user move that part and save it as a voice.

import { auditionWith } from "./audition.js";
import { checked, clipCheck, clipSound, discardClip, finishRecording, movePart, offerClip } from "./clip.js";
import { secondsOf, shownPart, startRecording } from "./clip.js";
import { $, bind, control, onFile, onPress, setItems, setNotice, setText } from "./dom.js";
import { inOurWords } from "./messages.js";
import { microphoneProblem } from "./recorder.js";
import { isSaved, saveVoice } from "./saved-voices.js";
import { unsupported } from "./server.js";
import { hush, onChange, reporting, state, watch } from "./store.js";
import { clamp, clock } from "./util.js";
import { waveform } from "./waveform.js";

const MIN_SECONDS = 1;
const MAX_SECONDS = 30;
const GRIP_PIXELS = 10;
const OWNER_ONLY = "Only the server's owner can save voices, from the link that it printed at launch.";
const SAVED_ELSEWHERE = "Another server is speaking (--api-base), so save the voice there.";

const tenths = (seconds) => Math.round(10 * seconds) / 10;

const total = () => state.clip?.totalSeconds ?? 1;

export function mountClipPanel() {
  onFile($("#clip-file"), "clip", offerClip);
  const record = reporting("clip", () =>
    startRecording((seconds) => setText($("#record"), `Finish ${clock(Math.floor(seconds))}`)),
  );
  $("#record").onclick = ({ detail }) => detail > 1 || (state.sounding === "microphone" ? finishRecording() : record());
  // A recording is stored only once it is finished, so until then the browser asks before it leaves the page.
  addEventListener("beforeunload", (event) => state.sounding === "microphone" && event.preventDefault());
  $("#discard-clip").onclick = reporting("clip", () => {
    discardClip();
    $("#clip-file").focus({ preventScroll: true });
  });
  auditionWith($("#play-clip"), "clip", "clip", clipSound);
  bind($("#use-clip"), "useClip", "the choice of voice");
  bind($("#transcript"), "transcript", "the transcript");
  bind($("#voice-name"), "voiceName", "the voice's name");
  onPress($("#save-voice button"), "save", saveVoice);
  mountPart();

  watch(() => {
    $("#record").ariaPressed = state.sounding === "microphone";
    setText($("#record"), state.sounding === "microphone" ? "Finish" : "Record");
  });
  const help = [$("#clip-help").textContent, microphoneProblem].filter(Boolean).join(" ");
  $("#record").disabled = Boolean(microphoneProblem);
  watch(() => {
    const reason = unsupported("ref_audio");
    $("#cloning").disabled = Boolean(reason);
    setText($("#clip-help"), reason ?? help);
    $("#clip").hidden = !state.clip || Boolean(reason);
    setText($("#clip-name"), state.clip?.name ?? "");
    $("#save-voice").hidden = !state.server?.can_save;
    setNotice($("#cannot-save"), !state.server?.can_save && (state.server?.owner ? SAVED_ELSEWHERE : OWNER_ONLY));
    // The panel stays as it is, so that nothing moves under the finger, and the button rests until something changes.
    $("#save-voice button").disabled = isSaved();
    setText($("#save-voice button"), isSaved() ? "Saved" : "Save voice");
  });
  const showCheck = ({ value, error }) => {
    hush("clip");
    if (value) setItems($("#clip-notices"), [`${value.seconds.toFixed(1)} s will be used.`, ...value.notices]);
    else setItems($("#clip-notices"), error ? [] : ["Checking the clip…"]);
    setNotice($("#clip-warning"), error ? inOurWords(error.message, error.param) : value?.warning);
  };
  onChange(() => ({ value: checked(), error: clipCheck.error }), showCheck);
}

function mountPart() {
  const scope = $("#clip-scope");
  let dragged = null;
  const part = () => {
    const { start, duration } = dragged ?? shownPart() ?? {};
    return { start: secondsOf(start) || 0, duration: secondsOf(duration) || total() };
  };

  const typed = (key) =>
    typeof shownPart()?.[key] === "number" ? String(tenths(shownPart()[key])) : (shownPart()?.[key] ?? "");
  for (const key of ["start", "duration"]) {
    const write = (value, how) => movePart({ start: typed("start"), duration: typed("duration"), [key]: value }, how);
    control($(`#clip-${key}`), () => typed(key), write);
  }
  $("#best-part").onclick = () => movePart(null);

  const draw = waveform($("#clip-waveform"), () => {
    const { start, duration } = part();
    const peaks = state.clip?.peaks ?? [];
    const solid = [start, start + duration].map((seconds) => (seconds / total()) * peaks.length);
    return { peaks, full: Math.max(0.05, ...peaks), span: peaks.length, solid };
  });
  const render = () => {
    const [left, width] = [part().start, part().duration].map((seconds) => `${(100 * seconds) / total()}%`);
    Object.assign($("#clip-part").style, { left, width });
    setText($("#clip-total"), `of ${clock(total())}`);
    $("#best-part").disabled = !state.clipPart;
    draw();
  };
  watch(render);

  const fitted = (start, length) => {
    const duration = tenths(clamp(length, MIN_SECONDS, Math.min(MAX_SECONDS, total())));
    return { start: tenths(clamp(start, 0, total() - duration)), duration };
  };
  // An edge resizes the part, its inside moves it, and anywhere else brings it there.
  scope.onpointerdown = (down) => {
    const { left, width } = scope.getBoundingClientRect();
    const timeOf = ({ clientX }) => clamp(((clientX - left) / width) * total(), 0, total());
    const { start, duration } = part();
    const [at, end, grip] = [timeOf(down), start + duration, Math.min((GRIP_PIXELS / width) * total(), duration / 4)];
    const isInside = start <= at && at <= end;
    let place = (time) => fitted(time - (isInside ? at - start : duration / 2), duration);
    if (Math.abs(at - end) < grip) place = (time) => fitted(start, time - start);
    if (Math.abs(at - start) < grip)
      place = (time) => fitted(clamp(time, end - MAX_SECONDS, end - MIN_SECONDS), end - time);

    document.activeElement.blur();
    scope.setPointerCapture(down.pointerId);
    scope.onpointermove = (event) => {
      dragged = place(timeOf(event));
      render();
    };
    scope.onpointerup = scope.onpointercancel = (event) => {
      dragged = scope.onpointermove = scope.onpointerup = scope.onpointercancel = null;
      if (event.type === "pointerup" && !(isInside && event.clientX === down.clientX)) movePart(place(timeOf(event)));
      render();
    };
  };
}
