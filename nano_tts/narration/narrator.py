"""What every kind of narration shares: its requests, several at a time if need be."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from typing import TypeVar

from nano_tts.documents import Chapter
from nano_tts.errors import InvalidRequest, SynthesisFailed
from nano_tts.narration.destination import Saved
from nano_tts.narration.progress import Narration, PlacedPiece, Progress, ProgressMeter, SpokenChapter
from nano_tts.narration.quotes import Quotes, quote_of
from nano_tts.rendering import HOPELESS, FaultLog, TakeCache, WorkPart, why_no_retake
from nano_tts.speech import SpokenPiece
from nano_tts.streaming import Pipeline, SpeechRequest, SpeechStream
from nano_tts.streaming.script import Script
from nano_tts.text import Notice, Pause, Piece

_WATCH_SECONDS = 0.05
_VISITOR_STREAMS = 2  # Each takes a place in admission.
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass
class Narrator:
    """One run, which fills in `narration` as it goes. With no `cache`, nothing is kept or reused."""

    pipeline: Pipeline
    request: SpeechRequest
    cache: TakeCache | None = None
    retake: Sequence[str] = ()
    on_progress: Callable[[Progress], None] | None = None
    narration: Narration = field(default_factory=Narration, init=False)
    _quotes: Quotes = field(default_factory=lambda: Quotes((), ()), init=False)
    _noted_pieces: list[PlacedPiece] = field(default_factory=list, init=False)  # Of the file being written.
    _streams: set[SpeechStream] = field(default_factory=set, init=False)
    _faults: FaultLog = field(default_factory=FaultLog, init=False)
    _common_notices: set[str] = field(default_factory=lambda: {HOPELESS}, init=False)
    _stopped: threading.Event = field(default_factory=threading.Event, init=False)

    def __post_init__(self) -> None:
        self.narration.seed = self.request.options.seed

    def meter(self, total: int | None) -> ProgressMeter:
        return ProgressMeter(total, self.narration, self.on_progress or (lambda _: None))

    def note_piece(self, piece: SpokenPiece, number: int) -> None:
        """It is timed in the file that is being written. One that is not kept has its stream's notice of any doubt."""
        if self.cache and (piece.doubt or self._quotes.is_quoted(piece.text, piece.voice)):
            is_repeatable = why_no_retake(self.request.options, self.pipeline.host.engine().info)
            quote = None if is_repeatable else quote_of(piece.text, piece.voice if self.request.options.cast else None)
            self._noted_pieces.append(PlacedPiece(**vars(piece), number=number, retake=quote))

    def note_file(self, saved: Saved, starts: Sequence[tuple[Chapter, float]] = ()) -> None:
        """A finished file, which holds the pieces that were noted since the last, and chapters that begin so."""
        narration, file = self.narration, saved.outputs[0].path if saved.outputs else None
        narration.seconds += saved.seconds
        narration.notices += [notice for notice in saved.notices if notice not in narration.notices]
        for output in saved.outputs:
            narration.files.append(output.path)
            narration.notices += output.notices
        if file and saved.figures:
            narration.figures[file] = saved.figures
            narration.notices += (f"ACX would refuse {file}. {fault}" for fault in saved.figures.faults)
        times = pairwise([0.0, *(start for _, start in starts[1:]), saved.seconds])
        for (chapter, _), (start, end) in zip(starts, times, strict=False):
            narration.chapters.append(SpokenChapter(chapter.number, chapter.title, file, start, end))
        pieces, self._noted_pieces = [replace(piece, file=file) for piece in self._noted_pieces], []
        narration.doubtful += (piece for piece in pieces if piece.doubt)
        narration.retaken += (piece for piece in pieces if self._quotes.is_quoted(piece.text, piece.voice))

    def find_retakes(self, texts: Iterable[str], request: SpeechRequest) -> None:
        """Refuses a quote that does not stand for one piece, before anything is spoken."""
        if self.cache and self.retake:
            self._quotes = Quotes(self.retake, (piece for text in texts for piece in self.pieces(text, request)))
            self.cache.is_unwanted = self._quotes.is_quoted

    def pieces(self, text: str, request: SpeechRequest) -> Iterator[Piece]:
        return (item for item in self.plan(text, request) if isinstance(item, Piece))

    def plan(self, text: str, request: SpeechRequest) -> Iterator[Piece | Pause | Notice | None]:
        with suppress(InvalidRequest):  # It is told when that text's turn comes.
            yield from self.pipeline.planner(replace(request, part=WorkPart()), text).plan(text)

    def check(self, text: str | None = None) -> None:
        """Refuses a bad option or voice once, and not for each line."""
        self.narration.notices += Script(self.pipeline.host.engine(), self.request, text or ()).notices

    @contextmanager
    def stopping_when(self, should_stop: Callable[[], bool] | None) -> Iterator[None]:
        """It is asked from another thread, since this one may wait many seconds for a piece."""
        is_over = threading.Event()

        def watch(should_stop: Callable[[], bool]) -> None:
            while not should_stop():
                if is_over.wait(_WATCH_SECONDS):
                    return
            self._stop()

        if should_stop:
            threading.Thread(target=watch, args=(should_stop,), name="nano-tts-narration-watch", daemon=True).start()
        try:
            yield
        finally:
            is_over.set()

    @contextmanager
    def speaking(self, text: str | Iterable[str], request: SpeechRequest) -> Iterator[SpeechStream]:
        """The block raises if the stream was cancelled, so that no part is taken for the whole."""
        with SpeechStream(self.pipeline, request, text) as stream:
            self._streams.add(stream)
            try:
                if self._stopped.is_set():
                    stream.close()
                yield stream
            finally:
                self._streams.discard(stream)
            if stream.report.outcome == "cancelled":
                raise SynthesisFailed("The request was cancelled before it finished.")

    @contextmanager
    def speaking_part(self, index: int, text: str, scope: object, *old_scopes: object) -> Iterator[SpeechStream]:
        """The same for a line or a cue. Whether retakes are of any use is judged by those before it too."""
        part = WorkPart(self.cache, self._faults, index, scope, old_scopes)
        try:
            with self.speaking(text, replace(self.request, realtime=False, part=part)) as stream:
                yield stream
                self._common_notices.update(stream.script.notices)
        finally:
            self._faults.record((index, 0), False)

    def own_notices(self, notices: Sequence[str]) -> list[str]:
        """Those of one line or cue. One that holds for the whole work is told once."""
        told = self.narration.notices
        told += [notice for notice in notices if notice in self._common_notices and notice not in told]
        return [notice for notice in notices if notice not in self._common_notices]

    @contextmanager
    def in_parallel(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[Iterator[_Result]]:
        """The results in order, made no further ahead than keeps the engine's batch full. Leaving cancels the rest."""
        streams = _VISITOR_STREAMS if self.request.is_visitor else self.pipeline.host.engine().info.max_streams
        pool = ThreadPoolExecutor(streams, thread_name_prefix="nano-tts-narration")

        def results() -> Iterator[_Result]:
            begun: deque[Future[_Result]] = deque()
            for item in items:
                begun.append(pool.submit(copy_context().run, work, item))
                if len(begun) > streams * (1 if self.request.is_visitor else 4):
                    yield begun.popleft().result()
            while begun:
                yield begun.popleft().result()

        try:
            yield results()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            self._stop()
            pool.shutdown()

    def _stop(self) -> None:
        self._stopped.set()
        for stream in self._streams.copy():
            stream.close()


def numbered_repeats(texts: Iterable[str]) -> list[tuple[str, int]]:
    """Each text, and how often it has come before: a name for it that edits to the others leave alone."""
    counters: defaultdict[str, Iterator[int]] = defaultdict(count)
    return [(text, next(counters[text])) for text in texts]
