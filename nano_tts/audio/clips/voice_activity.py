"""Where someone speaks, as against hiss, hum or music, by Silero VAD."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from nano_tts.audio.clips import silero
from nano_tts.audio.samples import SAMPLE_RATE, Samples, resample

Probabilities = NDArray[np.float32]

STEP = silero.STEP * SAMPLE_RATE // silero.RATE
"""The samples that one probability is for: 32 ms."""
# The model misses very high voices, as a child's can be. In steps of this length, it hears them a fifth lower.
_LOWERED_STEP = STEP * 2 // 3
LIKELY = 0.5
_POSSIBLE = 0.35
_BLOCK_STEPS = 32
_SYLLABLE_STEPS = 8
_GAP_STEPS = 32
_ENDING_SAMPLES = 40 * STEP
_NEAR_SAMPLES = 20 * STEP
_HEARD_RMS = 0.05
_FAINTEST_RMS = 1e-4


def probabilities(samples: Samples, step: int = STEP) -> Probabilities:
    """The probability of speech in each whole `step` of [n, channels]."""
    return np.concatenate([np.zeros(0, np.float32), *_listen(samples, step)])


def speech_start(samples: Samples, *, twice: bool = True) -> int | None:
    """Where the first speech in [n, channels] begins. It listens no further, so a clip that opens with it is cheap.

    With `twice`, what comes before that is listened to again, lowered.
    """
    start = _start(samples, STEP)
    if not twice or (start is not None and start < _NEAR_SAMPLES):
        return start
    lowered = _start(samples if start is None else samples[: start + _NEAR_SAMPLES], _LOWERED_STEP)
    return min((each for each in (start, lowered) if each is not None), default=None)


def speech_end(samples: Samples) -> int | None:
    """Where the last speech in [n, channels] ends. Only if it is not near their end are they all listened to."""
    end = _end(samples, max(0, len(samples) - _ENDING_SAMPLES), STEP) or _end(samples, 0, STEP)
    if end and len(samples) - end < _NEAR_SAMPLES:
        return end
    return max(end, _end(samples, max(0, end - _ENDING_SAMPLES), _LOWERED_STEP)) or None


def _start(samples: Samples, step: int) -> int | None:
    heard = np.zeros(0, np.float32)
    for block in _listen(samples, step):
        heard = np.concatenate([heard, block])
        if (first := _first_speech(heard)) is not None:
            return first * step
    return None


def _end(samples: Samples, start: int, step: int) -> int:
    """0 if there is no speech from `start` on."""
    heard = probabilities(samples[start:], step)
    last = _first_speech(heard[::-1])
    return 0 if last is None else start + (len(heard) - last) * step


def _first_speech(heard: Probabilities) -> int | None:
    """A syllable's length must be likely. What leads up to that, such as a short word, need only be possible."""
    if len(heard) < _SYLLABLE_STEPS:
        return None
    syllables = np.flatnonzero(sliding_window_view(heard > LIKELY, _SYLLABLE_STEPS).all(axis=1))
    if not len(syllables):
        return None
    first = int(syllables[0])
    for step in np.flatnonzero(heard[:first] > _POSSIBLE)[::-1]:
        if first - step > _GAP_STEPS:
            break
        first = int(step)
    return first


def _listen(samples: Samples, step: int) -> Iterator[Probabilities]:
    network = silero.Silero()
    samples = samples[: len(samples) // step * step]
    for start in range(0, len(samples), _BLOCK_STEPS * step):
        block = samples[start : start + _BLOCK_STEPS * step]
        mono = max(block.T, key=np.var)  # A mix of channels could cancel.
        wave = resample(mono - mono.mean(), silero.RATE * step // silero.STEP, silero.RATE)
        # The model misses faint speech, so each second is brought to one level.
        yield network.hear(wave * np.float32(_HEARD_RMS / max(wave.std(), _FAINTEST_RMS)))
