"""A recording's waveform, and its best part."""

import numpy as np
import pytest

from nano_tts.audio import read_clip
from nano_tts.audio.clips.survey import best_part, waveform
from tests.audio.signals import RATE, melody, noise, rms, silence, sound_file, speech, tone

GOOD = np.concatenate([speech(voice="linda"), silence(0.3), speech(voice="cori")])
TALK = np.tile(speech(), 3)
FAULTS = {
    "noisy": TALK + noise(len(TALK) / RATE, 0.01),
    "over music": TALK + 2 * np.resize(melody(9), len(TALK)),
    "clipped": (TALK * 12).clip(-1, 1),
    "clipped, then turned down": (TALK * 12).clip(-1, 1) / 4,
    "sparse": np.tile(np.concatenate([speech()[: 2 * RATE], silence(1.5)]), 6),
    "music": 5 * melody(20),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_best_part_is_the_clean_speech_from_pause_to_pause(fault):
    bad = FAULTS[fault]
    recording = sound_file(np.concatenate([bad, silence(0.4), GOOD, silence(0.4), bad]))
    part = best_part(recording)
    assert 5 <= part.duration <= 15
    assert len(bad) <= part.first_sample < part.end_sample <= len(bad) + len(GOOD) + 0.8 * RATE
    samples = read_clip(recording, clean=False, part=part).samples
    assert max(rms(samples[: RATE // 25]), rms(samples[-RATE // 25 :])) < rms(samples) / 10


def test_someone_who_never_pauses_still_gets_a_proposal():
    steps = TALK[: len(TALK) // 960 * 960].reshape(-1, 960)
    assert 5 <= best_part(sound_file(steps[steps.std(axis=1) > 0.01].ravel())).duration <= 15


@pytest.mark.parametrize("content", [sound_file(noise(20, 0.05)), sound_file(tone(0.01)), b"", b"junk"], ids=range(4))
def test_with_no_speech_there_is_no_proposal(content):
    assert best_part(content) is None


@pytest.mark.slow
def test_an_hour_is_surveyed_from_end_to_end_by_decoding_ten_minutes(decoded_seconds):
    rate = 8000
    hour, words = np.zeros(3600 * rate, np.int16), (np.tile(speech(rate), 9) * 32767).astype(np.int16)
    hour[-len(words) :] = words
    recording = sound_file(hour, rate)
    outline = waveform(recording)
    assert (outline.seconds, len(outline.peaks), max(outline.peaks[:585]), max(outline.peaks)) == (3600, 600, 0, 1)
    assert 0 < sum(decoded_seconds) < 600
    decoded_seconds.clear()
    assert best_part(recording).start > 3540
    assert 0 < sum(decoded_seconds) < 600


def test_damage_after_the_excerpt_only_flattens_the_waveform():
    recording = sound_file(np.concatenate([TALK, TALK, np.full(RATE, np.nan), TALK]), subtype="FLOAT")
    outline = waveform(recording)
    assert outline.seconds == pytest.approx(3 * len(TALK) / RATE + 1)
    assert (max(outline.peaks[:300]), max(outline.peaks[400:])) == (1, 0)
    assert best_part(recording).end_sample < 2 * len(TALK)
