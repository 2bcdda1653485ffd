import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nano_tts.audio.levelling import Leveller, integrated_loudness, level, true_peak_db
from tests.audio.ffmpeg import metered, needs_ffmpeg
from tests.audio.signals import RATE, likeness, noise, silence, speech, stereo, tone

VOICES = ("john", "linda", "cori")


def sine(seconds, decibels, hertz=997):
    return tone(seconds, hertz, amplitude=10 ** (decibels / 20))


def test_a_full_scale_sine_in_one_channel_reads_as_the_standard_says():
    assert integrated_loudness(stereo(sine(3, 0), silence(3))) == pytest.approx(-3.01, abs=0.01)


def test_pauses_and_murmurs_are_gated_out():
    sound = np.concatenate([silence(5), sine(5, -40), sine(30, -23), sine(5, -40)])
    assert integrated_loudness(stereo(sound)) == pytest.approx(-23, abs=0.1)


def test_a_peak_between_samples_is_found():
    wave = np.sin(np.pi / 2 * np.arange(RATE) + np.pi / 4) * np.hanning(RATE)
    assert 20 * np.log10(wave.max()) == pytest.approx(-3, abs=0.05)
    assert true_peak_db(stereo(wave.astype(np.float32))) == pytest.approx(0, abs=0.05)


@needs_ffmpeg
@pytest.mark.parametrize(
    "sound",
    [
        *(stereo(speech(voice=voice)) for voice in VOICES),
        speech()[:, None],
        stereo(sine(2, -10, 40), sine(2, -30, 9000)),
        stereo(np.concatenate([speech(), silence(2), speech() / 8])),
    ],
)
def test_the_meter_agrees_with_ffmpegs(sound):
    assert (integrated_loudness(sound), true_peak_db(sound)) == pytest.approx(metered(sound), abs=0.1)


@needs_ffmpeg
@pytest.mark.parametrize("target", [-30, -18, -12])
@pytest.mark.parametrize(("voice", "gain"), [("john", 0.05), ("linda", 1), ("cori", 3)])
def test_any_voice_at_any_level_comes_out_at_the_target(voice, gain, target):
    loudness, peak = metered(level(stereo(speech(voice=voice)) * np.float32(gain), target))
    assert loudness == pytest.approx(target, abs=0.2)
    assert peak < -1


@needs_ffmpeg
def test_a_mono_file_is_levelled_as_a_meter_will_read_it():
    mono = level(stereo(speech()), -18, channels=1).mean(axis=1, keepdims=True)
    loudness, peak = metered(mono)
    assert loudness == pytest.approx(-18, abs=0.2)
    assert peak < -1


def test_with_headroom_only_the_gain_changes():
    sound = stereo(speech())
    levelled = level(sound, -30)
    np.testing.assert_allclose(levelled, sound * (levelled.max() / sound.max()), rtol=1e-5)


def test_a_click_does_not_hold_the_speech_down():
    sound = stereo(speech()) / 10
    sound[RATE] = 1
    levelled = level(sound, -18)
    assert integrated_loudness(levelled) == pytest.approx(-18, abs=0.2)
    assert likeness(levelled[2 * RATE :, 0], sound[2 * RATE :, 0]) > 0.999


@pytest.mark.parametrize("sound", [silence(0), silence(1), noise(1, 1e-5)])
def test_silence_is_not_turned_up(sound):
    np.testing.assert_array_equal(level(stereo(sound), -18), stereo(sound))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(start=st.integers(0, 4 * RATE), length=st.integers(1, RATE), target=st.floats(-40, -5), gain=st.floats(0.02, 4))
def test_any_scrap_of_speech_stays_under_the_ceiling_and_is_the_same_each_time(start, length, target, gain):
    sound = stereo(speech()[start : start + length]) * np.float32(gain)
    levelled = level(sound, target)
    assert (levelled.shape, levelled.dtype) == (sound.shape, np.float32)
    assert true_peak_db(levelled) < -1
    assert integrated_loudness(levelled) < target + 0.5
    np.testing.assert_array_equal(level(sound.copy(), target), levelled)


def live(sound, target, expected, cuts=(), channels=2):
    leveller = Leveller(target, expected, channels=channels)
    return np.concatenate([*map(leveller.process, np.split(sound, sorted(cuts))), leveller.finish()])


@pytest.mark.parametrize(("voice", "gain", "channels"), [("john", 0.1, 2), ("linda", 1, 1), ("cori", 3, 2)])
def test_a_piece_that_is_levelled_as_it_arrives_ends_near_the_target_whatever_was_expected(voice, gain, channels):
    levelled = live(stereo(speech(voice=voice)) * np.float32(gain), -20, -18, channels=channels)
    assert integrated_loudness(levelled, channels=channels) == pytest.approx(-20, abs=1.5)
    assert likeness(levelled[RATE:, 0], speech(voice=voice)[RATE:]) > 0.99


def test_a_frame_comes_out_at_once_but_for_24_ms_and_hiss_before_the_first_word_is_not_turned_up():
    hiss = stereo(noise(0.8, 1e-3))
    assert len(Leveller(-18, -18).process(hiss[:3840])) == 3840 - 24 * 48
    np.testing.assert_allclose(live(hiss, -18, -18), hiss, rtol=1e-6)


@settings(max_examples=20)
@given(st.integers(0, 4 * RATE), st.integers(1, RATE), st.floats(-40, -5), st.lists(st.integers(0, RATE), max_size=6))
def test_chunks_of_any_size_give_the_same_samples_under_the_ceiling(start, length, target, cuts):
    sound = stereo(speech()[start : start + length]) * np.float32(3)
    levelled = live(sound, target, -30)
    assert (levelled.shape, levelled.dtype) == (sound.shape, np.float32)
    assert true_peak_db(levelled) < -1
    np.testing.assert_array_equal(live(sound, target, -30, cuts), levelled)
