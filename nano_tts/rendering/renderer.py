"""A piece whose sound must be whole before it is heard: look it up, or speak, listen and retry; store it; level it.

`_render` reads from top to bottom for one piece. Where it yields a future it lets go of its thread, and a worker takes
it up again once that is done. So all the pieces in a session's window are in flight at once, and the engine can batch.
"""

import logging
import time
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from nano_tts.audio import SAMPLE_RATE
from nano_tts.engines import EngineInfo
from nano_tts.engines.job import Job, WholeJob
from nano_tts.engines.piece import PieceSpec
from nano_tts.errors import SynthesisFailed
from nano_tts.rendering.cache import Lookup, TakeCache
from nano_tts.rendering.retakes import HOPELESS, HOPELESS_FAILURES, FaultLog, retake_seeds
from nano_tts.rendering.sentence_pauses import with_sentence_pauses
from nano_tts.rendering.take import Take
from nano_tts.rendering.word_times import Aligner, scaled
from nano_tts.rendering.workers import RenderWorkers
from nano_tts.serving import Session

log = logging.getLogger(__name__)

_T = TypeVar("_T")
Steps = Generator[Future[Any], Any, _T]
"""Each future that it yields is answered with its result."""
_CHUNK_SAMPLES = SAMPLE_RATE // 2
_PACE_MARGIN = 1.25
_NOW: Future[None] = Future()
_NOW.set_result(None)


@dataclass(frozen=True)
class WorkPart:
    """A text as one of a larger work's: the `index`th of its lines or cues, known to its `cache` by `scope`.

    0.1.0 may have known it by one of `old_scopes`.
    """

    cache: TakeCache | None = None
    faults: FaultLog = field(default_factory=FaultLog)
    index: int = 0
    scope: object = None
    old_scopes: tuple[object, ...] = ()


