import random
from dataclasses import dataclass

import pytest

from nano_tts import ModelUnavailable, NanoTTS
from nano_tts.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _workplace(tmp_path, home, tiny_stopping, monkeypatch):
    """Each test has an empty working folder, no saved voices, and a tiny model that stops by itself."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("NANO_TTS_MODEL", str(tiny_stopping["model"]))
    monkeypatch.setenv("NANO_TTS_CODEC", str(tiny_stopping["codec"]))
    monkeypatch.setenv("NANO_TTS_THREADS", "1")
    # Some seeds stop that model before any sound, so the seeds that are drawn must be the same in every run.
    monkeypatch.setattr("secrets.randbits", random.Random(1).getrandbits)


@pytest.fixture
def cli(capsys):
    """Runs `nano-tts` in this process."""

    def run(*arguments):
        return Result(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return run


@pytest.fixture
def no_model(monkeypatch):
    """Fails the test if it loads an engine."""
    monkeypatch.setattr("nano_tts.stream.host.load_engine", lambda *_: pytest.fail("an engine was loaded"))


@pytest.fixture(scope="session")
def piper():
    """The flags for real speech."""
    try:
        with NanoTTS(engine="piper") as tts:
            tts.warmup()
    except ModelUnavailable as error:
        pytest.skip(error.message)
    return ("--engine", "piper")
