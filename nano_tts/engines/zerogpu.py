"""MOSS on a ZeroGPU Space, which lends a GPU for one `@spaces.GPU` call at a time, in a process forked for it.

This process never touches the GPU. It keeps the weights in ordinary memory, and each worker, which inherits them,
moves them to its GPU once and steps a scheduler of its own. Only specs and chunks are pickled between the two.

`spaces` can also pack weights that were sent to "cuda" at start-up. But it does so as Gradio launches, and only for
the main thread's, whereas we launch first and load behind the page. The model is too small to gain from it.
"""

import gc
import os
import threading
import time
import weakref
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from contextvars import copy_context
from dataclasses import replace
from functools import cached_property
from queue import Empty, SimpleQueue

import gradio
import spaces

from nano_tts.engines.base import EngineConfig
from nano_tts.engines.moss import MossEngine
from nano_tts.errors import ModelUnavailable, NanoTTSError, Overloaded, SynthesisFailed
from nano_tts.model.files import ModelFiles
from nano_tts.model.prompt import Prompt
from nano_tts.model.tokenizer import Tokenizer
from nano_tts.runtime.job import JobSpec
from nano_tts.runtime.loading import Target, load_modules, plain_backend
from nano_tts.runtime.row import Output, PieceSpec
from nano_tts.runtime.scheduler import Scheduler

# A call is refused unless the visitor's quota covers all the time that it asks for, so it asks for little. These are
# estimates: a new worker's start, and an eager frame. A piece's cap is about three times the frames that it takes.
START_SECONDS = 10
FRAME_SECONDS = 0.04
# Each call queues for a GPU anew, so it takes all the pieces that are ready, until their caps add up to this.
CALL_FRAMES = 600
NEXT_PIECE_SECONDS = 0.05
WORKER_SLOTS = 4

# A worker must never collect the garbage that it inherits. Freeing an FFmpeg object, for one, waits for threads that
# the fork left behind.
os.register_at_fork(after_in_child=gc.freeze)


class ZeroGpuEngine(MossEngine):
    def _load_scheduler(self, config: EngineConfig, files: ModelFiles, target: Target) -> "Borrower":
        return Borrower(Weights(files, self.tokenizer, target, config.max_streams or 16), config.max_queue)

    def _warm_up(self) -> None:
        """There is no GPU to warm until a visitor asks for one."""


class Weights:
    """The model as loaded here. `slots` is how many requests may hold a GPU, or queue for one, at once."""

    def __init__(self, files: ModelFiles, tokenizer: Tokenizer, target: Target, slots: int) -> None:
        self._lm, self._codec = load_modules(files)
        self._target = target
        self.lm_config, self.codec_config, self.slots = self._lm.config, self._codec.config, slots
        self.prompt = Prompt(self.lm_config, tokenizer)
        _INHERITED[id(self)] = self

    @cached_property
    def scheduler(self) -> Scheduler:
        """For workers only. One that is given a second call still has its weights on the GPU, and its voices."""
        return Scheduler(plain_backend(self._lm, self._codec, self._target, slots=WORKER_SLOTS), self.prompt)


_INHERITED: weakref.WeakValueDictionary[int, Weights] = weakref.WeakValueDictionary()


def _gpu_seconds(weights_id: int, spec: JobSpec, pieces: list[PieceSpec]) -> int:
    return START_SECONDS + round(FRAME_SECONDS * sum(piece.max_frames for piece in pieces))


@spaces.GPU(duration=_gpu_seconds)  # type: ignore[untyped-decorator]
def _speak_on_gpu(weights_id: int, spec: JobSpec, pieces: list[PieceSpec]) -> Generator[Output | NanoTTSError]:
    """Our errors are yielded, since `spaces` would keep nothing of a raised one but its class's name."""
    try:
        with closing(_INHERITED[weights_id].scheduler.submit(spec)) as job:
            for piece in pieces:
                job.add(piece)
            for _ in pieces:
                yield from job.read()
    except NanoTTSError as error:
        yield error


