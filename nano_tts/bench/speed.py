"""Times, as a caller of `NanoTTS.stream` sees them, with the default sampling."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from nano_tts.audio import FRAME_SECONDS
from nano_tts.bench.subject import FRAMES, LONG_SENTENCE, SENTENCE, Figure, Subject
from nano_tts.bench.yardstick import Yardstick
from nano_tts.engines.moss import samplings
from nano_tts.model.prompt import Prompt
from nano_tts.model.tokenizer import Tokenizer
from nano_tts.options import SpeechOptions
from nano_tts.runtime.loading import load_plain_backend
from nano_tts.runtime.row import Row, RowSpec, VoiceSpec
from nano_tts.runtime.scheduler import Scheduler
from nano_tts.stream import Report
from nano_tts.tts import NanoTTS

PLAIN_FRAMES = 25


def single(subject: Subject) -> list[Figure]:
    with subject.warm_tts() as tts:
        frame = _time(
            subject, "one frame", lambda seed: _frame_seconds(_speak(tts, subject, seed)), 0.45, 0.05 * FRAME_SECONDS
        )
        first = _time(
            subject, "first sound", lambda seed: _first_sound(tts, subject, seed), 1.75, 0.040, per_frame=False
        )
    return [frame, first]


def int8(subject: Subject) -> list[Figure]:
    if not subject.on_cpu:
        return []
    with subject.warm_tts("int8") as tts:
        return [_time(subject, "one frame, int8", lambda seed: _frame_seconds(_speak(tts, subject, seed)), 0.30)]


def concurrent(subject: Subject) -> list[Figure]:
    slowest: list[float] = []

    def four(seed: int) -> float:
        started_at = time.perf_counter()
        reports = list(pool.map(lambda number: _speak(tts, subject, 4 * seed + number), range(4)))
        slowest.append(max(report.rtf or 0 for report in reports))
        return (time.perf_counter() - started_at) * FRAME_SECONDS / sum(report.audio_seconds for report in reports)

    def newcomer(seed: int) -> float:
        others = [subject.stream(tts, LONG_SENTENCE, seed=number, frames=FRAMES) for number in range(3)]
        for stream in others:
            next(stream)
        playing = [pool.submit(list, stream) for stream in others]
        # A different moment each time, from when the others have hardly any lead to when they are well ahead.
        time.sleep(0.05 + 0.37 * (seed % 5))
        seconds = _first_sound(tts, subject, seed)
        for stream, future in zip(others, playing, strict=True):
            stream.close()
            future.result()
        return seconds

    with subject.warm_tts() as tts, ThreadPoolExecutor(4) as pool:
        return [
            _time(subject, "one frame, four streams at once", four, 0.25),
            Figure("slowest of the four streams", max(slowest), "RTF", 1.0),
            _time(subject, "first sound while three others play", newcomer, 4.0, per_frame=False),
        ]


def plain(subject: Subject) -> list[Figure]:
    """The reference modules, run eagerly in float32 under the same scheduler."""
    backend = load_plain_backend(subject.files, replace(subject.target, precision="float32"), slots=1)
    tokenizer, reference, defaults = Tokenizer(subject.files.tokenizer), subject.reference(), SpeechOptions.parse({})
    scheduler = Scheduler(backend, Prompt(backend.lm_config, tokenizer))
    voice, nq = VoiceSpec(reference.key, reference.samples), backend.lm_config.codebooks

    def speak(seed: int, frames: int) -> tuple[float, float]:
        started_at = time.perf_counter()
        row = Row(RowSpec(tokenizer.encode(SENTENCE), voice, seed, nq, frames, *samplings(defaults)), backend.lm_config)
        row.lead_seconds = 0
        arrivals = [(time.perf_counter() - started_at, len(chunk.codes)) for chunk in scheduler.run(row)]
        return arrivals[0][0], (arrivals[-1][0] - arrivals[0][0]) / max(sum(count for _, count in arrivals[1:]), 1)

    speak(0, 2)
    return [
        _time(subject, "one frame, plain PyTorch", lambda seed: speak(seed, PLAIN_FRAMES)[1]),
        _time(subject, "first sound, plain PyTorch", lambda seed: speak(seed, 1)[0], per_frame=False),
    ]


def _speak(tts: NanoTTS, subject: Subject, seed: int) -> Report:
    stream = subject.stream(tts, LONG_SENTENCE, seed=seed, frames=FRAMES)
    for _ in stream:
        pass
    return stream.report


def _frame_seconds(report: Report) -> float:
    """The time for each frame after the first."""
    frames = round(report.audio_seconds / FRAME_SECONDS)
    return (report.elapsed_seconds - (report.first_sound_seconds or 0)) / max(frames - 1, 1)


def _first_sound(tts: NanoTTS, subject: Subject, seed: int) -> float:
    started_at = time.perf_counter()
    with subject.stream(tts, SENTENCE, seed=seed) as stream:
        next(stream)
        return time.perf_counter() - started_at


def _time(
    subject: Subject,
    name: str,
    measure: Callable[[int], float],
    cpu_yardsticks: float | None = None,
    gpu_seconds: float | None = None,
    *,
    per_frame: bool = True,
) -> Figure:
    """The median of the repeats, each being divided by the yardstick that was timed just before it."""
    yardstick, units, times = Yardstick(subject.threads), [], []
    for seed in range(subject.repeats):
        units.append(yardstick.seconds())
        time.sleep(0.1)  # PyTorch's threads spin for a while after their work.
        times.append(measure(seed))
        time.sleep(0.1)  # A cancelled stream's last step may still be running.
    ratios = [seconds / unit for seconds, unit in zip(times, units, strict=True)]
    seconds, unit = statistics.median(times), statistics.median(units)
    rtf = f", RTF {seconds / FRAME_SECONDS:.2f}" if per_frame else ""
    if subject.on_cpu:
        detail = f"{seconds * 1000:.1f} ms{rtf}; yardstick {unit * 1000:.1f} ms; {min(ratios):.2f} to {max(ratios):.2f}"
        return Figure(name, statistics.median(ratios), "yardsticks", cpu_yardsticks, detail)
    detail = f"{statistics.median(ratios):.3f} CPU yardsticks{rtf}"
    return Figure(name, seconds * 1000, "ms", gpu_seconds and gpu_seconds * 1000, detail)
