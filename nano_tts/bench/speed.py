"""One stream, as a caller of `NanoTTS.stream` sees it, with the default sampling."""

import time
from dataclasses import replace
from functools import partial

from nano_tts.audio import FRAME_SECONDS
from nano_tts.bench.subject import FRAMES, LONG_SENTENCE, SENTENCE, Figure, Subject
from nano_tts.bench.timing import timed
from nano_tts.engines.moss import samplings
from nano_tts.model.prompt import Prompt
from nano_tts.model.tokenizer import Tokenizer
from nano_tts.options import SpeechOptions
from nano_tts.runtime.loading import load_plain_backend
from nano_tts.runtime.row import Row, RowSpec, VoiceSpec
from nano_tts.runtime.scheduler import Scheduler
from nano_tts.tts import NanoTTS

PLAIN_FRAMES = 25


def single(subject: Subject) -> list[Figure]:
    def first_sound(seed: int) -> float:
        return subject.first_sound_seconds(tts, seed=seed, ref_audio=subject.clip)

    with subject.warm_tts() as tts:
        return [
            timed(subject, "one frame", partial(_frame_seconds, subject, tts), 0.31, 0.05 * FRAME_SECONDS),
            timed(subject, "first sound", first_sound, 0.98, 0.040, per_frame=False),
        ]


def int8(subject: Subject) -> list[Figure]:
    if not subject.on_cpu:
        return []
    with subject.warm_tts(precision="int8") as tts:
        return [timed(subject, "one frame, int8", partial(_frame_seconds, subject, tts), 0.21)]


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
        timed(subject, "one frame, plain PyTorch", lambda seed: speak(seed, PLAIN_FRAMES)[1]),
        timed(subject, "first sound, plain PyTorch", lambda seed: speak(seed, 1)[0], per_frame=False),
    ]


def _frame_seconds(subject: Subject, tts: NanoTTS, seed: int) -> float:
    """The time for each frame after the first."""
    stream = subject.stream(tts, LONG_SENTENCE, seed=seed, frames=FRAMES)
    for _ in stream:
        pass
    report = stream.report
    frames = round(report.audio_seconds / FRAME_SECONDS)
    return (report.elapsed_seconds - (report.first_sound_seconds or 0)) / max(frames - 1, 1)
