"""MOSS on a ZeroGPU Space, which lends a GPU for one `@spaces.GPU` call at a time, in a process forked for it.

This process never touches the GPU. It keeps the weights in ordinary memory, and each worker, which inherits them,
moves them to its GPU once and steps a scheduler of its own. Only specs and chunks are pickled between the two. A
request that is refused a GPU, for whatever reason, goes on with the CPU, as on any other machine.

`spaces` can also pack weights that were sent to "cuda" at start-up. But it does so as Gradio launches, and only for
the main thread's, whereas we launch first and load behind the page. The model is too small to gain from it.
"""

import gc
import math
import os
import threading
import time
import weakref
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property

import gradio
import spaces

from nano_tts.cores import GPU_STREAMS
from nano_tts.engines.base import EngineConfig
from nano_tts.engines.job import Job, JobGroup
from nano_tts.engines.moss import MossEngine, deliver, failure
from nano_tts.errors import NanoTTSError, SynthesisFailed
from nano_tts.hub import Progress
from nano_tts.model.files import ModelFiles
from nano_tts.model.prompt import Prompt
from nano_tts.model.tokenizer import Tokenizer
from nano_tts.runtime.loading import Target, load_modules, plain_backend
from nano_tts.runtime.row import Frames, Row, RowSpec
from nano_tts.runtime.scheduler import LONG_BUFFER_SECONDS, Scheduler
from nano_tts.voices import VoiceLibrary

# A call is refused unless the visitor's quota covers all the time that it asks for, which ZeroGPU multiplies by up to
# 1.5, so it asks for little. These are estimates: a new worker's start, and an eager frame.
START_SECONDS = 10
FRAME_SECONDS = 0.04
# A visitor's calls are counted too. So each takes this many pieces, and makes them side by side in the time of one.
CALL_PIECES = 16
# It waits this long for more of them, and for as long as the listener has enough buffered to play through a start.
GATHER_SECONDS = 0.05
GATHER_BUFFER_SECONDS = 5.0

# A worker must never collect the garbage that it inherits. Freeing an FFmpeg object, for one, waits for threads that
# the fork left behind.
os.register_at_fork(after_in_child=gc.freeze)


class ZeroGpuEngine(MossEngine):
    lookahead = CALL_PIECES

    def __init__(self, config: EngineConfig, files: ModelFiles, library: VoiceLibrary, progress: Progress) -> None:
        target = Target.resolve(config.device, config.precision)
        on_cpu = replace(config, device="cpu", precision="auto", max_streams=config.max_streams or GPU_STREAMS)
        super().__init__(on_cpu, files, library, progress)
        self.info = replace(self.info, device=target.device.type, precision=target.precision, notice=None)
        self.width = 0
        self._weights = InheritedModel(files, self.tokenizer, target, config.threads)
        self._calling: set[JobGroup] = set()
        self._on_cpu: weakref.WeakSet[JobGroup] = weakref.WeakSet()

    def step(self, jobs: Sequence[Job]) -> bool:
        for job in jobs:
            if job.group not in self._calling and job.group not in self._on_cpu and not job.is_over:
                self._calling.add(job.group)
                # A thread, so that a slow listener costs no GPU time. Its context holds the visitor's request, from
                # which `spaces` learns whose quota to charge.
                run = job.group.context.copy().run
                threading.Thread(target=run, args=(self._call, job), name="nano-tts-zerogpu", daemon=True).start()
        return super().step([job for job in jobs if job.group in self._on_cpu])

    def _call(self, first: Job) -> None:
        jobs = _gather(first)
        try:
            # Nothing is asked for until the first output is. Closing the generator stops the worker and frees its GPU.
            with closing(_speak_on_gpu(id(self._weights), [self.row_spec(job.piece) for job in jobs])) as outputs:
                while not all(job.is_over for job in jobs) and (output := next(outputs, None)):
                    index, made = output
                    deliver(jobs[index], made) if isinstance(made, Frames) else jobs[index].finish(made)
        except Exception as error:
            reason = _reason(error)
            if any(job.made_seconds and not job.is_over for job in jobs):  # Its start would be heard twice.
                for job in jobs:
                    job.finish(SynthesisFailed(f"The GPU stopped in mid-speech ({reason}). Try again."))
            else:
                waiting = next((job for job in jobs if not job.is_over), first)
                waiting.notices.append(f"No GPU could be had ({reason}). The CPU is speaking, which is slower.")
                self._on_cpu.add(first.group)
        finally:
            self._calling.discard(first.group)


def _gather(first: Job) -> list[Job]:
    jobs: list[Job] = []
    while True:
        earlier, jobs = jobs, first.group.unfinished()[:CALL_PIECES]
        if len(jobs) in (0, CALL_PIECES):
            return jobs or [first]
        can_wait = jobs[-1].piece.is_followed and GATHER_BUFFER_SECONDS < first.buffered_seconds < math.inf
        if jobs == earlier and not can_wait:
            return jobs
        time.sleep(GATHER_SECONDS)


class InheritedModel:
    """The model as loaded here, for workers to inherit."""

    def __init__(self, files: ModelFiles, tokenizer: Tokenizer, target: Target, threads: int) -> None:
        self._lm, self._codec = load_modules(files)
        self._target, self._threads = target, threads
        self._prompt = Prompt(self._lm.config, tokenizer)
        _INHERITED[id(self)] = self

    @cached_property
    def scheduler(self) -> Scheduler:
        """For workers only. One that is given a second call still has its weights on the GPU, and its voices."""
        return Scheduler(plain_backend(self._lm, self._codec, self._target, CALL_PIECES, self._threads), self._prompt)


_INHERITED: weakref.WeakValueDictionary[int, InheritedModel] = weakref.WeakValueDictionary()


def _gpu_seconds(weights_id: int, specs: list[RowSpec]) -> int:
    return START_SECONDS + round(FRAME_SECONDS * max(spec.max_frames for spec in specs))


@spaces.GPU(duration=_gpu_seconds)  # type: ignore[untyped-decorator]
def _speak_on_gpu(weights_id: int, specs: list[RowSpec]) -> Generator[tuple[int, Frames | NanoTTSError]]:
    """Our errors are yielded, since `spaces` would keep nothing of a raised one but its class's name."""
    scheduler = _INHERITED[weights_id].scheduler
    rows = [Row(spec, scheduler.backend.lm_config) for spec in specs]
    try:
        while running := [row for row in rows if not row.is_over]:
            # Small chunks, but no hurry that would stop the rest.
            running[0].buffered_seconds = LONG_BUFFER_SECONDS / 2
            scheduler.step(running)
            for row in running:
                while row.ready:
                    yield rows.index(row), row.ready.popleft()
                if row.error:
                    yield rows.index(row), failure(row.error)
    finally:
        for row in rows:
            scheduler.drop(row)


def _reason(error: Exception) -> str:
    told = f"{error.title}: {error.message!s}" if isinstance(error, gradio.Error) else str(error)
    return told.strip().rstrip(".") or type(error).__name__
