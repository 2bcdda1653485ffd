"""Memory for the kernels: aligned, resident only once touched, and given back to the system when dropped."""

import mmap
import sys
import weakref
from collections import deque
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

HUGE_PAGE_BYTES = 2 << 20
POOLED_BYTES = 32 << 20
"""Of each size of block: what one piece lets go of at its end."""


def aligned_zeros(size: int) -> Bytes:
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)


def huge_zeros(size: int) -> Bytes:
    """For memory that will all be used. Huge pages take a 500th of the faults to fill, and stream faster."""
    if sys.platform != "linux" or size < HUGE_PAGE_BYTES:
        return aligned_zeros(size)
    mapping = mmap.mmap(-1, size + HUGE_PAGE_BYTES, access=mmap.ACCESS_COPY)
    memory = np.frombuffer(mapping, np.uint8)
    start = -memory.ctypes.data % HUGE_PAGE_BYTES
    with suppress(OSError):  # The kernel may have no huge pages.
        mapping.madvise(mmap.MADV_HUGEPAGE, start, size - size % HUGE_PAGE_BYTES)
    return memory[start : start + size]


class BlockPool:
    """Blocks that are used again once dropped, since the system would have to clear new ones. One may hold anything."""

    def __init__(self) -> None:
        self._free: dict[int, deque[Bytes]] = {}

    def take(self, size: int) -> Bytes:
        free = self._free.setdefault(size, deque(maxlen=POOLED_BYTES // size))
        memory = free.pop() if free else huge_zeros(size)
        block = np.frombuffer(memory.data, np.uint8)  # Every slice of this array keeps it alive.
        weakref.finalize(block, free.append, memory)
        return block

    def clear(self) -> None:
        for free in self._free.values():
            free.clear()
