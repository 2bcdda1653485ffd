import pytest

from nano_tts import NanoTTS
from nano_tts.errors import ModelUnavailable
from nano_tts.listening import whisper


@pytest.fixture(autouse=True)
def _tiny_whisper(monkeypatch):
    monkeypatch.setenv("NANO_TTS_WHISPER", "openai/whisper-tiny")
    try:
        whisper.model_folder(whisper.model_name())
    except ModelUnavailable as error:
        pytest.skip(error.message)


@pytest.fixture(scope="package")
def piper():
    with NanoTTS(engine="piper", threads=1) as tts:
        yield tts
