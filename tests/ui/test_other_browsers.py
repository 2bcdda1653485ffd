"""The page's main job in Firefox, and in WebKit where its driver is installed."""

import shutil

import numpy as np
import pytest
import soundfile

from run import find_firefox
from tests.live import wait_until
from tests.ui import webdriver
from tests.ui.browser import CLIP, TAP, heard
from tests.ui.servers import forwarding_proxy, serving

pytestmark = pytest.mark.slow

BROWSERS = [pytest.param(webdriver.firefox, marks=pytest.mark.skipif(not find_firefox(), reason="needs Firefox"))]
if shutil.which("WebKitWebDriver") and shutil.which("xvfb-run"):
    BROWSERS.append(webdriver.webkit)

ERRORS = """
window.errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("unhandledrejection", (event) => errors.push(String(event.reason)));
"""

# The take is short, so the look and the click are one step. If it has ended between two looks, it is played again.
PAUSE_IN_MID_PLAY = """(() => {
  const [button, scrub, status] = ["#pause", "#scrub", "#status"].map((id) => document.querySelector(id));
  const isPlaying = button.textContent === "Pause" && scrub.value > 0;
  if (isPlaying || status.textContent.includes("Done")) button.click();
  return isPlaying;
})()"""


def tapping_proxy(url):
    """Puts our scripts before the page's own, which WebDriver has no command for."""

    class Handler(forwarding_proxy(url)):
        def do_GET(self):
            del self.headers["accept-encoding"]
            self.forward()

        def reply(self, status, headers, chunks):
            if self.path == "/":
                chunks = [b"".join(chunks).replace(b"<head>", f"<head><script>{{{TAP}{ERRORS}}}</script>".encode(), 1)]
            super().reply(status, headers, chunks)

    return Handler


@pytest.mark.parametrize("start", BROWSERS)
def test_a_preset_and_a_clone_are_heard_whole_and_downloaded_and_outlast_a_reload(start, url, tts, tmp_path):
    with serving(tapping_proxy(url)) as address, start(tmp_path) as tab:
        tab.goto(address)
        tab.wait_for_function("document.querySelector('#voice optgroup option') && tap.node")
        tab.type("#text textarea", "Hello there.")
        tab.type("[name=seed]", "7")

        def shows(selector, words):
            tab.wait_for_function(f"document.querySelector('{selector}').textContent.includes('{words}')")

        def speaks(takes, name, **voice):
            expected = tts.synthesize("Hello there.", seed=7, **voice).samples.clip(-1, 1)
            tab.click("#generate")
            tab.wait_for_function(f"document.querySelectorAll('#takes li').length === {takes}")
            shows("#status", "Done")
            assert tab.evaluate("document.querySelector('#meter-underruns').textContent") == "0"

            tab.click("#download")
            file = tmp_path / f"Hello-there-{name}-7.wav"
            wait_until(lambda: file.exists() and file.stat().st_size >= 44 + 2 * expected.size)
            take = soundfile.read(file)[0]
            file.unlink()
            np.testing.assert_allclose(take, expected, atol=2e-4)
            np.testing.assert_array_equal(heard(tab)[:, 0], np.trim_zeros(take.mean(axis=1)))

        speaks(1, "Linda")
        tab.type("#clip-file", str(CLIP))
        shows("#speaker", f"Clone of {CLIP.name}")
        speaks(2, "Clone-of-john-flac", ref_audio=CLIP)
        assert tab.evaluate("errors") == []

        tab.goto(address)
        tab.wait_for_function("document.querySelectorAll('#takes li').length === 2 && tap.node")
        shows("#speaker", f"Clone of {CLIP.name}")
        tab.click("#pause")
        tab.wait_for_function(PAUSE_IN_MID_PLAY)
        shows("#status", "Paused")
        tab.click("#pause")
        shows("#status", "Done")
        assert len(heard(tab))
        assert tab.evaluate("errors") == []
