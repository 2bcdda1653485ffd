"""Word times: a stage that reads a session's events, and adds each piece's times once its sound has gone by."""

import logging
from collections import deque
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

import numpy as np

from nano_tts.audio import SAMPLE_RATE, Samples
from nano_tts.engines.job import MAX_KEPT_SECONDS, Job
from nano_tts.engines.piece import PieceSpec
from nano_tts.errors import InvalidRequest, ModelUnavailable
from nano_tts.listening import Hearing, hear
from nano_tts.rendering.workers import RenderWorkers
from nano_tts.serving import Session
from nano_tts.serving.events import Done, Events, PieceEnd, SentenceEnd
from nano_tts.speech import SpokenPiece, Word, describe_doubt
from nano_tts.text import Piece, Planner

log = logging.getLogger(__name__)

# Speech that is made faster than it can be listened to waits, once it is this far ahead.
_MAX_UNALIGNED_SECONDS = 120.0
_NO_WHISPER = (
    "Whisper could not be loaded, so there are no word times, and nothing was listened to for retakes. "
    "The log has the cause. NANO_TTS_WHISPER can name a folder that holds it."
)
Words = tuple[Word, ...]


class Aligner:
    """Listens for one request. `is_normalized` says that a piece's text is what is said, word for word.

    Attributes:
        words, doubts: Of the jobs that were listened to before their sound went out, until it has.
    """

    def __init__(self, session: Session, workers: RenderWorkers, *, is_normalized: bool) -> None:
        self.words: dict[Job, Words] = {}
        self.doubts: dict[Job, str] = {}
        self.error: str | None = None
        self._session, self._workers, self._is_normalized = session, workers, is_normalized

    def hear(self, piece: PieceSpec, mono: Samples, seconds: float) -> Hearing | None:
        """What is heard in the piece's sound at the model's own speed, with its times scaled to last `seconds`."""
        if self.error:
            return None
        spoken, typed = (piece.text, piece.source) if self._is_normalized else _as_it_would_be_read(piece)
        try:
            hearing = hear(mono, spoken, typed, piece.language)
        except ModelUnavailable as error:
            log.warning("%s", error.message)
            self.error = _NO_WHISPER
            return None
        return replace(hearing, words=scaled(hearing.words, seconds * SAMPLE_RATE / max(len(mono), 1)))

    def align_later(self, job: Job) -> "Future[Words | None]":
        if (words := self.words.pop(job, None)) is None and job.original and job.made_seconds < MAX_KEPT_SECONDS:
            future = self._workers.submit(self._session, partial(self._align, job), listens=True)
            future.add_done_callback(lambda _: self._session.notify())
        else:
            future = Future()
            future.set_result(words)
        return future

    def _align(self, job: Job) -> Words | None:
        mono, job.original = np.concatenate(job.original or []), None
        try:
            hearing = None if self._session.is_over else self.hear(job.piece, mono, job.made_seconds)
        except Exception:  # The sound is good, so the request goes on without them.
            log.exception("A piece could not be listened to.")
            return None
        return hearing.words if hearing else None


def with_spoken_pieces(events: Events, session: Session, aligner: Aligner, *, tells_doubts: bool) -> Events:
    """A `SpokenPiece` follows each `PieceEnd`, in order. If it waits for its words, later sound comes between."""
    waiting: deque[tuple[SpokenPiece, Future[Words | None]]] = deque()

    def catch_up(to_seconds: float) -> Events:
        while waiting and (waiting[0][1].done() or waiting[-1][0].end - waiting[0][0].start >= to_seconds):
            if not waiting[0][1].done() or session.is_over:
                yield None
                continue
            spoken, future = waiting.popleft()
            if (words := future.result()) is None:
                session.report.notice(aligner.error or "Part of the speech could not be given word times.")
            else:
                spoken = replace(spoken, words=tuple(word.shifted(spoken.start) for word in words))
                session.report.add_words(spoken.words)
            yield spoken

    for event in events:
        if isinstance(event, SentenceEnd | Done):
            yield from catch_up(0)
        yield event
        if isinstance(event, PieceEnd):
            job, piece, doubt = event.job, event.job.piece, aligner.doubts.pop(event.job, None)
            spoken = SpokenPiece(piece.source, piece.voice.name, event.start, event.end, doubt=doubt)
            if aligner.error:
                session.report.notice(aligner.error)
            if doubt and tells_doubts:
                session.report.notice(describe_doubt(spoken.start, spoken.text, doubt))
            if piece.options.word_timestamps:
                waiting.append((spoken, aligner.align_later(job)))
            else:
                yield spoken
        yield from catch_up(_MAX_UNALIGNED_SECONDS)


def scaled(words: Words, factor: float) -> Words:
    return tuple(replace(word, start=word.start * factor, end=word.end * factor) for word in words)


def _as_it_would_be_read(piece: PieceSpec) -> tuple[str, str]:
    """The spoken and the typed form of text that the engine was given untouched. Another server reads it as we do."""
    options = piece.options
    planner = Planner(
        language=options.language, pronunciations=options.pronunciations if options.normalize_text else None
    )
    try:
        read = [item for item in planner.plan(piece.text) if isinstance(item, Piece)]
    except InvalidRequest:
        read = []
    typed = " ".join(each.source for each in read) if options.normalize_text else piece.source
    return " ".join(each.text for each in read), typed
