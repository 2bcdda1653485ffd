import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nano_tts.audio import TimeStretcher
from nano_tts.errors import ModelUnavailable
from nano_tts.listening import transcribe
from tests.audio.signals import SENTENCE_WORDS, silence, speech, stereo

pytestmark = pytest.mark.slow


def words(text):
    return " ".join(re.findall(r"\w+", text.lower()))


def heard(samples, **options):
    return words(transcribe(samples, **options))


OFFLINE = """
import os, sys
from nano_tts.listening import transcribe
from tests.audio.signals import speech, stereo
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(3))
print(transcribe(stereo(speech())))
"""


def test_speech_is_transcribed_quietly_and_from_a_filled_cache_with_no_network_call():
    result = subprocess.run([sys.executable, "-c", OFFLINE], cwd=Path(__file__).parents[2], capture_output=True)
    assert (result.returncode, words(result.stdout.decode()), result.stderr) == (0, SENTENCE_WORDS, b"")


def test_a_language_that_whisper_does_not_know_is_detected():
    assert heard(stereo(speech()[:48_000]), language="not a language").startswith("good morning")


def test_nothing_is_lost_past_thirty_seconds():
    samples = np.concatenate([speech(), silence(19), speech(voice="linda")])
    assert heard(stereo(samples), language="en-US") == f"{SENTENCE_WORDS} {SENTENCE_WORDS}"


@pytest.mark.parametrize("speed", [0.6, 1.6])
def test_stretched_speech_keeps_its_words(speed):
    stretcher = TimeStretcher(speed)
    samples = np.concatenate([stretcher.process(stereo(speech())), stretcher.finish()])
    assert heard(samples, language="en") == SENTENCE_WORDS


@pytest.mark.parametrize("seconds", [0, 0.001, 40])
def test_silence_has_no_words(seconds):
    assert transcribe(stereo(silence(seconds))) == ""


def test_a_model_that_cannot_be_had_is_an_error_with_the_cure(tmp_path, monkeypatch):
    monkeypatch.setenv("NANO_TTS_WHISPER", str(tmp_path))
    with pytest.raises(ModelUnavailable, match=r"NANO_TTS_WHISPER.*ref_text"):
        transcribe(stereo(speech()))
