"""The part of a recording that a user chose, and reading no more than that."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real

import numpy as np

from nano_tts.audio.decoding import ClipSource, bad_clip, open_track
from nano_tts.audio.samples import SAMPLE_RATE, Samples
from nano_tts.errors import InvalidRequest

ADVISED_MAX_SECONDS = 15
CURE = f"Use 3 to {ADVISED_MAX_SECONDS} seconds of one person speaking."
_MAX_VALUE_SECONDS = 1_000_000


@dataclass(frozen=True)
class Part:
    """`ref_start` and `ref_duration`, in seconds. It is false if neither is given."""

    start: float | None = None
    duration: float | None = None

    def __post_init__(self) -> None:
        for param, value in (("ref_start", self.start), ("ref_duration", self.duration)):
            if value is not None and not (isinstance(value, Real) and 0 <= value <= _MAX_VALUE_SECONDS):
                message = f"{param} should be a number of seconds, from 0 to {_MAX_VALUE_SECONDS:,}."
                raise InvalidRequest(message, param=param)

    def __bool__(self) -> bool:
        return self.start is not None or self.duration is not None

    @property
    def first_sample(self) -> int:
        return round((self.start or 0) * SAMPLE_RATE)

    @property
    def end_sample(self) -> int | None:
        return None if self.duration is None else self.first_sample + round(self.duration * SAMPLE_RATE)

    @property
    def param(self) -> str:
        """The option to blame for it."""
        return "ref_duration" if self.start is None else "ref_start"

    def check_duration(self, least: float, most: float) -> None:
        if self.duration is not None and not least <= self.duration <= most:
            fault = "short" if self.duration < least else "long"
            message = f"A part of {self.duration:g} s is too {fault}: ref_duration can be {least:g} to {most:g}. {CURE}"
            raise InvalidRequest(message, param="ref_duration")

    def refusal(self, fault: str, cure: str = CURE) -> InvalidRequest:
        """The error for a `fault` of what was read, such as "is silent". `cure` is for when that is the whole clip."""
        if not self:
            return bad_clip(f"The clip {fault}. {cure}")
        end = "on" if self.end_sample is None else f"to {self.end_sample / SAMPLE_RATE:g} s"
        message = f"The part of the clip from {self.start or 0:g} s {end} {fault}."
        return InvalidRequest(f"{message} Choose another part, with ref_start and ref_duration.", param=self.param)


WHOLE = Part()


class Tape:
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
def open_tape(source: ClipSource, start: int = 0, end: int | None = None) -> Iterator[Tape]:
    """The recording between two of its samples."""
    with open_track(source) as track:
        yield Tape(track.blocks(start), None if end is None else end - start)


def nothing_there(source: ClipSource, part: Part) -> InvalidRequest:
    """The error for a part that has no samples."""
    with open_track(source) as track:
        seconds = track.seconds() if part.start else 0
    if not seconds:
        return bad_clip(f"The clip is empty: it has no samples. {CURE}")
    message = f"ref_start is {part.start:g} s, past the end of the clip, which is {seconds:.1f} s long. Start earlier."
    return InvalidRequest(message, param="ref_start")
