"""The default backend on a CPU: float32 arithmetic over weights as narrow as they can be without loss."""

import math
import time
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import Samples
from nano_tts.model.config import read_configs
from nano_tts.model.files import ModelFiles
from nano_tts.model.prompt import Codes, PromptRows
from nano_tts.runtime.backend import LONE_FRAMES, FrameBatch, Snapshot, frame_slices, pad_codebooks
from nano_tts.runtime.cpu.codec import CompiledDecoder, CompiledEncoder, State
from nano_tts.runtime.cpu.lm import CompiledLM
from nano_tts.runtime.cpu.machine_code import load_work
from nano_tts.runtime.cpu.memory import BlockPool
from nano_tts.runtime.cpu.program import Program
from nano_tts.runtime.cpu.stack import PagedCache
from nano_tts.runtime.cpu.weights import load_weights
from nano_tts.runtime.cpu.workers import KernelWorkers

ENCODE_FRAMES = 8
THREAD_FRAMES = 8
"""A pass of the decoder has up to so many for each thread. More would not stay in its core's cache."""
# Among eight live streams, a frame and its sound were measured to cost this many rows of a prefill at its fastest.
ROWS_PER_FRAME = 8.5


@dataclass(frozen=True)
class Slot:
    lm: PagedCache
    codec: State

    @property
    def nbytes(self) -> int:
        return sum(cache.nbytes for cache in (self.lm, *self.codec))

    def fork(self) -> "Slot":
        return Slot(self.lm.fork(), [cache.fork() for cache in self.codec])


class CpuBackend:
    """Raises `KernelsUnavailable` on a machine where the kernels cannot be compiled or loaded."""

    # Each of these is about one frame's worth of time for four streams.
    prefill_rows = 36
    decode_frames = 4

    def __init__(self, files: ModelFiles, *, slots: int, precision: str, threads: int) -> None:
        self.lm_config, self.codec_config = read_configs(files)
        self.slots, self.spare_slots, self.precision = slots, slots, precision
        self.notices: list[str] = []
        work, weights = load_work(), load_weights(files, precision, threads)
        self._weights = weights
        self._least_row_seconds = math.inf
        self._workers = workers = KernelWorkers(work, threads)
        self._pool = BlockPool()
        program = partial(Program, weights, workers)
        self._lm = CompiledLM(program(), self.lm_config, slots + self.spare_slots, self.prefill_rows)
        self._encoder = CompiledEncoder(program(), self.codec_config, ENCODE_FRAMES)
        self._decoder = CompiledDecoder(program(), self.codec_config, max(threads * THREAD_FRAMES, LONE_FRAMES))
        self._slots = [self._empty_slot() for _ in range(slots + self.spare_slots)]

    def live_streams(self) -> int:
        if self._least_row_seconds == math.inf:
            return self.slots
        carried = self.codec_config.frame_seconds / (ROWS_PER_FRAME * self._least_row_seconds)
        return min(int(carried), self.slots)

    def encode(self, samples: Samples) -> Generator[None, None, Codes]:
        state, codes = self._encoder.new_state(self._pool), []
        for part in frame_slices(samples, self.codec_config, ENCODE_FRAMES):
            codes.append(self._encoder.run(state, part))
            yield
        self._weights.release("encoder.")
        return np.concatenate(codes)

    def reset(self, slot: int, snapshot: Snapshot | None = None) -> None:
        self._slots[slot] = snapshot.fork() if isinstance(snapshot, Slot) else self._empty_slot()
        if not any(each.lm.length for each in self._slots):
            self._pool.clear()

    def snapshot(self, slot: int) -> Slot:
        return self._slots[slot].fork()

    def prefill(self, slot: int, rows: PromptRows) -> None:
        started_at = time.perf_counter()
        self._lm.prefill(self._slots[slot].lm, rows)
        self._least_row_seconds = min(self._least_row_seconds, (time.perf_counter() - started_at) / len(rows))

    restore = prefill  # The kernels give a row the same result in a pass of any size.

    def frame(self, batch: FrameBatch) -> NDArray[np.int64]:
        return self._lm.frame([self._slots[slot].lm for slot in batch.slots], batch)

    def logits(self) -> NDArray[np.float32]:
        return self._lm.logits()

    def decode(self, codes: Mapping[int, Codes]) -> dict[int, Samples]:
        config = self.codec_config
        sounds = self._decoder.run([(self._slots[slot].codec, pad_codebooks(codes[slot], config)) for slot in codes])
        return {slot: sound.reshape(-1, config.channels) for slot, sound in zip(codes, sounds, strict=True)}

    def close(self) -> None:
        self._workers.close()

    def _empty_slot(self) -> Slot:
        return Slot(self._lm.new_cache(self._pool), self._decoder.new_state(self._pool))
