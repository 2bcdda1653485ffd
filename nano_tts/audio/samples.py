"""The one form that audio takes in memory, its fades, and changes of its rate."""

import numpy as np
import soxr
from numpy.typing import NDArray

SAMPLE_RATE = 48_000
FRAME_SECONDS = 0.08  # The unit in which options and usage count sound: one frame of the published codec.
Samples = NDArray[np.float32]
FADE = np.linspace(0, 1, SAMPLE_RATE // 200, dtype=np.float32)[:, None]
"""The gains of 5 ms, which keep a cut from clicking."""


def fade(samples: Samples, *, start: bool, end: bool) -> None:
    """In place. What is shorter than a fade is left as it is."""
    if len(samples) >= len(FADE):
        if start:
            samples[: len(FADE)] *= FADE
        if end:
            samples[-len(FADE) :] *= FADE[::-1]


def resample(samples: Samples, from_rate: int, to_rate: int) -> Samples:
    """Resample [n] or [n, channels] at once, keeping its duration."""
    samples = np.ascontiguousarray(samples, dtype=np.float32)
    return samples if from_rate == to_rate else np.asarray(soxr.resample(samples, from_rate, to_rate))


class Resampler:
    """Resamples [n, channels] chunk by chunk. The filter keeps its state, so the joins leave no trace."""

    def __init__(self, from_rate: int, to_rate: int, channels: int) -> None:
        self._nothing = np.zeros((0, channels), np.float32)
        self._filter = None if from_rate == to_rate else soxr.ResampleStream(from_rate, to_rate, channels)

    def process(self, samples: Samples) -> Samples:
        """The output that is settled so far."""
        samples = np.ascontiguousarray(samples, dtype=np.float32)
        return samples if self._filter is None else np.asarray(self._filter.resample_chunk(samples))

    def finish(self) -> Samples:
        """What the filter still holds."""
        if self._filter is None:
            return self._nothing
        return np.asarray(self._filter.resample_chunk(self._nothing, last=True))
