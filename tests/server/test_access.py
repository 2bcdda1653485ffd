import base64
from contextlib import contextmanager

import gradio
import pytest
from gradio.routes import App
from websockets.exceptions import InvalidStatus

from nano_tts.server.app import Service
from nano_tts.settings import Settings
from tests.live import live
from tests.server.tools import SPEECH, Client, clip, error_of, receive, say, send, serving

KEY = {"authorization": "Bearer sesame"}
LOGIN = {"authorization": "Basic " + base64.b64encode("zoë:a:b".encode()).decode()}
SITE = "https://site.example"


def handshake_status(client, query="", headers=None):
    try:
        with client.socket(query, additional_headers=headers):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


@contextmanager
def inside_gradio(tts, **settings):
    """The routes as the page serves them: behind Gradio's middleware, and with none of our app's."""
    service = Service(tts, Settings(**settings))
    app_kwargs = {"routes": service.router.routes, "lifespan": service.lifespan}
    with (
        live(App.create_app(gradio.Blocks(analytics_enabled=False), app_kwargs=app_kwargs)) as address,
        Client(base_url=address, timeout=60) as client,
    ):
        yield client


@pytest.mark.parametrize(("settings", "right"), [({"api_key": "sesame"}, KEY), ({"auth": "zoë:a:b"}, LOGIN)])
def test_with_either_secret_set_only_health_and_the_reference_are_open(tts, settings, right):
    wrong = [{}, LOGIN if right is KEY else KEY, {"authorization": "Bearer"}, {"authorization": b"Basic \xff"}]
    with serving(tts, **settings) as client:
        for route in client.service.router.routes:
            for method in getattr(route, "methods", ()):
                is_open = route.path in ("/health", "/docs", "/openapi.json")
                for headers in wrong:
                    assert client.request(method, route.path, headers=headers).status_code == (200 if is_open else 401)
        assert error_of(client.speak(headers={"x-owner-token": "guess"}), 401)["type"] == "authentication_error"
        assert client.speak(headers=right).is_success
        assert client.speak(headers={"x-owner-token": client.service.access.owner_token}).is_success
        assert (handshake_status(client), handshake_status(client, headers=right)) == (401, 101)


def test_only_a_websocket_takes_the_key_in_its_address(tts):
    with serving(tts, api_key="sesame") as client:
        assert (handshake_status(client, "?api_key=sesame"), handshake_status(client, "?api_key=no")) == (101, 401)
        error_of(client.get("/v1/models?api_key=sesame"), 401)


def test_the_pages_login_session_counts(tts):
    async def logged_in(connection):
        return connection.cookies.get("session") == "good"

    with serving(tts, auth="me:secret") as client:
        client.service.access.logged_in = logged_in
        assert client.speak(headers={"cookie": "session=good"}).is_success
        error_of(client.speak(headers={"cookie": "session=bad"}), 401)
        error_of(client.speak(headers={"cookie": "session=good", "origin": SITE}), 403)


@pytest.mark.parametrize(
    ("settings", "visitor"),
    [
        ({"share": True}, {}),
        ({"host": "0.0.0.0"}, {}),
        ({}, {"x-forwarded-for": "127.0.0.1"}),
        ({}, {"host": "rebound.example"}),
    ],
)
def test_a_visitor_speaks_but_never_meets_the_saved_voices(tts, library, settings, visitor):
    library.add("Grandma", clip())
    with serving(tts, **settings) as client:
        assert client.speak(headers=visitor).is_success
        assert "Grandma" not in client.voice_names(visitor)
        assert "Grandma" not in error_of(client.speak(voice="grandma", headers=visitor), 400)["message"]
        batch = {"items": [{"input": "Hi.", "voice": "Grandma"}]}
        assert client.post(f"{SPEECH}/batch", json=batch, headers=visitor).json()["failed"] == 1
        error_of(client.add_voice("Mine", headers=visitor), 403)
        error_of(client.delete("/proxy/v1/audio/voices/Grandma", headers=visitor), 403)

        owner = visitor | {"x-owner-token": client.service.access.owner_token}
        assert "Grandma" in client.voice_names(owner)
        assert client.speak(voice="Grandma", headers=owner).is_success
        assert client.delete("/proxy/v1/audio/voices/Grandma", headers=owner).is_success


