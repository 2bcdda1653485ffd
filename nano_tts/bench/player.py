"""How long the page takes from a reply's first byte to audible sound, in Chromium."""

import os
import shutil
import statistics
import sys

from nano_tts.bench.figure import Figure
from nano_tts.bench.server import served
from nano_tts.bench.subject import SHORT_SENTENCE, Subject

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


def latency(subject: Subject) -> list[Figure]:
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        print("Playwright is not installed, so the player is left out. The test extra has it.", file=sys.stderr)
        return []

    figures, chromium = [], os.environ.get("CHROMIUM") or shutil.which("chromium")
    with served(subject) as (_, url), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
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
