"""A change of speed that keeps the pitch: waveform-similarity overlap-add (WSOLA), as a stream."""

import numpy as np

from nano_tts.audio.samples import SAMPLE_RATE, Samples
from nano_tts.errors import InvalidRequest

_HOP = SAMPLE_RATE * 15 // 1000
_REACH = SAMPLE_RATE * 8 // 1000  # Both ways together span one period of the deepest voices.
_FADE_IN = (np.sin(np.pi / 2 * (np.arange(_HOP) + 0.5) / _HOP) ** 2).astype(np.float32)[:, None]


class TimeStretcher:
    """Plays [n, 2] samples `speed` times as fast. The output does not depend on how the input is cut into chunks.

    Each hop of output fades from the input that follows the last hop into the input that is due by the clock,
    shifted a little so that their waveforms line up.
    """

    def __init__(self, speed: float) -> None:
        if not 0.25 <= speed <= 4:
            raise InvalidRequest(f"speed must be from 0.25 to 4, not {speed}.", param="speed")
        self._speed = speed
        self._held: Samples = np.zeros((0, 2), np.float32)
        self._held_from = 0  # This and `_follows` are positions in the whole input.
        self._follows = 0
        self._emitted = 0

    def process(self, samples: Samples) -> Samples:
        """The output that is settled so far."""
        if self._speed == 1:
            return samples
        self._held = np.concatenate([self._held, samples], dtype=np.float32)
        hops = [self._held[:0]]
        while self._needed() <= self._received() and self._emitted + _HOP <= self._received() / self._speed:
            hops.append(self._hop())
        spent = max(0, min(self._follows, self._due() - 2 * _REACH - 2 * _HOP) - self._held_from)
        self._held, self._held_from = self._held[spent:], self._held_from + spent
        return np.concatenate(hops)

    def finish(self) -> Samples:
        """The rest, which brings the output to the input's length divided by the speed."""
        end = self._received()
        owed = round(end / self._speed) - self._emitted
        self._held = np.pad(self._held, ((0, 2 * (_HOP + _REACH)), (0, 0)))
        # Looking no further than the real end keeps the padding out of the last sound.
        hops = [self._hop(latest=end - 2 * _HOP) for _ in range(0, owed, _HOP)]
        return np.concatenate([self._held[:0], *hops])[:owed]

    def _received(self) -> int:
        return self._held_from + len(self._held)

    def _due(self) -> int:
        return round(self._emitted * self._speed)

    def _needed(self) -> int:
        return max(self._follows, self._due() + _REACH) + _HOP

    def _input(self, start: int, count: int) -> Samples:
        return self._held[start - self._held_from :][:count]

    def _hop(self, latest: int | None = None) -> Samples:
        last = self._due() + _REACH if latest is None else max(0, min(self._due() + _REACH, latest))
        first = max(0, last - 2 * _REACH)
        fading = self._input(self._follows, _HOP)
        start = first + _best_match(self._input(first, last - first + _HOP), fading)
        self._follows = start + _HOP
        self._emitted += _HOP
        return fading + (self._input(start, _HOP) - fading) * _FADE_IN


def stretched(samples: Samples, speed: float) -> Samples:
    """The same at once."""
    if speed == 1:
        return samples
    stretcher = TimeStretcher(speed)
    return np.concatenate([stretcher.process(samples), stretcher.finish()])


def _best_match(region: Samples, pattern: Samples) -> int:
    """The offset in `region` with the highest normalised correlation to `pattern`."""
    wave, shape = region.astype(np.float64), pattern.astype(np.float64)
    wave, shape = wave[:, 0] + wave[:, 1], shape[:, 0] + shape[:, 1]
    running = np.concatenate([[0], np.cumsum(wave**2)])
    energy = running[len(shape) :] - running[: -len(shape)]
    return int(np.argmax(np.correlate(wave, shape) / np.sqrt(energy + 1e-9)))
