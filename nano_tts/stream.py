"""A request in flight: its pieces and pauses in order, as chunks of sound."""

import asyncio
import logging
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import SAMPLE_RATE, Samples, TimeStretcher
from nano_tts.engines import Job, Request
from nano_tts.errors import SynthesisFailed
from nano_tts.feed import Feed
from nano_tts.speech import Chunk, Speech
from nano_tts.text import Pause, Piece

log = logging.getLogger("nano_tts.requests")

_T = TypeVar("_T")
Outcome = Literal["done", "truncated", "cancelled", "failed"]

# 5 ms: too short to hear as a fade, long enough that a join does not click.
FADE = np.linspace(0, 1, SAMPLE_RATE // 200, dtype=np.float32)[:, None]


@dataclass
class Report:
    """How a request is going. Times count from the call that started it."""

    started_at: float
    notices: list[str]
    truncated: bool = False
    characters_spoken: int = 0
    pieces_spoken: int = 0
    audio_seconds: float = 0.0
    first_sound_seconds: float | None = None
    elapsed_seconds: float = 0.0
    outcome: Outcome | None = None
    codes: list[NDArray[np.int64]] | None = field(default=None, repr=False)

    @property
    def rtf(self) -> float | None:
        """Seconds taken per second of sound."""
        return self.elapsed_seconds / self.audio_seconds if self.audio_seconds else None

    def notice(self, message: str) -> None:
        if message not in self.notices:
            self.notices.append(message)


class SpeechStream:
    """An iterator of `Chunk`s. `close()` cancels the work, from any thread, and so does dropping the stream."""

    def __init__(self, request: Request, job: Job, segments: Iterator[Piece | Pause], started_at: float) -> None:
        self.seed = request.seed
        self.voice = job.voice
        self.report = Report(started_at, list(job.notices))
        feed = Feed(segments, job, lookahead=4 if request.realtime else 64)
        # Neither of these refers to the stream, so that one that is dropped is cancelled at once.
        self._chunks = _render(feed, job, request.options.speed, self.report)
        self._finish = weakref.finalize(self, _finish, feed, job, self.report)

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
            raise StopIteration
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

    def close(self) -> None:
        self._end("cancelled")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _end(self, outcome: Outcome) -> None:
        self.report.outcome = self.report.outcome or outcome
        self._finish()


class AsyncSpeechStream:
    """The async twin of `SpeechStream`. It starts on `async with`, or on the first chunk."""

    def __init__(self, start: Callable[[], SpeechStream]) -> None:
        self._start = start
        self._context = copy_context()
        # A thread of its own, since in a shared pool streams that wait in the queue would block those that play.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="nano-tts-stream")
        self._stream: SpeechStream | None = None
        self._closed = threading.Event()

    @property
    def stream(self) -> SpeechStream:
        if self._stream is None:
            raise RuntimeError("The stream has not started. Use `async with`, or read a chunk first.")
        return self._stream

    @property
    def seed(self) -> int:
        return self.stream.seed

    @property
    def truncated(self) -> bool:
        return self.stream.truncated

    @property
    def notices(self) -> list[str]:
        return self.stream.notices

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Chunk:
        chunk = None if self._closed.is_set() else await self._call(lambda: next(self._open(), None))
        if chunk is None:
            self.close()
            raise StopAsyncIteration
        return chunk

    def close(self) -> None:
        """Cancel the work. It does not block."""
        self._closed.set()
        if self._stream is not None:
            self._stream.close()
        self._thread.shutdown(wait=False)

    async def aclose(self) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        await self._call(self._open)
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> SpeechStream:
        if self._stream is None:
            self._stream = self._start()
            if self._closed.is_set():
                self._stream.close()
        return self._stream

    async def _call(self, function: Callable[[], _T]) -> _T:
        try:
            return await asyncio.wrap_future(self._thread.submit(self._context.run, function))
        except BaseException:
            self.close()
            raise


def _render(feed: Feed, job: Job, speed: float, report: Report) -> Iterator[Chunk]:
    # Pauses wait for the first real sound, so that a request that makes none fails before it has sent anything.
    held: list[Chunk] = []
    heard = False
    for position, segment in enumerate(feed):
        index = report.pieces_spoken
        if isinstance(segment, Pause):
            if count := round(SAMPLE_RATE * segment.seconds / (1 if segment.explicit else speed)):
                held.append(Chunk(np.zeros((count, 2), np.float32), max(index - 1, 0), is_pause=True))
            if heard and held:
                yield held.pop()
            continue
        voiced = False
        for samples in _stretch(_read_piece(job, segment, report, fade_in=position > 0), speed):
            if len(samples):
                while held:
                    yield held.pop(0)
                voiced = heard = True
                yield Chunk(samples, index, text=segment.source)
        if not voiced and not report.outcome:
            report.notice("The model made no sound for part of the text. Try another seed.")
        report.pieces_spoken += 1
        report.characters_spoken = segment.source_end
    if not heard and not report.outcome:
        raise SynthesisFailed("The model made no sound for this text. Try another seed, voice or wording.")


def _read_piece(job: Job, piece: Piece, report: Report, *, fade_in: bool) -> Iterator[Samples]:
    for sound in job.read():
        samples = sound.samples
        if len(samples) >= len(FADE):
            if fade_in:
                samples[: len(FADE)] *= FADE
                fade_in = False
            if sound.is_end and not piece.is_last:
                samples[-len(FADE) :] *= FADE[::-1]
        if sound.truncated:
            report.truncated = True
            report.notice("Speech reached its length limit and was cut off. Try another seed, or raise max_new_frames.")
        if report.codes is not None and sound.codes is not None:
            report.codes.append(sound.codes)
        yield samples


def _stretch(parts: Iterator[Samples], speed: float) -> Iterator[Samples]:
    if speed == 1:
        yield from parts
        return
    stretcher = TimeStretcher(speed)
    yield from map(stretcher.process, parts)
    yield stretcher.finish()


def _finish(feed: Feed, job: Job, report: Report) -> None:
    report.outcome = report.outcome or "cancelled"
    report.elapsed_seconds = time.perf_counter() - report.started_at
    feed.close()
    log.info(
        "%s: queue %.0f ms, prefill %.0f ms, first sound %s, %.2f s of audio, RTF %s",
        report.outcome,
        job.queue_seconds * 1000,
        job.prefill_seconds * 1000,
        "none" if report.first_sound_seconds is None else f"{report.first_sound_seconds * 1000:.0f} ms",
        report.audio_seconds,
        "none" if report.rtf is None else f"{report.rtf:.2f}",
    )
