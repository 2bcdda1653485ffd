import random
import shutil

import pytest

from nano_tts import NanoTTS
from tests.fake_engine import FakeEngine


@pytest.fixture
def engine():
    return FakeEngine()


@pytest.fixture
def tts(engine, home):
    with NanoTTS(engine=engine) as tts:
        yield tts


@pytest.fixture(autouse=True)
def _workplace(tmp_path, home, offline, roomy_disk, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path))  # The fake engine says no words to listen to.
    monkeypatch.setattr("secrets.randbits", random.Random(1).getrandbits)


@pytest.fixture
def leave_free(monkeypatch):
    usage = shutil.disk_usage(".")
    return lambda count: monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=int(count)))


@pytest.fixture
def narrate(tts, engine):
    """Narrates a text or a file's bytes in pieces of 0.4 s. The result's `said` is what reached the engine."""

    def run(source, output="out.wav", **options):
        engine.spoken.clear()
        source = source.encode() if isinstance(source, str) else source
        narration = tts.narrate(source, output, **{"max_new_frames": 5} | options)
        narration.said = sorted(engine.said)
        return narration

    return run
