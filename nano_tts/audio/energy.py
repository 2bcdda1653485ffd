"""Where a recording is loud and where it pauses, measured in 20 ms windows."""

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio.samples import SAMPLE_RATE, Samples

WINDOW = SAMPLE_RATE // 50
Levels = NDArray[np.float64]

_SILENCE = 5e-5  # -86 dB: above the dither of a 16-bit file, below its quietest usable speech.
_FAINT = 3e-3  # -50 dB
_PITCH_LAGS = slice(SAMPLE_RATE // 160, SAMPLE_RATE // 80)  # Any pitch from 80 Hz up has a multiple of its period here.
_CLICK_WINDOWS = 4
_PAUSE_WINDOWS = 10
_CACHED_SAMPLES = 50 * WINDOW  # So many at a time stay in the processor's cache.


def windows(samples: Samples) -> Samples:
    """The whole windows of [n, channels], as [windows, channels, WINDOW]."""
    count = len(samples) // WINDOW
    return np.ascontiguousarray(samples[: count * WINDOW].reshape(count, WINDOW, samples.shape[1]).swapaxes(1, 2))


def channel_levels(samples: Samples) -> Levels:
    """The RMS of each window about its own mean, so that a DC offset is not sound: [windows, channels]."""
    parts = (samples[start : start + _CACHED_SAMPLES] for start in range(0, len(samples) + 1, _CACHED_SAMPLES))
    return np.concatenate([windows(part).std(axis=2) for part in parts], dtype=np.float64)


def levels(samples: Samples) -> Levels:
    """The level of the loudest channel in each window."""
    return np.asarray(channel_levels(samples).max(axis=1))


def sustained_peak(values: Levels) -> float:
    """The highest value that lasts longer than a click does."""
    return float(np.sort(values)[-_CLICK_WINDOWS - 1 :][0]) if len(values) else 0.0


def sound_threshold(level: Levels) -> float:
    """The level that parts this recording's sound from its silence, however loud or noisy the whole is."""
    peak, background = sustained_peak(level), float(np.percentile(level, 10))
    # A "background" near the peak is the sound itself, with no pause to measure.
    return max(_SILENCE, peak / 100, min(2 * background, peak / 10))


def sound_span(level: Levels, threshold: float | None = None) -> range:
    """The samples from the first sound to the end of the last. Lone clicks, as of a button, do not count."""
    if not len(level):
        return range(0)
    loud = level > (threshold or sound_threshold(level))
    loud_nearby = np.convolve(loud, np.ones(2 * _PAUSE_WINDOWS + 1))[_PAUSE_WINDOWS:-_PAUSE_WINDOWS]
    sounding = np.flatnonzero(loud & (loud_nearby > _CLICK_WINDOWS))
    return range(sounding[0] * WINDOW, (sounding[-1] + 1) * WINDOW) if len(sounding) else range(0)


def is_silent(samples: Samples, level: Levels) -> bool:
    """Whether [n, channels], with these levels, holds nothing but clicks, or the faint and steady noise of a room."""
    if not sound_span(level):
        return True
    peak = sustained_peak(level)
    steady = peak < 3 * np.percentile(level[level > _SILENCE], 10)
    loudest = max(0, int(level.argmax()) - 4) * WINDOW
    return bool(peak < _FAINT and steady and not _has_pitch(samples[loudest : loudest + 5 * WINDOW]))


def _has_pitch(samples: Samples) -> bool:
    """Whether [n, channels] repeats as a held note does. Mains hum is too low to count."""
    wave = samples.sum(axis=1, dtype=np.float64)
    wave -= wave.mean()
    likeness = np.correlate(wave, wave, "full")[len(wave) - 1 :]
    return bool(likeness[_PITCH_LAGS].max() > 0.7 * likeness[0])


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
