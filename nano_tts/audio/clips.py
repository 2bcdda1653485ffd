"""A recording to a reference clip, in two halves: choose an excerpt, then level it."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from nano_tts.audio import loudness
from nano_tts.audio.decoding import ClipSource, bad_clip, decode_blocks
from nano_tts.audio.loudness import WINDOW
from nano_tts.audio.samples import SAMPLE_RATE, Samples
from nano_tts.errors import InvalidRequest

MIN_SECONDS = 1
ADVISED_MAX_SECONDS = 15
MAX_SECONDS = 30
MAX_UNTOUCHED_SECONDS = 60
# How far to listen for sound to begin or resume. A few kilobytes can hold days of silence.
MAX_SEARCH_SECONDS = 300

_MAX_SAMPLES = MAX_SECONDS * SAMPLE_RATE
_FRAME_SAMPLES = SAMPLE_RATE * 80 // 1000
# Kept around the sound, so that soft consonants at its edges survive.
_LEAD_SAMPLES = 5 * WINDOW
_TAIL_SAMPLES = 10 * WINDOW
_FADE_SAMPLES = SAMPLE_RATE // 200
_TARGET_RMS = 0.1  # -20 dB while speaking, the middle of the presets' own range.
_CEILING = 0.95
_CENTRE_CHANNEL = 2
_CURE = f"Use 3 to {ADVISED_MAX_SECONDS} seconds of one person speaking."


@dataclass(frozen=True, eq=False)
class Clip:
    """A reference clip, [n, 2]. `notices` say what was done to it; `shortened` means that some speech is left out."""

    samples: Samples
    notices: tuple[str, ...] = ()
    shortened: bool = False


def read_clip(source: ClipSource, *, clean: bool = True) -> Clip:
    """Read a recording by its content. Unless `clean` is off, it is trimmed, shortened and levelled."""
    return level(read_excerpt(source)) if clean else _read_untouched(source)


def read_excerpt(source: ClipSource) -> Clip:
    """Up to 30 seconds from where a recording's sound begins, ending at a pause and at its own level."""
    with closing(decode_blocks(source)) as blocks:
        tape = _Tape(blocks)
        samples = _from_first_sound(tape)
        skipped = tape.position - len(samples)
        threshold = loudness.sound_threshold(loudness.levels(samples))
        shortened = len(samples) > _MAX_SAMPLES and _sound_remains(
            samples[_MAX_SAMPLES - _TAIL_SAMPLES :], tape, threshold
        )

    end = loudness.last_pause(samples[:_MAX_SAMPLES]) if shortened else _MAX_SAMPLES
    end = min(end, len(samples), loudness.sound_span(samples[:end], threshold).stop + _TAIL_SAMPLES)
    if end < MIN_SECONDS * SAMPLE_RATE:
        raise _too_short(end)

    samples, notices = _voice_in_both_channels(samples[:end])
    trimmed_seconds = (skipped if shortened else tape.position - end) / SAMPLE_RATE
    if trimmed_seconds >= 0.5:
        notices += (f"Trimmed {trimmed_seconds:.1f} s of silence from the clip.",)
    if shortened:
        notices += (f"The clip is over {MAX_SECONDS} s, so it was shortened to {end / SAMPLE_RATE:.1f} s at a pause.",)
    return Clip(samples, notices + _length_notices(samples), shortened)


def level(clip: Clip) -> Clip:
    """Remove any DC offset, bring the speech to a usual loudness without clipping it, and soften the two ends."""
    offset = clip.samples.mean(axis=0, dtype=np.float64).astype(np.float32)
    samples = clip.samples - offset
    window_levels = loudness.levels(samples)
    speech = window_levels[window_levels >= loudness.sustained_peak(window_levels) / 30]
    peaks = np.abs(loudness.windows(samples)).max(axis=(1, 2)).astype(np.float64)
    # One knock on the microphone may clip, rather than hold the whole voice down.
    peak = min(float(np.abs(samples).max()), 2 * loudness.sustained_peak(peaks))
    gain = 1 / max(float(np.sqrt(np.mean(speech**2))) / _TARGET_RMS, peak / _CEILING, 1e-5)

    samples = (samples * np.float32(gain)).clip(-_CEILING, _CEILING)
    fade = np.linspace(0, 1, _FADE_SAMPLES, dtype=np.float32)[:, None]
    samples[:_FADE_SAMPLES] *= fade
    samples[-_FADE_SAMPLES:] *= fade[::-1]

    notices = clip.notices
    if np.abs(offset).max() * gain > 0.02:
        notices += ("Removed a DC offset from the clip.",)
    if abs(decibels := 20 * np.log10(gain)) >= 6:
        notices += (f"Made the clip {abs(decibels):.0f} dB {'louder' if gain > 1 else 'quieter'}.",)
    return replace(clip, samples=samples, notices=notices)


