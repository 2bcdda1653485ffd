"""Cold starts: of a process, of a voice after a restart, and of a clip that is new."""

import subprocess
import time

from nano_tts import paths
from nano_tts.bench.figure import Figure
from nano_tts.bench.subject import SHORT_FRAMES, SHORT_SENTENCE, Subject
from nano_tts.bench.timing import timed
from nano_tts.errors import SynthesisFailed
from nano_tts.voices import VoiceLibrary

SAVED_VOICE = "Bench"
NEW_CLIP_SECONDS = 10


def restart(subject: Subject) -> list[Figure]:
    def say(seed: int) -> float:
        flags = [f"--voice={SAVED_VOICE}", f"--seed={seed}", f"--max-new-frames={SHORT_FRAMES}"]
        command = [*subject.command("say"), *flags, f"--output={paths.home() / 'said.wav'}", SHORT_SENTENCE]
        started_at = time.perf_counter()
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        if result.returncode:
            raise SynthesisFailed(f"nano-tts say failed: {result.stderr.decode(errors='replace').strip()}")
        return time.perf_counter() - started_at

    def first_sound(seed: int) -> float:
        with subject.settings.make_tts(subject.loader) as tts:
            tts.warmup()
            return subject.first_sound_seconds(tts, seed=seed, voice=SAVED_VOICE)

    VoiceLibrary().add(SAVED_VOICE, subject.clip, replace=True)
    say(0)
    return [
        timed(subject, "say, from process start to file", say, per_frame=False),
        timed(subject, "first sound in a saved voice, restarted", first_sound, per_frame=False),
    ]


def new_clip(subject: Subject) -> list[Figure]:
    def figure(name: str, precision: str | None) -> Figure:
        def first_sound(number: int) -> float:
            clip = subject.wav(NEW_CLIP_SECONDS, shift=1 + number)
            return subject.first_sound_seconds(tts, seed=number, ref_audio=clip)

        with subject.warm_tts(precision=precision) as tts:
            return timed(subject, name, first_sound, per_frame=False)

    name = f"first sound from a new {NEW_CLIP_SECONDS} s clip"
    return [figure(name, None), *([figure(f"{name}, int8", "int8")] if subject.on_cpu else [])]
