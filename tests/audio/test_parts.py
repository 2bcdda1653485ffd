"""Reading the part of a recording that was asked for, and no more."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nano_tts.audio import Part, read_clip
from nano_tts.audio.clips.survey import waveform
from nano_tts.errors import InvalidRequest
from tests.audio.signals import RATE, likeness, media_file, silence, sound_file, speech

JOHN = speech()
TALK = np.concatenate([JOHN, speech(voice="linda"), speech(voice="cori")])
KINDS = {
    "wav": ("wav", "pcm_s16le", None),
    "flac": ("flac", "flac", None),
    "mp3": ("mp3", "libmp3lame", None),
    "mp3 with no index": ("mp3", "libmp3lame", {"write_xing": "0"}),
    "m4a": ("mp4", "aac", None),
    "aac with no time stamps": ("adts", "aac", None),
    "opus": ("ogg", "libopus", None),
    "webm with no length": ("webm", "libopus", {"live": "1"}),
    "ts that starts late": ("mpegts", "mp2", {"max_delay": "700000"}),
}


@cache
def talk(kind="wav"):
    container, codec, options = KINDS[kind]
    return media_file(container, codec, TALK, options=options)


def seconds(clip):
    return len(clip.samples) / RATE


@pytest.mark.parametrize("kind", KINDS)
def test_a_late_part_is_found_to_the_millisecond_without_decoding_what_comes_before(kind, decoded_seconds):
    whole = read_clip(talk(kind), clean=False).samples[:, 0]
    assert waveform(talk(kind)).seconds == len(whole) / RATE
    decoded_seconds.clear()
    part = read_clip(talk(kind), clean=False, part=Part(15.25, 3)).samples[:, 0]
    assert len(part) == 3 * RATE
    assert 3 <= sum(decoded_seconds) < 4
    assert likeness(part, whole[732_000:876_000]) > 0.99
    assert np.abs(np.correlate(whole[731_000:877_000], part).argmax() - 1000) < RATE / 1000
    with pytest.raises(InvalidRequest, match=r"past the end of the clip, which is (19\.\d|20\.0) s long"):
        read_clip(talk(kind), part=Part(3300))
    assert sum(decoded_seconds) < 8


@settings(max_examples=25)
@given(start=st.integers(0, len(TALK) - RATE), length=st.integers(3840, 5 * RATE))
def test_an_untouched_part_is_exactly_those_samples(start, length):
    clip = read_clip(sound_file(TALK, subtype="FLOAT"), clean=False, part=Part(start / RATE, length / RATE))
    assert np.array_equal(clip.samples[:, 0], TALK[start : start + length])


def test_a_start_alone_goes_on_for_up_to_30_seconds():
    clip = read_clip(sound_file(np.tile(TALK, 3)), part=Part(start=len(JOHN) / RATE))
    assert clip.shortened
    assert 20 < seconds(clip) <= 30
    assert likeness(clip.samples[: 5 * RATE, 0], TALK[len(JOHN) :][: 5 * RATE]) > 0.95


def test_a_duration_alone_counts_from_the_first_speech():
    clip = read_clip(sound_file(np.concatenate([silence(6), TALK])), part=Part(duration=4))
    assert (clip.place.start, clip.place.duration) == pytest.approx((6, 4), abs=0.15)
    assert (clip.shortened, clip.notices) == (False, ())


def test_a_part_that_runs_past_the_end_is_cut_there_with_a_notice():
    for clean in (True, False):
        clip = read_clip(talk(), clean=clean, part=Part(15, 10))
        assert clip.place.start + clip.place.duration == pytest.approx(len(TALK) / RATE)
        assert any("shorter than was asked for" in notice for notice in clip.notices)


@pytest.mark.parametrize(
    ("start", "duration", "clean", "param", "cause"),
    [
        (-1, None, True, "ref_start", "number of seconds"),
        (float("nan"), None, True, "ref_start", "number of seconds"),
        (1e300, None, True, "ref_start", "number of seconds"),
        (None, "ten", True, "ref_duration", "number of seconds"),
        (None, 0.5, True, "ref_duration", "too short: ref_duration can be 1 to 30"),
        (0, 31, True, "ref_duration", "too long: ref_duration can be 1 to 30"),
        (0, 61, False, "ref_duration", "too long: ref_duration can be 0.08 to 60"),
        (12, 5, True, "ref_start", "from 12 s to 17 s is silent. Choose another part"),
        (76, None, True, "ref_start", "from 76 s on is too short"),
        (2, None, False, "ref_start", "from 2 s on is over 60 s"),
        (80, 5, False, "ref_start", "past the end"),
    ],
)
def test_a_bad_part_is_refused_with_its_cause(start, duration, clean, param, cause):
    recording = sound_file(np.concatenate([speech(8000), np.zeros(70 * 8000, np.float32)])[: 76 * 8000 + 4000], 8000)
    with pytest.raises(InvalidRequest, match=cause) as raised:
        read_clip(recording, clean=clean, part=Part(start, duration))
    assert raised.value.param == param
