"""A transformer as operations, and the paged cache of one sequence that runs through it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from nano_tts.model.config import Shape
from nano_tts.runtime.cpu import layout
from nano_tts.runtime.cpu.layout import PAGE, SEGMENT_STEPS, padded
from nano_tts.runtime.cpu.memory import HUGE_PAGE_BYTES, BlockPool, Bytes
from nano_tts.runtime.cpu.program import Activations, Program


@dataclass
class PagedCache:
    """`pages` maps a page's number to its memory, and `addresses` is the same for the kernels."""

    pool: BlockPool
    page_bytes: int
    window: int
    length: int = 0
    pages: dict[int, Bytes] = field(default_factory=dict)
    addresses: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    _spare: Bytes = field(default_factory=lambda: np.zeros(0, np.uint8))

    @property
    def nbytes(self) -> int:
        return len(self.pages) * self.page_bytes

    def fork(self) -> "PagedCache":
        """A cache that shares this one's full pages, which are never written again."""
        fork = replace(self, pages=dict(self.pages), addresses=self.addresses.copy(), _spare=np.zeros(0, np.uint8))
        if (last := self.length // PAGE) in self.pages:
            fork._add_page(last)[:] = self.pages[last]
        return fork

    def reserve(self, steps: int) -> None:
        for number in range(self.length // PAGE, (self.length + steps - 1) // PAGE + 1):
            if number not in self.pages:
                self._add_page(number)

    def advance(self, steps: int) -> None:
        oldest = (self.length - self.window + 1) // PAGE
        self.length += steps
        for number in range(max(oldest, 0), (self.length - self.window + 1) // PAGE):
            del self.pages[number]

    def _add_page(self, number: int) -> Bytes:
        size = self.page_bytes
        if len(self._spare) < size:
            # Several pages to a huge one, where the window is long enough to fill it.
            fills = size * (self.window // PAGE) >= HUGE_PAGE_BYTES
            self._spare = self.pool.take(max(size, HUGE_PAGE_BYTES) if fills else size)
        page, self._spare = self._spare[:size], self._spare[size:]
        if number >= len(self.addresses):
            self.addresses = np.resize(self.addresses, 2 * number + 16)
        self.pages[number], self.addresses[number] = page, page.ctypes.data
        return page


class Stack:
    """Runs the rows of `x` in place: up to `units` rows or frames, of `rate` steps each."""

    def __init__(self, program: Program, name: str, shape: Shape, units: int, rate: int = 1) -> None:
        self.x, self.normed, self._mixed = (Activations.new(units, shape.width, rate) for _ in range(3))
        self._program, self._name, self._shape = program, name, shape
        self._qkv = Activations.new(units, 3 * shape.width, rate)
        self._inner = Activations.new(units, shape.inner, rate)
        self._turns = np.zeros((units * rate, 2, padded(shape.head_size)), np.float32)
        self._segments = np.zeros(units * rate, layout.SEGMENT)
        has_floats = program.weights.matrix(f"{name}.0.qkv").input_scale is None
        self._storage = layout.FLOAT32 if has_floats else layout.INT16

    def new_cache(self, pool: BlockPool) -> PagedCache:
        shape = self._shape
        page_bytes = shape.layers * shape.heads * layout.head_bytes(shape.head_size, self._storage)
        return PagedCache(pool, page_bytes, shape.window)

    def emit(self, offset: int = 0) -> int:
        """Add one pass to the program, at `offset` positions past the end of each cache.

        Returns where the program can stop if only the keys and values are wanted.
        """
        program, shape = self._program, self._shape
        gelu = layout.GELU_TANH if shape.gelu == "tanh" else layout.GELU_EXACT
        self._attention(layout.TURN, 0, offset, parts=1)
        for layer in range(shape.layers):
            name = f"{self._name}.{layer}"
            program.norm(f"{name}.attention_norm", shape.epsilon, self.x, self.normed)
            program.linear(f"{name}.qkv", self.normed, self._qkv)
            self._attention(layout.REMEMBER, layer, offset, shape.heads)
            remembered = len(program)
            self._attention(layout.ATTEND, layer, offset, shape.heads)
            program.linear(f"{name}.attention_out", self._mixed, self.x, layout.RESIDUAL)
            program.norm(f"{name}.mlp_norm", shape.epsilon, self.x, self.normed)
            program.linear(f"{name}.mlp_in", self.normed, self._inner, gelu)
            program.linear(f"{name}.mlp_out", self._inner, self.x, layout.RESIDUAL)
        return remembered

    def bind(self, sequences: Sequence[tuple[PagedCache, int]]) -> int:
        """Say whose steps the rows of `x` are, as caches with their counts of steps. Returns the count of segments."""
        segments, row = [], 0
        for cache, steps in sequences:
            cache.reserve(steps)
            pages, count = cache.addresses.ctypes.data, -(-steps // SEGMENT_STEPS)
            for number in range(count):
                first, last = steps * number // count, steps * (number + 1) // count
                segments.append((row + first, last - first, cache.length + first, pages))
            row += steps
        assert row <= len(self.x.memory)
        self._segments[: len(segments)] = segments
        return len(segments)

    def _attention(self, kind: int, layer: int, offset: int, parts: int) -> None:
        shape = self._shape
        values = {
            "segments": self._segments,
            "offset": offset,
            "frequencies": self._program.weights[f"{self._name}.frequencies"],
            "turns": self._turns,
            "qkv": self._qkv.memory,
            "qkv_stride": self._qkv.stride,
            "target": self._mixed.memory,
            "target_stride": self._mixed.stride,
            "layer": layer,
            "heads": shape.heads,
            "head_size": shape.head_size,
            "padded_head": padded(shape.head_size),
            "head_bytes": layout.head_bytes(shape.head_size, self._storage),
            "window": shape.window,
            "storage": self._storage,
        }
        scratch = layout.attention_floats(shape.head_size, shape.window)
        self._program.add(kind, values, counted_by=self, parts=parts, scratch_floats=scratch)
