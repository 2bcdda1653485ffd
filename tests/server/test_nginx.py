"""The page's server behind a real nginx: with the manual's recipe, and with nothing but `proxy_pass`."""

import re
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from nano_tts.server import free_port
from nano_tts.settings import Settings
from nano_tts.ui.launch import Studio
from tests.live import wait_until
from tests.server.tools import ENDLESS, SPEECH, Client, clip, data_url, error_of, padded_clip, receive, say, send

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
MANUAL = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text("utf-8")
RECIPE = re.search(r"```nginx\n(.*?)```", MANUAL, re.DOTALL)[1]
BARE = "location /bare/ { proxy_pass http://127.0.0.1:7860/; }"
SITE = "https://tts.example"
# It carries WebSockets, so it speaks HTTP/1.1, and only a browser's own headers show that it is there.
UPGRADING = """location /upgrading/ {
    proxy_pass http://127.0.0.1:7860/;
    proxy_http_version 1.1;
    proxy_set_header Upgrade $http_upgrade;
    proxy_set_header Connection $http_connection;
}"""
BROWSER = {"origin": SITE, "referer": f"{SITE}/", "sec-fetch-site": "same-origin"}

pytestmark = pytest.mark.skipif(not NGINX, reason="it needs nginx")


@pytest.fixture(scope="module")
def studio(tts):
    with Studio(tts, Settings(port=0)) as studio:
        yield studio.url


@pytest.fixture(scope="module")
def nginx(studio, tmp_path_factory):
    """Its host and port."""

    def is_listening():
        assert process.poll() is None, "nginx did not start"
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    folder, port = tmp_path_factory.mktemp("nginx"), free_port("127.0.0.1", 0)
    locations = f"{RECIPE}{BARE}{UPGRADING}".replace("http://127.0.0.1:7860/", studio)
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}"
        f"http {{ access_log off; {temporary} server {{ listen 127.0.0.1:{port}; {locations} }} }}"
    )
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf"]) as process:
        try:
            wait_until(is_listening)
            yield f"127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.mark.parametrize(
    ("path", "headers"), [("bare", {}), ("bare", BROWSER), ("tts", {}), ("tts", BROWSER), ("upgrading", BROWSER)]
)
def test_its_callers_are_visitors_on_the_apis_routes_and_the_pages(studio, nginx, library, path, headers):
    library.add("Grandma", clip())
    with Client(base_url=f"http://{nginx}/{path}", headers=headers) as visitor, Client(base_url=studio) as owner:
        for stream in (False, True):
            assert visitor.speak(stream=stream).content == owner.speak(stream=stream).raise_for_status().content
        assert "Grandma" not in visitor.voice_names()
        error_of(visitor.speak(voice="Grandma"), 400)
        error_of(visitor.add_voice("Mine"), 403)
        for prefix in ("", "/proxy"):
            error_of(visitor.delete(f"{prefix}/v1/audio/voices/Grandma"), 403)
        assert [each.get("/studio/state").json()["owner"] for each in (visitor, owner)] == [False, True]
        assert [each.get("/studio/preview?voice=Grandma").is_success for each in (visitor, owner)] == [False, True]
        error_of(visitor.get("/studio/books"), 403)
        assert "Grandma" in owner.voice_names()


@pytest.mark.parametrize(("path", "headers"), [("tts", {}), ("upgrading", BROWSER)])
def test_and_on_the_websocket(nginx, library, path, headers):
    library.add("Grandma", clip())
    with connect(f"ws://{nginx}/{path}{SPEECH}/stream", additional_headers=headers) as connection:
        send(connection, "session.config", voice="Grandma")
        assert receive(connection)["param"] == "voice"
        send(connection, "session.config", voice="John")
        assert say(connection, "Hello.")[0][0].audio


def test_a_refusal_reaches_a_caller_whose_upload_was_not_read(nginx):
    with Client(base_url=f"http://{nginx}/bare") as visitor:
        for _ in range(5):
            error_of(visitor.post("/v1/audio/voices", files={"audio_sample": bytes(1_000_000)}), 403)


def test_a_bare_proxy_carries_no_websocket(nginx):
    with pytest.raises(InvalidStatus):
        connect(f"ws://{nginx}/bare{SPEECH}/stream")


def test_the_recipe_streams_takes_a_large_clip_and_lets_the_page_in_over_plain_http(nginx):
    page = {"host": "tts.example", "origin": "http://tts.example"}
    with Client(base_url=f"http://{nginx}/tts", headers=page) as client:
        assert client.speak(ref_audio=data_url(padded_clip(2_000_000))).is_success
        with client.stream("POST", SPEECH, json=ENDLESS) as response:
            assert client.get(f"{SPEECH}/{response.headers['x-request-id']}").json()["status"] == "speaking"
        client.wait_until_idle()
