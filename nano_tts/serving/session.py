"""One request in flight: pieces and pauses in, events out, in order. It has no thread, and never blocks."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

import numpy as np

from nano_tts.audio import SAMPLE_RATE
from nano_tts.engines import Engine
from nano_tts.engines.job import MAX_UNREAD_SECONDS, Encoded, Job, JobGroup, seconds_of
from nano_tts.engines.piece import PieceSpec
from nano_tts.errors import NanoTTSError, SynthesisFailed
from nano_tts.serving.events import Done, Event, Events, PieceEnd, PieceStart, SentenceEnd, SentenceStart
from nano_tts.serving.report import Outcome, Report
from nano_tts.speech import Chunk
from nano_tts.text import Notice, Pause

Item = Job | Pause | Notice | SentenceStart | SentenceEnd | Exception | Done
"""What is added. An error is raised, or ends its sentence, when the reader comes to it."""
_NO_SOUND = "The model made no sound for this text. Try another seed, voice or wording."


class Progress(NamedTuple):
    runnable: list[Job]  # Those still to be made, in order, or none while the reader has too much unread.
    made_seconds: float  # Sound that is ready, read or not.
    buffered_seconds: float  # How long the listener can play on.


def _nothing() -> None:
    pass


class Session:
    """One thread adds, one polls, the engine's looks on, and any may cancel, even from a finaliser: so no locks.

    The engine fills the jobs that are `submit`ted, and the reader gets the sound of those that are `add`ed. For live
    speech they are the same jobs. A caller that works on a piece's whole sound submits one job and adds another.

    Attributes:
        realtime: Someone is listening as the sound is made.
        is_visitor: It is not the server's owner's, for whom room is kept.
        events: What `poll` reads. A stage that reads them and passes them on puts itself in their place.
        lookahead: How many jobs may wait to be read.
        on_event, on_room, on_work: Called, from any thread, when `poll` may have something, when `has_room` may have
            become true, and when there may be something for the engine to do.
        idle_since: When it last had work for the engine or was read, if it has no work now. Admission sets this.
    """

    def __init__(
        self, *, realtime: bool, is_visitor: bool = False, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.realtime, self.is_visitor = realtime, is_visitor
        self.report = Report()
        self.group = JobGroup()
        self.events = self._play()
        self.engine: Engine | None = None
        self.lookahead = 1
        self.on_event = self.on_room = self.on_work = _nothing
        self.idle_since: float | None = None
        self.is_over = False
        self._clock = clock
        self._items: deque[Item] = deque()
        self._pauses: deque[Pause] = deque()
        self._tasks: set[object] = set()
        self._error: NanoTTSError | None = None
        self._job_count = 0
        self._read_seconds = self._runs_dry_at = 0.0

    def new_job(self, piece: PieceSpec) -> Job:
        """For the request's next piece."""
        self._job_count += 1
        return Job(piece, self.group, self._job_count - 1, self.notify)

    def submit(self, job: Job) -> None:
        self.group.jobs.add(job)
        if self.is_over:
            job.cancel()
        self.on_work()

    def add(self, item: Item) -> None:
        """The last is `Done`."""
        self._items.append(item)
        if self.is_over and isinstance(item, Job):
            item.cancel()
        self.on_event()

    def notify(self) -> None:
        self.on_event()

    def begin_task(self) -> Callable[[], None]:
        """Count the request as busy, even once it is cancelled, until the function that this returns is called."""
        self._tasks.add(task := object())
        return lambda: self._tasks.discard(task)

    def poll(self) -> Event | None:
        """The next event, if it is ready."""
        try:
            event = Done() if self.is_over else next(self.events, Done())
        except BaseException as error:
            self._end("failed" if isinstance(error, Exception) else "cancelled")
            raise
        if isinstance(event, Done) or self.is_over:
            self._end("done")
            if self._error:
                raise self._error
            return Done()
        return event

    def cancel(self, error: NanoTTSError | None = None) -> None:
        """Drop what is left. Whoever is reading gets `error`, or with none, comes to the end."""
        if not self.is_over:
            self._error = error
            self._end("cancelled")

    @property
    def is_busy(self) -> bool:
        """Whether there is work under way for it outside the engine, such as decoding its clip."""
        return bool(self._tasks)

    @property
    def has_room(self) -> bool:
        items = self._items.copy()
        return sum(isinstance(item, Job) for item in items) < self.lookahead and len(items) < 8 * self.lookahead

    @property
    def has_unread(self) -> bool:
        return any(isinstance(item, Job) and item.unread for item in self._items.copy())

    def progress(self, now: float) -> Progress:
        unread, jobs = self._unread_seconds(), self.group.unfinished()
        is_held_up = jobs and (jobs[0].is_full or unread >= MAX_UNREAD_SECONDS)
        buffered = max(self._runs_dry_at - now, 0) + unread if self.realtime else math.inf
        return Progress([] if is_held_up else jobs, self._read_seconds + unread, buffered)

    def is_behind(self, now: float) -> bool:
        """Whether, by the clock, its listener has played all that they took, and yet leaves sound unread."""
        return self.realtime and now > self._runs_dry_at and self.has_unread

    def _unread_seconds(self) -> float:
        seconds = 0.0
        for item in self._items.copy():
            if isinstance(item, Pause) and (seconds or self._read_seconds):
                seconds += item.seconds
            elif isinstance(item, Job):
                seconds += item.made_seconds - item.read_seconds
                if not item.is_over:
                    break
        return seconds

    def _play(self) -> Events:
        while True:
            yield from self._play_text()
            if not isinstance(start := self._pop(), SentenceStart):
                yield Done()
                return
            self.report, self.report.started_at, error = start.report, time.perf_counter(), None
            yield start
            try:
                yield from self._play_text()
            except Exception as failure:
                error = failure
                self._pauses.clear()
                while not isinstance(item := (yield from self._peek()), SentenceEnd):
                    if isinstance(item, Job):
                        item.cancel()
                    self._pop()
            self._pop()
            self.report.end("failed" if error else "done")
            yield SentenceEnd(error)

    def _play_text(self) -> Events:
        """What succeeds or fails as one: a request, or one of its sentences."""
        job = None
        while not isinstance(item := (yield from self._peek()), SentenceStart | SentenceEnd | Done):
            if isinstance(item, Exception):
                raise item
            if isinstance(item, Job):
                yield from self._play_job(item, after=job)
                job = item
            elif isinstance(item, Notice):
                self.report.notice(item.message)
            else:
                self._pauses.append(item)
            # Pauses wait for the first real sound, so that a request that makes none fails before it has sent anything.
            if self.report.audio_seconds:
                yield from self._play_pauses(job)
            self._pop()
        if job and self.report.first_sound_seconds is None:
            raise job.silence_error or SynthesisFailed(_NO_SOUND)
        yield from self._play_pauses(job)

    def _play_job(self, job: Job, after: Job | None) -> Events:
        report, piece, start = self.report, job.piece, None
        while True:
            is_finished = job.is_finished  # Read first: all of its sound and notices come before it.
            for notice in (*piece.voice.notices, *job.notices):
                report.notice(notice)
            report.truncated |= job.truncated
            report.characters_spoken = max(report.characters_spoken, piece.span[0] + job.characters_spoken)
            if job.unread:
                if start is None:
                    yield from self._play_pauses(after or job)
                    start = report.audio_seconds
                    yield PieceStart(job)
                self._count(seconds := seconds_of(sound := job.unread.popleft()))
                job.read_seconds += seconds
                if piece.options.by_sentence:
                    report.mark(piece, start)
                if isinstance(sound, Encoded):
                    yield sound
                else:
                    yield Chunk(sound, report.pieces_spoken, text=piece.source, span=piece.span)
            elif is_finished:
                break
            else:
                yield None
        report.prefill_seconds += job.prefill_seconds
        if job.error:
            raise job.error
        report.pieces_spoken += 1
        report.characters_spoken = piece.span[1]
        if start is not None:
            yield PieceEnd(job, start, report.audio_seconds)
        elif not job.notices:
            report.notice("The model made no sound for part of the text. Try another seed.")

    def _play_pauses(self, beside: Job | None) -> Iterator[Chunk]:
        index, span = max(self.report.pieces_spoken - 1, 0), beside.piece.span if beside else (0, 0)
        while self._pauses:
            if count := round(SAMPLE_RATE * self._pauses.popleft().seconds):
                self._count(count / SAMPLE_RATE)
                yield Chunk(np.zeros((count, 2), np.float32), index, is_pause=True, span=span)

    def _peek(self) -> Generator[None, None, Item]:
        """An item stays in the queue while it is played, where it counts as unread and takes up room."""
        while not self._items:
            yield None
        return self._items[0]

    def _pop(self) -> Item:
        item = self._items.popleft()
        self.on_room()
        return item

    def _count(self, seconds: float) -> None:
        now = self._clock()
        self.report.add_sound(seconds)
        self._read_seconds += seconds
        self._runs_dry_at = max(self._runs_dry_at, now) + seconds
        if self.idle_since is not None:
            self.idle_since = now
            self.on_work()

    def _end(self, outcome: Outcome) -> None:
        was_over, self.is_over = self.is_over, True
        self.report.end(outcome)
        if outcome == "done" and not was_over:
            self._tasks.clear()  # Any that is left has given its result.
        for item in (*self._items.copy(), *self.group.unfinished()):
            if isinstance(item, Job):
                item.cancel()
        callbacks = self.on_work, self.on_room, self.on_event
        # Left in place, these would tie the request's clip and sound into reference cycles, and keep the model.
        self.events, self.engine = iter(()), None
        self.on_event = self.on_room = self.on_work = _nothing
        for callback in callbacks:
            callback()