def test_nor_over_the_websocket(tts, library):
    library.add("Grandma", clip())
    with serving(tts, share=True) as client, client.socket() as socket:
        send(socket, "session.config", voice="Grandma")
        assert receive(socket)["param"] == "voice"


@pytest.mark.parametrize(
    ("headers", "allowed"),
    [
        ({"origin": "http://127.0.0.1:PORT"}, True),
        ({"origin": "http://localhost:PORT", "host": "localhost:PORT"}, True),
        ({"origin": "https://tts.example", "host": "tts.example:443"}, True),
        ({"origin": "https://tts.example", "x-forwarded-host": "tts.example, inner"}, True),
        ({"origin": "https://tts.example", "sec-fetch-site": "same-origin"}, True),
        ({"origin": "http://tts.example", "host": "tts.example", "x-forwarded-proto": "http"}, True),
        ({"origin": SITE}, False),
        ({"origin": "null"}, False),
        ({"origin": "http://["}, False),
        ({"origin": "http://127.0.0.1:1"}, False),
        ({"origin": SITE, "x-forwarded-host": "site.example", "sec-fetch-site": "cross-site"}, False),
        ({"origin": "http://rebound.example:PORT", "host": "rebound.example:PORT"}, False),
        ({"origin": "http://rebound.example:PORT", "host": "rebound.example:PORT", "x-forwarded-for": "::1"}, False),
    ],
)
def test_origins(client, headers, allowed):
    headers = {name: value.replace("PORT", str(client.base_url.port)) for name, value in headers.items()}
    assert client.speak(headers=headers).status_code == (200 if allowed else 403)
    assert client.get("/v1/audio/voices", headers=headers).status_code == (200 if allowed else 403)
    if "host" not in headers:
        assert handshake_status(client, headers=headers) == (101 if allowed else 403)


def test_a_spaces_frame_is_our_origin(tts, monkeypatch):
    monkeypatch.setenv("SPACE_ID", "someone/nano-tts")
    monkeypatch.setenv("SPACE_HOST", "someone-nano-tts.hf.space")
    with serving(tts) as client:
        assert client.speak(headers={"origin": "https://someone-nano-tts.hf.space"}).is_success
        error_of(client.speak(headers={"origin": "https://another.hf.space"}), 403)
        error_of(client.add_voice("Mine"), 403)


@pytest.mark.parametrize("serve", [serving, inside_gradio])
def test_cors_origin_lets_one_site_in(tts, serve):
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "authorization,content-type"}
    with serve(tts, cors_origin=(SITE,)) as client:
        preflight = client.options(SPEECH, headers=asking | {"origin": SITE})
        assert preflight.headers["access-control-allow-origin"] == SITE
        assert "authorization" in preflight.headers["access-control-allow-headers"]
        headers = client.speak(headers={"origin": SITE}).raise_for_status().headers
        assert headers["access-control-allow-origin"] == SITE
        assert "x-audio-sample-rate" in headers["access-control-expose-headers"]
        error_of(client.speak(headers={"origin": "https://other.example"}), 403)


def test_the_router_needs_nothing_from_its_app(tts):
    with inside_gradio(tts) as client, client.socket() as socket:
        error_of(client.speak(speed=0), 400)
        assert "Nano TTS API" in client.get("/docs").text
        assert SPEECH in client.get("/openapi.json").json()["paths"]
        send(socket, "session.config", max_new_frames=1)
        assert say(socket, "Hello.")[1]["total_sentences"] == 1
