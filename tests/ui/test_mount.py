"""`mount_studio` under someone else's app."""

import asyncio
import json
import threading
from contextlib import asynccontextmanager
from urllib.parse import urljoin

import httpx
import pytest
from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import PlainTextResponse
from websockets.sync.client import connect

from nano_tts import InvalidRequest, NanoTTS
from nano_tts.ui import mount_studio
from tests.fake_engine import FakeEngine
from tests.live import live, wait_until
from tests.ui.gradio_tools import call, use_tool

SPEECH = {"input": "Hello.", "response_format": "wav"}
SITE = "https://site.example"


@pytest.fixture(scope="module")
def host(tts):
    """One app with three studios: an open one, one for this machine alone, and one with a login."""

    @asynccontextmanager
    async def lifespan(_):
        yield {"greeting": "mine"}

    app = FastAPI(lifespan=lifespan)
    app.add_middleware(GZipMiddleware)
    app.add_exception_handler(404, lambda *_: PlainTextResponse("Mine.", 404))

    @app.middleware("http")
    async def mark(request, call_next):
        (response := await call_next(request)).headers["x-host"] = "mine"
        return response

    @app.get("/thread")
    @app.get("/local/thread")
    async def thread():
        return await asyncio.to_thread(lambda: threading.current_thread().name)

    app.get("/{rest:path}")(lambda rest: f"The host's {rest}")
    before = app.router.lifespan_context, list(app.user_middleware), dict(app.exception_handlers)
    mount_studio(app, "/open/", tts=tts, mcp=True, cors_origin=SITE, max_characters=20)
    mount_studio(app, "/local", tts=tts, host="127.0.0.1")
    mount_studio(app, "/in/locked", tts=tts, auth="ann:open")
    assert (app.router.lifespan_context, app.user_middleware, app.exception_handlers) == before
    with live(app) as url, httpx.Client(base_url=url, timeout=60) as client:
        yield client


def test_the_hosts_own_routes_are_as_they_were(host):
    reply = host.get("thread", headers={"origin": SITE})
    assert reply.json().startswith(("asyncio", "uvloop"))
    assert "access-control-allow-origin" not in reply.headers
    assert host.get("local/thread").is_success
    assert host.get("health").json() == "The host's health"
    assert set(host.get("openapi.json").json()["paths"]) == {"/thread", "/local/thread", "/{rest}"}
    assert host.get("open/health").headers["x-host"] == "mine"


def test_every_protocol_is_served_under_the_path(host):
    url = f"{host.base_url}/open/"
    assert "static/studio/studio.js" in host.get("open", follow_redirects=True).text
    assert host.post("open/v1/audio/speech", json=SPEECH).content.startswith(b"RIFF")
    (server,) = host.get("open/openapi.json").json()["servers"]
    assert urljoin(f"{url}openapi.json", server["url"]) == url
    with connect(f"ws{url.removeprefix('http')}v1/audio/speech/stream") as socket:
        for message in ({"type": "session.config"}, {"type": "input.text", "text": "Hi."}, {"type": "input.done"}):
            socket.send(json.dumps(message))
        assert next(each for each in socket if isinstance(each, bytes))
    for result_url in (
        call(url, "speak", text="Hi.")[1][0]["url"],
        use_tool(url, "speak", {"text": "Hi."}).content[0].text,
    ):
        assert result_url.startswith(url)
        assert host.get(result_url).content.startswith(b"RIFF")


def test_the_access_rules_and_limits_hold(host, secret_voice):
    assert secret_voice not in host.get("open/v1/audio/voices").text
    assert secret_voice in host.get("local/v1/audio/voices").text
    assert secret_voice not in host.get("local/v1/audio/voices", headers={"x-forwarded-for": "203.0.113.7"}).text
    assert host.post("open/v1/audio/speech", json={"input": "A" * 21}).status_code in (400, 413)
    assert host.get("open/gradio_api/user").status_code == 404
    assert host.post("local/v1/audio/speech", json=SPEECH, headers={"origin": SITE}).status_code == 403
    allowed = host.options("open/v1/audio/speech", headers={"origin": SITE, "access-control-request-method": "POST"})
    assert allowed.headers["access-control-allow-origin"] == SITE


def test_a_login_opens_the_api_until_it_is_ended(host):
    assert host.post("in/locked/v1/audio/speech", json=SPEECH).status_code == 401
    host.post("in/locked/login", data={"username": "ann", "password": "open"})
    assert host.post("in/locked/v1/audio/speech", json=SPEECH).is_success
    assert host.get("in/locked/logout", follow_redirects=True).url.path == "/in/locked/"
    assert host.post("in/locked/v1/audio/speech", json=SPEECH).status_code == 401


@pytest.mark.filterwarnings("ignore:The `root_path` parameter is deprecated")
def test_at_the_root_it_hides_no_route_and_health_tells_how_far_the_model_is(home):
    app, engine = FastAPI(root_path="/api"), FakeEngine()
    engine.may_load.clear()
    with NanoTTS(engine=engine) as tts:
        mount_studio(app, "/", tts=tts)
        mount_studio(app, "/second", tts=tts)
        app.get("/later")(lambda: "mine")
        with live(app) as url, httpx.Client(base_url=url) as client:
            assert (client.get("later").json(), client.post("later").status_code) == ("mine", 405)
            wait_until(lambda: engine.loads)
            assert ((reply := client.get("health")).status_code, reply.json()["status"]) == (503, "loading")
            engine.may_load.set()
            wait_until(lambda: client.get("health").is_success)
            assert client.get("second/health").is_success


@pytest.mark.parametrize(
    ("path", "settings", "message"),
    [
        ("tts", {}, "begin with a slash"),
        ("/tts", {"share": True}, "share is for `nano-tts serve`"),
        ("/tts", {"device": "cpu"}, "Give it to NanoTTS"),
        ("/tts", {"apikey": "secret"}, "apikey: there is no such setting"),
        ("/tts", {"auth": "secret"}, "auth: should be user:password"),
    ],
)
def test_a_wrong_argument_is_named_and_nothing_is_mounted(tts, path, settings, message):
    app = FastAPI(openapi_url=None)
    with pytest.raises(InvalidRequest, match=message) as caught:
        mount_studio(app, path, tts=tts, **settings)
    assert "secret" not in str(caught.value)
    assert not app.routes
