"""One piece on its way to sound: where an engine puts what it makes, and a session takes it."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from contextvars import copy_context
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import FADE, SAMPLE_RATE, Samples, TimeStretcher, fade
from nano_tts.engines.piece import PieceSpec
from nano_tts.errors import NanoTTSError, SynthesisFailed

MAX_UNREAD_SECONDS = 10.0
_MAX_UNREAD_PARTS = 256  # For compressed bytes, whose length in seconds is not known.
MAX_KEPT_SECONDS = 600  # Of one piece, in memory at once. Only another server can go on for so long.


@dataclass(frozen=True)
class Encoded:
    """Another server's bytes, to be passed on as they are. `seconds` is 0 where the format does not tell."""

    data: bytes
    seconds: float
    headers: Mapping[str, str]


class JobGroup:
    """The jobs of one request, and the context in which it was made.

    Attributes:
        is_set_aside: Nobody is reading, and others are waiting. An engine should free what it can make again.
    """

    def __init__(self) -> None:
        self.context = copy_context()
        self.jobs: set[Job] = set()
        self.is_set_aside = False

    def unfinished(self) -> "list[Job]":
        """In the order of the text."""
        return sorted(self.jobs.copy(), key=lambda job: job.index)


class Job:
    """Its engine and its reader share no lock: each field has one writer, and `unread` one thread at either end.

    Attributes:
        index: Its piece's place in the request.
        buffered_seconds: How long the listener can play on. Infinite if nobody is listening.
        is_opening: The listener is waiting for this job's first sound.
        is_untimed: Its sound is `Encoded` in a format that does not tell its length.
        silence_error: Why it made no sound, should the whole request make none.
        original: If it is a list, it gets the sound in mono, before any change of speed.
    """

    def __init__(self, piece: PieceSpec, group: JobGroup, index: int, notify: Callable[[], None]) -> None:
        """`notify` is called, on the engine's thread, when there is more sound and when the job ends."""
        self.piece, self.group, self.index = piece, group, index
        self.buffered_seconds = math.inf
        self.is_opening = self.is_over = self.is_finished = False

        self.unread: deque[Samples | Encoded] = deque()
        self.made_seconds = self.read_seconds = self.prefill_seconds = 0.0
        self.codes: list[NDArray[np.int64]] = []
        self.notices: list[str] = []
        self.truncated = self.is_untimed = False
        self.characters_spoken = 0
        self.silence_error: NanoTTSError | None = None
        self.error: Exception | None = None
        self.original: list[Samples] | None = None
        self._notify = notify
        self._fades_in = piece.follows
        self._stretcher = TimeStretcher(self.speed)

    @property
    def speed(self) -> float:
        return self.piece.options.speed

    @property
    def is_full(self) -> bool:
        """Whether so much is unread that no more should be made."""
        return self.made_seconds - self.read_seconds >= MAX_UNREAD_SECONDS or len(self.unread) >= _MAX_UNREAD_PARTS

    def deliver(self, samples: Samples, *, is_end: bool = False) -> None:
        """Take writable float32 `[n, 2]` at 48 kHz. If the piece is followed, its end holds its last samples."""
        fade(samples, start=self._fades_in, end=is_end and self.piece.is_followed)
        self._fades_in &= len(samples) < len(FADE)
        if self.original is not None and self.made_seconds < MAX_KEPT_SECONDS:
            self.original.append(samples.mean(axis=1, keepdims=True))
        samples = self._stretcher.process(samples)
        if is_end and self.speed != 1:
            samples = np.concatenate([samples, self._stretcher.finish()])
        if len(samples):
            self.pass_on(samples)
        if is_end:
            self.finish()

    def pass_on(self, sound: Samples | Encoded) -> None:
        """Take sound that needs nothing done to it."""
        self.made_seconds += seconds_of(sound)
        self.unread.append(sound)
        self._notify()

    def finish(self, error: Exception | None = None) -> None:
        """The reader gets `error` after the sound that came before it."""
        if not self.is_over:
            notify, self.error, self.is_finished = self._notify, error, True
            self.cancel()
            notify()

    def cancel(self) -> None:
        """Have no more of it made. It takes no lock and calls nobody, so that a finaliser may use it."""
        self.is_over, self._notify = True, lambda: None
        self.group.jobs.discard(self)


class WholeJob(Job):
    """A job whose sound is collected at its end, at the model's own speed."""

    @property
    def speed(self) -> float:
        return 1.0

    @property
    def is_full(self) -> bool:
        return False

    def pass_on(self, sound: Samples | Encoded) -> None:
        if not self.is_over:
            super().pass_on(sound)
        if self.made_seconds > MAX_KEPT_SECONDS:
            self.finish(SynthesisFailed("One sentence ran for ten minutes, which is too long to hold. Divide it."))

    def collect(self) -> Samples:
        parts = [sound for sound in self.unread if not isinstance(sound, Encoded)]
        self.unread.clear()
        return np.concatenate([np.zeros((0, 2), np.float32), *parts])


def seconds_of(sound: Samples | Encoded) -> float:
    return sound.seconds if isinstance(sound, Encoded) else len(sound) / SAMPLE_RATE
