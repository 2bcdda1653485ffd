import pytest

from nano_tts.voices import VoiceLibrary


@pytest.fixture
def library(tmp_path, monkeypatch):
    """An empty library over the real presets, which fetches nothing."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return VoiceLibrary(tmp_path)
