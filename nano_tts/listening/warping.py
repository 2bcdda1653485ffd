"""From where Whisper's decoder looked to the frames of each token, by dynamic time warping."""

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.floating]
Frames = NDArray[np.int64]

_PAUSE_FRAMES = 6
_MAX_TAIL_FRAMES = 12


def by_share(attention: Scores) -> Scores:
    """`[tokens, frames]` from `[heads, tokens, frames]`: how far each frame is one token's alone. It times best."""
    mean = attention.mean(axis=0)
    return np.asarray(mean / (np.linalg.norm(mean, axis=0) + 1e-12) - 1)


def by_contrast(attention: Scores) -> Scores:
    """The same with every head counting alike, which leaves the least room to a word that is not there."""
    shares = attention / (attention.sum(axis=2, keepdims=True) + 1e-12)
    standard = (shares - shares.mean(axis=1, keepdims=True)) / (shares.std(axis=1, keepdims=True) + 1e-9)
    mean = standard.mean(axis=0)
    return np.asarray(mean - mean.max())


def boundaries(scores: Scores) -> Frames:
    """The frame at which each token begins, and then the number of frames, on the best path from corner to corner."""
    _, steps = _warp(scores)
    frame, starts = scores.shape[1] - 1, []
    for entered_at, is_diagonal in reversed(steps):
        starts.append(frame := entered_at[frame])
        frame -= is_diagonal[frame]
    return np.array([0, *reversed(starts), scores.shape[1]])


def tokens_reached(scores: Scores) -> int:
    """How many of the tokens the sound gets through, where the text goes on for longer."""
    return int(np.argmax(_warp(scores)[0])) + 1


def sounding_part(is_sounding: NDArray[np.bool_], start: int, end: int) -> tuple[int, int]:
    """A word's frames without the silence around it, or the tail of the last word that stands before a pause."""
    sounding = np.flatnonzero(is_sounding[start:end])
    if not len(sounding):
        return start, end
    pauses = np.flatnonzero(np.diff(sounding) > _PAUSE_FRAMES)
    if len(pauses) and pauses[0] < min(len(sounding) / 2, _MAX_TAIL_FRAMES):
        sounding = sounding[pauses[0] + 1 :]
    return start + int(sounding[0]), start + int(sounding[-1]) + 1


def _warp(scores: Scores) -> tuple[list[float], list[tuple[Frames, NDArray[np.bool_]]]]:
    """The best total that ends on the last frame in each token, and for each later token, the way back from it."""
    sums, frames = np.cumsum(scores, axis=1, dtype=np.float64), np.arange(scores.shape[1])
    best, totals, steps = sums[0], [sums[0, -1]], []
    for row, row_sums in zip(scores[1:], sums[1:], strict=True):
        # A running maximum over where the path comes into this row stands in for a loop over its frames.
        diagonal = np.r_[-np.inf, best[:-1]]
        entering = np.maximum(best, diagonal) - (row_sums - row)
        so_far = np.maximum.accumulate(entering)
        steps.append((np.maximum.accumulate(np.where(entering == so_far, frames, 0)), diagonal > best))
        best = so_far + row_sums
        totals.append(best[-1])
    return totals, steps
