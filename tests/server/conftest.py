import threading

import pytest

import nano_tts.tts
from nano_tts import NanoTTS
from nano_tts.stream import SpeechStream
from tests.server.tools import serving


@pytest.fixture(scope="package")
def tts(tiny, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NANO_TTS_HOME", str(tmp_path_factory.mktemp("server")))
        tts = NanoTTS(**tiny, device="cpu", threads=1)
    with tts:
        yield tts


@pytest.fixture(scope="package")
def client(tts):
    with serving(tts) as client:
        yield client


@pytest.fixture
def library(tts):
    """The server's voices. Those that the test saves are removed after it."""
    yield tts.voices
    for voice in tts.voices.list():
        if voice.kind == "saved":
            tts.voices.remove(voice.name)


@pytest.fixture
def slow_loading(monkeypatch):
    """An event. No engine loads until it is set."""
    load_engine, go_on = nano_tts.tts.load_engine, threading.Event()
    monkeypatch.setattr(nano_tts.tts, "load_engine", lambda *arguments: go_on.wait(60) and load_engine(*arguments))
    return go_on


@pytest.fixture
def failing(monkeypatch):
    """A piece with the word "boom" in it raises, in place of its first chunk, an error that is not one of ours."""
    read = SpeechStream.__next__

    def read_or_fail(stream):
        chunk = read(stream)
        if "boom" in chunk.text.lower():
            raise RuntimeError("a secret of the server's")
        return chunk

    monkeypatch.setattr(SpeechStream, "__next__", read_or_fail)
