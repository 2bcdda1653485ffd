"""The recipes in docs/clients.md, run as they are written on Piper's speech, which Whisper then reads back."""

import os
import re
import subprocess
import sys
import wave
from pathlib import Path

import pytest

from nano_tts import NanoTTS
from nano_tts.audio import read_clip
from nano_tts.cli.word_errors import spoken_words, word_errors
from nano_tts.listening import transcribe
from tests.server.tools import serving

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs" / "clients.md").read_text("utf-8")
# Its dependencies disagree with ours, so run.py puts it apart.
PIPECAT = Path(sys.prefix, "pipecat")
REPLY = "Let me check that for you. Your order left this morning. It should be with you on Friday."
# Its resampler is left out there. At Pipecat's usual 24 kHz it is imported and never called.
NO_RESAMPLER = "Resampler = StreamResampler = type('Absent', (), {'__new__': None})"
# A pipeline, through which a language model's reply comes a word at a time.
THROUGH_PIPECAT = f"""
import asyncio, wave
from pipecat.frames.frames import ErrorFrame, LLMFullResponseEndFrame, LLMFullResponseStartFrame, LLMTextFrame
from pipecat.frames.frames import TTSAudioRawFrame
from pipecat.tests.utils import run_test

words = [LLMTextFrame(word + " ") for word in {REPLY!r}.split()]
frames = [LLMFullResponseStartFrame(), *words, LLMFullResponseEndFrame()]
down, up = asyncio.run(run_test(tts, frames_to_send=frames, start_timeout=60))
assert not [frame for frame in up if isinstance(frame, ErrorFrame)]
sound = [frame for frame in down if isinstance(frame, TTSAudioRawFrame)]
assert len({{frame.context_id for frame in sound}}) == 3
with wave.open("speech.wav", "wb") as file:
    file.setparams((sound[0].num_channels, 2, sound[0].sample_rate, 0, "NONE", ""))
    file.writeframes(b"".join(frame.audio for frame in sound))
"""


@pytest.fixture(scope="module")
def client():
    with NanoTTS(engine="piper", threads=1) as tts, serving(tts, wyoming=0) as client:
        yield client


def heard_from(recipe, client, folder, more="", **variables):
    code = re.search(rf"## {recipe}\n.*?```python\n(.*?)```", PAGE, re.DOTALL)[1]
    code = code.replace("127.0.0.1:7860", client.base_url.netloc.decode()).replace("10200", str(client.wyoming.port))
    subprocess.run([sys.executable, "-c", code + more], cwd=folder, env=os.environ | variables, check=True)
    with wave.open(str(folder / "speech.wav")) as file:
        seconds = file.getnframes() / file.getframerate()
    return transcribe(read_clip(folder / "speech.wav", clean=False).samples, language="en"), seconds


def assert_says(heard, seconds, text):
    expected = spoken_words(text)
    assert word_errors(expected, spoken_words(heard)) <= 1, heard
    assert 2 < len(expected) / seconds < 5, "it is played at the right rate"


def test_pipecat(client, tmp_path):
    if not PIPECAT.is_dir():
        pytest.skip("it needs Pipecat, which `python run.py test -m slow` installs")
    (tmp_path / "pipecat_resampler.py").write_text(NO_RESAMPLER)
    assert_says(*heard_from("Pipecat", client, tmp_path, THROUGH_PIPECAT, PYTHONPATH=str(PIPECAT)), REPLY)


def test_openais_realtime_client(client, tmp_path):
    assert_says(*heard_from("OpenAI's Realtime client", client, tmp_path), "Your order left this morning.")


def test_the_wyoming_client(client, tmp_path):
    assert_says(*heard_from("Home Assistant", client, tmp_path), "The kitchen light is on. The door is locked.")