class _Tape:
    """Reads a clip's blocks by length, and refuses samples that are not sound."""

    def __init__(self, blocks: Iterator[Samples]) -> None:
        self._blocks = blocks
        self._nothing: Samples  # No samples, in the clip's number of channels.
        self.position = 0
        self.ended = False

    def read(self, count: int) -> Samples:
        """About `count` more samples: up to a block over, or fewer at the end."""
        blocks, goal = [], self.position + count
        for block in self._blocks:
            blocks.append(block)
            self._nothing = block[:0]
            self.position += len(block)
            if self.position >= goal:
                break
        else:
            self.ended = True
        if not self.position:
            raise bad_clip(f"The clip is empty: it has no samples. {_CURE}")
        samples = np.concatenate([self._nothing, *blocks])
        # Some tools write floats at the scale of 32-bit integers. Anything beyond that is noise from a bug.
        if not np.abs(samples).max(initial=0) <= 2**32:
            raise bad_clip("The clip has samples that are not finite numbers (NaN or infinity). Export it again.")
        return samples

    @property
    def searched_enough(self) -> bool:
        return self.position >= MAX_SEARCH_SECONDS * SAMPLE_RATE


def _from_first_sound(tape: _Tape) -> Samples:
    """The recording from just before its first sound: a little over the longest excerpt, if there is that much."""
    wanted = _MAX_SAMPLES + SAMPLE_RATE
    samples = tape.read(wanted)
    if len(samples) < MIN_SECONDS * SAMPLE_RATE:
        raise _too_short(len(samples))
    while True:
        span = loudness.sound_span(samples)
        # A cough, and then nothing for a long while, is not where the speech begins.
        false_start = not tape.ended and len(span) < MIN_SECONDS * SAMPLE_RATE and span.stop < len(samples) // 2
        if false_start or loudness.is_silent(samples):
            if tape.ended or tape.searched_enough:
                extent = "" if tape.ended else f" for its first {MAX_SEARCH_SECONDS // 60} minutes"
                raise bad_clip(f"The clip is silent{extent}. Check the microphone. {_CURE}")
            start = len(samples) - SAMPLE_RATE
        else:
            start = max(0, span.start - _LEAD_SAMPLES)
            if tape.ended or len(samples) - start > _MAX_SAMPLES:
                return samples[start:]
        samples = np.concatenate([samples[start:], tape.read(wanted - len(samples) + start)])


def _sound_remains(samples: Samples, tape: _Tape, threshold: float) -> bool:
    """Whether there is sound in `samples` or after them. Past the end of the search, assume so."""
    while not loudness.sound_span(samples, threshold):
        if tape.ended or tape.searched_enough:
            return not tape.ended
        samples = tape.read(2 * SAMPLE_RATE)
    return True


def _voice_in_both_channels(samples: Samples) -> tuple[Samples, tuple[str, ...]]:
    """[n, channels] as stereo. Balanced stereo stays as it is; otherwise the channel with the voice goes to both."""
    channels = samples.shape[1]
    if channels == 1:
        return samples.repeat(2, axis=1), ()
    power = np.mean(loudness.channel_levels(samples) ** 2, axis=0)
    if channels == 2:
        # Channels of opposite polarity would cancel for a listener in mono.
        mixed_power = np.mean(loudness.levels(samples[:, :1] + samples[:, 1:]) ** 2)
        if power.min() > power.max() / 10 and mixed_power > power.max() / 2:
            return samples.copy(), ()
    # Surround mixes put speech in the centre, often under louder music.
    surround = channels >= 5 and power[_CENTRE_CHANNEL] > power.max() / 30
    voice = _CENTRE_CHANNEL if surround else int(power.argmax())
    notice = f"Took the voice from channel {voice + 1} of the clip's {channels}."
    return samples[:, voice : voice + 1].repeat(2, axis=1), (notice,)


def _read_untouched(source: ClipSource) -> Clip:
    with closing(decode_blocks(source)) as blocks:
        samples = _Tape(blocks).read(MAX_UNTOUCHED_SECONDS * SAMPLE_RATE + 1)
    if len(samples) > MAX_UNTOUCHED_SECONDS * SAMPLE_RATE:
        raise bad_clip(
            f"The clip is over {MAX_UNTOUCHED_SECONDS} s, too long to use untouched. "
            "Cut it, or leave clean_reference on to have it shortened."
        )
    if len(samples) < _FRAME_SAMPLES:
        raise bad_clip(f"The clip is too short: under one frame of 80 ms. {_CURE}")
    samples, notices = (samples, ()) if samples.shape[1] == 2 else _voice_in_both_channels(samples)
    return Clip(samples, notices + _length_notices(samples))


def _length_notices(samples: Samples) -> tuple[str, ...]:
    if len(samples) <= ADVISED_MAX_SECONDS * SAMPLE_RATE:
        return ()
    return (f"Clips over {ADVISED_MAX_SECONDS} s can make the speech unsteady. If it is, try one of 3 to 10 seconds.",)


def _too_short(count: int) -> InvalidRequest:
    seconds = count * 100 // SAMPLE_RATE / 100
    return bad_clip(f"The clip is too short: {seconds} s of sound, under the {MIN_SECONDS} s needed. {_CURE}")
