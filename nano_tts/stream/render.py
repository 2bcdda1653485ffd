"""What is done to any engine's sound: pauses between pieces, fades at the joins, and speed."""

from collections.abc import Iterable, Iterator

import numpy as np

from nano_tts.audio import SAMPLE_RATE, Samples, TimeStretcher
from nano_tts.engines import Job
from nano_tts.errors import SynthesisFailed
from nano_tts.speech import Chunk
from nano_tts.stream.report import Report
from nano_tts.text import Pause, Piece

# 5 ms: too short to hear as a fade, long enough that a join does not click.
FADE = np.linspace(0, 1, SAMPLE_RATE // 200, dtype=np.float32)[:, None]


def render(segments: Iterable[Piece | Pause], job: Job, speed: float, report: Report) -> Iterator[Chunk]:
    # Pauses wait for the first real sound, so that a request that makes none fails before it has sent anything.
    held: list[Chunk] = []
    heard = False
    for position, segment in enumerate(segments):
        index = report.pieces_spoken
        if isinstance(segment, Pause):
            if count := round(SAMPLE_RATE * segment.seconds / (1 if segment.explicit else speed)):
                held.append(Chunk(np.zeros((count, 2), np.float32), max(index - 1, 0), is_pause=True))
            if heard and held:
                yield held.pop()
            continue
        voiced = False
        for samples in _stretch(_read_piece(job, segment, report, fade_in=position > 0), speed):
            if len(samples):
                while held:
                    yield held.pop(0)
                voiced = heard = True
                yield Chunk(samples, index, text=segment.source)
        if not voiced and not report.outcome:
            report.notice("The model made no sound for part of the text. Try another seed.")
        report.pieces_spoken += 1
        report.characters_spoken = segment.source_end
    if not heard and not report.outcome:
        raise SynthesisFailed("The model made no sound for this text. Try another seed, voice or wording.")


def _read_piece(job: Job, piece: Piece, report: Report, *, fade_in: bool) -> Iterator[Samples]:
    for sound in job.read():
        samples = sound.samples
        if len(samples) >= len(FADE):
            if fade_in:
                samples[: len(FADE)] *= FADE
                fade_in = False
            if sound.is_end and not piece.is_last:
                samples[-len(FADE) :] *= FADE[::-1]
        if sound.truncated:
            report.truncated = True
            report.notice("Speech reached its length limit and was cut off. Try another seed, or raise max_new_frames.")
        if sound.fell_silent:
            report.notice("The model fell silent and was stopped. If words are missing, try another seed.")
        if report.codes is not None and sound.codes is not None:
            report.codes.append(sound.codes)
        yield samples


def _stretch(parts: Iterator[Samples], speed: float) -> Iterator[Samples]:
    if speed == 1:
        yield from parts
        return
    stretcher = TimeStretcher(speed)
    yield from map(stretcher.process, parts)
    yield stretcher.finish()
