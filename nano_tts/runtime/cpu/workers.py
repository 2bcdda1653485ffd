"""Runs a list of operations in one compiled call, on several threads.

Every thread walks the same list and claims tasks as it comes to them. No thread waits for another to arrive, only
for tasks to be finished, so one that starts late or loses its core to a browser costs its share and no more. An
OpenMP barrier would stall all of them, some three hundred times a frame.
"""

import ctypes
import functools
import subprocess
import sys
import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from nano_tts.runtime.cpu import attention, ops
from nano_tts.runtime.cpu.simd import atomic_increment, atomic_load, call, integers, kernel, record_reader

LINEAR, NORM, SCALE, EMBED, PATCH, CHOOSE, TURN, REMEMBER, ATTEND = range(9)

# An operation covers `counts[count] * rate` units: rows, or for attention, segments. A task is `grain` units, and
# each such group fans out into `parts` tasks.
OPERATION = ops.parameters("kind parameters count rate grain parts")
_operation = record_reader(OPERATION)

# Each operation's counters, on a cache line of their own.
UNITS, TASKS, CLAIMED, FINISHED, COUNTERS = 0, 1, 2, 3, 8
SPINS_BEFORE_YIELD = 4000


@kernel
def _do_task(address: int, index: int, units: int, task: int, scratch: int) -> None:
    operation = _operation(address, index)
    kind, parameters = operation.kind, operation.parameters
    first, part = task // operation.parts * operation.grain, task % operation.parts
    last = min(first + operation.grain, units)
    if kind == LINEAR:
        ops.linear(parameters, first, last, part, scratch)
    elif kind == NORM:
        ops.norm(parameters, first, last, part, scratch)
    elif kind == SCALE:
        ops.scale(parameters, first, last, part, scratch)
    elif kind == EMBED:
        ops.embed(parameters, first, last, part, scratch)
    elif kind == PATCH:
        ops.patch(parameters, first, last, part, scratch)
    elif kind == CHOOSE:
        ops.choose(parameters, first, last, part, scratch)
    elif kind == TURN:
        attention.turn(parameters, first, last, part, scratch)
    elif kind == REMEMBER:
        attention.remember(parameters, first, last, part, scratch)
    else:
        attention.attend(parameters, first, last, part, scratch)


@functools.cache
def compile_work(*, apart: bool = True) -> Callable[[int, int, int, int, int], int]:
    """The function that each thread runs, from Numba's cache if it is there.

    Compiling holds the GIL for many seconds and keeps 100 MB for good, so with `apart` a child fills the cache.
    """
    # Numba's cache notices changes to this file and to what a function closes over, but not to the other kernels.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    version = zlib.crc32(sources)

    def work(operations: int, count: int, counters: int, scratch: int, give_way: int) -> int:
        for index in range(count):
            start = index * COUNTERS
            units, tasks = integers(counters, start)[UNITS], integers(counters, start)[TASKS]
            claimed, finished = integers(counters, start + CLAIMED), integers(counters, start + FINISHED)
            task = atomic_increment(claimed)
            while task < tasks:
                _do_task(operations, index, units, task, scratch)
                atomic_increment(finished)
                task = atomic_increment(claimed)
            spins = 0
            while atomic_load(finished) < tasks:
                spins += 1
                if spins > SPINS_BEFORE_YIELD:
                    call(give_way)
        return version

    jit: Any = functools.partial(numba.njit, nogil=True, _nrt=False)
    signature = "int64(int64, int64, int64, int64, int64)"
    try:
        if apart:
            _fill_cache(Path(jit(cache=True)(work).stats.cache_path), version)
        compiled: Callable[[int, int, int, int, int], int] = jit(signature, cache=True)(work)
    except (RuntimeError, OSError):  # There is nowhere to write the cache.
        compiled = jit(signature)(work)
    return compiled


def _fill_cache(folder: Path, version: int) -> None:
    """Compile in a child, unless that has been done. If the child fails, this process compiles for itself."""
    stamp = folder / "nano-tts-kernels.txt"
    expected = f"{version} {numba.__version__} {sys.version} {Path(__file__).stat().st_mtime}"
    if not stamp.exists() or stamp.read_text() != expected:
        script = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as m; m.compile_work(apart=False)"
        command = [sys.executable, "-c", script, *sys.path]
        if subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0:
            stamp.write_text(expected)


def _give_way_address() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Workers:
    """The calling thread and `threads - 1` helpers, which sleep between runs."""

    def __init__(self, threads: int) -> None:
        self._work = compile_work()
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
            self._scratch = np.zeros((len(self._scratch), scratch_floats), np.float32)
        # Counters are new for each run, so a helper that turns up after it has ended finds nothing to do.
        counters = np.zeros((len(operations), COUNTERS), np.int64)
        counters[:, UNITS] = counts[operations["count"]] * operations["rate"]
        counters[:, TASKS] = -(-counters[:, UNITS] // operations["grain"]) * operations["parts"]
        run = (operations, counters, self._scratch)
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

    def _join(self, number: int, operations: NDArray[Any], counters: NDArray[Any], scratch: NDArray[Any]) -> None:
        self._work(
            operations.ctypes.data, len(operations), counters.ctypes.data, scratch[number].ctypes.data, self._give_way
        )
