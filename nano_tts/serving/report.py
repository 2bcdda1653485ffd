"""How a request is going, and the line that is logged when it ends."""

import logging
import time
from dataclasses import dataclass, field
from typing import Literal

from nano_tts.engines.piece import PieceSpec
from nano_tts.speech import Word

log = logging.getLogger("nano_tts.requests")

Outcome = Literal["done", "truncated", "cancelled", "failed"]
MAX_NOTICES = 100


@dataclass
class Mark:
    """Where a sentence is in the typed text, and in the sound so far. It keeps no hold on its piece's clip."""

    text: str
    span: tuple[int, int]
    voice: str | None
    language: str
    start: float
    end: float


@dataclass
class Report:
    """Progress, timings and notices. Times count from the call that started the request."""

    started_at: float = field(default_factory=time.perf_counter)
    notices: list[str] = field(default_factory=list)
    truncated: bool = False
    characters_spoken: int = 0
    pieces_spoken: int = 0
    audio_seconds: float = 0.0
    first_sound_seconds: float | None = None
    elapsed_seconds: float = 0.0
    outcome: Outcome | None = None
    queue_seconds: float = 0.0
    prefill_seconds: float = 0.0
    words: list[Word] | None = field(default=None, repr=False)  # None until a piece has been timed.
    marks: list[Mark] = field(default_factory=list, repr=False)  # Only with `by_sentence`.

    @property
    def rtf(self) -> float | None:
        """Seconds taken per second of sound."""
        return self.elapsed_seconds / self.audio_seconds if self.audio_seconds else None

    def notice(self, message: str) -> None:
        if message not in self.notices and len(self.notices) < MAX_NOTICES:
            self.notices.append(message)

    def add_sound(self, seconds: float) -> None:
        self.elapsed_seconds = time.perf_counter() - self.started_at
        self.audio_seconds += seconds
        if self.first_sound_seconds is None:
            self.first_sound_seconds = self.elapsed_seconds

    def add_words(self, words: tuple[Word, ...]) -> None:
        self.words = self.words or []
        self.words += words

    def mark(self, piece: PieceSpec, start: float) -> None:
        """Note that the sound of `piece` has run from `start` until now."""
        if not self.marks or self.marks[-1].start != start:
            self.marks.append(Mark(piece.source, piece.span, piece.voice.name, piece.language, start, start))
        self.marks[-1].end = self.audio_seconds

    def end(self, outcome: Outcome) -> None:
        """Only the first ending counts."""
        if self.outcome:
            return
        self.outcome = "truncated" if outcome == "done" and self.truncated else outcome
        self.elapsed_seconds = time.perf_counter() - self.started_at
        log.info(
            "%s: queue %.0f ms, prefill %.0f ms, first sound %s, %.2f s of audio, RTF %s",
            self.outcome,
            self.queue_seconds * 1000,
            self.prefill_seconds * 1000,
            "none" if self.first_sound_seconds is None else f"{self.first_sound_seconds * 1000:.0f} ms",
            self.audio_seconds,
            "none" if self.rtf is None else f"{self.rtf:.2f}",
        )
