"""One request in flight: segments and pauses in, events out. It has no thread, and never blocks."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from nano_tts.audio import SAMPLE_RATE
from nano_tts.engines.job import MAX_UNREAD_SECONDS, Caller, Encoded, Job, seconds_of
from nano_tts.engines.segment import Segment
from nano_tts.errors import NanoTTSError, SynthesisFailed
from nano_tts.speech import Chunk, describe_doubt
from nano_tts.stream.events import Done, Event, SegmentEnd, SentenceEnd, SentenceStart, Words
from nano_tts.stream.report import Outcome, Report
from nano_tts.text import Pause

Item = Segment | Pause | SentenceStart | SentenceEnd | Exception | Done
"""What is added. An error is raised, or ends its sentence, when the reader comes to it."""
# Speech that is made faster than it can be listened to waits, once it is this far ahead.
MAX_UNHEARD_SECONDS = 120.0


def _nothing() -> None:
    pass


class Session:
    """One thread adds, one polls, the engine's looks on, and any may cancel, even from a finaliser: so no locks.

    Attributes:
        realtime: Someone is listening as the sound is made.
        on_event, on_room, on_work: Called, from any thread, when `poll` may have something, when `has_room` may have
            become true, and when there may be something for the engine to do.
        idle_since: When it last could use a seat or was read, if it cannot use one now. Its seating sets this.
        is_preparing: Its voices are being prepared, which is work, though it needs no seat.
    """

    def __init__(self, *, realtime: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self.realtime = realtime
        self.report = Report()
        self.lookahead = 1
        self.on_event = self.on_room = self.on_work = _nothing
        self.idle_since: float | None = None
        self.is_preparing = self.is_over = False
        self._clock = clock
        self._items: deque[Job | Item] = deque()
        self.caller = Caller(lambda: self.on_event())
        self._newest: Job | None = None
        self._wordless: deque[tuple[Job, SegmentEnd]] = deque()  # Those whose sound has been read, but not their words.
        self._events = self._play()
        self._error: NanoTTSError | None = None
        self._taken_seconds = 0.0
        self._runs_dry_at = 0.0

    @property
    def has_room(self) -> bool:
        items = self._items.copy()
        return sum(isinstance(item, Job) for item in items) < self.lookahead and len(items) < 8 * self.lookahead

    @property
    def has_unread(self) -> bool:
        return any(isinstance(item, Job) and item.unread for item in self._items.copy())

    def add(self, item: Item) -> None:
        """Queue the next item. The last is `Done`."""
        if isinstance(item, Segment):
            job = Job(item, self.caller, self._newest.index + 1 if self._newest else 0)
            if self._newest:
                self._newest.precede(job)
            self._newest = job
        self._items.append(job if isinstance(item, Segment) else item)
        if self.is_over:
            self._cancel_jobs()
        self.on_work()
        self.on_event()

    def poll(self) -> Event | None:
        """The next event, if it is ready."""
        try:
            event = Done() if self.is_over else self._words() or next(self._events, Done())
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

    def unfinished(self) -> list[Job]:
        """The jobs that are still to be made, in order, or none while the reader has too much unread."""
        jobs = [item for item in self._items.copy() if isinstance(item, Job) and not item.is_over]
        is_ahead = self._unread_seconds() >= MAX_UNREAD_SECONDS or self.unheard_seconds >= MAX_UNHEARD_SECONDS
        return [] if is_ahead or (jobs and jobs[0].is_full) else jobs

    @property
    def unheard_seconds(self) -> float:
        """How much of the sound that has been read still waits for its words to be found."""
        return sum(job.made_seconds for job, _ in self._wordless.copy() if job.awaits_words)

    @property
    def made_seconds(self) -> float:
        """How much of its sound is ready, read or not."""
        return self._taken_seconds + self._unread_seconds()

    def lead_seconds(self, now: float) -> float:
        """How long the listener can play on."""
        return max(self._runs_dry_at - now, 0) + self._unread_seconds() if self.realtime else math.inf

    def _unread_seconds(self) -> float:
        seconds = 0.0
        for item in self._items.copy():
            if isinstance(item, Pause) and (seconds or self._taken_seconds):
                seconds += item.seconds
            elif isinstance(item, Job):
                seconds += item.made_seconds - item.read_seconds
                if not item.is_over:
                    break
        return seconds

    def _play(self) -> Iterator[Event | None]:
        playhead = _Playhead()
        while True:
            while not self._items:
                yield None
            item = self._items[0]
            try:
                if isinstance(item, SentenceStart):
                    playhead, self.report = _Playhead(is_sentence=True), item.report
                    self.report.started_at = time.perf_counter()
                    yield item
                elif isinstance(item, Job) and playhead.error:
                    item.is_cancelled = True
                elif not playhead.error:
                    yield from self._play_item(item, playhead)
            except Exception as error:
                if not playhead.is_sentence:
                    raise
                playhead.error = error
            if isinstance(item, Job) and item.segment.options.retakes:
                self.caller.first_take_failed.setdefault(item.index, False)  # Later ones may be waiting to know.
            self._items.popleft()
            self.on_room()
            while self._wordless and isinstance(item, SentenceEnd | Done):
                yield None
            if isinstance(item, SentenceEnd):
                self.report.end("failed" if playhead.error else "done")
                yield SentenceEnd(playhead.error)
                playhead = _Playhead()
            elif isinstance(item, Done):
                return

    def _play_item(self, item: Job | Item, playhead: "_Playhead") -> Iterator[Event | None]:
        if isinstance(item, Exception):
            raise item
        if isinstance(item, Job):
            yield from self._play_job(item, playhead)
        elif isinstance(item, Pause):
            # Pauses wait for the first real sound, so that a request that makes none fails before it has sent anything.
            playhead.pauses.append(item)
            yield from self._pauses(playhead) if playhead.has_sounded else ()
        elif playhead.excuse and not playhead.has_sounded:
            raise playhead.excuse
        else:
            yield from self._pauses(playhead)

    def _play_job(self, job: Job, playhead: "_Playhead") -> Iterator[Event | None]:
        report, segment, start = self.report, job.segment, None
        while True:
            is_finished = job.is_finished  # Read first: all of its sound and notices come before it.
            for notice in (*segment.voice.notices, *job.notices):
                report.notice(notice)
            report.truncated |= job.truncated
            report.characters_spoken = max(report.characters_spoken, segment.span[0] + job.characters_spoken)
            if job.unread:
                yield from self._pauses(playhead)
                playhead.has_sounded, start = True, report.audio_seconds if start is None else start
                self._count(seconds := seconds_of(sound := job.unread.popleft()))
                job.read_seconds += seconds
                if segment.options.by_sentence:
                    report.mark(segment, start)
                yield sound if isinstance(sound, Encoded) else Chunk(sound, report.pieces_spoken, text=segment.source)
            elif is_finished:
                break
            else:
                yield None
        report.prefill_seconds += job.prefill_seconds
        if job.error:
            raise job.error
        report.pieces_spoken += 1
        report.characters_spoken = segment.span[1]
        if start is not None:
            end = SegmentEnd(segment, start, report.audio_seconds, job.codes, job.doubt)
            if self.caller.deafness:
                report.notice(self.caller.deafness)
            if job.doubt and not segment.shelf:  # A book has a clock of its own, and lists them itself.
                report.notice(describe_doubt(start, segment.source, job.doubt))
            if segment.options.word_timestamps:
                self._wordless.append((job, end))
            yield end
        elif not job.notices:
            report.notice("The model made no sound for part of the text. Try another seed.")
        playhead.excuse = job.excuse or SynthesisFailed(
            "The model made no sound for this text. Try another seed, voice or wording."
        )

    def _words(self) -> Words | None:
        if not self._wordless or self._wordless[0][0].awaits_words:
            return None
        job, end = self._wordless.popleft()
        if job.words is None:
            self.report.notice(self.caller.deafness or "Part of the speech could not be given word times.")
            return Words(end, None)
        words = tuple(word.shifted(end.start) for word in job.words)
        self.report.words = self.report.words or []
        self.report.words += words
        return Words(end, words)

    def _pauses(self, playhead: "_Playhead") -> Iterator[Chunk]:
        while playhead.pauses:
            if count := round(SAMPLE_RATE * playhead.pauses.popleft().seconds):
                self._count(count / SAMPLE_RATE)
                yield Chunk(np.zeros((count, 2), np.float32), max(self.report.pieces_spoken - 1, 0), is_pause=True)

    def _count(self, seconds: float) -> None:
        now = self._clock()
        self.report.add_sound(seconds)
        self._taken_seconds += seconds
        self._runs_dry_at = max(self._runs_dry_at, now) + seconds
        if self.idle_since is not None:
            self.idle_since = now
            self.on_work()

    def _end(self, outcome: Outcome) -> None:
        self.is_over = True
        self.report.end(outcome)
        self._cancel_jobs()
        callbacks = self.on_work, self.on_room, self.on_event
        # Left in place, these would tie the request's clip and sound into reference cycles.
        self._events, self._newest, self.caller.notify = iter(()), None, _nothing
        self.on_event = self.on_room = self.on_work = _nothing
        for callback in callbacks:
            callback()

    def _cancel_jobs(self) -> None:
        for item in (*self._items.copy(), *(job for job, _ in self._wordless.copy())):
            if isinstance(item, Job):
                item.is_cancelled = True


class _Playhead:
    """How far playing has got in what succeeds or fails as one: a request, or one of its sentences."""

    def __init__(self, *, is_sentence: bool = False) -> None:
        self.is_sentence = is_sentence
        self.has_sounded = False
        self.pauses: deque[Pause] = deque()
        self.excuse: NanoTTSError | None = None
        self.error: Exception | None = None
