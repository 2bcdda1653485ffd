"""Time to audible sound in Chromium: of the page, and of the `Player` component beside Gradio's own."""

import os
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import gradio as gr
import numpy as np

from nano_tts.audio import SAMPLE_RATE
from nano_tts.audio.output.pcm import Pcm
from nano_tts.bench.figure import Figure
from nano_tts.bench.server import served
from nano_tts.bench.subject import LONG_SENTENCE, SHORT_SENTENCE, Subject
from nano_tts.ui import Player

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

# Chromium is told that this name is loopback, but treats it as any plain-HTTP host, which gets no AudioWorklet.
INSECURE_HOST = "studio.internal"
FLAGS = ["--no-proxy-server", f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1"]

# An analyser keeps the latest samples, so the count of those that sound gives the exact frame where sound began.
PROBE = """
const connect = AudioNode.prototype.connect;
AudioNode.prototype.connect = function (target, ...rest) {
  if (target instanceof AudioDestinationNode) {
    const { context } = target;
    const analyser = connect.call(this, new AnalyserNode(context, { fftSize: 32768 }));
    const samples = new Float32Array(analyser.fftSize);
    window.audibleAt = null;
    const timer = setInterval(() => {
      analyser.getFloatTimeDomainData(samples);
      const renderedTime = context.currentTime;
      const first = samples.findIndex(Boolean);
      if (first < 0) return;
      const soundTime = renderedTime - (samples.length - first) / context.sampleRate;
      const { contextTime, performanceTime } = context.getOutputTimestamp();
      window.audibleAt = performanceTime + 1000 * (soundTime - contextTime);
      clearInterval(timer);
    }, 100);
  }
  return connect.call(this, target, ...rest);
};
"""
LATENCY = """audibleAt - performance.getEntriesByType("resource").findLast(
  (entry) => entry.name.endsWith("/audio/speech")).responseStart"""


# It listens on the audio thread, to Web Audio and to <audio> alike, for a tone's start and for any silence within it.
TONE_PROBE = """
const processor = `registerProcessor("probe", class extends AudioWorkletProcessor {
  last = -Infinity;
  process([[samples = []]]) {
    samples.forEach((sample, i) => {
      if (Math.abs(sample) < 0.05) return;
      const time = (currentFrame + i) / sampleRate;
      if (time - this.last > 0.003) this.port.postMessage({ time, silence: time - this.last });
      this.last = time;
    });
    if (currentFrame % 4096 === 0) this.port.postMessage({ last: this.last });
    return true;
  }
})`;
window.sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const context = new AudioContext({ sampleRate: 48000, latencyHint: "interactive" });
window.AudioContext = function () { return context; };
const connect = AudioNode.prototype.connect;
window.probed = context.audioWorklet.addModule(URL.createObjectURL(new Blob([processor], { type: "text/javascript" })))
  .then(() => {
    const probe = new AudioWorkletNode(context, "probe");
    probe.connect(context.destination);
    probe.port.onmessage = ({ data: { time, silence, last } }) => {
      if (!window.run) return;
      if (last) return (run.isSilent = context.currentTime - last > 1), (run.seconds = last - run.began);
      if (run.began) return run.gaps.push(silence);
      const { contextTime, performanceTime } = context.getOutputTimestamp();
      Object.assign(run, { began: time, audibleMs: performanceTime + 1000 * (time - contextTime) - run.clickedAt });
    };
    AudioNode.prototype.connect = function (target, ...rest) {
      if (target === context.destination) connect.call(this, probe);
      return connect.call(this, target, ...rest);
    };
    const tapped = new WeakSet();
    addEventListener("play", ({ target }) => {
      if (!tapped.has(target)) context.createMediaElementSource(target).connect(context.destination);
      tapped.add(target);
    }, true);
    addEventListener("click", ({ timeStamp }) => {
      window.run = { clickedAt: timeStamp, gaps: [] };
      context.resume();
    }, true);
  });
"""
COMPARED_FRAMES, COMPARED_RUNS = 30, 3
_TONE_HERTZ, _TONE_HEIGHT = 440, 10_000


def latency(subject: Subject) -> list[Figure]:
    """From a reply's first byte."""
    if not _has_playwright():
        return []
    from playwright.sync_api import expect

    figures = []
    with served(subject) as (_, url), _chromium() as browser:
        for player, host in (("AudioWorklet", "127.0.0.1"), ("scheduled buffers", INSECURE_HOST)):
            page, times, underruns = browser.new_page(), [], 0
            page.add_init_script(PROBE)
            with page.expect_response("**/audio/voices"):
                page.goto(url.replace("127.0.0.1", host))
            page.fill("#text textarea", SHORT_SENTENCE)
            for _run in range(2 * subject.repeats):
                page.evaluate("performance.clearResourceTimings(); window.audibleAt = null")
                page.click("#generate")
                page.wait_for_function("audibleAt")
                expect(page.locator("#status")).to_contain_text("Done", timeout=120_000)
                times.append(page.evaluate(LATENCY))
                underruns += int(page.inner_text("#meter-underruns"))
            detail = f"at most {max(times):.0f} ms; {underruns} underruns in {len(times)} runs"
            figures.append(Figure(f"first byte to sound, {player}", statistics.median(times), "ms", detail))
            page.close()
    return figures


def component(subject: Subject) -> list[Figure]:
    """From the click, on chunks of the sizes that the engine made, at the times that it made them."""
    if not _has_playwright():
        return []
    with subject.warm_tts() as tts:
        started_at = time.perf_counter()
        stream = subject.stream(tts, LONG_SENTENCE, seed=0, frames=COMPARED_FRAMES)
        made = [(time.perf_counter() - started_at, len(chunk.samples)) for chunk in stream]
    times, lengths = zip(*made, strict=True)
    chunks = np.split(tone(sum(lengths)), np.cumsum(lengths)[:-1])
    with _chromium() as browser:
        return compare(browser.new_page(), list(zip(times, chunks, strict=True)), min(subject.repeats, COMPARED_RUNS))


def tone(frames: int) -> Pcm:
    """In place of speech, so that any silence is a gap. It is 16-bit, which `gr.Audio` does not rescale."""
    phases = 2 * np.pi * _TONE_HERTZ / SAMPLE_RATE * np.arange(frames)
    return np.stack([_TONE_HEIGHT * np.sin(phases)] * 2, axis=1).astype(np.int16)


def compare(page: "Page", schedule: list[tuple[float, Pcm]], runs: int) -> list[Figure]:
    """`schedule` has each chunk, after the seconds from the event's start at which it is ready."""

    def chunks() -> Iterator[tuple[int, Pcm]]:
        started_at = time.perf_counter()
        for seconds, samples in schedule:
            time.sleep(max(started_at + seconds - time.perf_counter(), 0))
            yield SAMPLE_RATE, samples

    def fed() -> Iterator[object]:
        yield from Player.feed(chunks())

    results: dict[str, list[dict[str, Any]]] = {"Player": [], "gr.Audio": []}
    with gr.Blocks(analytics_enabled=False) as demo:
        gr.Button("Player").click(fed, None, Player())
        gr.Button("gr.Audio").click(chunks, None, gr.Audio(streaming=True, autoplay=True))
    _, url, _ = demo.launch(server_name="127.0.0.1", share=False, ssr_mode=False, quiet=True, prevent_thread_lock=True)
    try:
        page.add_init_script(TONE_PROBE)
        page.goto(url)
        page.evaluate("probed")
        seconds = sum(len(samples) for _, samples in schedule) / SAMPLE_RATE
        for _ in range(1 + runs):  # The first loads their scripts.
            for name, heard in results.items():
                page.get_by_role("button", name=name, exact=True).click()
                page.wait_for_function(f"run.isSilent && run.seconds - sum(run.gaps) > {seconds - 0.3}", timeout=60_000)
                heard.append(page.evaluate("run"))
    finally:
        demo.close(verbose=False)

    figures = []
    times = {name: statistics.median(run["audibleMs"] for run in heard[1:]) for name, heard in results.items()}
    for name, heard in results.items():
        gaps = [gap for run in heard[1:] for gap in run["gaps"]]
        share = f"{times[name] / times['gr.Audio']:.2f} of gr.Audio's; " * (name == "Player")
        figures += [
            Figure(f"click to sound, {name}", times[name], "ms", f"{share}first chunk at {schedule[0][0]:.3f} s"),
            Figure(f"gaps, {name}", len(gaps), "", f"{1000 * sum(gaps):.0f} ms in {runs} runs of {seconds:.1f} s"),
        ]
    return figures


def _has_playwright() -> bool:
    if not (found := bool(find_spec("playwright"))):
        print("Playwright is not installed, so the player is left out. The test extra has it.", file=sys.stderr)
    return found


@contextmanager
def _chromium() -> Iterator["Browser"]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"), args=FLAGS
        )
