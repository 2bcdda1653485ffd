"""One stream, as a caller of `NanoTTS.stream` sees it, with the default sampling."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

from nano_tts.audio import FRAME_SECONDS, SAMPLE_RATE
from nano_tts.bench.figure import Figure
from nano_tts.bench.subject import FRAMES, LONG_SENTENCE, SENTENCE, Subject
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
DIALOGUE, CAST = f"Alice: {SENTENCE}\nBob: {LONG_SENTENCE}", {"Alice": "Linda", "Bob": "John"}


def single(subject: Subject) -> list[Figure]:
    def first_sound(name: str, text: str, **options: Any) -> Figure:
        def seconds(seed: int) -> float:
            return subject.first_sound_seconds(tts, text, seed=seed, **options)

        return timed(subject, name, seconds, per_frame=False)

    with subject.warm_tts() as tts:
        tts.synthesize(DIALOGUE, cast=CAST, max_new_frames=1)  # Both voices are known from here on.
        return [
            timed(subject, "one frame", partial(_frame_seconds, subject, tts)),
            first_sound("first sound", SENTENCE, ref_audio=subject.clip),
            first_sound("first sound, levelled", SENTENCE, ref_audio=subject.clip, loudness=-18),
            first_sound("first sound of a dialogue", DIALOGUE, cast=CAST),
        ]


def int8(subject: Subject) -> list[Figure]:
    if not subject.on_cpu:
        return []
    with subject.warm_tts(precision="int8") as tts:
        return [timed(subject, "one frame, int8", partial(_frame_seconds, subject, tts))]


def plain(subject: Subject) -> list[Figure]:
    """The reference modules, run eagerly in float32 under the same scheduler."""
    backend = load_plain_backend(subject.files, replace(subject.target, precision="float32"), 1, subject.threads)
    tokenizer, reference, defaults = Tokenizer(subject.files.tokenizer), subject.reference(), SpeechOptions.parse({})
    scheduler = Scheduler(backend, Prompt(backend.lm_config, tokenizer))
    voice, nq = VoiceSpec(reference.key, reference.samples), backend.lm_config.codebooks

    def speak(seed: int, frames: int) -> tuple[float, float]:
        started_at = time.perf_counter()
        row = Row(RowSpec(tokenizer.encode(SENTENCE), voice, seed, nq, frames, *samplings(defaults)), backend.lm_config)
        row.buffered_seconds = 0
        arrivals = [(time.perf_counter() - started_at, len(chunk.codes)) for chunk in scheduler.run(row)]
        return arrivals[0][0], (arrivals[-1][0] - arrivals[0][0]) / max(sum(count for _, count in arrivals[1:]), 1)

    speak(0, 2)
    return [
        timed(subject, "one frame, plain PyTorch", lambda seed: speak(seed, PLAIN_FRAMES)[1]),
        timed(subject, "first sound, plain PyTorch", lambda seed: speak(seed, 1)[0], per_frame=False),
    ]


def _frame_seconds(subject: Subject, tts: NanoTTS, seed: int) -> float:
    """The time for each frame after the first chunk."""
    stream = subject.stream(tts, LONG_SENTENCE, seed=seed, frames=FRAMES)
    (first_at, _), *rest = ((time.perf_counter(), len(chunk.samples)) for chunk in stream)
    frames = sum(samples for _, samples in rest) / SAMPLE_RATE / FRAME_SECONDS
    return (time.perf_counter() - first_at) / max(frames, 1)
