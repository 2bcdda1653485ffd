"""A whole recording at a glance, in bounded time: its length, its waveform, and its best part to clone."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from nano_tts.audio.clips.decoding import ClipSource, open_track
from nano_tts.audio.clips.excerpts import voice_in_both_channels
from nano_tts.audio.clips.parts import ADVISED_MAX_SECONDS, Part
from nano_tts.audio.clips.reading import SampleReader
from nano_tts.audio.clips.voice_activity import LIKELY, STEP, probabilities
from nano_tts.audio.samples import SAMPLE_RATE, Samples
from nano_tts.errors import InvalidRequest

_Values = NDArray[np.float32]

PEAKS = 600
MIN_PROPOSED_SECONDS = 5
# Up to this length all is decoded. Of a longer recording, no more than this is, from places spread evenly over it.
WHOLE_SECONDS = 300

_MAX_CPU_SECONDS = 5
_EXCERPT_SAMPLES = SAMPLE_RATE // 4
_PEAK_SAMPLES = SAMPLE_RATE // 200
_PASSAGE_SAMPLES = 960 * STEP  # About 30 s.
_PASSAGES = 10
_STEP_SECONDS = STEP / SAMPLE_RATE
_SECOND_STEPS = 31
_PAUSE_STEPS = 5
_MARGIN_STEPS = 4
_CLEAN_DECIBELS = 45  # Between syllables and the gaps around them. Noise, music and echo all fill those gaps.
_FAINTEST_RMS = 1e-4
_MIN_SPEECH_SHARE = 0.3
# A part's score is the mean merit of its steps, from 0 to 1, less these.
_BEST_SECONDS = 10
_COST_PER_SECOND_OFF = 0.01
_COST_OF_NO_PAUSE = 0.2


@dataclass(frozen=True)
class Waveform:
    """`peaks` lie evenly over a recording of `seconds`, and the highest is 1."""

    seconds: float
    peaks: list[float]


def waveform(source: ClipSource) -> Waveform:
    """The outline of a recording. What cannot be decoded is flat."""
    seconds, found = _length(source), []
    with suppress(InvalidRequest), open_track(source) as track:
        if seconds > WHOLE_SECONDS:
            for start in _while_in_time(round(index * seconds * SAMPLE_RATE / PEAKS) for index in range(PEAKS)):
                excerpt = SampleReader(track.blocks(start)).read(_EXCERPT_SAMPLES)
                found.append(_peaks(excerpt).max(initial=0, keepdims=True))
        else:
            reader = SampleReader(track.blocks(), WHOLE_SECONDS * SAMPLE_RATE)
            while not reader.ended:
                found.append(_peaks(reader.read(SAMPLE_RATE, exactly=True)))
            seconds = reader.position / SAMPLE_RATE
    count = PEAKS if seconds > WHOLE_SECONDS else max(1, round(seconds * SAMPLE_RATE) // _PEAK_SAMPLES)
    peaks = np.concatenate([*found, np.zeros(count)])[:count]
    peaks = np.maximum.reduceat(peaks, np.linspace(0, count, min(count, PEAKS), endpoint=False, dtype=int))
    return Waveform(seconds, (peaks / (peaks.max() or 1)).round(3).tolist())


def best_part(source: ClipSource) -> Part | None:
    """5 to 15 s of dense, clean, unclipped speech that begins and ends at a pause, or None if there is no speech."""
    candidates = [best for stretch in _stretches(source) if (best := stretch.best_part())]
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


@dataclass(frozen=True, eq=False)
class _Stretch:
    """What was measured in each `STEP` from sample `start` on. `ends` says whether the recording ends with it."""

    start: int
    ends: bool
    speech: _Values
    level: _Values
    peak: _Values
    flatness: _Values

    def best_part(self) -> tuple[float, Part] | None:
        loud = _nearby(self.level).max(axis=1).clip(_FAINTEST_RMS)
        depth = 20 * np.log10(loud / _nearby(self.level).min(axis=1).clip(_FAINTEST_RMS))
        # Sound that was clipped and then turned down no longer reaches full scale, but its tops are still flat.
        clipped = (self.peak >= 0.99) | ((self.flatness > 0.05) & (self.peak > 0.9 * _nearby(self.peak).max(axis=1)))
        is_speech = self.speech > LIKELY
        merit = is_speech * (depth / _CLEAN_DECIBELS).clip(0.1, 1) / (1 + 20 * _nearby(clipped).mean(axis=1))

        starts, ends, costs = self._cuts(~is_speech | (self.level < loud / 20))
        seconds = (ends - starts[:, None]) * _STEP_SECONDS
        first, last = np.nonzero((seconds >= MIN_PROPOSED_SECONDS) & (seconds <= ADVISED_MAX_SECONDS))
        starts, ends, seconds = starts[first], ends[last], seconds[first, last]
        scores = _means(merit, starts, ends) - costs[first] - costs[last]
        scores -= _COST_PER_SECOND_OFF * np.abs(seconds - _BEST_SECONDS)
        spoken = np.flatnonzero(_means(is_speech, starts, ends) >= _MIN_SPEECH_SHARE)
        if not len(spoken):
            return None
        best = spoken[scores[spoken].argmax()]
        start = (self.start + int(starts[best]) * STEP) / SAMPLE_RATE
        return float(scores[best]), Part(round(start, 3), round(float(seconds[best]), 3))

    def _cuts(self, quiet: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
        """For each place to cut: the step at which a part may start, the one at which one may end, and the cost."""
        count, cuts = len(quiet), []
        for first, stop in np.flatnonzero(np.diff(quiet, prepend=False, append=False)).reshape(-1, 2):
            if stop - first >= _PAUSE_STEPS:
                margin = min(_MARGIN_STEPS, (stop - first) // 2)
                cuts.append((stop - margin, first + margin, 0.0))
        cuts += [(edge, edge, 0.0) for edge, is_real in ((0, not self.start), (count, self.ends)) if is_real]
        # Some people never pause.
        for second in range(0, count, _SECOND_STEPS):
            dip = second + int(self.level[second : second + _SECOND_STEPS].argmin())
            cuts.append((dip, dip, _COST_OF_NO_PAUSE))
        starts, ends, costs = map(np.array, zip(*cuts, strict=True))
        return starts, ends, costs


def _stretches(source: ClipSource) -> Iterator[_Stretch]:
    spare = round(_length(source) * SAMPLE_RATE) - _PASSAGES * _PASSAGE_SAMPLES
    if spare <= 0:
        yield from _measured(source, [0], _PASSAGES)
    else:
        starts = [index * _PASSAGE_SAMPLES + index * spare // (_PASSAGES - 1) for index in range(_PASSAGES)]
        yield from _measured(source, starts, 1)


def _measured(source: ClipSource, starts: list[int], passages: int) -> Iterator[_Stretch]:
    """So many passages from each of `starts`, or all up to any damage."""
    with suppress(InvalidRequest), open_track(source) as track:
        for start in _while_in_time(starts):
            reader, measures = SampleReader(track.blocks(start)), list[_Values]()
            with suppress(InvalidRequest):
                while len(measures) < passages and len(samples := reader.read(_PASSAGE_SAMPLES, exactly=True)) >= STEP:
                    measures.append(_measure(voice_in_both_channels(samples)[0]))
            if measures:
                yield _Stretch(start, reader.ended, *np.concatenate(measures, axis=1))


def _measure(samples: Samples) -> _Values:
    """For each step of [n, 2]: the probability of speech, the RMS, the peak, and the share of samples at that peak."""
    steps = np.ascontiguousarray(samples[: len(samples) // STEP * STEP, 0]).reshape(-1, STEP)
    sizes = np.abs(steps)
    peak = sizes.max(axis=1)
    flatness = (sizes > 0.98 * peak[:, None]).mean(axis=1)
    return np.array([probabilities(samples), steps.std(axis=1), peak, flatness], np.float32)


def _while_in_time(starts: Iterable[int]) -> Iterator[int]:
    """Decoding has bounds of its own, but in a damaged file FFmpeg may search all of it for every one of `starts`."""
    deadline = time.thread_time() + _MAX_CPU_SECONDS
    return takewhile(lambda _: time.thread_time() < deadline, starts)


def _length(source: ClipSource) -> float:
    with suppress(InvalidRequest), open_track(source) as track:
        return track.seconds()
    return 0.0


def _peaks(samples: Samples) -> _Values:
    """The peak of each 5 ms of [n, channels], about the mean, so that a DC offset is not drawn."""
    count = len(samples) // _PEAK_SAMPLES
    waves = np.ascontiguousarray(samples[: count * _PEAK_SAMPLES].T).reshape(samples.shape[1], count, _PEAK_SAMPLES)
    return np.asarray(np.abs(waves - waves.mean(axis=(1, 2), keepdims=True) if count else waves).max(axis=(0, 2)))


def _nearby(values: NDArray[np.generic]) -> _Values:
    """For each step, the values within a second of it: [steps, 63]."""
    return sliding_window_view(np.pad(values.astype(np.float32), _SECOND_STEPS, "edge"), 2 * _SECOND_STEPS + 1)


def _means(values: NDArray[np.generic], starts: NDArray[np.intp], ends: NDArray[np.intp]) -> NDArray[np.float64]:
    sums = np.concatenate([[0], np.cumsum(values, dtype=np.float64)])
    return np.asarray((sums[ends] - sums[starts]) / (ends - starts))
