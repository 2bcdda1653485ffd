"""Who speaks each quotation, from all the clues around it and from the way that people take turns.

It is a hidden Markov model, whose state is who speaks and to whom. Its odds are fixed, and nothing is trained.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Odds = NDArray[np.float64]
STRANGERS = 2  # The first places, each of which may be several people.


@dataclass(frozen=True)
class Link:
    """The odds of who speaks next, and to whom, given who spoke last."""

    goes_on: float = 0  # The same speaker, to the same listener.
    turns: float = 0  # The same speaker, to another.
    replies: float = 0  # The listener, to the speaker.
    passes_on: float = 0  # The listener, to another.
    joins: float = 0  # Another, to the speaker or to the listener.
    begins: float = 0  # Two others.


@dataclass(frozen=True)
class Step:
    """One quotation. Each array has a place for each person."""

    link: Link  # From the quotation before.
    presence: Odds  # How likely each is to be the "another" of a link.
    speaker: Odds
    listener: Odds


def speaker_probabilities(steps: Sequence[Step]) -> list[Odds]:
    """For each step, given all of them."""
    if not steps:
        return []
    size = len(steps[0].presence)
    apart = 1 - np.diag(np.arange(size) >= STRANGERS)  # Nobody is their own listener.
    state, forward = apart / apart.sum(), []
    for step in steps:
        state = _next(state, step) * np.outer(step.speaker, step.listener) * apart
        forward.append(state := state / state.sum())
    future, found = np.ones((size, size)), []
    for step, past in zip(reversed(steps), reversed(forward), strict=True):
        speakers = (past * future).sum(axis=1)
        found.append(speakers / speakers.sum())
        future = _previous(future * np.outer(step.speaker, step.listener) * apart, step)
        future /= future.max()
    return found[::-1]


def _next(state: Odds, step: Step) -> Odds:
    link, other = step.link, step.presence
    speakers, listeners = state.sum(axis=1), state.sum(axis=0)
    stays = link.turns * speakers + link.passes_on * listeners + link.begins * other
    joined = link.joins * (2 * speakers + listeners) / 3
    changed = np.outer(stays, other) + np.outer(other, joined)
    return np.asarray(link.goes_on * state + link.replies * state.T + changed)


def _previous(future: Odds, step: Step) -> Odds:
    """The transpose of `_next`."""
    link, other = step.link, step.presence
    speaking, hearing = future @ other, link.joins * (other @ future) / 3
    speakers, listeners = link.turns * speaking + 2 * hearing, link.passes_on * speaking + hearing
    either = speakers[:, None] + listeners + link.begins * float(other @ speaking)
    return np.asarray(link.goes_on * future + link.replies * future.T + either)
