from dataclasses import dataclass

import pytest

from nano_tts import ModelUnavailable, NanoTTS
from nano_tts.cli import main
from tests.fake_engine import FakeEngine


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _workplace(tmp_path, home, offline, roomy_disk, monkeypatch):
    """Each test has an empty working folder, and no saved voices."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("NANO_TTS_THREADS", "1")
    monkeypatch.setenv("NANO_TTS_WHISPER", "openai/whisper-tiny")


@pytest.fixture
def cli(capsys):
    """Runs `nano-tts` in this process, on `cli.engine`: a fake one, unless the flags choose another."""

    def run(*arguments):
        engine = None if {"--engine", "--model", "--api-base"} & {*arguments} else run.engine
        return Result(main([str(argument) for argument in arguments], engine=engine), *capsys.readouterr())

    run.engine = FakeEngine()
    return run


@pytest.fixture
def no_model(cli):
    """Fails the test if it loads an engine."""
    cli.engine = lambda *_: pytest.fail("an engine was loaded")


@pytest.fixture(scope="session")
def moss(tiny):
    """The flags for MOSS's runtime on a tiny checkpoint."""
    return ("--model", tiny["model"], "--codec", tiny["codec"])


@pytest.fixture(scope="session")
def piper():
    """Real speech."""
    with NanoTTS(engine="piper", threads=1) as tts:
        try:
            tts.warmup()
        except ModelUnavailable as error:
            pytest.skip(error.message)
        yield tts
