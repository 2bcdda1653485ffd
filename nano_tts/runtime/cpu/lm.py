"""The language model's frame step, sampling included, as one program."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nano_tts.model.lm import LanguageModel
from nano_tts.model.prompt import PromptRows
from nano_tts.runtime.backend import FrameBatch
from nano_tts.runtime.cpu import ops, workers
from nano_tts.runtime.cpu.program import Activations, Program
from nano_tts.runtime.cpu.stack import PagedCache, Stack
from nano_tts.runtime.cpu.weights import Packer


class CompiledLM:
    """Takes the weights out of `model`. A prefill is the first part of the program, and `nq` cuts off its end."""

    def __init__(self, model: LanguageModel, precision: str, threads: workers.Workers, slots: int, prefill_rows: int):
        self._config = config = model.config
        self._threads = threads
        self._table_starts = np.array(model.table_starts)
        packer, lossless = Packer(precision), Packer("float32")
        choices, self._options = 1 + config.codebooks, config.most_options

        self._global = Stack(model.global_stack, packer, max(slots, prefill_rows))
        self._local = Stack(model.local_stack, packer, slots)
        self._local_caches = [PagedCache(self._local.shape) for _ in range(slots)]
        for cache in self._local_caches:
            cache.reserve(choices)
        table, storage = lossless.keep(model.embeddings), model.embeddings.element_size()
        local_norm = packer.norm(model.local_norm)

        self._ids = np.zeros((max(slots, prefill_rows), choices), np.int64)
        self._sampling = np.zeros((slots, 2, 4), np.float32)
        self._uniforms = np.zeros((slots, choices), np.float32)
        self._seen = np.zeros((slots, config.codebooks, self._options), np.bool_)
        self._forced, self._chosen = np.zeros((2, slots, choices), np.int64)
        next_ids = np.zeros((slots, 1), np.int64)
        self._logits: list[Activations] = []

        self._program = program = Program()
        program.embed(table, storage, self._ids, self._global.x)
        self._global.emit(program)
        self._stops = [len(program)]
        program.norm(packer.norm(model.global_norm), self._global.x, self._local.x)
        for index in range(choices):
            if index:
                program.embed(table, storage, next_ids, self._local.x)
            self._local.emit(program, offset=index)
            program.norm(local_norm, self._local.x, self._local.normed)
            head = (packer if index else lossless).matrix(model.head(index))
            self._logits.append(Activations.new(slots, head.outputs))
            program.linear(head, self._local.normed, self._logits[-1])
            values = {
                "logits": self._logits[-1].memory,
                "logits_stride": self._logits[-1].stride,
                "options": head.outputs,
                "index": index,
                "choices": choices,
                "sampling": self._sampling,
                "uniforms": self._uniforms,
                "seen": self._seen,
                "seen_stride": self._options,
                "forced": self._forced,
                "out": self._chosen,
                "next_ids": next_ids,
                "first_id": model.table_starts[index] if index else config.assistant_slot,
            }
            program.add(workers.CHOOSE, ops.CHOOSE_PARAMETERS, values, scratch_floats=3 * head.outputs)
            self._stops.append(len(program))
        self._last_shape = (0, 0)

    def new_cache(self) -> PagedCache:
        return PagedCache(self._global.shape)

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
        counts = {self._global: self._global.bind(sequences)}
        if choices:
            counts[self._local] = self._local.bind([(cache, 1) for cache in self._local_caches[: len(rows)]])
        self._program.run(self._threads, len(rows), counts, self._stops[choices])
        for cache, steps in sequences:
            cache.advance(steps)
