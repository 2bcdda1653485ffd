"""Telling speech from other sound."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from nano_tts.audio import Part, read_clip, resample
from nano_tts.audio.clips import silero
from nano_tts.audio.clips.cleaning import NO_SPEECH
from tests.audio.signals import RATE, likeness, melody, noise, rms, sound_file, speech, stereo, tone

JOHN = speech()
NOISES = {
    "hiss": lambda seconds: noise(seconds, 0.018),
    "hum": lambda seconds: sum(tone(seconds, 50 * k, amplitude=0.02 / k) for k in range(1, 12)),
    "tone": lambda seconds: tone(seconds, 440, amplitude=0.02),
    "gusts": lambda seconds: noise(seconds, 0.01) * (1 + tone(seconds, 4, amplitude=1)),
    "melody": melody,
}


def read(*sounds, **options):
    return read_clip(sound_file(np.concatenate(sounds), subtype="FLOAT"), **options)


@pytest.mark.parametrize("clean", [True, False])
@pytest.mark.parametrize("kind", NOISES)
def test_a_clip_with_no_speech_is_used_with_a_warning_and_is_not_made_louder(kind, clean):
    clip = read(sound := NOISES[kind](4), clean=clean)
    assert (clip.has_speech, clip.notices) == (False, (NO_SPEECH,))
    assert rms(clip.samples) == pytest.approx(rms(sound), rel=0.03)


@pytest.mark.parametrize(
    ("kind", "seconds", "told"),
    [*((kind, 3, "not speech") for kind in NOISES), ("hiss", 65, "not speech"), ("hiss", 29, "silence")],
)
def test_noise_before_the_speech_is_left_out(kind, seconds, told):
    clip = read(NOISES[kind](seconds), JOHN)
    assert seconds - 0.5 < clip.place.start <= seconds + 0.1
    assert likeness(clip.samples[:, 0], JOHN) > 0.99
    assert (clip.shortened, [told in notice for notice in clip.notices]) == (False, [True])


@pytest.mark.parametrize(("more", "shortened"), [([], False), ([JOHN], True)])
def test_noise_after_the_speech_is_left_out_and_only_more_speech_makes_that_a_shortening(more, shortened):
    clip = read(JOHN, NOISES["hiss"](40), *more)
    assert len(clip.samples) == pytest.approx(len(JOHN), abs=0.6 * RATE)
    assert clip.shortened == shortened


def test_noise_does_not_use_up_the_30_seconds():
    clip = read(NOISES["hiss"](10), np.tile(JOHN, 4))
    assert not clip.shortened
    assert len(clip.samples) == pytest.approx(4 * len(JOHN), abs=0.6 * RATE)


def test_speech_is_not_sought_outside_the_part():
    assert not read(NOISES["hiss"](5), JOHN, part=Part(0, 4)).has_speech
    clip = read(NOISES["hiss"](5), JOHN, part=Part(2, 6))
    assert len(clip.samples) == pytest.approx(3.2 * RATE, abs=0.3 * RATE)


def test_one_word_in_hiss_is_warned_of_and_not_refused():
    assert read(NOISES["hiss"](3), JOHN[: RATE // 2]).notices == (NO_SPEECH,)


@pytest.mark.parametrize("voice", ["john", "linda", "cori"])
def test_speech_is_heard_however_it_was_recorded_and_none_of_it_is_lost(voice):
    words = speech(voice=voice)
    noisy = words + noise(len(words) / RATE, rms(words) / 2)
    for samples in (words, words * 0.002, words + 0.5, (words * 20).clip(-1, 1), noisy, stereo(words, -words)):
        assert np.array_equal(read(samples).samples, read(samples, listen=False).samples)
        assert read(samples, clean=False).has_speech


@pytest.mark.parametrize("voice", ["linda", "cori"])
def test_a_very_high_voice_loses_nothing(voice):
    high = speech(RATE * 2 // 5, voice)
    for seconds in range(3):
        words = high[seconds * RATE // 3 :]
        assert read(words).has_speech
        assert np.array_equal(read(words).samples, read(words, listen=False).samples)


@pytest.mark.slow
def test_the_published_presets_are_speech_from_end_to_end(shared_model):
    for path in (shared_model / "clips").iterdir():
        assert np.array_equal(read_clip(path).samples, read_clip(path, listen=False).samples), path.name


def test_the_detector_needs_neither_pytorch_nor_onnx_runtime():
    code = """
import sys
from nano_tts import audio, paths
assert audio.read_clip(paths.bundled("voices") / "john.flac").has_speech
print(*sys.modules.keys() & {"onnxruntime", "torch"})
"""
    assert not subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def test_our_network_gives_what_sileros_own_export_does(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    wave = resample(np.concatenate([noise(1, 0.02), JOHN, melody(2)]).astype(np.float32), RATE, silero.RATE)
    wave = wave[: len(wave) // silero.STEP * silero.STEP]
    export = Path(find_spec("silero_vad").origin).parent / "data" / "silero_vad_16k_sequence.onnx"
    steps = sliding_window_view(np.pad(wave, (64, 0)), 64 + silero.STEP)[:: silero.STEP].copy()
    state = np.zeros((1, 1, 128), np.float32)
    (expected,) = onnxruntime.InferenceSession(export).run(["speech_probs"], {"input": steps, "h": state, "c": state})
    network = silero.Silero()
    heard = [network.hear(part) for part in np.split(wave, [silero.STEP, 40 * silero.STEP])]
    np.testing.assert_allclose(np.concatenate(heard), expected, atol=1e-4)
    assert expected.min() < 0.1 < 0.9 < expected.max()
