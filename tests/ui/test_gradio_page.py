"""Gradio's own parts of the page in a browser: "Use via API", and logging in and out."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from nano_tts.server import free_port
from nano_tts.settings import Settings
from nano_tts.ui.launch import Studio
from tests.ui.browser import INSECURE_HOST
from tests.ui.gradio_tools import kept_files, own_temp
from tests.ui.servers import Quiet, forwarding_proxy, serving, studio

pytestmark = pytest.mark.slow

FLAG = "nano-tts-logged-out"
LOG_IN = """fetch("login", { method: "POST", body: new URLSearchParams({ username: "ann", password: "open" }) })
    .then((reply) => reply.status)"""
STATE = 'fetch("studio/state").then((reply) => reply.status)'


@contextmanager
def under_a_subpath(url):
    with serving(forwarding_proxy(url, "/tts", announced=False)) as proxy:
        yield f"{proxy}tts/"


@pytest.mark.skipif(not (shutil.which("bash") and shutil.which("curl")), reason="it needs bash and curl")
@pytest.mark.parametrize("settings", [{"mcp": True}, {"api_key": "KEY"}], ids=["open", "key"])
def test_the_examples_work_as_shown_behind_a_proxy(page, requests, tts, tmp_path, monkeypatch, settings):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    with own_temp(tmp_path), studio(tts, **settings) as server, under_a_subpath(server.url) as url:
        page.goto(url)
        page.locator("footer button", has_text="Use via API").dispatch_event("click")  # Even under the key's dialog.
        if settings.get("mcp"):
            expect(page.locator(".api-docs")).to_contain_text(f"{url}gradio_api/mcp/")
            expect(page.locator(".api-docs")).to_contain_text("Turn text into speech")
            page.locator(".api-docs").get_by_text("Python", exact=True).click()
        expect(page.locator(".api-docs")).to_contain_text("/voices")
        for start, command in (("from gradio_client", [sys.executable, "-c"]), ("API=", ["bash", "-ec"])):
            speech, voices = page.locator(".api-docs pre", has_text=start).all_text_contents()
            outputs = [subprocess.check_output([*command, code], cwd=tmp_path, text=True) for code in (speech, voices)]
            assert (".wav" in outputs[0], "Linda" in outputs[1]) == (True, True)
        assert (tmp_path / "speech.wav").read_bytes() in [path.read_bytes() for path in kept_files()]
        assert [each for each in requests if not each.startswith((url, "blob:", "data:"))] == []


@pytest.mark.parametrize("host", ["127.0.0.1", INSECURE_HOST])
def test_logging_out_ends_this_browsers_login_alone_and_tells_the_page(page, tts, host):
    with studio(tts, auth="ann:open") as server, httpx.Client(base_url=server.url) as other:
        other.post("login", data={"username": "ann", "password": "open"})
        # On plain HTTP a browser does not say where a request is from, so the proxy has to pass its host on.
        with serving(forwarding_proxy(server.url, "/tts", announced=host == INSECURE_HOST)) as proxy:
            url = f"{proxy}tts/".replace("127.0.0.1", host)
            page.goto(url)
            expect(page.locator(".auth")).to_contain_text("Nano TTS")
            assert page.evaluate(LOG_IN) == 200
            cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
            assert httpx.get(f"{server.url}config", cookies=cookies).is_success

            page.route("**/static/studio/*", lambda route: route.abort())  # Its script would take the cookie away.
            with page.expect_navigation():
                page.evaluate("location.href = 'logout'")
            assert (page.url, page.evaluate("document.cookie")) == (url, f"{FLAG}=1")
            assert [(cookie["name"], cookie["path"]) for cookie in page.context.cookies()] == [(FLAG, "/tts")]
            assert httpx.get(f"{server.url}config", cookies=cookies).status_code == 401
            assert other.get("config").is_success


@pytest.mark.parametrize("host", ["127.0.0.1", INSECURE_HOST])
def test_another_sites_link_cannot_have_the_page_clear_its_work(page, tts, host):
    with studio(tts, auth="ann:open") as server:
        url = server.url.replace("127.0.0.1", host)

        class Site(Quiet):
            def do_GET(self):
                self.reply(200, [("content-type", "text/html")], [f'<a href="{url}logout">Go</a>'.encode()])

        with serving(Site) as site:
            page.route("**/static/studio/*", lambda route: route.abort())
            page.goto(site.replace("127.0.0.1", "localhost"))
            page.click("a")
            page.wait_for_url(url)
            assert page.context.cookies() == []


def test_the_pages_script_can_log_in_again_after_a_restart(page, tts):
    port = free_port("127.0.0.1", 0)
    settings = Settings(port=port, auth="ann:open")
    with under_a_subpath(f"http://127.0.0.1:{port}/") as url:
        with Studio(tts, settings):
            page.goto(url)
            expect(page.locator(".auth")).to_be_visible()
            assert [page.evaluate(script) for script in (LOG_IN, STATE)] == [200, 200]
        with Studio(tts, settings):
            assert [page.evaluate(script) for script in (STATE, LOG_IN, STATE)] == [401, 200, 200]
