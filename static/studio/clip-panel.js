// Shows the clip and the part of it that will be cloned, and lets the user move that part.

import { auditionWith } from "./audition.js";
import { checkClip, clipSound, discardClip, finishRecording, offerClip, startRecording } from "./clip.js";
import { $, bind, clamp, clock, reporting, setItems, setText, setValue } from "./dom.js";
import { microphoneProblem } from "./recorder.js";
import { hush, state, unsupported, update, watch } from "./state.js";
import { waveform } from "./waveform.js";

const MIN_SECONDS = 1;
const MAX_SECONDS = 30;
const GRIP_PIXELS = 10;

export function mountClipPanel() {
  const picker = $("#clip-file");
  picker.onchange = reporting(() => {
    const [file] = picker.files;
    picker.value = "";
    return file && offerClip(file);
  });
  $("#record").onclick = reporting(({ detail }) => {
    if (detail > 1) return;
    if (state.sounding === "microphone") return finishRecording();
    return startRecording((seconds) => setText($("#record"), `Finish ${clock(Math.floor(seconds))}`));
  });
  $("#discard-clip").onclick = () => {
    discardClip();
    picker.focus({ preventScroll: true });
  };
  auditionWith($("#play-clip"), "clip", clipSound);
  bind($("#use-clip"), "useClip");
  bind($("#transcript"), "transcript");
  mountPart();

  watch(["sounding"], () => {
    const isRecording = state.sounding === "microphone";
    $("#record").ariaPressed = isRecording;
    setText($("#record"), isRecording ? "Finish" : "Record");
  });
  const help = [$("#clip-help").textContent, microphoneProblem].filter(Boolean).join(" ");
  $("#record").disabled = Boolean(microphoneProblem);
  watch(["server", "clip"], () => {
    const reason = unsupported("ref_audio");
    $("#cloning").disabled = Boolean(reason);
    setText($("#clip-help"), reason ?? help);
    $("#clip").hidden = !state.clip || Boolean(reason);
    setText($("#clip-name"), state.clip?.name ?? "");
  });
  watch(["clip", "clipPart", "options"], checkClip);
  watch(["connected", "generation"], () => checkClip({ again: true }));
  watch(["clip", "clipCheck"], () => {
    hush("clip");
    const { seconds, notices = [], warning, problem } = answer() ?? {};
    const alert = problem ?? warning ?? "";
    const summary = seconds ? [`${seconds.toFixed(1)} s will be used.`] : problem ? [] : ["Checking the clip…"];
    setItems($("#clip-notices"), [...summary, ...notices.filter((notice) => notice !== warning)]);
    setText($("#clip-warning"), alert);
    $("#clip-warning").hidden = !alert;
  });
}

const answer = () => (state.clipCheck?.clip === state.clip ? state.clipCheck?.answer : undefined);

function mountPart() {
  const scope = $("#clip-scope");
  const total = () => state.clip?.totalSeconds ?? 1;
  let dragged = null;
  const part = () => dragged ?? state.clipPart ?? (answer()?.seconds ? answer() : { start: 0, duration: total() });

  const draw = waveform($("#clip-waveform"), () => {
    const { start, duration } = part();
    const peaks = state.clip?.peaks ?? [];
    const solid = [start, start + duration].map((seconds) => (seconds / total()) * peaks.length);
    return { peaks, full: Math.max(0.05, ...peaks), span: peaks.length, solid };
  });
  const render = () => {
    const { start, duration } = part();
    Object.assign($("#clip-part").style, {
      left: `${(100 * start) / total()}%`,
      width: `${(100 * duration) / total()}%`,
    });
    setValue($("#clip-start"), String(tenths(start)));
    setValue($("#clip-duration"), String(tenths(duration)));
    setText($("#clip-total"), `of ${clock(total())}`);
    $("#best-part").disabled = !state.clipPart;
    draw();
  };
  watch(["clip", "clipPart", "clipCheck"], render);

  const fitted = (start, length) => {
    const duration = tenths(clamp(length, MIN_SECONDS, Math.min(MAX_SECONDS, total())));
    return { start: tenths(clamp(start, 0, total() - duration)), duration };
  };
  $("#clip-start").onchange = $("#clip-duration").onchange = () => {
    const start = clamp(Number($("#clip-start").value), 0, total() - MIN_SECONDS);
    update({ clipPart: fitted(start, Math.min(Number($("#clip-duration").value), total() - start)) });
  };
  $("#best-part").onclick = () => update({ clipPart: null });

  // An edge resizes the part, its inside moves it, and anywhere else brings it there.
  scope.onpointerdown = (down) => {
    const { left, width } = scope.getBoundingClientRect();
    const timeOf = ({ clientX }) => clamp(((clientX - left) / width) * total(), 0, total());
    const { start, duration } = part();
    const [at, end, grip] = [timeOf(down), start + duration, Math.min((GRIP_PIXELS / width) * total(), duration / 4)];
    const offset = start <= at && at <= end ? at - start : duration / 2;
    let place = (time) => fitted(time - offset, duration);
    if (Math.abs(at - end) < grip) place = (time) => fitted(start, time - start);
    if (Math.abs(at - start) < grip)
      place = (time) => fitted(clamp(time, end - MAX_SECONDS, end - MIN_SECONDS), end - time);

    scope.setPointerCapture(down.pointerId);
    scope.onpointermove = (event) => {
      dragged = place(timeOf(event));
      render();
    };
    scope.onpointerup = scope.onpointercancel = (event) => {
      dragged = scope.onpointermove = scope.onpointerup = scope.onpointercancel = null;
      if (event.type === "pointerup") update({ clipPart: place(timeOf(event)) });
      else render();
    };
  };
}

const tenths = (seconds) => Math.round(10 * seconds) / 10;
