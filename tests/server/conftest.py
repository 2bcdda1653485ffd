import pytest

from nano_tts import NanoTTS
from tests.fake_engine import FakeEngine
from tests.server.tools import serving


@pytest.fixture(scope="package")
def engine():
    return FakeEngine()


@pytest.fixture(scope="package")
def tts(engine, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NANO_TTS_HOME", str(tmp_path_factory.mktemp("server")))
        tts = NanoTTS(engine=engine)
    with tts:
        yield tts


@pytest.fixture(scope="package")
def client(tts):
    with serving(tts) as client:
        yield client


@pytest.fixture(scope="package")
def locked(tts):
    """A client with no credentials, for a server whose key is "sesame"."""
    with serving(tts, api_key="sesame") as client:
        yield client


@pytest.fixture
def library(tts):
    """The server's voices. Those that the test saves are removed after it."""
    yield tts.voices
    for voice in tts.voices.list():
        if voice.kind == "saved":
            tts.voices.remove(voice.name)


@pytest.fixture
def spoken(engine):
    """The pieces that reach the engine during the test."""
    engine.spoken.clear()
    return engine.spoken
