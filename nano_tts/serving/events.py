"""What a session gives its reader, besides each `Chunk` of sound and the `Encoded` bytes of another server."""

from collections.abc import Iterator
from dataclasses import dataclass

from nano_tts.engines.job import Encoded, Job
from nano_tts.serving.report import Report
from nano_tts.speech import Chunk, SpokenPiece


@dataclass(frozen=True)
class PieceStart:
    """The first sound of `job` comes next."""

    job: Job


@dataclass(frozen=True)
class PieceEnd:
    """The sound of `job`, which has just been given, runs from `start` to `end` seconds."""

    job: Job
    start: float
    end: float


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


Event = Chunk | Encoded | PieceStart | PieceEnd | SpokenPiece | SentenceStart | SentenceEnd | Done
Events = Iterator[Event | None]
"""It never blocks: None says that the next event is not ready."""
