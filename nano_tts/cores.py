"""How many threads are worth running on this machine."""

import os
from pathlib import Path

# A frame is bound by memory bandwidth, which a few cores exhaust.
MAX_USEFUL_THREADS = 8


def default_threads(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may use, by its affinity and by its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = (int(word) for name in names for word in (cgroup / name).read_text().split())
        except (OSError, ValueError):  # There is no such file, or it says "max".
            continue
        if quota > 0:
            cores = min(cores, max(quota // period, 1))
    return min(cores, MAX_USEFUL_THREADS)
