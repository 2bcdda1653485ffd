"""How long the page takes from a reply's first byte to audible sound, in Chromium, behind a fast server.

    python -m benchmarks.player_latency [--rate 3] [--runs 10]

A stand-in server sends 80 ms chunks of a tone at `--rate` times real time, so that no model's time is counted.
The first sound is found in the audio graph, and dated by when the browser says that it reaches the output device.
"""

import argparse
import statistics
import time
from collections.abc import Iterator

import numpy as np
from playwright.sync_api import Page, expect

from tests.ui.browser import INSECURE_HOST, chromium, generate, visit
from tests.ui.servers import relaying_studio, speech_server

CHUNK_SECONDS = 0.08
CHUNKS = 12
TARGET_MS = 150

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


def tone(rate: float) -> Iterator[bytes]:
    phase = 2 * np.pi * 500 * np.arange(round(48_000 * CHUNK_SECONDS)) / 48_000
    chunk = np.repeat(8000 * np.cos(phase), 2).astype("<i2").tobytes()
    started_at = time.perf_counter()
    for index in range(1, CHUNKS + 1):
        time.sleep(max(0, started_at + index * CHUNK_SECONDS / rate - time.perf_counter()))
        yield chunk


def measure(page: Page) -> tuple[float, int]:
    """Milliseconds from the first byte to sound, and the count of underruns."""
    page.evaluate("performance.clearResourceTimings()")
    generate(page)
    expect(page.locator("#status")).to_contain_text("Done", timeout=30_000)
    return page.evaluate(LATENCY), int(page.inner_text("#meter-underruns"))


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the page from a reply's first byte to audible sound.")
    parser.add_argument("--rate", type=float, default=3, help="the server's speed, in times real time")
    parser.add_argument("--runs", type=int, default=10)
    args = parser.parse_args()

    print(f"First byte to audible sound, server at {args.rate:g}x real time (target: under {TARGET_MS} ms)")
    with relaying_studio(speech_server(lambda _: tone(args.rate))) as studio, chromium() as browser:
        for player, host in (("AudioWorklet", "127.0.0.1"), ("scheduled buffers", INSECURE_HOST)):
            with browser.new_page() as page:
                page.add_init_script(PROBE)
                visit(page, studio.url.replace("127.0.0.1", host))
                times, underruns = zip(*(measure(page) for _ in range(args.runs)), strict=True)
            print(
                f"{player:>18}: median {statistics.median(times):.0f} ms, first {times[0]:.0f} ms, "
                f"worst {max(times):.0f} ms, {sum(underruns)} underruns in {args.runs} runs"
            )


if __name__ == "__main__":
    main()
