"""Memory for the kernels: aligned, resident only once touched, and given back to the system when dropped."""

import mmap
import sys
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

HUGE_PAGE_BYTES = 2 << 20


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
