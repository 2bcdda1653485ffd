"""The page's script in a Space's frame. Both sites are answered by the test, and nothing leaves the browser."""

from urllib.parse import urlsplit

import pytest

from nano_tts.paths import bundled
from tests.ui.browser import chromium

SPACE = "https://someone-nano-tts.hf.space/"
HUB_PAGE = f"""
<script>
  onmessage = ({{ data, ports }}) =>
    data === "zerogpu-headers" && ports[0].postMessage({{ "X-IP-Token": "signed-in" }});
</script>
<iframe src="{SPACE}"></iframe>
"""
SPEAK = "import('./static/studio/http.js').then((http) => http.sendJson('proxy/v1/audio/speech', { json: {} }))"


def answer(route):
    url = urlsplit(route.request.url)
    if url.path.startswith("/static/"):
        route.fulfill(path=bundled("static") / url.path.removeprefix("/static/"))
    elif route.request.method == "POST":
        route.fulfill(json=route.request.headers)
    else:
        route.fulfill(content_type="text/html", body=HUB_PAGE if url.hostname == "huggingface.co" else "<p>Studio")


@pytest.mark.slow
def test_a_request_for_speech_carries_the_quota_token_that_the_hub_offers():
    with chromium() as browser:
        page = browser.new_context(offline=True).new_page()
        page.route("**/*", answer)
        page.goto("https://huggingface.co/spaces/someone/nano-tts")
        frame = page.frame(url=SPACE)
        assert "x-ip-token" not in frame.evaluate(SPEAK)
        frame.evaluate("window.supports_zerogpu_headers = true")  # As Gradio's script does, once the Hub has offered.
        assert frame.evaluate(SPEAK)["x-ip-token"] == "signed-in"
