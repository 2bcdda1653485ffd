"""The threads that run a list of operations, each in one compiled call."""

import ctypes
import sys
import threading
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nano_tts.runtime.cpu.layout import COUNTERS
from nano_tts.runtime.cpu.machine_code import Work
from nano_tts.runtime.cpu.memory import aligned_zeros


def _give_way_address() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class KernelWorkers:
    """The calling thread and `threads - 1` helpers, which sleep between runs."""

    def __init__(self, work: Work, threads: int) -> None:
        self._work = work
        self._threads = threads
        self._give_way = _give_way_address()
        self._scratch = np.empty((threads, 0), np.float32)
        self._runs: SimpleQueue[tuple[Any, ...] | None] = SimpleQueue()
        self._helpers = [
            threading.Thread(target=self._help, args=(number,), name="nano-tts-kernels", daemon=True)
            for number in range(1, threads)
        ]
        for helper in self._helpers:
            helper.start()

    def run(self, operations: NDArray[np.void], counts: NDArray[np.int64], scratch_floats: int) -> None:
        if self._scratch.shape[1] < scratch_floats:
            memory = aligned_zeros(4 * self._threads * scratch_floats)
            self._scratch = memory.view(np.float32).reshape(self._threads, -1)
        # Counters are new for each run, so a helper that turns up after it has ended finds nothing to do.
        counters = np.zeros((len(operations), 1 + self._threads, COUNTERS), np.int64)
        arrays = (operations, counts, counters, self._scratch)
        # Helpers are handed plain numbers, so that they hold the GIL for a moment only. `arrays` keeps those valid.
        addresses = (operations.ctypes.data, len(operations), counts.ctypes.data, counters.ctypes.data)
        run = (addresses, self._scratch.ctypes.data, self._scratch.strides[0], arrays)
        for _ in self._helpers:
            self._runs.put(run)
        self._join(0, *run)

    def close(self) -> None:
        for _ in self._helpers:
            self._runs.put(None)
        for helper in self._helpers:
            helper.join()
        self._helpers = []

    def _help(self, number: int) -> None:
        while run := self._runs.get():
            self._join(number, *run)

    def _join(self, number: int, addresses: tuple[int, int, int, int], scratch: int, stride: int, _: object) -> None:
        self._work(*addresses, number, self._threads, scratch + number * stride, self._give_way)
