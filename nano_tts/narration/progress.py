"""How far a narration has got, and how long the rest should take."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

# The pace is that of the last minute, since what was kept goes by far faster than what must be spoken.
_WINDOW_SECONDS = 60.0
_SAMPLE_SECONDS = 0.5


@dataclass(frozen=True)
class Progress:
    """In characters of the text. `total` is None for text that is still arriving, and `seconds_left` until known."""

    done: int
    total: int | None
    seconds_left: float | None


class Meter:
    """It reports at once, which says that the engine is ready, and then whenever more is done."""

    def __init__(self, total: int | None, report: Callable[[Progress], None] | None) -> None:
        self._total = total
        self._report = report or (lambda _: None)
        self._done = 0
        self._samples = deque([(time.monotonic(), 0)])
        self._report(Progress(0, total, None))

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
        self._report(Progress(done, self._total, left))

    def advance(self, characters: int) -> None:
        self.reach(self._done + characters)