class Borrower:
    """Stands where the scheduler would, and borrows a GPU for each request."""

    def __init__(self, weights: Weights, max_queue: int) -> None:
        self.backend = weights
        self.prompt = weights.prompt
        self._most_jobs = weights.slots + max_queue
        self._turns = threading.Semaphore(weights.slots)
        self._jobs: list[BorrowingJob] = []
        self._lock = threading.Lock()

    def submit(self, spec: JobSpec) -> "BorrowingJob":
        with self._lock:
            jobs = [job for job in self._jobs if not job.is_over]
            if len(jobs) >= self._most_jobs:
                raise Overloaded
            job = BorrowingJob(self.backend, spec, self._turns)
            self._jobs = [*jobs, job]
        return job

    def counts(self) -> tuple[int, int]:
        jobs = [job for job in self._jobs if not job.is_over]
        active = sum(job.has_turn for job in jobs)
        return active, len(jobs) - active

    def close(self) -> None:
        for job in self._jobs:
            job.close()


class BorrowingJob:
    """A thread of its own makes the calls, so that a slow listener costs no GPU time and `close` never blocks."""

    def __init__(self, weights: Weights, spec: JobSpec, turns: threading.Semaphore) -> None:
        self.queue_seconds = 0.0
        self.prefill_seconds = 0.0
        self.has_turn = False
        self.is_over = False
        self._is_closed = False
        self._pieces: SimpleQueue[PieceSpec | None] = SimpleQueue()
        self._outputs: SimpleQueue[Output | Exception | None] = SimpleQueue()
        # The context holds the visitor's request, from which `spaces` learns whose quota to charge.
        arguments = (self._run, weights, spec, turns)
        threading.Thread(target=copy_context().run, args=arguments, name="nano-tts-zerogpu", daemon=True).start()

    def add(self, piece: PieceSpec) -> None:
        self._pieces.put(piece)

    def read(self) -> Iterator[Output]:
        while output := self._outputs.get():
            if isinstance(output, Exception):
                raise output
            if self._is_closed:
                continue
            yield output
            if output.ending:
                return
        self._outputs.put(None)

    def close(self) -> None:
        self._is_closed = True
        self._pieces.put(None)
        self._outputs.put(None)

    def _run(self, weights: Weights, spec: JobSpec, turns: threading.Semaphore) -> None:
        try:
            while pieces := self._next_pieces():
                asked_at = time.monotonic()
                with turns:
                    self.queue_seconds += time.monotonic() - asked_at
                    self._call(weights, spec, pieces)
                if not pieces[-1].is_followed:
                    break
                spec = replace(spec, first_piece_index=spec.first_piece_index + len(pieces))
        except Exception as error:
            self._outputs.put(_explain(error))
        finally:
            self.is_over = True

    def _next_pieces(self) -> list[PieceSpec]:
        pieces: list[PieceSpec] = []
        with suppress(Empty):
            while not self._is_closed and (piece := self._pieces.get(timeout=NEXT_PIECE_SECONDS if pieces else None)):
                pieces.append(piece)
                if not piece.is_followed or sum(piece.max_frames for piece in pieces) >= CALL_FRAMES:
                    break
        return pieces

    def _call(self, weights: Weights, spec: JobSpec, pieces: list[PieceSpec]) -> None:
        self.has_turn = True
        # Nothing is asked for until the first output is. Closing the generator stops the worker and frees its GPU.
        with closing(_speak_on_gpu(id(weights), spec, pieces)) as outputs:
            while not self._is_closed and (output := next(outputs, None)):
                if isinstance(output, NanoTTSError):
                    raise output
                self._outputs.put(output)
        self.has_turn = False


def _explain(error: Exception) -> NanoTTSError:
    if isinstance(error, NanoTTSError):
        return error
    if not isinstance(error, gradio.Error):
        return ModelUnavailable(f"ZeroGPU could not be asked for a GPU ({error}). Try again in a moment.")
    reason = str(error.message).strip().rstrip(".")
    if "worker" in error.title:
        return SynthesisFailed(f"The GPU's worker failed ({reason}). Try again, or try a shorter text.")
    if "client" in error.title:
        return ModelUnavailable(f"{reason}. Reload the page, or try again in a moment.")
    return Overloaded(f"{error.title}. {reason}")
