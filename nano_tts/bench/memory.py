"""Resident memory. Each part runs in a fresh process, so that it counts the library and nothing else."""

import multiprocessing
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import httpx
import psutil

from nano_tts.bench.figure import Figure
from nano_tts.bench.subject import LONG_SENTENCE, SENTENCE, Subject, empty_home
from nano_tts.voices import VoiceLibrary

MEGABYTE = 10**6
LONG_FRAMES = 375
_T = TypeVar("_T")


def peak(subject: Subject) -> list[Figure]:
    def figure(run: str) -> Figure:
        megabytes = _in_fresh_process(_peak, subject) / MEGABYTE
        detail = "loading, then up to 30 s of speech"
        return Figure(f"peak memory, {run} run", megabytes, "MB", detail)

    with empty_home():
        return [figure("first"), figure("second"), _server(subject)]


def soak(subject: Subject) -> list[Figure]:
    return _in_fresh_process(_soak, subject)


def scaling(subject: Subject) -> list[Figure]:
    return _in_fresh_process(_scaling, subject)


def _peak(subject: Subject) -> int:
    with subject.warm_tts() as tts:
        for _ in subject.stream(tts, LONG_SENTENCE, seed=0, frames=LONG_FRAMES):
            pass
    return _peak_bytes(psutil.Process())


def _server(subject: Subject) -> Figure:
    VoiceLibrary().add("Bench", subject.clip)
    request = {"input": LONG_SENTENCE, "voice": "Bench", "stream": True, "max_new_frames": LONG_FRAMES}
    with subject.serving() as (server, url), httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
        client.get("/").raise_for_status()
        client.post("/v1/audio/speech", json=request | {"response_format": "pcm"}).raise_for_status()
        megabytes = _peak_bytes(server) / MEGABYTE
    return Figure("peak memory, the server with its page", megabytes, "MB")


def _soak(subject: Subject) -> list[Figure]:
    # Each clip is a different 1.5 to 2.5 s of the reference.
    clips = [subject.wav(1.5 + number / 100, shift=number) for number in range(100)]

    def speak(number: int) -> None:
        for _ in tts.stream(SENTENCE, ref_audio=clips[number * 37 % 100], seed=number, max_new_frames=3):
            pass

    resident = []
    with subject.warm_tts() as tts, ThreadPoolExecutor(4) as pool:
        for numbers in (range(200), range(200, 1000)):
            list(pool.map(speak, numbers))
            resident.append(_resident_bytes() / MEGABYTE)
    detail = f"{resident[0]:.0f} MB, then {resident[1]:.0f} MB; 100 clips"
    return [Figure("memory after 1,000 requests against 200", resident[1] / resident[0], "times", detail)]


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
        Figure("time for 50,000 characters against 5,000", seconds[1] / seconds[0], "times", times),
        Figure("memory for 50,000 characters against 5,000", resident[1] / resident[0], "times", sizes),
    ]


def _in_fresh_process(part: Callable[[Subject], _T], subject: Subject) -> _T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(part, subject).result()


def _resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)


def _peak_bytes(process: psutil.Process) -> int:
    if sys.platform == "win32":
        return int(process.memory_info().peak_wset)
    if sys.platform == "linux":
        # Linux's getrusage would carry over the parent's peak.
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0])
    import resource

    # Elsewhere a process knows only its own peak, so another's present size stands in for it.
    is_self = process == psutil.Process()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss if is_self else int(process.memory_info().rss)
