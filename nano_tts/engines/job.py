"""One segment on its way to sound: where an engine puts what it makes, and a session takes it."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from contextvars import Context, copy_context
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import SAMPLE_RATE, Samples, TimeStretcher
from nano_tts.engines.segment import Segment
from nano_tts.errors import NanoTTSError
from nano_tts.listening import Word

# 5 ms: too short to hear as a fade, long enough that a join does not click.
FADE = np.linspace(0, 1, SAMPLE_RATE // 200, dtype=np.float32)[:, None]
MAX_UNREAD_SECONDS = 10.0
_MAX_UNREAD_PARTS = 256  # For compressed bytes, whose length in seconds is not known.
MAX_KEPT_SECONDS = 600  # Of one segment, held or waiting to be heard. Only another server can go on for so long.


@dataclass(frozen=True)
class Encoded:
    """Another server's bytes, to be passed on as they are. `seconds` is 0 where the format does not tell."""

    data: bytes
    seconds: float
    headers: Mapping[str, str]


@dataclass(eq=False)
class Caller:
    """What the jobs of one request share: the context in which it was made, and a way to say that there is news.

    Attributes:
        overhear: Is given a job that has just ended and `awaits_words`, to find them on another thread.
        first_take_failed: By each job's index, once that is known.
        earlier_failures: The same for the requests just before it, if it is a line or a cue of a larger work.
        deafness: Why nothing is being listened to, though that was asked for.
    """

    notify: Callable[[], None]
    context: Context = field(default_factory=copy_context)
    overhear: "Callable[[Job], None] | None" = None
    first_take_failed: dict[int, bool] = field(default_factory=dict)
    earlier_failures: Callable[[], list[bool | None]] = list
    deafness: str | None = None


class Job:
    """Its engine and its session share no lock: each field has one writer, and `unread` one thread at either end.

    Attributes:
        lead_seconds: How long the listener can play on, kept fresh while the job has a seat. Infinite if nobody is.
        is_opening: The listener has heard nothing yet.
        is_untimed: Its sound is `Encoded` in a format that does not tell its length.
        excuse: Why it made no sound, should the whole request make none.
        index: Its place among the request's jobs.
        to_hear: Its sound in mono, before any change of speed, if it is to be listened to.
        words: Timed from its own start. None if they were not asked for, could not be had, or it `awaits_words`.
        doubt: What still seems wrong with it, after any retakes.
    """

    def __init__(self, segment: Segment, caller: Caller, index: int = 0) -> None:
        self.segment = segment
        self.caller = caller
        self.index = index
        self._next: Job | None = None
        self.lead_seconds = math.inf
        self.is_opening = False
        self.is_cancelled = False

        self.unread: deque[Samples | Encoded] = deque()
        self.made_seconds = 0.0
        self.read_seconds = 0.0
        self.codes: list[NDArray[np.int64]] = []
        self.notices: list[str] = []
        self.truncated = self.is_untimed = False
        self.characters_spoken = 0
        self.prefill_seconds = 0.0
        self.excuse: NanoTTSError | None = None
        self.error: Exception | None = None
        self.is_finished = False
        self.to_hear: list[Samples] = []
        self.words: tuple[Word, ...] | None = None
        self.awaits_words = False
        self.doubt: str | None = None
        self._fades_in = segment.follows
        self._stretcher = TimeStretcher(segment.options.speed)

    @property
    def next(self) -> "Job | None":
        """The same request's next job, once it is known."""
        return self._next

    def precede(self, job: "Job") -> None:
        self._next = job

    @property
    def is_over(self) -> bool:
        return self.is_finished or self.is_cancelled

    @property
    def is_full(self) -> bool:
        """Whether so much is unread that no more should be made."""
        return self.made_seconds - self.read_seconds >= MAX_UNREAD_SECONDS or len(self.unread) >= _MAX_UNREAD_PARTS

    def deliver(self, samples: Samples, *, is_end: bool = False) -> None:
        """Take writable float32 `[n, 2]` at 48 kHz. If the segment is followed, its end holds its last samples."""
        if len(samples) >= len(FADE):
            if self._fades_in:
                samples[: len(FADE)] *= FADE
                self._fades_in = False
            if is_end and self.segment.is_followed:
                samples[-len(FADE) :] *= FADE[::-1]
        if self.segment.options.is_listened_to and self.made_seconds < MAX_KEPT_SECONDS:
            self.to_hear.append(samples.mean(axis=1, keepdims=True))
        samples = self._stretcher.process(samples)
        if is_end and self.segment.options.speed != 1:
            samples = np.concatenate([samples, self._stretcher.finish()])
        if len(samples):
            self.pass_on(samples)
        if is_end:
            self.finish()

    def pass_on(self, sound: Samples | Encoded) -> None:
        """Take sound that needs nothing done to it."""
        self.made_seconds += seconds_of(sound)
        self.unread.append(sound)
        self.caller.notify()

    def finish(self, error: Exception | None = None) -> None:
        """The reader gets `error` after the sound that came before it."""
        if not self.is_finished:
            overhear = self.caller.overhear
            self.awaits_words = bool(overhear and self._needs_words and not error)
            self.error, self.is_finished = error, True
            self.caller.notify()
            if overhear and self.awaits_words:
                overhear(self)

    @property
    def _needs_words(self) -> bool:
        return self.segment.options.word_timestamps and bool(self.to_hear) and self.made_seconds < MAX_KEPT_SECONDS


def seconds_of(sound: Samples | Encoded) -> float:
    return sound.seconds if isinstance(sound, Encoded) else len(sound) / SAMPLE_RATE
