"""Reading a stretch of a recording by length, and no more of it than that."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from nano_tts.audio.clips.decoding import ClipSource, bad_clip, open_track
from nano_tts.audio.clips.parts import CURE, Part
from nano_tts.audio.samples import Samples
from nano_tts.errors import InvalidRequest


class SampleReader:
    """Reads blocks by length, up to `limit` samples in all, and refuses samples that are not sound."""

    def __init__(self, blocks: Iterator[Samples], limit: int | None = None) -> None:
        self._blocks = blocks
        self._limit = limit
        self._rest = np.zeros((0, 1), np.float32)
        self.position = 0
        self.ended = False

    def read(self, count: int, *, exactly: bool = False) -> Samples:
        """`count` more samples, or fewer at the end. Unless `exactly`, up to a block over."""
        blocks, length = [self._rest], len(self._rest)
        room = None if self._limit is None else self._limit - self.position
        while length < count and (room is None or length < room):
            if (block := next(self._blocks, None)) is None:
                self.ended = True
                break
            blocks.append(block)
            length += len(block)
        samples = np.concatenate([block for block in blocks if len(block)] or blocks)[:room]
        taken = count if exactly else len(samples)
        samples, self._rest = samples[:taken], samples[taken:].copy()
        self.position += len(samples)
        self.ended |= self.position == self._limit
        # Some tools write floats at the scale of 32-bit integers. Anything beyond that is noise from a bug.
        if not np.abs(samples).max(initial=0) <= 2**32:
            raise bad_clip("The clip has samples that are not finite numbers (NaN or infinity). Export it again.")
        return samples


@contextmanager
def open_reader(source: ClipSource, start: int = 0, end: int | None = None) -> Iterator[SampleReader]:
    """The recording between two of its samples."""
    with open_track(source) as track:
        yield SampleReader(track.blocks(start), None if end is None else end - start)


def nothing_there(source: ClipSource, part: Part) -> InvalidRequest:
    """The error for a part that has no samples."""
    with open_track(source) as track:
        seconds = track.seconds() if part.start else 0
    if not seconds:
        return bad_clip(f"The clip is empty: it has no samples. {CURE}")
    message = f"ref_start is {part.start:g} s, past the end of the clip, which is {seconds:.1f} s long. Start earlier."
    return InvalidRequest(message, param="ref_start")
