"""Resident memory. Each part runs in a fresh process, so that it counts the library and nothing else."""

import multiprocessing
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from nano_tts.audio import SAMPLE_RATE, encode
from nano_tts.bench.subject import LONG_SENTENCE, SENTENCE, Figure, Subject

MEGABYTE = 1e6


def peak(subject: Subject) -> list[Figure]:
    return _in_fresh_process(_peak, subject)


def soak(subject: Subject) -> list[Figure]:
    return _in_fresh_process(_soak, subject)


def scaling(subject: Subject) -> list[Figure]:
    return _in_fresh_process(_scaling, subject)


def _peak(subject: Subject) -> list[Figure]:
    with subject.warm_tts() as tts:
        for _ in subject.stream(tts, LONG_SENTENCE, seed=0, frames=375):
            pass
    limit = 950 if subject.on_cpu else None
    return [Figure("peak resident memory", _peak_bytes() / MEGABYTE, "MB", limit, "loading, then up to 30 s of speech")]


def _soak(subject: Subject) -> list[Figure]:
    samples = subject.reference().samples
    # Each clip is a different 1.5 to 2.5 s of the reference.
    clips = [encode(np.roll(samples, 997 * n, 0)[: int((1.5 + n / 100) * SAMPLE_RATE)], "wav") for n in range(100)]

    def speak(number: int) -> None:
        for _ in tts.stream(SENTENCE, ref_audio=clips[number * 37 % 100], seed=number, max_new_frames=3):
            pass

    resident = []
    with subject.warm_tts() as tts, ThreadPoolExecutor(4) as pool:
        for numbers in (range(200), range(200, 1000)):
            list(pool.map(speak, numbers))
            resident.append(_resident_bytes() / MEGABYTE)
    detail = f"{resident[0]:.0f} MB, then {resident[1]:.0f} MB; 100 clips"
    return [Figure("memory after 1,000 requests against 200", resident[1] / resident[0], "times", 1.1, detail)]


def _scaling(subject: Subject) -> list[Figure]:
    seconds, resident = [], []
    with subject.warm_tts() as tts:
        for characters in (5_000, 50_000):
            text = f"{LONG_SENTENCE} {SENTENCE} " * characters
            started_at = time.perf_counter()
            stream = subject.stream(tts, text[:characters], seed=0, frames=8)
            resident.append(max(_resident_bytes() for _ in stream) / MEGABYTE)
            seconds.append(time.perf_counter() - started_at)
    times, sizes = f"{seconds[0]:.1f} s and {seconds[1]:.1f} s", f"{resident[0]:.0f} MB and {resident[1]:.0f} MB"
    return [
        Figure("time for 50,000 characters against 5,000", seconds[1] / seconds[0], "times", None, times),
        Figure("memory for 50,000 characters against 5,000", resident[1] / resident[0], "times", 1.1, sizes),
    ]


def _in_fresh_process(part: Callable[[Subject], list[Figure]], subject: Subject) -> list[Figure]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(part, subject).result()


def _resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    if sys.platform == "linux":
        # Linux's getrusage would carry over the parent's peak.
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
