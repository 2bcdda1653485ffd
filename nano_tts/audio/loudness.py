"""Where a recording is loud and where it pauses, measured in 20 ms windows."""

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio.samples import SAMPLE_RATE, Samples

WINDOW = SAMPLE_RATE // 50
Levels = NDArray[np.float64]

_SILENCE = 5e-5  # -86 dB: above the dither of a 16-bit file, below its quietest usable speech.
_CLICK_WINDOWS = 4
_PAUSE_WINDOWS = 10


def windows(samples: Samples) -> Samples:
    """The whole windows of [n, channels], as [windows, channels, WINDOW]."""
    count = len(samples) // WINDOW
    return np.ascontiguousarray(samples[: count * WINDOW].reshape(count, WINDOW, samples.shape[1]).swapaxes(1, 2))


def channel_levels(samples: Samples) -> Levels:
    """The RMS of each window about its own mean, so that a DC offset is not sound: [windows, channels]."""
    return np.asarray(windows(samples).std(axis=2), dtype=np.float64)


def levels(samples: Samples) -> Levels:
    """The level of the loudest channel in each window."""
    return np.asarray(channel_levels(samples).max(axis=1))


def sustained_peak(values: Levels) -> float:
    """The highest value that lasts longer than a click does."""
    return float(np.sort(values)[-_CLICK_WINDOWS - 1 :][0]) if len(values) else 0.0


def sound_threshold(level: Levels) -> float:
    """The level that parts this recording's sound from its silence, however loud or noisy the whole is."""
    peak = sustained_peak(level)
    heard = level[level > _SILENCE]
    background = float(np.percentile(heard, 10)) if len(heard) else 0.0
    # A "background" near the peak is the sound itself, with no pause to measure.
    return max(_SILENCE, peak / 100, min(2 * background, peak / 10))


def is_silent(samples: Samples) -> bool:
    """Whether [n, channels] holds nothing that lasts."""
    return sustained_peak(levels(samples)) <= _SILENCE


def last_pause(samples: Samples) -> int:
    """Where to cut [n, channels], as late as may be: in the last pause of its second half, else at its quietest."""
    level = levels(samples)
    half = len(level) // 2
    stretches = np.lib.stride_tricks.sliding_window_view(level[half:], _PAUSE_WINDOWS)
    pauses = np.flatnonzero(stretches.max(axis=1) <= 2 * sound_threshold(level))
    if len(pauses):
        return int(half + pauses[-1] + _PAUSE_WINDOWS // 2) * WINDOW
    quietest = int(stretches.mean(axis=1).argmin())
    return (half + quietest + int(stretches[quietest].argmin())) * WINDOW
