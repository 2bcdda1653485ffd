"""A transformer as operations, and the paged cache of one sequence that runs through it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from nano_tts.model.config import Shape
from nano_tts.model.transformer import Transformer
from nano_tts.runtime.cpu import attention, ops, workers
from nano_tts.runtime.cpu.attention import PAGE, SEGMENT_STEPS
from nano_tts.runtime.cpu.program import Activations, Program
from nano_tts.runtime.cpu.weights import Packer, aligned_zeros, padded


@dataclass
class PagedCache:
    """`pages` maps a page's number to its memory, and `addresses` is the same for the kernels."""

    shape: Shape
    length: int = 0
    pages: dict[int, NDArray[np.uint8]] = field(default_factory=dict)
    addresses: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def nbytes(self) -> int:
        return sum(page.nbytes for page in self.pages.values())

    def fork(self) -> "PagedCache":
        """A cache that shares this one's full pages, which are never written again."""
        fork = PagedCache(self.shape, self.length, dict(self.pages), self.addresses.copy())
        if (last := self.length // PAGE) in self.pages:
            fork._add_page(last)[:] = self.pages[last]
        return fork

    def reserve(self, steps: int) -> None:
        for number in range(self.length // PAGE, (self.length + steps - 1) // PAGE + 1):
            if number not in self.pages:
                self._add_page(number)

    def advance(self, steps: int) -> None:
        self.length += steps
        oldest = (self.length - self.shape.window + 1) // PAGE
        for number in [number for number in self.pages if number < oldest]:
            del self.pages[number]

    def _add_page(self, number: int) -> NDArray[np.uint8]:
        shape = self.shape
        page = aligned_zeros(4 * shape.layers * shape.heads * 2 * padded(shape.head_size) * PAGE)
        if number >= len(self.addresses):
            self.addresses = np.resize(self.addresses, 2 * number + 16)
        self.pages[number], self.addresses[number] = page, page.ctypes.data
        return page


class Stack:
    """Runs the rows of `x` in place: up to `units` rows or frames, of `rate` steps each."""

    def __init__(self, module: Transformer, packer: Packer, units: int, rate: int = 1) -> None:
        self.shape = shape = module.shape
        self.x, self.normed, self._mixed = (Activations.new(units, shape.width, rate) for _ in range(3))
        self._qkv = Activations.new(units, 3 * shape.width, rate)
        self._inner = Activations.new(units, shape.inner, rate)
        self._turns = np.zeros((units * rate, shape.head_size), np.float32)
        self._frequencies = module.frequency_bits.numpy()
        self._segments = np.zeros(units * rate, attention.SEGMENT)
        self._layers = [
            (
                (packer.norm(block.attention_norm), packer.norm(block.mlp_norm)),
                [packer.linear(part) for part in (block.qkv, block.attention_out, block.mlp_in, block.mlp_out)],
            )
            for block in module.blocks
        ]

    def emit(self, program: Program, offset: int = 0) -> None:
        """Add one pass to `program`, at `offset` positions past the end of each cache."""
        shape = self.shape
        gelu = ops.GELU_TANH if shape.gelu == "tanh" else ops.GELU_EXACT
        self._attention(program, workers.TURN, 0, offset, parts=1)
        for layer, ((attention_norm, mlp_norm), (qkv, attention_out, mlp_in, mlp_out)) in enumerate(self._layers):
            program.norm(attention_norm, self.x, self.normed)
            program.linear(qkv, self.normed, self._qkv)
            self._attention(program, workers.REMEMBER, layer, offset, shape.heads)
            self._attention(program, workers.ATTEND, layer, offset, shape.heads)
            program.linear(attention_out, self._mixed, self.x, ops.RESIDUAL)
            program.norm(mlp_norm, self.x, self.normed)
            program.linear(mlp_in, self.normed, self._inner, gelu)
            program.linear(mlp_out, self._inner, self.x, ops.RESIDUAL)

    def bind(self, sequences: Sequence[tuple[PagedCache, int]]) -> int:
        """Say whose steps the rows of `x` are, as caches with their counts of steps. Returns the count of segments."""
        segments, row = [], 0
        for cache, steps in sequences:
            cache.reserve(steps)
            pages = cache.addresses.ctypes.data
            for step in range(0, steps, SEGMENT_STEPS):
                segments.append((row + step, min(steps - step, SEGMENT_STEPS), cache.length + step, pages))
            row += steps
        assert row <= len(self.x.memory)
        self._segments[: len(segments)] = segments
        return len(segments)

    def _attention(self, program: Program, kind: int, layer: int, offset: int, parts: int) -> None:
        shape = self.shape
        values = {
            "segments": self._segments,
            "offset": offset,
            "frequencies": self._frequencies,
            "turns": self._turns,
            "qkv": self._qkv.memory,
            "qkv_stride": self._qkv.stride,
            "target": self._mixed.memory,
            "target_stride": self._mixed.stride,
            "layer": layer,
            "heads": shape.heads,
            "head_size": shape.head_size,
            "padded_head": padded(shape.head_size),
            "window": shape.window,
        }
        scratch = attention.scratch_floats(shape.window)
        program.add(kind, attention.PARAMETERS, values, counted_by=self, parts=parts, scratch_floats=scratch)
