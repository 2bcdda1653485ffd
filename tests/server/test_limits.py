"""Limits, and work that ends when nobody is waiting for it."""

import gc
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress

import av
import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from nano_tts import NanoTTS
from nano_tts.engines.base import EngineBroken
from nano_tts.server.batch import MAX_HOURS
from nano_tts.server.delivery import Delivery, whole_allowance
from nano_tts.settings import Settings
from tests.fake_engine import FakeEngine
from tests.live import wait_until
from tests.server.tools import (
    CANCELLED,
    ENDLESS,
    SPEECH,
    clip,
    data_url,
    error_of,
    receive,
    send,
    serving,
    serving_one_at_a_time,
)


def status_of(client, response):
    return client.get(f"{SPEECH}/{response.headers['x-request-id']}").json()


@pytest.fixture(scope="module")
def strict(tts):
    with serving(tts, max_clip_mb=0.1, max_characters=20) as client:
        yield client


@pytest.mark.parametrize("path", [SPEECH, f"{SPEECH}/batch", "/v1/audio/voices"])
def test_a_large_body_is_refused_before_it_is_sent(client, path):
    with client.begin(path=path, headers={"content-length": str(10**9)}) as connection:
        assert connection.getresponse().status == 413


def test_a_body_of_unstated_length_is_refused_before_it_ends(strict):
    with strict.begin(headers={"transfer-encoding": "chunked"}, sent=b"100000\r\n" + b" " * 2**20) as connection:
        assert connection.getresponse().status == 413


def test_the_limits_are_exact(strict):
    assert strict.speak("a" * 20, ref_audio=data_url(clip(seconds=3.2))).is_success
    assert "20" in error_of(strict.speak("a" * 21), 400)["message"]
    error_of(strict.speak(ref_audio=data_url(clip(seconds=3.3))), 413)
    error_of(strict.post("/v1/audio/voices", data={"name": "Me"}, files={"audio_sample": clip(seconds=3.3)}), 413)


def test_a_full_queue_is_a_429_before_the_body_and_leaving_frees_it():
    with serving_one_at_a_time(max_queue=1) as (engine, client):
        engine.may_speak.clear()
        with client.begin({"input": "One."}), client.begin({"input": "Two."}):
            wait_until(lambda: client.get("/health").json()["queued"] == 1)
            with client.begin(headers={"content-length": "100"}) as third:
                response = third.getresponse()
            assert (response.status, response.getheader("retry-after")) == (429, "1")
        client.wait_until_idle()
        engine.may_speak.set()
        assert client.speak().is_success
        assert client.metric(CANCELLED) == 2


def test_requests_that_wait_for_the_model_are_bounded_too():
    (engine := FakeEngine()).may_load.clear()
    with serving_one_at_a_time(engine, max_queue=1, warm=False) as (_, client), ThreadPoolExecutor() as pool:
        replies = as_completed([pool.submit(client.speak) for _ in range(3)])
        error_of(next(replies).result(), 429)
        engine.may_load.set()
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
    with serving(tts, stall_timeout=1) as client, client.stream("POST", SPEECH, json=ENDLESS) as response:
        wait_until(lambda: status_of(client, response)["status"] == "cancelled")
        with pytest.raises(httpx.TransportError):
            response.read()


def test_closing_the_api_ends_every_stream(tts):
    with serving(tts) as client, client.stream("POST", SPEECH, json=ENDLESS) as response, client.socket() as socket:
        send(socket, "session.config")
        client.api.close()
        wait_until(lambda: client.metric(CANCELLED) == 1)
        with pytest.raises(httpx.TransportError):
            response.read()
        with pytest.raises(ConnectionClosed, match="1001"):
            receive(socket)
        error_of(client.speak(), 503)
        assert client.get("/health").status_code == 503


def test_hours_of_pauses_at_a_high_rate_are_refused_at_once_by_their_bytes(client, spoken):
    def pauses(minutes):
        return {"input": "Hi." + "[pause 30s]" * 2 * minutes, "max_new_frames": 1, "sample_rate": 192_000}

    assert "2,765 MB" in error_of(client.post(SPEECH, json=pauses(61)), 400)["message"]
    assert "691 MB" in client.post(f"{SPEECH}/batch", json={"items": [pauses(16)]}).json()["results"][0]["error"]
    assert not spoken


