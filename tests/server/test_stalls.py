"""Every route against every way to make no progress, and the slow clients who must not be taken for that."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest
from fastapi.routing import iter_route_contexts
from starlette.routing import WebSocketRoute

from nano_tts import NanoTTS
from nano_tts.server.app import create_app
from nano_tts.settings import Settings
from nano_tts.ui.launch import Studio
from tests.fake_engine import FakeEngine
from tests.live import live, wait_until
from tests.server.sockets import UPGRADE, frame, head, held, opened, post, status, still_served
from tests.server.tools import ENDLESS, NO_REUSE, SPEECH, Client, data_url, padded_clip, say, send

STALL_SECONDS = 1
FORM = {"content-type": "multipart/form-data; boundary=a"}
LONG = {"input": "Hi. [pause 20s] Bye.", "max_new_frames": 1}
# What a client sends at first, and whether it then goes on with a byte now and then.
WAYS = {
    "sends nothing": (lambda method, path: b"", False),
    "sends half its headers": (lambda method, path: head(method, path)[:-2], False),
    "trickles its headers": (lambda method, path: head(method, path)[:-2], True),
    "sends half its body": (lambda method, path: head(method, path, 4000, FORM) + b"--a\r\n", False),
    "trickles its body": (lambda method, path: head(method, path, 4000, FORM) + b"--a\r\n", True),
    "stays after its reply": (lambda method, path: head(method, path), False),
    "trickles after its reply": (lambda method, path: head(method, path), True),
}
CONFIG = frame({"type": "session.config", "stream_audio": True, "max_new_frames": 1500})
PAUSES = {"content": [{"type": "input_text", "text": "Hi. [pause 30s] " * 100}]}
SOCKET_WAYS = {
    "is silent": (b"", False),
    "is silent once it is set up": (CONFIG, False),
    "sends half a message": (CONFIG + frame(b"{", 4000), False),
    "trickles a message": (CONFIG + frame(b"{", 4000), True),
    "reads nothing": (CONFIG + frame({"type": "input.text", "text": ENDLESS["input"]}), False),
    "reads nothing of a response": (frame({"type": "response.create", "response": {"input": [PAUSES]}}), False),
}


@contextmanager
def app_and_address(kind, tts):
    settings = Settings(port=0, stall_timeout=STALL_SECONDS, mcp=True, max_sockets=1024)
    if kind == "page":
        with Studio(tts, settings) as studio:
            yield studio.app, studio.url
    else:
        with live(app := create_app(tts, settings)) as address:
            yield app, address


@pytest.fixture(scope="module", params=["page", "api"])
def server(request, tts):
    """A client, whose `routes` are the app's own list."""
    tts.warmup()
    with (
        app_and_address(request.param, tts) as (app, address),
        Client(base_url=address, timeout=60, headers=NO_REUSE) as client,
    ):
        client.routes, client.has_page = list(iter_route_contexts(app.routes)), request.param == "page"
        yield client


def path_of(route):
    return re.sub(r"\{.*?\}", "a", route.path) + "?format=flac&voice=Linda"


def assert_all_are_dropped(server, cases):
    """`cases` gives each a name, its connection, and whether it trickles."""

    def left():
        for connection, trickles in cases.values():
            with suppress(OSError):
                connection.send(b"a" * trickles)
        served = set(still_served([connection for connection, _ in cases.values()]))
        return [name for name, (connection, _) in cases.items() if connection in served]

    with ExitStack() as stack:
        for connection, _ in cases.values():
            stack.enter_context(connection)
        with suppress(httpx.TransportError):  # Behind so many, even this one may wait for longer than the timeout.
            server.get("/health")  # Either way, the server has accepted them all by now.
        with suppress(AssertionError):
            wait_until(lambda: not left(), 30, every=STALL_SECONDS / 4)
        assert left() == []
    # The one connection is the one that asks.
    wait_until(
        lambda: sum(each["owner"] for each in server.get("/health").json()["held"].values()) == 1, 30, every=0.05
    )


