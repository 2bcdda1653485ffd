import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nano_tts.audio import TimeStretcher, transcribe
from nano_tts.errors import ModelUnavailable
from tests.audio.signals import SENTENCE_WORDS, silence, speech, stereo


def heard(samples, **options):
    try:
        return " ".join(re.findall(r"\w+", transcribe(samples, **options).lower()))
    except ModelUnavailable as error:
        pytest.skip(error.message)


def test_speech_is_transcribed_quietly(capfd):
    heard(stereo(speech()[:48_000]), language="not a language")  # Any download shows its progress here.
    capfd.readouterr()
    assert heard(stereo(speech())) == SENTENCE_WORDS
    assert capfd.readouterr() == ("", "")


OFFLINE = """
import os, sys
from nano_tts.audio import transcribe
from tests.audio.signals import speech, stereo
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(3))
print(transcribe(stereo(speech()[:48_000]), language="en"))
"""


def test_a_filled_cache_makes_no_network_call():
    heard(stereo(speech()[:48_000]), language="en")
    output = subprocess.check_output([sys.executable, "-c", OFFLINE], cwd=Path(__file__).parents[2], text=True)
    assert "good morning" in output.lower()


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
