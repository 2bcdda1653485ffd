import base64
from contextlib import contextmanager

import pytest
from websockets.exceptions import InvalidStatus

from nano_tts import ModelUnavailable, NanoTTS
from nano_tts.server import Api, api_routes
from nano_tts.settings import Settings
from nano_tts.ui.app import studio_app
from tests.live import live, wait_until
from tests.server.tools import SPEECH, Client, clip, error_of, receive, say, send, serving

KEY = {"authorization": "Bearer sesame"}
LOGIN = {"authorization": "Basic " + base64.b64encode("zoë:a:b".encode()).decode()}
SITE = "https://site.example"
OPEN = ("/health", "/docs", "/openapi.json", "/v1/models", "/v1/audio/models", "/v1/audio/voices")


def handshake_status(client, query="", headers=None):
    try:
        with client.socket(query, additional_headers=headers):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


@contextmanager
def inside_gradio(tts, **settings):
    """The routes as the page serves them, behind Gradio's middleware."""
    with live(studio_app(Api(tts, Settings(**settings)))) as address, Client(base_url=address, timeout=60) as client:
        yield client


@pytest.mark.parametrize(("settings", "right"), [({"api_key": "sesame"}, KEY), ({"auth": "zoë:a:b"}, LOGIN)])
def test_with_either_secret_set_only_health_the_lists_and_the_reference_are_open(tts, settings, right):
    wrong = [{}, LOGIN if right is KEY else KEY, {"authorization": "Bearer"}, {"authorization": b"Basic \xff"}]
    with serving(tts, **settings) as client:
        for route in api_routes(Api(tts, Settings())):
            for method in getattr(route, "methods", ()):
                is_open = method in ("GET", "HEAD") and route.path.removeprefix("/proxy") in OPEN
                for headers in wrong:
                    assert client.request(method, route.path, headers=headers).status_code == (200 if is_open else 401)
        assert error_of(client.speak(headers={"x-owner-token": "guess"}), 401)["type"] == "authentication_error"
        assert client.speak(headers=right).is_success
        assert client.speak(headers={"x-owner-token": client.api.access.owner_token}).is_success
        assert (handshake_status(client), handshake_status(client, headers=right)) == (401, 101)


def test_only_a_websocket_takes_the_key_in_its_address(locked):
    assert (handshake_status(locked, "?api_key=sesame"), handshake_status(locked, "?api_key=no")) == (101, 401)
    error_of(locked.get("/metrics?api_key=sesame"), 401)


def test_anyone_may_list_the_models_and_presets_but_no_saved_voice(locked, library):
    library.add("Grandma", clip())
    assert "nano-tts" in [model["id"] for model in locked.get("/v1/audio/models").json()["models"]]
    for headers in ({}, {"authorization": "Bearer wrong"}):
        assert "John" in locked.voice_names(headers)
        assert "Grandma" not in locked.get("/v1/audio/voices", headers=headers).text
    assert "Grandma" in locked.voice_names(KEY)
    error_of(locked.get("/v1/audio/voices", headers={"origin": SITE}), 403)


def test_listing_without_the_key_never_sets_the_model_loading():
    def load(*_):
        attempts.append(1)
        raise ModelUnavailable("No weights.")

    attempts = []
    with NanoTTS(engine=load) as tts, serving(tts, warm=False, api_key="sesame") as client:
        wait_until(lambda: client.get("/health").json()["status"] == "failed")
        assert "John" in client.voice_names()
        assert len(attempts) == 1


def test_the_pages_login_session_counts(tts):
    async def logged_in(connection):
        return connection.cookies.get("session") == "good"

    with serving(tts, auth="me:secret") as client:
        client.api.access.accept_logins(logged_in)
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
        ({}, {"referer": "https://tts.example/"}),
        ({}, {"origin": "https://tts.example", "sec-fetch-site": "same-origin"}),
        ({"cors_origin": [SITE]}, {"origin": SITE}),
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

        owner = visitor | {"x-owner-token": client.api.access.owner_token}
        assert "Grandma" in client.voice_names(owner)
        assert client.speak(voice="Grandma", headers=owner).is_success
        assert client.delete("/proxy/v1/audio/voices/Grandma", headers=owner).is_success


@pytest.mark.parametrize(
    ("settings", "visitor"),
    [({"share": True}, {}), ({}, {"referer": f"{SITE}/"}), ({"cors_origin": [SITE]}, {"origin": SITE})],
)
def test_nor_over_the_websocket(tts, library, settings, visitor):
    library.add("Grandma", clip())
    with serving(tts, **settings) as client, client.socket(additional_headers=visitor) as socket:
        send(socket, "session.config", voice="Grandma")
        assert receive(socket)["param"] == "voice"


def test_a_page_at_a_public_host_has_visitors_and_one_nearby_has_the_owner(client, library):
    library.add("Grandma", clip())
    near = ["localhost:3000", "127.0.0.1", "[::1]:80", "0.0.0.0:7860", "192.168.1.5", "nas", "nas.local"]
    public = ["tts.example", "localhost.example", "203.0.113.9:8080", "[2001:db8::1]", "["]
    assert [host for host in near + public if "Grandma" in client.voice_names({"referer": f"http://{host}/"})] == near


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
