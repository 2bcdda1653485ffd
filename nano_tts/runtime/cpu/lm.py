"""The language model's frame step, sampling included, as one program."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nano_tts.model.config import LMConfig
from nano_tts.model.prompt import PromptRows
from nano_tts.runtime.backend import FrameBatch
from nano_tts.runtime.cpu import layout
from nano_tts.runtime.cpu.memory import BlockPool
from nano_tts.runtime.cpu.program import Activations, Program
from nano_tts.runtime.cpu.stack import PagedCache, Stack


class CompiledLM:
    """A prefill is the first part of the program, and `nq` cuts off its end."""

    def __init__(self, program: Program, config: LMConfig, slots: int, prefill_rows: int) -> None:
        self._config, self._program = config, program
        self._table_starts = np.array(config.table_starts)
        choices, self._options = 1 + config.codebooks, config.most_options
        table, entries, epsilon = program.weights["lm.embeddings"], config.table_starts[-1] + 1, config.stack.epsilon

        self._global = Stack(program, "lm.global_stack", config.global_shape, max(slots, prefill_rows))
        self._local = Stack(program, "lm.local_stack", config.local_shape, slots)
        self.new_cache = self._global.new_cache
        # A frame's local sequence starts afresh, so each row of a batch writes over the last frame's.
        self._local_caches = [self._local.new_cache(BlockPool()) for _ in range(slots)]
        for cache in self._local_caches:
            cache.reserve(choices)
        self._local.bind([(cache, 1) for cache in self._local_caches])

        self._ids = np.zeros((max(slots, prefill_rows), choices), np.int64)
        self._sampling = np.zeros((slots, 2, 4), np.float32)
        self._uniforms = np.zeros((slots, choices), np.float32)
        self._seen = np.zeros((slots, config.codebooks, self._options), np.bool_)
        self._forced, self._chosen = np.zeros((2, slots, choices), np.int64)
        next_ids = np.zeros((slots, 1), np.int64)
        self._logits: list[Activations] = []

        program.embed(table, entries, self._ids, self._global.x)
        self._stops = [self._global.emit()]
        program.norm("lm.global_norm", epsilon, self._global.x, self._local.x)
        for index in range(choices):
            if index:
                program.embed(table, entries, next_ids, self._local.x)
            self._local.emit(offset=index)
            program.norm("lm.local_norm", epsilon, self._local.x, self._local.normed)
            logits = program.project(f"lm.heads.{index}", self._local.normed)
            self._logits.append(logits)
            values = {
                "logits": logits.memory,
                "logits_stride": logits.stride,
                "options": logits.width,
                "index": index,
                "choices": choices,
                "sampling": self._sampling,
                "uniforms": self._uniforms,
                "seen": self._seen,
                "seen_stride": self._options,
                "forced": self._forced,
                "out": self._chosen,
                "next_ids": next_ids,
                "first_id": config.table_starts[index] if index else config.assistant_slot,
            }
            program.add(layout.CHOOSE, values, scratch_floats=3 * logits.width)
            self._stops.append(len(program))
        self._last_shape = (0, 0)

    def prefill(self, cache: PagedCache, rows: PromptRows) -> None:
        self._run([(cache, len(rows))], rows, choices=0)

    def frame(self, caches: Sequence[PagedCache], batch: FrameBatch) -> NDArray[np.int64]:
        count, choices = self._last_shape = batch.uniforms.shape
        self._sampling[:count], self._seen[:count] = batch.sampling, batch.seen
        self._uniforms[:count, :choices], self._forced[:count, :choices] = batch.uniforms, batch.forced
        self._run([(cache, 1) for cache in caches], batch.rows, choices)
        return self._chosen[:count, :choices].copy()

    def logits(self) -> NDArray[np.float32]:
        count, choices = self._last_shape
        logits = np.zeros((count, choices, self._options), np.float32)
        for index, part in enumerate(self._logits[:choices]):
            logits[:, index, : part.width] = part.rows(count)
        return logits

    def _run(self, sequences: list[tuple[PagedCache, int]], rows: PromptRows, choices: int) -> None:
        starts = self._table_starts
        ids = np.where((rows == self._config.pad_code) & (starts[:-1] > 0), starts[-1], rows + starts[:-1])
        if ids.min() < 0 or ids.max() > starts[-1]:
            raise IndexError("A row holds an id that the model has no embedding for.")
        self._ids[: len(rows)] = ids
        counts = {self._global: self._global.bind(sequences), self._local: len(rows)}
        self._program.run(len(rows), counts, self._stops[choices])
        for cache, steps in sequences:
            cache.advance(steps)