class Renderer:
    """For one session, whose sound will be heard in so many `channels`."""

    def __init__(
        self,
        session: Session,
        engine: EngineInfo,
        workers: RenderWorkers,
        aligner: Aligner,
        part: WorkPart,
        channels: int,
    ) -> None:
        self._session, self._engine, self._workers, self._aligner = session, engine, workers, aligner
        self._part, self._channels = part, channels
        # Until a listener's first sound goes out: each piece's latest job, and who waits for any of them to get on.
        self._opening: dict[int, WholeJob] | None = {} if session.realtime else None
        self._awaiting_sound: deque[Future[None]] = deque()

    def add(self, piece: PieceSpec) -> None:
        """Begin the request's next piece. It does not wait."""
        self._session.add(output := self._session.new_job(piece))
        self._advance(output, self._render(output))

    def _render(self, output: Job) -> Steps[None]:
        piece, part, began_at = output.piece, self._part, time.monotonic()
        found = Lookup(piece.seed)
        if part.cache:
            found = part.cache.find(piece, (part.scope, *part.old_scopes), self._engine, self._channels)
            piece = replace(piece, seed=found.seed)
        if found.take:
            yield _NOW
        take = self._listen(found.take or Take.of((yield self._speak(piece, output.index))), piece)
        if piece.options.retakes:
            part.faults.record((part.index, output.index), take.first_take_failed or take.fault is not None)
            if take.fault and take.retakes < piece.options.retakes:
                take = yield from self._best_of_retakes(take, piece, output.index, is_settled=found.is_settled)
        if part.cache and not take.is_lost:
            take = part.cache.store(found, part.scope, take, piece.source)
        take = with_sentence_pauses(take, piece)
        samples = take.delivered(piece, self._channels)

        if output.index == 0:
            making_seconds = time.monotonic() - began_at - self._session.report.queue_seconds
            yield from self._wait_for_head_start(take, piece, making_seconds)
        output.notices, output.truncated = take.notices, take.truncated
        if job := take.job:
            output.codes, output.prefill_seconds = job.codes, job.prefill_seconds
            output.silence_error = job.silence_error
        if take.fault and (piece.options.retakes or take.first_take_failed):
            self._aligner.doubts[output] = take.fault
        if piece.options.word_timestamps and not take.is_lost:
            if take.words is not None:
                self._aligner.words[output] = scaled(take.words, len(samples) / len(take.samples))
            elif not self._listens_first(piece):
                output.original = [take.as_spoken()]
        # In parts, so that what a listener has buffered is known as it plays.
        for start in range(0, len(samples), _CHUNK_SAMPLES):
            output.pass_on(samples[start : start + _CHUNK_SAMPLES])
        output.finish(take.error)

    def _speak(self, piece: PieceSpec, index: int) -> "Future[WholeJob]":
        """Only the job holds on to the future, so cancelling it frees the steps that wait, and their sound."""
        finished: Future[WholeJob] = Future()

        def notify() -> None:
            if job.is_finished:
                finished.set_result(job)
            with suppress(IndexError):
                self._awaiting_sound.popleft().set_result(None)

        job = WholeJob(piece, self._session.group, index, notify)
        if (opening := self._opening) is not None:
            opening[index] = job
        self._session.submit(job)
        return finished

    def _listen(self, take: Take, piece: PieceSpec) -> Take:
        if take.words is not None or take.error or not self._listens_first(piece):
            return take
        if not (hearing := self._aligner.hear(piece, take.as_spoken(), take.seconds)):
            return take
        is_judged = take.truncated or take.retakes
        return replace(take, words=hearing.words, doubt=hearing.doubt, fault=take.fault if is_judged else hearing.fault)

    def _listens_first(self, piece: PieceSpec) -> bool:
        """Words alone are no reason to keep sound waiting, unless they are to be stored with it."""
        return bool(piece.options.retakes or (piece.options.word_timestamps and self._part.cache))

    def _best_of_retakes(self, best: Take, piece: PieceSpec, index: int, *, is_settled: bool) -> Steps[Take]:
        failures = 0
        for has_failed in self._part.faults.before((self._part.index, index)):
            failures += yield has_failed
        if failures >= HOPELESS_FAILURES:
            best = replace(best, fault=None, notices=[*best.notices, HOPELESS])
        if is_settled:
            return replace(best, first_take_failed=True)
        take = best
        for seed in retake_seeds(piece, self._engine)[best.retakes :]:
            if take.error or not best.fault:
                break
            take = self._listen(Take.of((yield self._speak(replace(piece, seed=seed), index))), piece)
            best = min(best, take, key=lambda each: each.rank)
        return replace(best, first_take_failed=True, retakes=piece.options.retakes or 0)

    def _wait_for_head_start(self, first: Take, piece: PieceSpec, making_seconds: float) -> Steps[None]:
        """Until, at the pace of the first piece, a listener who began would not have to wait for a later one."""

        def would_run_dry(later: list[WholeJob]) -> bool:
            pace, buffered = _PACE_MARGIN * making_seconds / first.seconds, first.seconds / piece.options.speed
            for job in later:
                seconds = job.made_seconds
                if not job.is_over:
                    seconds = max(seconds, first.seconds * len(job.piece.text) / len(piece.text))
                    if (buffered := buffered - pace * (seconds - job.made_seconds)) < 0:
                        return True
                buffered += seconds / piece.options.speed
            return False

        while self._opening and not first.is_lost:
            self._awaiting_sound.append(more_sound := Future[None]())
            if not would_run_dry([job for index, job in self._opening.copy().items() if index]):
                break
            yield more_sound
        self._opening = None

    def _advance(self, output: Job, steps: Steps[None], result: object = None) -> None:
        """Run until it must wait, and have a worker go on from there."""
        awaited = None
        try:
            awaited = None if output.is_over else steps.send(result)
        except StopIteration:
            pass
        except Exception:  # A fault of our own must not leave a listener waiting for ever.
            log.exception("A piece could not be rendered.")
            output.finish(SynthesisFailed("Speech failed unexpectedly. The log has the cause."))

        def go_on(done: "Future[Any]") -> None:
            work = partial(self._advance, output, steps, done.result())
            self._workers.submit(self._session, work, listens=self._listens_first(output.piece))

        if awaited:
            awaited.add_done_callback(go_on)
        elif output.piece.options.retakes:
            self._part.faults.record((self._part.index, output.index), False)  # Later ones may be waiting to know.
