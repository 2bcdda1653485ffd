"""Good speech, spoilt in the ways that the model goes wrong. Cuts fall between words, by the CTC alignment."""

from collections.abc import Callable

import numpy as np

from nano_tts.audio import SAMPLE_RATE, Samples
from nano_tts.bench.hearing.corpus import Recording

Damage = Callable[[Recording, Recording, np.random.Generator], Samples]
"""Given a recording, and another in the same voice."""


def _cuts(recording: Recording) -> list[int]:
    starts, ends = recording.times.T
    between = np.maximum((ends[:-1] + starts[1:]) / 2, starts[1:] - 0.06)
    return [0, *(int(seconds * SAMPLE_RATE) for seconds in between), len(recording.samples)]


def _some_words(recording: Recording, random: np.random.Generator) -> tuple[int, int]:
    """Two to five words, anywhere."""
    cuts = _cuts(recording)
    count = int(random.integers(2, min(5, len(cuts) - 3) + 1))
    first = int(random.integers(len(cuts) - count))
    return cuts[first], cuts[first + count]


def missing(recording: Recording, other: Recording, random: np.random.Generator) -> Samples:
    start, end = _some_words(recording, random)
    return np.concatenate([recording.samples[:start], recording.samples[end:]])


def repeated(recording: Recording, other: Recording, random: np.random.Generator) -> Samples:
    start, end = _some_words(recording, random)
    return np.concatenate([recording.samples[:end], recording.samples[start:]])


def runs_on(recording: Recording, other: Recording, random: np.random.Generator) -> Samples:
    """One to three more seconds: of other words, or of babble, which is speech backwards."""
    more = other.samples[: int(random.uniform(1, 3) * SAMPLE_RATE)]
    return np.concatenate([recording.samples, more if random.random() < 0.5 else more[::-1]])


def cut_short(recording: Recording, other: Recording, random: np.random.Generator) -> Samples:
    """As by a cap, though the listener is not told so: it stops anywhere from half way to two words from the end."""
    cuts = _cuts(recording)
    return recording.samples[: int(random.uniform(min(cuts[-1] / 2, cuts[-3]), cuts[-3]))]


DAMAGES: tuple[Damage, ...] = (missing, repeated, runs_on, cut_short)
