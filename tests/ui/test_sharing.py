"""The page behind a proxy, a tunnel, a login or a key."""

import json

import httpx
import pytest
from gradio import networking
from playwright.sync_api import expect
from websockets.sync.client import connect

from nano_tts import NanoTTS
from tests.fake_engine import FakeEngine
from tests.live import wait_until
from tests.server.tools import Client
from tests.ui.browser import clone, generate, speak, visit
from tests.ui.servers import Quiet, forwarding_proxy, serving, studio

GUARDED = (
    ("GET", "studio/state"),
    ("GET", "studio/preview?voice=John"),
    ("POST", "studio/pieces"),
    ("POST", "studio/outline"),
    ("POST", "studio/sentence-ends"),
    ("POST", "studio/text"),
    ("POST", "studio/clip"),
    ("POST", "studio/encode?format=mp3"),
    ("POST", "proxy/v1/audio/speech"),
)


def statuses(url, **options):
    with httpx.Client(base_url=url, **options) as client:
        return {client.request(method, path).status_code for method, path in GUARDED}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("root_path", "announced"), [pytest.param("/tts", True, marks=pytest.mark.slow), (None, False)]
)
def test_the_page_works_under_a_subpath_whether_or_not_it_is_told(page, requests, tts, root_path, announced):
    with (
        studio(tts, root_path=root_path) as server,
        serving(forwarding_proxy(server.url, "/tts", announced=announced)) as proxy,
    ):
        visit(page, f"{proxy}tts/")
        speak(page)
        page.select_option("#format", "flac")
        with page.expect_download():
            page.click("#download")
        assert [url for url in requests if not url.startswith((f"{proxy}tts/", "blob:"))] == []


@pytest.mark.slow
def test_the_page_works_in_another_sites_frame(page, url):
    class Host(Quiet):
        def do_GET(self):
            sandbox = "allow-scripts allow-same-origin allow-forms allow-downloads allow-modals"
            frame = f'<iframe src="{url}?__theme=dark" sandbox="{sandbox}" width="1200" height="900"></iframe>'
            self.reply(200, [("content-type", "text/html")], [frame.encode()])

    with serving(Host) as host:
        page.goto(host.replace("127.0.0.1", "localhost"))
        frame = page.frame_locator("iframe")
        frame.locator("#text textarea").fill("Hi.")
        frame.locator("#generate").click()
        expect(frame.locator("#status")).to_contain_text("Done")


@pytest.mark.slow
def test_a_shared_link_speaks_from_our_origin_alone_and_hides_the_owners_voices(page, tts, secret_voice, monkeypatch):
    tunnelled = []

    def open_tunnel(local_host, local_port, **_):
        tunnelled.append(f"http://{local_host}:{local_port}/")
        return "https://studio.invalid"

    monkeypatch.setattr(networking, "setup_tunnel", open_tunnel)
    with studio(tts, share=True) as server, serving(forwarding_proxy(tunnelled[0], announced=False)) as tunnel:
        assert (tunnelled, server.public_url) == ([server.url], "https://studio.invalid")
        strays = []
        page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda r: (strays.append(r.request), r.abort()))
        visit(page, tunnel)
        clone(page)
        speak(page)
        expect(page.locator("#save-voice")).to_be_hidden()
        assert secret_voice not in page.content()
        assert httpx.get(f"{tunnel}studio/preview", params={"voice": secret_voice}).status_code == 400
        assert strays == []

        visit(page, server.owner_url)
        assert page.url == server.url
        visit(page, server.url)  # The token lasts as long as the tab.
        page.select_option("#voice", secret_voice)
        speak(page)


@pytest.mark.slow
def test_with_only_a_key_the_page_asks_for_it(page, tts, secret_voice):
    with studio(tts, api_key="sesame") as server:
        assert statuses(server.url) == {401}
        assert secret_voice not in httpx.get(f"{server.url}proxy/v1/audio/voices").text
        page.goto(server.url)
        page.fill("#key", "wröng")
        page.press("#key", "Enter")
        expect(page.locator("#key-help")).to_contain_text("not accepted")
        page.fill("#key", "sesame")
        page.press("#key", "Enter")
        page.select_option("#voice", secret_voice)
        speak(page)
        assert "sesame" not in page.content()


@pytest.mark.slow
def test_a_login_opens_the_page_and_its_routes_behind_a_proxy(page, tts, secret_voice):
    with studio(tts, auth="ann:open:sesame") as server, serving(forwarding_proxy(server.url, "/tts")) as proxy:
        assert statuses(server.url) == {401}
        assert secret_voice not in httpx.get(f"{server.url}proxy/v1/audio/voices").text
        assert httpx.get(f"{server.url}config").status_code == 401
        assert httpx.post(f"{server.url}login", data={"username": "ann", "password": "open"}).status_code == 400
        page.goto(f"{proxy}tts/")
        page.fill("input[type=text]", "ann")
        expect(page.locator("#generate")).to_have_count(0)
        page.fill("input[type=password]", "open:sesame")
        page.get_by_role("button", name="Login").click()
        page.select_option("#voice", secret_voice)
        speak(page)


def test_other_sites_pages_are_refused(url):
    assert statuses(url, headers={"origin": "https://elsewhere.invalid"}) == {403}


def test_the_api_is_on_the_pages_port(url):
    assert {httpx.get(url + path).status_code for path in ("health", "docs", "v1/models", "metrics")} == {200}
    with connect(f"{url.replace('http', 'ws')}v1/audio/speech/stream") as socket:
        for message in ({"type": "session.config"}, {"type": "input.text", "text": "Hi."}, {"type": "input.done"}):
            socket.send(json.dumps(message))
        assert json.loads(socket.recv())["type"] == "audio.start"


@pytest.mark.slow
def test_a_visitor_of_a_busy_server_is_told_so_and_loses_nothing(page):
    engine = FakeEngine()
    with (
        NanoTTS(engine=engine, max_streams=1, max_queue=0) as tts,
        studio(tts) as server,
        serving(forwarding_proxy(server.url)) as link,
        Client(base_url=server.url) as owner,
    ):
        tts.warmup()
        visit(page, link)
        speak(page, "The first take.")
        engine.may_speak.clear()
        with owner.begin({"input": "The owner's."}):
            wait_until(lambda: owner.is_full)
            assert generate(page, "The second take.").status == 429
            expect(page.locator("#status")).to_have_text("Too many requests are waiting. Try again in a moment.")
        expect(page.locator("#text textarea")).to_have_value("The second take.")
        expect(page.locator("#takes li")).to_have_count(1)
        expect(page.locator("#download")).to_be_enabled()
        engine.may_speak.set()
        owner.wait_until_idle()
        speak(page, None)
