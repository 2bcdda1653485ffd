"""How many threads and streams are worth running on this machine."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

# A frame is bound by memory bandwidth, which a few cores exhaust.
MAX_USEFUL_THREADS = 8

CPU_STREAMS = 4
"""The least that a CPU serves at once by default."""
GPU_STREAMS = 16
STREAMS_PER_THREAD, MAX_CPU_STREAMS = 4, 16
# The server at rest, and a stream's caches with those of one that was paused for it.
BASE_BYTES, STREAM_BYTES = 800 << 20, 150 << 20


def default_threads(cgroup: Path = Path("/sys/fs/cgroup"), cpus: Path = Path("/sys/devices/system/cpu")) -> int:
    """The fast cores that this process may use, by its affinity and by its container's quota.

    The threads meet about 300 times in a frame, so one on an efficiency core or a hyperthread holds up the others.
    """
    cores = _linux_cores(cpus) if sys.platform == "linux" else _other_cores()
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = (int(word) for name in names for word in (cgroup / name).read_text().split())
        except (OSError, ValueError):  # There is no such file, or it says "max".
            continue
        if quota > 0:
            cores = min(cores, max(quota // period, 1))
    return min(cores, MAX_USEFUL_THREADS)


def _linux_cores(cpus: Path) -> int:
    allowed = os.sched_getaffinity(0)
    try:
        return len({(cpus / f"cpu{cpu}/topology/thread_siblings_list").read_text() for cpu in allowed})
    except OSError:  # A sandbox may hide the topology.
        return len(allowed)


def _other_cores() -> int:
    import psutil

    if sys.platform == "darwin":
        with suppress(OSError, ValueError):  # An Intel Mac has only one kind of core, and no such name.
            return int(
                subprocess.run(["/usr/sbin/sysctl", "-n", "hw.perflevel0.physicalcpu"], capture_output=True).stdout
            )
    cores: int = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return min(cores, len(psutil.Process().cpu_affinity())) if sys.platform == "win32" else cores


def most_streams(threads: int, cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The streams that fast cores would carry, and that the machine's or the container's memory has room for."""
    import psutil

    memory = int(psutil.virtual_memory().total)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # There is no such file, or it says "max".
            memory = min(memory, int((cgroup / name).read_text()))
    return max(min(STREAMS_PER_THREAD * threads, (memory - BASE_BYTES) // STREAM_BYTES, MAX_CPU_STREAMS), CPU_STREAMS)


class _OneBlasThread:
    """Keeps NumPy's BLAS, whose setting is the whole process's, to one thread while anyone is inside it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit = ExitStack()

    @cached_property
    def _controller(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit.enter_context(self._controller.limit(limits=1, user_api="blas"))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.close()


one_blas_thread = _OneBlasThread()
