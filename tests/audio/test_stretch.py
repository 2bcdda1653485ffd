import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nano_tts.audio import TimeStretcher
from nano_tts.errors import InvalidRequest
from tests.audio.signals import RATE, pitch, rms, silence, speech, stereo, tone

SPEEDS = [0.25, 0.5, 0.9, 1.1, 2, 4]


def stretched(samples, speed, cuts=()):
    stretcher = TimeStretcher(speed)
    return np.concatenate([*map(stretcher.process, np.split(samples, sorted(cuts))), stretcher.finish()])


@pytest.mark.parametrize("hertz", [75, 220])
@pytest.mark.parametrize("speed", SPEEDS)
def test_pitch_and_loudness_are_kept_without_clicks(speed, hertz):
    original = tone(2, hertz)
    samples = stretched(stereo(original, original / 2), speed)
    assert pitch(samples[:, 0]) == pytest.approx(hertz, abs=2)
    assert np.allclose(samples[:, 1], samples[:, 0] / 2, atol=1e-6)
    assert np.abs(np.diff(samples[:, 0])).max() < 1.1 * np.abs(np.diff(original)).max()
    for part in np.array_split(samples[:, 0], len(samples) // 4800):
        assert rms(part) == pytest.approx(rms(original), rel=0.03)


@settings(max_examples=150)
@given(
    speed=st.floats(0.25, 4),
    length=st.integers(0, 20_000),
    cuts=st.lists(st.integers(0, 20_000), max_size=8),
)
def test_the_length_is_exact_and_chunks_make_no_difference(speed, length, cuts):
    samples = stereo(speech()[5000 : 5000 + length])
    whole = stretched(samples, speed)
    assert (whole.shape, whole.dtype) == ((round(length / speed), 2), np.float32)
    assert np.array_equal(stretched(samples, speed, cuts), whole)


@pytest.mark.parametrize("speed", SPEEDS)
def test_sounds_land_when_they_are_due(speed):
    samples = stretched(stereo(np.concatenate([silence(1), tone(1), silence(1)])), speed)
    sounding = np.flatnonzero(np.abs(samples[:, 0]) > 0.1) / RATE
    # The method's own grain: a 15 ms hop of output, plus a hop and the 8 ms search in the input.
    assert (sounding[0], sounding[-1]) == pytest.approx((1 / speed, 2 / speed), abs=0.015 + 0.023 / speed)


@pytest.mark.parametrize("speed", SPEEDS)
def test_the_first_frame_already_gives_sound(speed):
    assert len(TimeStretcher(speed).process(stereo(tone(0.08)))) >= 0.04 * RATE / speed


def test_normal_speed_changes_nothing():
    assert np.array_equal(stretched(stereo(speech()), 1), stereo(speech()))


@pytest.mark.parametrize("speed", [0.24, 4.01, 0, float("nan")])
def test_other_speeds_are_refused(speed):
    with pytest.raises(InvalidRequest, match=r"0\.25 to 4"):
        TimeStretcher(speed)
