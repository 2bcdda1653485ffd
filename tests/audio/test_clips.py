"""Trimming, shortening, levelling and the choice of channels."""

import numpy as np
import pytest

from nano_tts.audio import read_clip
from nano_tts.errors import InvalidRequest
from tests.audio.signals import RATE, likeness, noise, rms, silence, sound_file, speech, stereo, tone

SPEECH = speech()


def cleaned(*parts, subtype="FLOAT"):
    return read_clip(sound_file(np.concatenate(parts), subtype=subtype))


def told(clip, words):
    return any(words in notice for notice in clip.notices)


def assert_is_the_whole_speech(clip):
    assert not clip.shortened
    assert len(clip.samples) == pytest.approx(len(SPEECH), abs=0.5 * RATE)
    assert 0.07 < rms(clip.samples) < 0.11
    assert likeness(clip.samples[:, 0], SPEECH) > 0.99
    assert np.array_equal(clip.samples[:, 0], clip.samples[:, 1])


def test_a_good_clip_needs_no_notice():
    clip = cleaned(SPEECH)
    assert_is_the_whole_speech(clip)
    assert clip.notices == ()


@pytest.mark.parametrize(("gain", "word"), [(0.002, "louder"), (0.05, "louder"), (8, "quieter"), (32768, "quieter")])
def test_any_level_is_brought_to_the_usual_one(gain, word):
    clip = cleaned(SPEECH * gain)
    assert_is_the_whole_speech(clip)
    assert np.abs(clip.samples).max() < 1
    assert told(clip, word)


def test_a_faint_held_note_is_sound_though_not_speech():
    clip = cleaned(tone(2, amplitude=0.001))
    assert (len(clip.samples), clip.has_speech) == (2 * RATE, False)


def test_a_dc_offset_is_removed_and_does_not_hide_the_silence():
    clip = cleaned(np.concatenate([silence(3), SPEECH * 0.05, silence(3)]) + 0.3, subtype="PCM_16")
    assert_is_the_whole_speech(clip)
    assert abs(clip.samples.mean()) < 1e-3
    assert told(clip, "DC offset")


@pytest.mark.parametrize("hiss", [0, 0.002])
@pytest.mark.parametrize(("before", "after"), [(4, 5), (28, 0), (30.9, 0), (70, 1), (0, 70)])
def test_silence_at_either_end_is_trimmed(before, after, hiss):
    samples = np.concatenate([silence(before), SPEECH, silence(after)])
    clip = cleaned(samples + noise(len(samples) / RATE, hiss))
    assert_is_the_whole_speech(clip)
    assert told(clip, "Trimmed")


def test_the_clicks_of_a_record_button_are_trimmed_too():
    assert_is_the_whole_speech(cleaned(noise(0.02, 0.4), silence(3), SPEECH, silence(3), noise(0.02, 0.4)))


def test_a_lone_cough_is_not_where_the_speech_begins():
    assert_is_the_whole_speech(cleaned(noise(0.4, 0.2), silence(40), SPEECH))


def test_one_knock_does_not_hold_a_quiet_voice_down():
    samples = SPEECH * 0.02
    samples[3 * RATE] = 1
    assert rms(cleaned(samples).samples) > 0.06


@pytest.mark.parametrize(("channels", "voice"), [(2, 0), (2, 1), (4, 3), (6, 0), (6, 2), (6, 5), (8, 2)])
def test_a_voice_on_one_channel_reaches_both(channels, voice):
    samples = np.tile(noise(len(SPEECH) / RATE, 1e-4)[:, None], channels)
    samples[:, voice] = SPEECH
    clip = cleaned(samples)
    assert_is_the_whole_speech(clip)
    assert told(clip, f"channel {voice + 1}")


def test_surround_sound_gives_its_centre_rather_than_its_music():
    samples = np.tile(tone(len(SPEECH) / RATE)[:, None], 6)
    samples[:, 2] = SPEECH
    assert_is_the_whole_speech(cleaned(samples))


def test_channels_of_opposite_polarity_no_longer_cancel():
    assert_is_the_whole_speech(cleaned(stereo(SPEECH, -SPEECH)))


def test_true_stereo_stays_stereo():
    samples = cleaned(stereo(SPEECH, 0.7 * SPEECH)).samples
    assert rms(samples[:, 1]) / rms(samples[:, 0]) == pytest.approx(0.7)


@pytest.mark.parametrize("hiss", [0, 0.01])
def test_a_long_clip_is_cut_at_its_last_pause(hiss):
    phrase = np.concatenate([tone(6.5), silence(0.5)])
    clip = cleaned(np.tile(phrase, 6) + noise(42, hiss))
    assert clip.shortened
    assert 27.5 <= len(clip.samples) / RATE <= 28
    assert told(clip, "shortened")


def test_long_speech_ends_between_words():
    clip = cleaned(np.tile(SPEECH, 6))
    assert clip.shortened
    assert 20 < len(clip.samples) / RATE <= 30
    assert rms(clip.samples[-RATE // 20 :]) < rms(clip.samples) / 20


def test_a_clip_with_no_pause_is_still_shortened():
    clip = cleaned(tone(40))
    assert clip.shortened
    assert 15 <= len(clip.samples) / RATE <= 30
    assert not clip.samples[-1].any()


@pytest.mark.parametrize(("seconds", "shortened"), [(1, False), (30, False), (30.06, True), (31.5, True)])
def test_the_limits_are_exact(seconds, shortened):
    assert cleaned(tone(seconds)).shortened is shortened


def test_speech_after_a_long_gap_counts_as_left_out():
    assert cleaned(SPEECH, silence(50), SPEECH).shortened


def test_what_follows_the_excerpt_is_never_decoded():
    assert cleaned(np.tile(SPEECH, 5), np.full(RATE, np.nan)).shortened


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (SPEECH[: RATE * 9 // 10], "too short"),
        (SPEECH[:1], "too short"),
        (np.concatenate([silence(3), tone(0.3), silence(3)]), "too short"),
        (silence(3), "silent"),
        (silence(3) + 0.25, "silent"),
        (noise(3, 2e-5), "silent"),
        (noise(3, 5e-4), "silent"),
        (noise(3, 1e-4) + tone(3, 50, amplitude=1e-3), "silent"),
        (np.concatenate([silence(2), noise(0.01, 0.3), silence(2)]), "silent"),
    ],
)
def test_a_clip_with_too_little_sound_is_refused(samples, cause):
    with pytest.raises(InvalidRequest, match=cause):
        cleaned(samples, subtype="PCM_16")


@pytest.mark.slow
def test_the_published_presets_lose_no_speech(shared_model):
    for path in (shared_model / "clips").iterdir():
        clip, original = read_clip(path), read_clip(path, clean=False)
        assert not clip.shortened
        assert likeness(clip.samples[:, 0], original.samples[:, 0]) > 0.999, path.name
