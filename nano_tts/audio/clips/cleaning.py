"""A recording to a reference clip, in two halves: choose an excerpt, then level it."""

from dataclasses import dataclass, replace

import numpy as np

from nano_tts.audio import energy
from nano_tts.audio.clips.decoding import ClipSource
from nano_tts.audio.clips.excerpts import MAX_SECONDS, MIN_SECONDS, find_sound, find_speech, voice_in_both_channels
from nano_tts.audio.clips.parts import ADVISED_MAX_SECONDS, CURE, WHOLE, Part
from nano_tts.audio.clips.reading import nothing_there, open_reader
from nano_tts.audio.clips.voice_activity import speech_start
from nano_tts.audio.samples import FRAME_SECONDS, SAMPLE_RATE, Samples, fade

MAX_UNTOUCHED_SECONDS = 60
NO_SPEECH = f"Little or no speech was heard in the clip, so the result may not sound like anyone. {CURE}"

_TARGET_RMS = 0.1  # -20 dB while speaking, the middle of the presets' own range.
_CEILING = 0.95
_WORTH_TELLING_SAMPLES = SAMPLE_RATE // 2


@dataclass(frozen=True, eq=False)
class Clip:
    """A reference clip, [n, 2]. `notices` say what was done to it, and `place` where it lies in its recording.

    `shortened` means that speech which was asked for is left out, and `is_part` that not all of it was asked for.
    """

    samples: Samples
    notices: tuple[str, ...] = ()
    shortened: bool = False
    has_speech: bool = True
    place: Part = WHOLE
    is_part: bool = False


def read_clip(source: ClipSource, *, clean: bool = True, part: Part = WHOLE, listen: bool = True) -> Clip:
    """Read a recording, or a part, by its content. Unless `clean` is off, it is trimmed, shortened and levelled.

    With `listen` off, all of its sound is taken for speech, and the detector is not loaded.
    """
    if not clean:
        return _read_untouched(source, part, listen)
    return level_clip(read_excerpt(source, part, listen=listen))


def read_excerpt(source: ClipSource, part: Part = WHOLE, *, listen: bool = True) -> Clip:
    """Up to 30 seconds from where the speech begins, ending at a pause and at its own level."""
    part.check_duration(MIN_SECONDS, MAX_SECONDS)
    if part and part.start is None:
        part = replace(part, start=read_excerpt(source, listen=listen).place.start)
    sound = find_sound(source, part)
    speech = find_speech(source, part, sound) if listen else sound
    kept = speech or sound

    notices = (*(() if speech else (NO_SPEECH,)), *kept.notices, *_overrun_notices(part, kept.read_to))
    if kept.silence >= _WORTH_TELLING_SAMPLES:
        notices += (f"Trimmed {kept.silence / SAMPLE_RATE:.1f} s of silence from the clip.",)
    if kept.noise:
        notices += ("Left out sound that is not speech, before or after the words.",)
    if kept.shortened:
        seconds = len(kept.samples) / SAMPLE_RATE
        notices += (f"The clip is over {MAX_SECONDS} s, so it was shortened to {seconds:.1f} s at a pause.",)
    notices += _length_notices(kept.samples)
    # A part of a chosen length stays where it was put, whatever is trimmed from its edges.
    place = _place(kept.start, kept.end) if part.duration is None else _place(part.first_sample, kept.read_to)
    return Clip(kept.samples, notices, kept.shortened, speech is not None, place, bool(part))


def level_clip(clip: Clip) -> Clip:
    """Remove any DC offset, bring the speech to a usual loudness without clipping it, and soften the two ends."""
    # A channel at a time, since NumPy is ten times slower across rows of two.
    offset = np.array([channel.mean(dtype=np.float64) for channel in clip.samples.T], np.float32)
    samples = np.stack([channel - each for channel, each in zip(clip.samples.T, offset, strict=True)], axis=1)
    window_levels = energy.levels(samples)
    speech = window_levels[window_levels >= energy.sustained_peak(window_levels) / 30]
    sizes, count = np.abs(samples), len(window_levels)
    peaks = sizes[: count * energy.WINDOW].reshape(count, 2 * energy.WINDOW).max(axis=1).astype(np.float64)
    # One knock on the microphone may clip, rather than hold the whole voice down.
    peak = min(float(sizes.max()), 2 * energy.sustained_peak(peaks))
    gain = 1 / max(float(np.sqrt(np.mean(speech**2))) / _TARGET_RMS, peak / _CEILING, 1e-5)
    gain = gain if clip.has_speech else min(gain, 1)

    samples *= np.float32(gain)
    samples.clip(-_CEILING, _CEILING, out=samples)
    fade(samples, start=True, end=True)

    notices = clip.notices
    if np.abs(offset).max() * gain > 0.02:
        notices += ("Removed a DC offset from the clip.",)
    if abs(decibels := 20 * np.log10(gain)) >= 6:
        notices += (f"Made the clip {abs(decibels):.0f} dB {'louder' if gain > 1 else 'quieter'}.",)
    return replace(clip, samples=samples, notices=notices)


def _read_untouched(source: ClipSource, part: Part, listen: bool) -> Clip:
    part.check_duration(FRAME_SECONDS, MAX_UNTOUCHED_SECONDS)
    with open_reader(source, part.first_sample, part.end_sample) as reader:
        samples = reader.read(MAX_UNTOUCHED_SECONDS * SAMPLE_RATE + 1)
    if not len(samples):
        raise nothing_there(source, part)
    if len(samples) > MAX_UNTOUCHED_SECONDS * SAMPLE_RATE:
        raise part.refusal(
            f"is over {MAX_UNTOUCHED_SECONDS} s, too long to use untouched",
            "Choose a part with ref_start and ref_duration, or leave clean_reference on to have it shortened.",
        )
    if len(samples) < round(FRAME_SECONDS * SAMPLE_RATE):
        raise part.refusal("is too short: under one frame of 80 ms")
    samples, notices = (samples, ()) if samples.shape[1] == 2 else voice_in_both_channels(samples)
    has_speech = not listen or speech_start(samples) is not None
    end = part.first_sample + len(samples)
    notices = (*(() if has_speech else (NO_SPEECH,)), *notices, *_overrun_notices(part, end), *_length_notices(samples))
    return Clip(samples, notices, False, has_speech, _place(part.first_sample, end), bool(part))


def _place(start: int, end: int) -> Part:
    return Part(start / SAMPLE_RATE, (end - start) / SAMPLE_RATE)


def _overrun_notices(part: Part, read_to: int) -> tuple[str, ...]:
    if part.end_sample is None or part.end_sample - read_to < _WORTH_TELLING_SAMPLES:
        return ()
    return (f"The clip ends at {read_to / SAMPLE_RATE:.1f} s, so the part is shorter than was asked for.",)


def _length_notices(samples: Samples) -> tuple[str, ...]:
    if len(samples) <= ADVISED_MAX_SECONDS * SAMPLE_RATE:
        return ()
    return (f"Clips over {ADVISED_MAX_SECONDS} s can make the speech unsteady. If it is, try one of 3 to 10 seconds.",)
