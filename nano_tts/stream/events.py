"""What a session gives its reader, besides each `Chunk` of sound and the `Encoded` bytes of another server."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nano_tts.engines.job import Encoded
from nano_tts.engines.segment import Segment
from nano_tts.listening import Word
from nano_tts.speech import Chunk
from nano_tts.stream.report import Report


@dataclass(frozen=True)
class SegmentEnd:
    """The sound of `segment`, which has just been given, runs from `start` to `end` seconds."""

    segment: Segment
    start: float
    end: float
    codes: list[NDArray[np.int64]]
    doubt: str | None = None


@dataclass(frozen=True)
class Words:
    """With `word_timestamps`, one follows each `SegmentEnd`, in order, though later sound may come between the two.

    The times are on the same clock as the segment's. `words` is None if it could not be listened to.
    """

    of: SegmentEnd
    words: tuple[Word, ...] | None


@dataclass(frozen=True)
class SentenceStart:
    """Where text is sent on a sentence at a time, each has a report of its own, and can fail alone."""

    text: str
    report: Report


@dataclass(frozen=True)
class SentenceEnd:
    error: Exception | None = None


class Done:
    """All has been given, or the session was cancelled."""


Event = Chunk | Encoded | SegmentEnd | Words | SentenceStart | SentenceEnd | Done
