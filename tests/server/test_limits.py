"""Limits, and work that ends when nobody is waiting for it."""

import gc
import http.client
import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing

import av
import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from nano_tts import NanoTTS
from nano_tts.server.app import create_app
from nano_tts.settings import Settings
from tests.live import live, wait_until
from tests.server.tools import CANCELLED, ENDLESS, SPEECH, Client, clip, data_url, error_of, receive, send, serving


def begin(client, path, headers, body=b""):
    """A connection on which a request has been begun, and no more of its body than `body` sent."""
    connection = http.client.HTTPConnection(client.base_url.netloc.decode(), timeout=60)
    connection.request("POST", path, headers=headers)
    connection.send(body)
    return closing(connection)


def status_of(client, response):
    return client.get(f"{SPEECH}/{response.headers['x-request-id']}").json()


@pytest.fixture(scope="module")
def strict(tts):
    with serving(tts, max_clip_mb=0.1, max_characters=20) as client:
        yield client


@pytest.mark.parametrize("path", [SPEECH, f"{SPEECH}/batch", "/v1/audio/voices"])
def test_a_large_body_is_refused_before_it_is_sent(client, path):
    with begin(client, path, {"content-length": str(10**9)}) as connection:
        assert connection.getresponse().status == 413


def test_a_body_of_unstated_length_is_refused_before_it_ends(strict):
    with begin(strict, SPEECH, {"transfer-encoding": "chunked"}, b"100000\r\n" + b" " * 2**20) as connection:
        assert connection.getresponse().status == 413


def test_the_limits_are_exact(strict):
    assert strict.speak("a" * 20, ref_audio=data_url(clip(seconds=3.2))).is_success
    assert "20" in error_of(strict.speak("a" * 21), 400)["message"]
    error_of(strict.speak(ref_audio=data_url(clip(seconds=3.3))), 413)
    error_of(strict.post("/v1/audio/voices", data={"name": "Me"}, files={"audio_sample": clip(seconds=3.3)}), 413)


def test_a_full_queue_is_a_429_before_the_body_and_leaving_frees_it(tiny):
    body = json.dumps(ENDLESS | {"stream": False}).encode()
    headers = {"content-length": str(len(body))}
    with NanoTTS(**tiny, device="cpu", threads=1, max_streams=1, max_queue=1) as tts, serving(tts) as client:
        with ExitStack() as waiting:
            for _ in range(2):
                waiting.enter_context(begin(client, SPEECH, headers, body))
            wait_until(lambda: tts.load.active == tts.load.queued == 1)
            response = waiting.enter_context(begin(client, SPEECH, headers)).getresponse()
            assert (response.status, response.getheader("retry-after")) == (429, "1")
        client.wait_until_idle()
        assert client.speak().is_success
        assert client.metric(CANCELLED) == 2


def test_requests_that_wait_for_the_model_are_bounded_too(tiny, slow_loading):
    tts = NanoTTS(**tiny, device="cpu", threads=1, max_streams=1, max_queue=1)
    with (
        tts,
        live(create_app(tts, Settings())) as address,
        Client(base_url=address, timeout=60) as client,
        ThreadPoolExecutor() as pool,
    ):
        replies = as_completed([pool.submit(client.speak) for _ in range(3)])
        error_of(next(replies).result(), 429)
        slow_loading.set()
        assert [reply.result().status_code for reply in replies] == [200, 200]


def test_progress_shows_during_a_stream_and_leaving_cancels_it(client):
    with client.stream("POST", SPEECH, json=ENDLESS) as response:
        status = status_of(client, response)
        assert (status["status"], status["characters"]) == ("speaking", len(ENDLESS["input"]))
        assert status["audio_seconds"] > 0
    wait_until(lambda: status_of(client, response)["status"] == "cancelled")
    client.wait_until_idle()


def test_a_listener_who_leaves_frees_its_encoder_without_the_garbage_collector(client):
    """An encoder holds megabytes that Python cannot see, so they never bring on a collection."""

    def encoders():
        return list(map(type, gc.get_objects())).count(av.AudioCodecContext)

    gc.collect()
    gc.disable()
    try:
        before = encoders()
        with client.stream("POST", SPEECH, json=ENDLESS | {"response_format": "flac"}):
            assert encoders() == before + 1
        wait_until(lambda: encoders() == before, 20)
    finally:
        gc.enable()


def test_a_client_that_stops_reading_is_dropped(tts):
    with serving(tts, stall_timeout=0.2) as client, client.stream("POST", SPEECH, json=ENDLESS) as response:
        wait_until(lambda: status_of(client, response)["status"] == "cancelled")
        with pytest.raises(httpx.TransportError):
            response.read()


def test_closing_the_service_ends_every_stream(tts):
    with serving(tts) as client, client.stream("POST", SPEECH, json=ENDLESS) as response, client.socket() as socket:
        send(socket, "session.config")
        client.service.close()
        wait_until(lambda: client.metric(CANCELLED) == 1)
        with pytest.raises(httpx.TransportError):
            response.read()
        with pytest.raises(ConnectionClosed, match="1001"):
            receive(socket)
        error_of(client.speak(), 503)
        assert client.get("/health").status_code == 503
