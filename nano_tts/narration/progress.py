"""What has come of a narration, how far it has got, and how long the rest should take."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from nano_tts.audio.output.acx import Figures
from nano_tts.errors import NanoTTSError
from nano_tts.speech import SpokenPiece

# The pace is that of the last minute, since what was kept goes by far faster than what must be spoken.
_WINDOW_SECONDS = 60.0
_SAMPLE_SECONDS = 0.5


@dataclass(frozen=True)
class SpokenChapter:
    """Its times are seconds in `file`, which is None for a pipe."""

    number: int
    title: str
    file: Path | None
    start: float
    end: float


@dataclass(frozen=True)
class PlacedPiece(SpokenPiece):
    """A piece of a work, timed in its `file`.

    Attributes:
        number: Its chapter's, line's or cue's.
        retake: What to give as `retake` to have it spoken anew, or None if another take would be the same.
    """

    number: int = 1
    file: Path | None = None
    retake: str | None = None


@dataclass
class Narration:
    """What was written, and what the user should be told.

    Attributes:
        files: All that the work now consists of, captions included.
        seed: None where each line or cue drew its own.
        pieces_spoken, pieces_reused: How many were made in this run, and how many were kept from an earlier one.
        doubtful, doubtful_list: The pieces that still seem wrong after their retakes, and the file that lists them.
        retaken: The pieces that `retake` named.
        restore: If this run replaced takes, what to give as `restore` to have those back.
        figures: Of each mastered file, as measured from it.
        lines_spoken, lines_unchanged, failures: Of a batch. A line that fails does not stop the rest.
    """

    files: list[Path] = field(default_factory=list)
    seconds: float = 0.0
    voice: str | None = None
    seed: int | None = None
    truncated: bool = False
    notices: list[str] = field(default_factory=list)
    pieces_spoken: int = 0
    pieces_reused: int = 0
    chapters: list[SpokenChapter] = field(default_factory=list)
    doubtful: list[PlacedPiece] = field(default_factory=list)
    doubtful_list: Path | None = None
    retaken: list[PlacedPiece] = field(default_factory=list)
    restore: int | None = None
    figures: dict[Path, Figures] = field(default_factory=dict)
    lines_spoken: int = 0
    lines_unchanged: int = 0
    failures: dict[int, NanoTTSError] = field(default_factory=dict)


@dataclass(frozen=True)
class Progress:
    """In characters of the text. `total` is None for text that is still arriving, and `seconds_left` until known.

    `notices` and `failures` are those of the `Narration` that are new since the last report.
    """

    done: int
    total: int | None
    seconds_left: float | None
    notices: list[str]
    failures: dict[int, NanoTTSError]


class ProgressMeter:
    """It reports at once, which says that the engine is ready, and then whenever more is done."""

    def __init__(self, total: int | None, narration: Narration, report: Callable[[Progress], None]) -> None:
        self._total = total
        self._narration = narration
        self._report = report
        self._done = self._notices_told = self._failures_told = 0
        self._samples = deque([(time.monotonic(), 0)])
        self._tell(None)

    def reach(self, done: int) -> None:
        if done <= self._done:
            return
        now, self._done = time.monotonic(), done
        while len(self._samples) > 1 and now - self._samples[1][0] >= _WINDOW_SECONDS:
            self._samples.popleft()
        then, earlier = self._samples[0]
        if now - self._samples[-1][0] >= _SAMPLE_SECONDS:
            self._samples.append((now, done))
        left = None if self._total is None else max(self._total - done, 0) * (now - then) / (done - earlier)
        self._tell(left)

    def advance(self, characters: int) -> None:
        self.reach(self._done + characters)

    def _tell(self, seconds_left: float | None) -> None:
        notices = self._narration.notices[self._notices_told :]
        failures = dict(islice(self._narration.failures.items(), self._failures_told, None))
        self._notices_told += len(notices)
        self._failures_told += len(failures)
        self._report(Progress(self._done, self._total, seconds_left, notices, failures))