def test_a_client_that_stalls_is_dropped_on_every_route(server):
    # Of the page's own files, which one function serves, one will do.
    targets = {
        (method, re.sub(r"/static/(studio|worklet)/.*", "/static/studio/http.js", path_of(route)))
        for route in server.routes
        for method in getattr(route, "methods", None) or ()
    }
    assert ("POST", f"{SPEECH}?format=flac&voice=Linda") in targets
    assert not server.has_page or {"/login", "/gradio_api/upload"} < {path.split("?")[0] for _, path in targets}
    assert len(WAYS) * len(targets) < held(server, "idle_connections", "limit"), "none is dropped only to make way"
    cases = {
        (way, *target): (opened(server, first_bytes(*target)), trickles)
        for way, (first_bytes, trickles) in WAYS.items()
        for target in targets
    }
    assert_all_are_dropped(server, cases)


def test_a_websocket_that_stalls_is_dropped_on_every_route(server):
    cases = {}
    for route in server.routes:
        if isinstance(route.original_route, WebSocketRoute):
            for way, (sent, trickles) in SOCKET_WAYS.items():
                connection = opened(server, head("GET", path_of(route), headers=UPGRADE))
                cases[route.path, way, status(connection)] = connection, trickles
                connection.sendall(sent)
    assert {(f"{SPEECH}/stream", "reads nothing", 101), ("/v1/realtime", "is silent", 101)} < cases.keys()
    assert_all_are_dropped(server, cases)


def test_a_client_that_reads_nothing_of_a_long_reply_is_dropped(server):
    requests = {
        "stream": post(SPEECH, ENDLESS),
        "events": post(SPEECH, ENDLESS | {"stream_format": "sse"}),
        "whole": post(SPEECH, LONG),
        "batch": post(f"{SPEECH}/batch", {"items": [LONG]}),
        "many short ones": head("GET", "/openapi.json") * 100,
    }
    if server.has_page:
        requests |= {
            "document": post("/studio/text", b"Some words. " * 40_000),
            "take": post("/studio/encode?format=wav", bytes(2**20)),
            "preview": head("GET", "/studio/preview?voice=Linda"),
            "Gradio's own": head("GET", "/theme.css") * 100,
        }
    cases = {name: (opened(server, sent, receive_bytes=2**12), False) for name, sent in requests.items()}
    assert {status(connection) for connection, _ in cases.values()} == {200}
    assert_all_are_dropped(server, cases)


def test_slow_clients_and_those_who_wait_for_us_are_not_dropped():
    def slowly(parts):
        for part in parts:
            time.sleep(STALL_SECONDS / 8)
            yield part

    def upload():
        body = f'{{"input": "Hi.", "ref_audio": "{data_url(padded_clip(2**20))}"}}'.encode()
        return client.post(SPEECH, content=slowly(body[at : at + 2**16] for at in range(0, len(body), 2**16)))

    def download():
        with client.stream("POST", SPEECH, json=LONG) as response:
            return sum(map(len, slowly(response.iter_raw(2**18)))) == int(response.headers["content-length"])

    def converse():
        with client.socket() as socket:
            send(socket, "session.config")
            return say(socket, "Hello.")[0]

    with NanoTTS(engine=(engine := FakeEngine())) as tts, ThreadPoolExecutor() as pool:
        tts.warmup()
        engine.may_speak.clear()
        with app_and_address("api", tts) as (_, address), Client(base_url=address, timeout=60) as client:
            uploaded, downloaded, conversed = map(pool.submit, (upload, download, converse))
            wait_until(lambda: tts.load.active == 3)  # Which takes the upload nearly three stall timeouts.
            engine.may_speak.set()
            assert uploaded.result().is_success
            assert downloaded.result()
            assert conversed.result()[0].audio


def test_a_websockets_own_timeout_holds_if_it_is_given():
    assert Settings(idle_timeout=3600).silence_seconds(is_configured=True) == 3600
    assert [Settings().silence_seconds(is_configured=each) for each in (False, True)] == [10, 120]
