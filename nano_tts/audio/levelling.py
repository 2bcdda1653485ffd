"""Loudness and true peak as ITU-R BS.1770 defines them, and the levelling of speech to a target."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from nano_tts.audio.samples import SAMPLE_RATE, Samples

# Half a decibel under the -1 dBFS that is promised, since resampling and lossy codecs move peaks.
CEILING_DB = -1.5
MAX_GAIN_DB = 40.0

# The standard's K-weighting at 48 kHz, as (numerator, denominator): a shelf for the head, then a high-pass.
_K_WEIGHTING = (
    ((1.53512485958697, -2.69169618940638, 1.19839281085285), (1.0, -1.69065929318241, 0.73248077421585)),
    ((1.0, -2.0, 1.0), (1.0, -1.99004745483398, 0.99007225036621)),
)
_OFFSET_LU = -0.691
_ABSOLUTE_GATE_LUFS = -70.0
_RELATIVE_GATE_LU = -10.0
_HOP = SAMPLE_RATE // 10
_HOPS_PER_BLOCK = 4
_FFT_SIZE = 2**15
_FFT_STEP = 6 * _HOP  # The 3,968 samples that are left over let the filter's response fall by 150 dB.

_OVERSAMPLING = 4
_INTERPOLATOR_TAPS = 24
_CELL = SAMPLE_RATE // 1000  # The limiter sets one gain a millisecond.
_REACH_CELLS = 10  # It ramps over twice this, longer than a period of any voice, so that it does not distort.
_TOLERANCE_LU = 0.1
_MAX_ROUNDS = 8
_MAX_LIMITING_DB = 12.0

_Values = NDArray[np.float64]


def integrated_loudness(samples: Samples) -> float:
    """In LUFS, of [n, channels] with one or two channels, or -inf for silence. Under 0.4 s counts as one block."""
    energies = _hop_energies(samples)
    if len(samples) < _HOPS_PER_BLOCK * _HOP:
        powers = np.array([energies.sum() / max(len(samples), 1)])
    else:
        blocks = sliding_window_view(energies[: len(samples) // _HOP], _HOPS_PER_BLOCK)
        powers = blocks.sum(axis=1) / (_HOPS_PER_BLOCK * _HOP)
    powers = powers[powers > 10 ** ((_ABSOLUTE_GATE_LUFS - _OFFSET_LU) / 10)]
    if not len(powers):
        return -np.inf
    return float(_OFFSET_LU + 10 * np.log10(powers[powers > powers.mean() * 10 ** (_RELATIVE_GATE_LU / 10)].mean()))


def true_peak_db(samples: Samples) -> float:
    """The highest value of the wave that [n, channels] stands for, between its samples too, in dBFS."""
    peak = _cell_peaks(samples).max(initial=0)
    return float(20 * np.log10(peak)) if peak else -np.inf


def level(samples: Samples, target_lufs: float, *, channels: int = 2) -> Samples:
    """One piece, [n, 2], at the target loudness, with peaks under `CEILING_DB`. Silence is returned as it is.

    `channels` is how many the file will have: a meter reads the same sound 3 LU lower in one than in two.
    The gain is constant, except around peaks that would pass the ceiling. A target so loud that it would take more
    than 12 dB of further gain to make up for those is not reached.
    """

    def loudness(sound: Samples) -> float:
        return integrated_loudness(sound.mean(axis=1, keepdims=True) if channels == 1 else sound)

    measured = loudness(samples)
    if measured == -np.inf:
        return samples
    peaks = _cell_peaks(samples)
    gain_db = min(target_lufs - measured, MAX_GAIN_DB)
    max_gain_db = min(gain_db + _MAX_LIMITING_DB, MAX_GAIN_DB)
    levelled, shortfall_lu, slope = samples, 0.0, 1.0
    for _ in range(_MAX_ROUNDS):
        step_db = min(shortfall_lu / slope, max_gain_db - gain_db)
        gain_db += step_db
        levelled = _limited(samples, peaks, 10 ** (gain_db / 20))
        previous_lu, shortfall_lu = shortfall_lu, target_lufs - loudness(levelled)
        if abs(shortfall_lu) < _TOLERANCE_LU or gain_db >= max_gain_db:
            break
        # The more is limited, the less loudness a decibel of gain buys.
        slope = float(np.clip((previous_lu - shortfall_lu) / step_db, 0.1, 1)) if step_db else 1.0
    return levelled


def _hop_energies(samples: Samples) -> _Values:
    """The K-weighted energy of each tenth of a second, over all channels. The filter is applied by overlap-save."""
    history = _FFT_SIZE - _FFT_STEP
    energies = [np.zeros(0)]
    for start in range(0, len(samples), _FFT_STEP):
        block = np.zeros((samples.shape[1], _FFT_SIZE))
        known = samples[max(0, start - history) : start + _FFT_STEP].T
        first = max(0, history - start)
        block[:, first : first + known.shape[1]] = known
        weighted = np.fft.irfft(np.fft.rfft(block) * _k_response())[:, history:]
        energies.append(np.square(weighted).sum(axis=0).reshape(-1, _HOP).sum(axis=1))
    return np.concatenate(energies)


@cache
def _k_response() -> NDArray[np.complex128]:
    shelf, high_pass = (np.fft.rfft(top, _FFT_SIZE) / np.fft.rfft(bottom, _FFT_SIZE) for top, bottom in _K_WEIGHTING)
    return np.asarray(shelf * high_pass)


def _cell_peaks(samples: Samples) -> Samples:
    """The true peak of each millisecond, over all channels."""
    half = _INTERPOLATOR_TAPS // 2
    peaks = np.zeros(-(-len(samples) // _CELL) * _CELL, np.float32)
    highest = peaks[: len(samples)]
    for channel in samples.T if len(samples) else ():
        np.maximum(highest, np.abs(channel), out=highest)
        padded = np.pad(channel, (half - 1, half))
        for phase in range(1, _OVERSAMPLING):
            offsets = np.arange(1 - half, half + 1) - phase / _OVERSAMPLING
            taps = np.sinc(offsets) * np.cos(np.pi * offsets / _INTERPOLATOR_TAPS) ** 2
            np.maximum(highest, np.abs(np.correlate(padded, taps.astype(np.float32))), out=highest)
    return np.asarray(peaks.reshape(-1, _CELL).max(axis=1))


def _limited(samples: Samples, peaks: Samples, gain: float) -> Samples:
    """`samples` times `gain`, which dips smoothly around each peak that would pass the ceiling."""
    allowed = np.minimum(gain, 10 ** (CEILING_DB / 20) / np.maximum(peaks, 1e-9, dtype=np.float64))
    if allowed.min() == gain:
        return samples * np.float32(gain)
    # Every value that is averaged is a minimum over a span that holds the peak and both its neighbours,
    # so neither the average nor the line between two averages is too high there.
    span = _REACH_CELLS + 1
    lowest = sliding_window_view(np.pad(allowed, span + _REACH_CELLS, "edge"), 2 * span + 1).min(axis=1)
    window = np.hanning(2 * _REACH_CELLS + 3)[1:-1]
    smooth = np.convolve(lowest, window / window.sum(), "valid")
    gains = np.interp(np.arange(len(samples)), (np.arange(len(smooth)) + 0.5) * _CELL, smooth)
    return np.asarray(samples * gains.astype(np.float32)[:, None])
