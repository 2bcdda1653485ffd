"""An engine's life, and the choices that are made as a request is opened."""

import asyncio
import gc
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from nano_tts import ModelUnavailable, NanoTTS, Overloaded
from nano_tts.engines import load_engine, piper
from nano_tts.hub import locate
from nano_tts.voices.voice import is_default
from tests.fake_engine import FakeEngine
from tests.live import wait_until
from tests.mock_hub import hub  # noqa: F401
from tests.server.tools import say, send, serving


@pytest.fixture(scope="module")
def piper_folder():
    weights, _ = (locate(piper.REPOSITORY, [piper.MODELS["Linda"] + suffix]) for suffix in ("", ".json"))
    return weights.parents[piper.MODELS["Linda"].count("/")]


def test_a_server_changes_over_to_moss_when_it_arrives(piper_folder, hub, tiny, monkeypatch):  # noqa: F811
    monkeypatch.setattr(piper, "REPOSITORY", str(piper_folder))
    tts = NanoTTS(device="cpu", threads=1)
    tts.host.retry_seconds = 0.05
    with tts, serving(tts) as client, client.socket() as socket:
        assert "Piper is speaking" in client.get("/health").json()["notice"]
        send(socket, "session.config", max_new_frames=5, stream_audio=True)
        on_piper = say(socket, "Hello there.")[0][0].audio
        under_way = tts.stream("One sentence is here.\n\nAnd another.")
        hub.publish_moss(tiny)
        wait_until(lambda: client.get("/health").raise_for_status().json()["engine"] == "moss")
        assert under_way.join().codes is None
        assert len(say(socket, "Hello there.")[0][0].audio) == 5 * 3840 * 4 != len(on_piper)
        assert client.get("/health").json()["notice"] is None


def test_with_no_network_at_all_the_error_is_about_moss(hub):  # noqa: F811
    with pytest.raises(ModelUnavailable, match="MOSS-TTS-Nano-100M"):
        NanoTTS().warmup()


@pytest.mark.parametrize("moment", ["Warming up", "loaded"])
def test_closing_while_it_loads_ends_the_engine_too(tiny, moment):
    def load_and_close(config, voices, progress):
        def report(message, fraction):
            if message == moment:
                tts.close()
            progress(message, fraction)

        engine = load_engine(config, voices, report)
        tts.close()
        return engine

    before = set(threading.enumerate())
    tts = NanoTTS(**tiny, engine=load_and_close, device="cpu", threads=2)
    with ThreadPoolExecutor(1) as pool, pytest.raises(ModelUnavailable, match="closed"):
        pool.submit(tts.synthesize, "Hello.").result()
    wait_until(lambda: set(threading.enumerate()) <= before)
    assert tts.status.state == "closed"


def test_a_stream_keeps_a_dropped_engine_alive_and_no_longer(tiny):
    before = set(threading.enumerate())
    stream = NanoTTS(**tiny, device="cpu").stream("Hello.", voice="Linda", max_new_frames=50)
    gc.collect()
    assert stream.join().seconds == 4
    del stream
    gc.collect()
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_the_default_voice_follows_the_first_sentence_and_is_then_kept():
    class Bundled(FakeEngine):
        """The bundled presets stand in for OpenMOSS's, which are not in the repository."""

        def prepare_voice(self, options, *, language, saved):
            if is_default(options.voice):
                options = options.model_copy(update={"voice": {"zh": "John", "ja": "Cori"}.get(language, "Linda")})
            return super().prepare_voice(options, language=language, saved=saved)

    def voices(text, **options):
        return {piece.voice for piece in tts.stream(text, **options).join().segments}

    with NanoTTS(engine=(engine := Bundled())) as tts, serving(tts) as client, client.socket() as socket:
        mixed = "今天天气很好。\n\nThe weather is fine today."
        assert voices(mixed) == voices(iter(mixed)) == voices(mixed, voice="default") == {"John"}
        assert (voices("こんにちは。"), voices("Hello there.")) == ({"Cori"}, {"Linda"})
        assert voices(mixed, voice="Cori") == {"Cori"}
        send(socket, "session.config")
        say(socket, "こんにちは。")
        say(socket, "The weather is fine today.")
        assert [piece.voice.name for piece in engine.spoken[-2:]] == ["Cori", "Cori"]


def test_an_engine_is_loaded_stepped_and_closed_on_one_thread():
    class Watched(FakeEngine):
        def __call__(self, *arguments):
            return threads.add(threading.current_thread()) or super().__call__(*arguments)

        def step(self, jobs):
            return threads.add(threading.current_thread()) or super().step(jobs)

        def close(self):
            closed_on.append(threading.current_thread())

    threads, closed_on = set(), []
    with NanoTTS(engine=Watched()) as tts:
        tts.synthesize("Hello.", voice="Linda")
    assert list(threads) == closed_on != [threading.current_thread()]


def test_requests_that_come_while_it_loads_share_the_load_and_a_failed_one_is_tried_again():
    def fail_once(*arguments):
        loaded = engine(*arguments)
        if engine.loads == 1:
            raise ModelUnavailable("The network is down.")
        return loaded

    (engine := FakeEngine()).may_load.clear()
    with NanoTTS(engine=fail_once) as tts, ThreadPoolExecutor(3) as pool:
        waiting = [pool.submit(tts.synthesize, "Hello.", voice="Linda") for _ in range(3)]
        wait_until(lambda: tts.load.active == 3 and tts.status.fraction == 0.5)
        time.sleep(0.2)  # For each to get from its admission to the engine.
        engine.may_load.set()
        assert [str(each.exception()) for each in waiting] == ["The network is down."] * 3
        assert (tts.status.state, engine.loads) == ("failed", 1)
        assert tts.synthesize("Hello.", voice="Linda").seconds


def test_a_failed_load_lets_go_of_its_weights():
    def run_out_of_memory(*_):
        weights = FakeEngine()
        loaded.add(weights)
        raise MemoryError

    loaded = weakref.WeakSet()
    with NanoTTS(engine=run_out_of_memory) as tts:
        with pytest.raises(MemoryError):
            tts.warmup()
        assert not loaded


def test_a_request_keeps_its_place_however_long_its_voice_takes():
    class Slow(FakeEngine):
        def prepare_voice(self, *arguments, **options):
            began.set()
            assert go_on.wait(60)
            return super().prepare_voice(*arguments, **options)

        def step(self, jobs):
            steps.append(began.is_set())
            return super().step(jobs)

    began, go_on, steps = threading.Event(), threading.Event(), []
    with NanoTTS(engine=Slow(), max_streams=1, max_queue=0) as tts, ThreadPoolExecutor(1) as pool:
        tts.host.admission.stall_seconds = 0
        slow = pool.submit(tts.synthesize, "Hello.", voice="John", max_new_frames=1)
        wait_until(lambda: sum(steps) > 2)
        with pytest.raises(Overloaded):
            tts.stream("Hello.", voice="John")
        go_on.set()
        assert slow.result().seconds == 0.08


def test_an_async_stream_ends_when_its_text_is_cancelled():
    async def interrupted():
        yield "Hello there. "
        raise asyncio.CancelledError

    async def read(tts):
        async with tts.astream(interrupted(), voice="Linda", max_new_frames=2) as stream:
            async for _ in stream:
                pass
            return stream.report.outcome

    with NanoTTS(engine=FakeEngine()) as tts:
        assert asyncio.run(asyncio.wait_for(read(tts), 60)) == "cancelled"
