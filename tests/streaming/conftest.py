import pytest

from nano_tts import NanoTTS
from tests.fake_engine import FakeEngine


@pytest.fixture(scope="package")
def engine():
    return FakeEngine()


@pytest.fixture(scope="package")
def tts(engine):
    with NanoTTS(engine=engine) as tts:
        yield tts
