"""An engine's life, and the choices that are made as a request is opened."""

import asyncio
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import nano_tts.stream.host
from nano_tts import ModelUnavailable, NanoTTS, Overloaded
from nano_tts.engines import piper
from nano_tts.hub import locate
from nano_tts.stream.seating import Seating
from nano_tts.voices import VoiceLibrary
from tests.live import wait_until
from tests.mock_hub import hub  # noqa: F401
from tests.server.tools import say, send, serving


@pytest.fixture(scope="module")
def piper_folder():
    weights, _ = (locate(piper.REPOSITORY, [piper.MODELS["Linda"] + suffix]) for suffix in ("", ".json"))
    return weights.parents[piper.MODELS["Linda"].count("/")]


def test_a_server_changes_over_to_moss_when_it_arrives(piper_folder, hub, tiny, monkeypatch):  # noqa: F811
    monkeypatch.setattr(piper, "REPOSITORY", str(piper_folder))
    monkeypatch.setattr(nano_tts.stream.host, "RETRY_SECONDS", (0.05, 0.05))
    with NanoTTS(device="cpu", threads=1) as tts, serving(tts) as client, client.socket() as socket:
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
def test_closing_while_it_loads_ends_the_engine_too(tiny, monkeypatch, moment):
    def load_and_close(config, voices, progress):
        def report(message, fraction):
            if message == moment:
                tts.close()
            progress(message, fraction)

        engine = load_engine(config, voices, report)
        tts.close()
        return engine

    before, load_engine = set(threading.enumerate()), nano_tts.stream.host.load_engine
    monkeypatch.setattr(nano_tts.stream.host, "load_engine", load_and_close)
    tts = NanoTTS(**tiny, device="cpu", threads=2)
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


def test_the_default_voice_follows_the_first_sentence_and_is_then_kept(tiny, monkeypatch):
    # The bundled presets stand in for OpenMOSS's, which are not in the repository.
    monkeypatch.setattr("nano_tts.voices.library._DEFAULT_PRESETS", {"zh": "john", "ja": "cori"})
    monkeypatch.setattr("nano_tts.voices.library._DEFAULT_PRESET_OTHERWISE", "linda")
    reference, asked = VoiceLibrary.reference, []
    monkeypatch.setattr(VoiceLibrary, "reference", lambda *a, **k: asked.append(a[1].name) or reference(*a, **k))

    def voices(text, **options):
        return {segment.voice for segment in tts.stream(text, max_new_frames=1, **options).join().segments}

    with NanoTTS(**tiny, device="cpu") as tts, serving(tts) as client, client.socket() as socket:
        mixed = "今天天气很好。\n\nThe weather is fine today."
        assert voices(mixed) == voices(iter(mixed)) == voices(mixed, voice="default") == {"John"}
        assert (voices("こんにちは。"), voices("Hello there."), voices(mixed, voice="Cori")) == (
            {"Cori"},
            {"Linda"},
            {"Cori"},
        )
        send(socket, "session.config", max_new_frames=1)
        say(socket, "こんにちは。")
        asked.clear()
        later = say(socket, "The weather is fine today.")[0][0]
        assert "Linda" not in asked
        assert (
            later.audio
            == client.speak(
                later.start["sentence_text"], voice="Cori", seed=later.start["seed"], max_new_frames=1
            ).content
        )


def test_a_request_keeps_its_place_however_long_its_voice_takes(tiny, monkeypatch):
    def slow_reference(*arguments, **options):
        began.set()
        assert go_on.wait(60)
        return reference(*arguments, **options)

    monkeypatch.setattr("nano_tts.stream.admission.STALL_SECONDS", 0)
    began, go_on, reference = threading.Event(), threading.Event(), VoiceLibrary.reference
    with NanoTTS(**tiny, device="cpu", max_streams=1, max_queue=0) as tts, ThreadPoolExecutor(1) as pool:
        tts.warmup()
        assign, ticks = Seating.assign, []
        monkeypatch.setattr(Seating, "assign", lambda *arguments: ticks.append(0) or assign(*arguments))
        monkeypatch.setattr(VoiceLibrary, "reference", slow_reference)
        slow = pool.submit(tts.synthesize, "Hello.", voice="John", max_new_frames=1)
        wait_until(lambda: began.is_set() and len(ticks) > 3)
        with pytest.raises(Overloaded):
            tts.stream("Hello.", voice="John")
        go_on.set()
        assert slow.result().seconds == 0.08


def test_an_async_stream_ends_when_its_text_is_cancelled(tiny):
    async def interrupted():
        yield "Hello there. "
        raise asyncio.CancelledError

    async def read(tts):
        async with tts.astream(interrupted(), voice="Linda", max_new_frames=2) as stream:
            async for _ in stream:
                pass
            return stream.stream.report.outcome

    with NanoTTS(**tiny, device="cpu") as tts:
        assert asyncio.run(asyncio.wait_for(read(tts), 60)) == "cancelled"
