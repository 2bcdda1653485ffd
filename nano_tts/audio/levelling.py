"""Loudness and true peak as ITU-R BS.1770 defines them, and the levelling of speech to a target, whole or live."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from nano_tts.audio.samples import FRAME_SECONDS, SAMPLE_RATE, Samples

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
_QUICK_TAPS = 8  # NumPy unrolls a filter this short, and takes a third of the time for each tap.
_CELL = SAMPLE_RATE // 1000  # The limiter sets one gain a millisecond.
_REACH_CELLS = 10  # It ramps over twice this, longer than a period of any voice, so that it does not distort.
_TOLERANCE_LU = 0.1
_MAX_ROUNDS = 8
_MAX_LIMITING_DB = 12.0

_LIVE_HOP = round(FRAME_SECONDS * SAMPLE_RATE)  # So that none of a frame waits to be measured.
_LIVE_HOPS_PER_BLOCK = 5
_LIVE_FFT_SIZE = 2**13
_LOOKAHEAD = (2 * _REACH_CELLS + 4) * _CELL  # All that the limiter's gain for a sample depends on, to either side.
_SPEECH_LUFS = -50.0  # What is fainter, before a piece's first word, is not taken for a quiet voice.
# So much sound counts for as much as what was expected. A quiet start may be only a breath or a consonant.
_LOUDER_SECONDS, _QUIETER_SECONDS = 0.05, 0.15

_Values = NDArray[np.float64]


def integrated_loudness(samples: Samples, *, channels: int = 2) -> float:
    """In LUFS, of [n, 1] or [n, 2], or -inf for silence. Under 0.4 s counts as one block.

    `channels` is how many it will be heard in: a meter reads the same sound 3 LU lower in one than in two.
    """
    energies = _hop_energies(_mixed(samples, channels))
    if len(samples) < _HOPS_PER_BLOCK * _HOP:
        powers = np.array([energies.sum() / max(len(samples), 1)])
    else:
        blocks = sliding_window_view(energies[: len(samples) // _HOP], _HOPS_PER_BLOCK)
        powers = blocks.sum(axis=1) / (_HOPS_PER_BLOCK * _HOP)
    return _lufs(_gated(powers))


def true_peak_db(samples: Samples) -> float:
    """The highest value of the wave that [n, channels] stands for, between its samples too, in dBFS."""
    peak = _cell_peaks(samples).max(initial=0)
    return float(20 * np.log10(peak)) if peak else -np.inf


def level(samples: Samples, target_lufs: float, *, channels: int = 2) -> Samples:
    """One piece, [n, 2], at the target loudness, with peaks under `CEILING_DB`. Silence is returned as it is.

    The gain is constant, except around peaks that would pass the ceiling. A target so loud that it would take more
    than 12 dB of further gain to make up for those is not reached.
    """
    measured = integrated_loudness(samples, channels=channels)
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
        previous_lu, shortfall_lu = shortfall_lu, target_lufs - integrated_loudness(levelled, channels=channels)
        if abs(shortfall_lu) < _TOLERANCE_LU or gain_db >= max_gain_db:
            break
        # The more is limited, the less loudness a decibel of gain buys.
        slope = float(np.clip((previous_lu - shortfall_lu) / step_db, 0.1, 1)) if step_db else 1.0
    return levelled


def limit(samples: Samples, gain_db: float, ceiling_db: float) -> Samples:
    """[n, channels] with a constant gain, which dips smoothly around each true peak that would pass the ceiling."""
    return _limited(samples, _cell_peaks(samples), 10 ** (gain_db / 20), ceiling_db)


class Leveller:
    """Levels one piece as it arrives, and holds back 24 ms for its peaks. The chunks' sizes change no sample.

    The gain follows the piece's loudness so far. That is little to go on at first, so it begins from `expected_lufs`.

    Attributes:
        estimated_lufs: The loudness for which the latest gain was set.
    """

    def __init__(self, target_lufs: float, expected_lufs: float, *, channels: int = 2) -> None:
        self.estimated_lufs = self._expected_lufs = expected_lufs
        self._target_lufs, self._channels = target_lufs, channels
        self._samples = np.zeros((_LIVE_FFT_SIZE - _LIVE_HOP, 2), np.float32)  # The filter's history, then the rest.
        self._hop_powers: list[float] = []
        self._cell_gains = np.zeros(0)
        self._held = 0

    def process(self, samples: Samples) -> Samples:
        """The output that is settled so far."""
        self._samples, parts = np.concatenate([self._samples, samples]), [samples[:0]]
        while len(self._samples) >= _LIVE_FFT_SIZE:
            window, self._samples = self._samples[:_LIVE_FFT_SIZE], self._samples[_LIVE_HOP:]
            self._measure(window)
            parts.append(self._levelled(window))
        settled = np.concatenate(parts)
        self._held += len(samples) - len(settled)
        return settled

    def finish(self) -> Samples:
        """What is still held."""
        held = self._held
        return self.process(np.zeros((_LIVE_HOP + _LOOKAHEAD, 2), np.float32))[:held]

    def _measure(self, window: Samples) -> None:
        weighted = _k_weighted(_mixed(window, self._channels).T.astype(np.float64, order="C"))
        power = float(np.square(weighted[:, -_LIVE_HOP:]).sum()) / _LIVE_HOP
        if not self._hop_powers and power < _power(_SPEECH_LUFS):
            return
        self._hop_powers.append(power)
        hops = min(len(self._hop_powers), _LIVE_HOPS_PER_BLOCK)
        blocks = _gated(np.convolve(self._hop_powers, np.full(hops, 1 / hops), "valid"))
        lufs, seconds = _lufs(blocks), (len(blocks) + hops - 1) * FRAME_SECONDS
        share = 1 / (1 + ((_LOUDER_SECONDS if lufs > self._expected_lufs else _QUIETER_SECONDS) / seconds) ** 2)
        self.estimated_lufs = share * lufs + (1 - share) * self._expected_lufs

    def _levelled(self, window: Samples) -> Samples:
        """The hop that ends `_LOOKAHEAD` before the end of `window`, but for what comes before the piece's start."""
        gain = 10 ** (min(self._target_lufs - self.estimated_lufs, MAX_GAIN_DB) / 20)
        is_first, kept_cells = not len(self._cell_gains), 2 * _LOOKAHEAD // _CELL
        earlier = np.full(kept_cells, gain) if is_first else self._cell_gains[-kept_cells:]
        self._cell_gains = np.concatenate([earlier, np.linspace(earlier[-1], gain, _LIVE_HOP // _CELL)])
        sound = window[-_LIVE_HOP - 2 * _LOOKAHEAD :]
        return _limited(sound, _cell_peaks(sound), self._cell_gains)[(1 + is_first) * _LOOKAHEAD : -_LOOKAHEAD]


def _mixed(samples: Samples, channels: int) -> Samples:
    return (samples[:, :1] + samples[:, -1:]) / 2 if channels == 1 else samples


def _power(lufs: float) -> float:
    return 10 ** ((lufs - _OFFSET_LU) / 10)


def _gated(powers: _Values) -> _Values:
    """The blocks that count: not silence, nor what is far quieter than the rest."""
    powers = powers[powers > _power(_ABSOLUTE_GATE_LUFS)]
    return powers[powers > powers.mean() * 10 ** (_RELATIVE_GATE_LU / 10)] if len(powers) else powers


def _lufs(powers: _Values) -> float:
    return float(_OFFSET_LU + 10 * np.log10(powers.mean())) if len(powers) else -np.inf


def _hop_energies(samples: Samples) -> _Values:
    """The K-weighted energy of each tenth of a second, over all channels. The filter is applied by overlap-save."""
    history = _FFT_SIZE - _FFT_STEP
    energies = [np.zeros(0)]
    for start in range(0, len(samples), _FFT_STEP):
        block = np.zeros((samples.shape[1], _FFT_SIZE))
        known = samples[max(0, start - history) : start + _FFT_STEP].T
        first = max(0, history - start)
        block[:, first : first + known.shape[1]] = known
        weighted = _k_weighted(block)[:, history:]
        energies.append(np.square(weighted).sum(axis=0).reshape(-1, _HOP).sum(axis=1))
    return np.concatenate(energies)


def _k_weighted(block: _Values) -> _Values:
    """Of [channels, n]. The end wraps round into the start, which is therefore not to be used."""
    return np.fft.irfft(np.fft.rfft(block) * _k_response(block.shape[1]))


@cache
def _k_response(size: int) -> NDArray[np.complex128]:
    shelf, high_pass = (np.fft.rfft(top, size) / np.fft.rfft(bottom, size) for top, bottom in _K_WEIGHTING)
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
            taps = (np.sinc(offsets) * np.cos(np.pi * offsets / _INTERPOLATOR_TAPS) ** 2).astype(np.float32)
            between = np.zeros_like(highest)
            for tap in range(0, _INTERPOLATOR_TAPS, _QUICK_TAPS):
                between += np.correlate(padded[tap : tap + len(samples) + _QUICK_TAPS - 1], taps[tap:][:_QUICK_TAPS])
            np.maximum(highest, np.abs(between, out=between), out=highest)
    return np.asarray(peaks.reshape(-1, _CELL).max(axis=1))


def _limited(samples: Samples, peaks: Samples, gain: float | _Values, ceiling_db: float = CEILING_DB) -> Samples:
    """`samples` times `gain`, or each cell's own, which dips smoothly around each peak that would pass the ceiling."""
    allowed = np.minimum(gain, 10 ** (ceiling_db / 20) / np.maximum(peaks, 1e-9, dtype=np.float64))
    if allowed.min() == np.max(gain):
        return samples * np.float32(allowed[0])
    # Every value that is averaged is a minimum over a span that holds the peak and both its neighbours,
    # so neither the average nor the line between two averages is too high there.
    span = _REACH_CELLS + 1
    lowest = sliding_window_view(np.pad(allowed, span + _REACH_CELLS, "edge"), 2 * span + 1).min(axis=1)
    window = np.hanning(2 * _REACH_CELLS + 3)[1:-1]
    smooth = np.convolve(lowest, window / window.sum(), "valid")
    gains = np.interp(np.arange(len(samples)), (np.arange(len(smooth)) + 0.5) * _CELL, smooth)
    return np.asarray(samples * gains.astype(np.float32)[:, None])
