"""Telephony's raw formats, as FFmpeg's program and libsndfile read them."""

import io
import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from nano_tts import Speech
from nano_tts.audio import Encoder, encode
from tests.audio.signals import RATE, pitch, stereo, tone

pytestmark = pytest.mark.parametrize("format", ["mulaw", "alaw"])

EVERY_VALUE = stereo(np.arange(-32768, 32768, dtype=np.float32) / 32768)


def by_libsndfile(content, format):
    subtype = {"mulaw": "ULAW", "alaw": "ALAW"}[format]
    return soundfile.read(io.BytesIO(content), format="RAW", subtype=subtype, samplerate=8000, channels=1)[0]


def by_ffmpeg(content, format):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs the ffmpeg program")
    command = ["ffmpeg", "-v", "error", "-f", format, "-i", "-", "-f", "s16le", "-"]
    return np.frombuffer(subprocess.check_output(command, input=content), "<i2") / 32768


@pytest.mark.parametrize("decode", [by_ffmpeg, by_libsndfile])
def test_every_value_comes_back_within_its_step(format, decode):
    wanted = EVERY_VALUE[:, 0]
    # A segment has 16 steps and spans a factor of two, and the finest step is at most 16 of 32768.
    error = np.abs(decode(encode(EVERY_VALUE, format, sample_rate=RATE), format) - wanted)
    assert np.all(error <= np.abs(wanted) / 32 + 12 / 32768)


def test_a_saved_take_is_8_khz_mono(format, tmp_path):
    path = tmp_path / {"mulaw": "call.ulaw", "alaw": "call.alaw"}[format]
    Speech(stereo(tone(1, 440)), 0, False, [], None).save(path)
    assert path.stat().st_size == 8000
    assert pitch(by_libsndfile(path.read_bytes(), format), 8000) == pytest.approx(440, abs=1)


def test_a_stream_has_the_same_bytes_and_a_layout_can_be_asked_for(format):
    sound, encoder = stereo(tone(1, 440)), Encoder(format)
    assert b"".join([*map(encoder.encode, np.array_split(sound, 13)), encoder.finish()]) == encode(sound, format)
    assert len(encode(sound, format, sample_rate=16_000, channels=2)) == 32_000
