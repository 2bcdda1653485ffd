"""The stream that a thread reads."""

import time
import weakref
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import SAMPLE_RATE
from nano_tts.engines import Job, Request
from nano_tts.errors import NanoTTSError, SynthesisFailed
from nano_tts.speech import Chunk, Speech
from nano_tts.stream.feed import Feed
from nano_tts.stream.render import render
from nano_tts.stream.report import Outcome, Report
from nano_tts.stream.writing import Writing
from nano_tts.text import Pause, Piece


class SpeechStream:
    """An iterator of `Chunk`s. `close()` cancels the work, from any thread, and so does dropping the stream."""

    def __init__(
        self, request: Request, job: Job, segments: Iterator[Piece | Pause], writing: Writing | None, started_at: float
    ) -> None:
        self.seed = request.seed
        self.voice = job.voice
        self.report = Report(started_at, list(job.notices))
        self._error: NanoTTSError | None = None
        feed = Feed(segments, job, lookahead=4 if request.realtime else 64)
        # Neither of these refers to the stream, so that one that is dropped is cancelled at once.
        self._chunks = render(feed, job, request.options.speed, self.report)
        self._finish = weakref.finalize(self, _finish, writing, feed, job, self.report)

    @property
    def truncated(self) -> bool:
        """Whether a piece has reached its frame cap before the model ended it."""
        return self.report.truncated

    @property
    def notices(self) -> list[str]:
        """What the listener should know, in plain words: a shortened clip, a piece cut off."""
        return list(self.report.notices)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Chunk:
        report = self.report
        try:
            chunk = None if report.outcome else next(self._chunks, None)
        except BaseException as error:
            self._end("failed" if isinstance(error, Exception) else "cancelled")
            raise
        if chunk is None or report.outcome:
            self._end("truncated" if report.truncated else "done")
            raise self._error or StopIteration
        report.elapsed_seconds = time.perf_counter() - report.started_at
        report.audio_seconds += len(chunk.samples) / SAMPLE_RATE
        if report.first_sound_seconds is None:
            report.first_sound_seconds = report.elapsed_seconds
        return chunk

    def join(self) -> Speech:
        """Wait for all that is still to come, and return it as one take."""
        codes: list[NDArray[np.int64]] = []
        self.report.codes = codes
        parts = [chunk.samples for chunk in self]
        if not parts or self.report.outcome == "cancelled":
            raise SynthesisFailed("The request was cancelled before it finished.")
        return Speech(
            np.concatenate(parts), self.seed, self.truncated, self.notices, np.concatenate(codes) if codes else None
        )

    def close(self, error: NanoTTSError | None = None) -> None:
        """Cancel what is left. Whoever is reading gets `error`, or with none, comes to the end."""
        if not self.report.outcome:
            self._error = error
        self._end("cancelled")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _end(self, outcome: Outcome) -> None:
        self.report.outcome = self.report.outcome or outcome
        self._finish()


def _finish(writing: Writing | None, feed: Feed, job: Job, report: Report) -> None:
    report.outcome = report.outcome or "cancelled"
    report.elapsed_seconds = time.perf_counter() - report.started_at
    feed.close()
    if writing:
        writing.close()
    report.log(job)