def test_the_byte_limits_admit_the_stated_hours_at_48_khz_stereo():
    for hours in (MAX_HOURS, Settings().max_reply_hours):
        whole_allowance(hours).spend(Delivery("wav", 48_000, 2, streamed=False).cost(hours * 3600))
    assert (MAX_HOURS, Settings().max_reply_hours) == (1, 4)


def test_a_batch_is_never_in_memory_whole(client):
    body = {"items": [{"input": "Hi." + "[pause 5s]" * 6}] * 4, "max_new_frames": 1, "sample_rate": 192_000}
    tracemalloc.start()
    try:
        with client.stream("POST", f"{SPEECH}/batch", json=body) as response:
            assert sum(map(len, response.iter_raw())) > 120e6
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()


def test_what_pronunciations_add_counts_toward_the_limit(strict, spoken):
    longer = {"pronunciations": {"a": "one two"}}
    assert strict.speak("a a.", **longer).is_success
    spoken.clear()
    assert "pronunciations" in error_of(strict.speak("a. a. a. a.", **longer, stream=True), 400)["message"]
    assert not spoken
    items = [{"input": "a a."}] * 2
    assert strict.post(f"{SPEECH}/batch", json={"items": items, "max_new_frames": 1, **longer}).json()["failed"] == 1
    with strict.socket() as socket:
        send(socket, "session.config", max_new_frames=1, **longer)
        send(socket, "input.text", text="a a a a.")
        send(socket, "input.done")
        assert "pronunciations" in [receive(socket) for _ in range(2)][1]["message"]


def test_with_no_queue_a_stalled_listener_gives_its_place_away():
    with serving_one_at_a_time() as (engine, client):
        engine.may_speak.clear()
        with client.begin(ENDLESS) as stalled:
            wait_until(lambda: client.is_full)
            engine.may_speak.set()
            wait_until(lambda: not client.is_full, every=0.1)
            assert client.speak().is_success
            assert status_of(client, stalled.getresponse())["status"] == "speaking"


@pytest.mark.parametrize("others", ["streamed", "whole", "batch"])
def test_a_newcomer_is_served_while_long_requests_use_every_stream(others):
    def read_at_full_speed():
        path, body = (f"{SPEECH}/batch", {"items": [long] * 32}) if others == "batch" else (SPEECH, long)
        with suppress(httpx.TransportError), client.stream("POST", path, json=body) as response:
            for _ in response.iter_raw():
                pass

    long = ENDLESS | {"stream": others == "streamed"}
    tts = NanoTTS(engine=FakeEngine(step_seconds=0.005), max_streams=2)
    with tts, serving(tts) as client, ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(read_at_full_speed) for _ in range(1 if others == "batch" else 2)]
        try:
            wait_until(lambda: tts.load.active == 2)
            assert [client.speak(stream=stream).status_code for stream in (True, False)] == [200, 200]
            assert client.metric("nano_tts_rtf_count") == 2, "no other request has ended"
            assert not any(reader.done() for reader in readers)
        finally:
            client.api.close()


def test_streams_need_no_thread_each(client):
    with ExitStack() as streams:
        for _ in range(12):
            streams.enter_context(client.stream("POST", SPEECH, json=ENDLESS | {"max_new_frames": 20}))
        wait_until(lambda: not {"nano-tts-text", "nano-tts-open"} & {each.name for each in threading.enumerate()}, 10)


def test_an_engine_that_fails_for_good_fails_the_health_check_until_it_can_be_loaded_again():
    class BreaksOnce(FakeEngine):
        def step(self, jobs):
            if jobs and self.loads == 1:
                raise EngineBroken("CUDA error: illegal memory access")
            return super().step(jobs)

    with serving_one_at_a_time(BreaksOnce()) as (_, client):
        assert "CUDA error" in error_of(client.speak(), 503)["message"]
        health = client.get("/health")
        assert (health.status_code, health.json()["status"]) == (503, "failed")
        assert client.speak().is_success
        assert client.get("/health").is_success
