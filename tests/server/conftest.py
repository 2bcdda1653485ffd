import threading

import pytest

import nano_tts.stream.host
from nano_tts import NanoTTS
from nano_tts.engines.job import Job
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
    load_engine, go_on = nano_tts.stream.host.load_engine, threading.Event()
    monkeypatch.setattr(
        nano_tts.stream.host, "load_engine", lambda *arguments: go_on.wait(60) and load_engine(*arguments)
    )
    return go_on


@pytest.fixture
def failing(monkeypatch):
    """A piece with the word "boom" in it raises, in place of its first chunk, an error that is not one of ours."""
    deliver = Job.deliver

    def deliver_or_fail(job, *arguments, **options):
        if "boom" in job.segment.text.lower():
            job.finish(RuntimeError("a secret of the server's"))
        else:
            deliver(job, *arguments, **options)

    monkeypatch.setattr(Job, "deliver", deliver_or_fail)


@pytest.fixture
def spoken(monkeypatch):
    """The segments that reach the engine."""
    finish, segments = Job.finish, []
    monkeypatch.setattr(Job, "finish", lambda job, *error: (segments.append(job.segment), finish(job, *error)))
    return segments
