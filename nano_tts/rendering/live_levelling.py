"""Levelling for a listener: a stage that reads a session's events, and passes their sound on at the target loudness.

It knows only the request's own sound, in the order of its text, so that a seed gives the same samples every time.
"""

import math
from dataclasses import replace

import numpy as np

from nano_tts.audio import SAMPLE_RATE, Samples
from nano_tts.audio.levelling import Leveller
from nano_tts.engines.piece import PreparedVoice
from nano_tts.serving.events import Events, PieceStart
from nano_tts.speech import Chunk

_USUAL_POWER = 10 ** (-19 / 10)
_CLIP_SAMPLES = 4 * SAMPLE_RATE
# The reader may be an event loop, which an engine's whole sentence would hold up for a tenth of a second.
_PART_SAMPLES = SAMPLE_RATE // 2


def levelled(events: Events, target_lufs: float, channels: int) -> Events:
    """`channels` is how many the sound will be heard in."""
    known_lufs: dict[PreparedVoice, float] = {}
    for event in events:
        yield event
        if isinstance(event, PieceStart):
            voice = event.job.piece.voice
            expected_lufs = known_lufs[voice] if voice in known_lufs else _guess_lufs(voice, channels)
            leveller = Leveller(target_lufs, expected_lufs, channels=channels)
            yield from _rest_of_piece(events, leveller)
            known_lufs[voice] = leveller.estimated_lufs


def _rest_of_piece(events: Events, leveller: Leveller) -> Events:
    """Its chunks, and the event that ends it."""

    def as_chunk(samples: Samples) -> list[Chunk]:
        return [replace(chunk, samples=samples)] if len(samples) else []

    for event in events:
        if isinstance(event, Chunk):
            chunk = event
            for start in range(0, len(chunk.samples), _PART_SAMPLES):
                yield from as_chunk(leveller.process(chunk.samples[start : start + _PART_SAMPLES]))
        elif event is None:
            yield None
        else:
            yield from as_chunk(leveller.finish())
            yield event
            return


def _guess_lufs(voice: PreparedVoice, channels: int) -> float:
    """A clone is apt to be as loud as its clip, whose plain power is near enough and far quicker than its loudness."""
    power = float(np.square(voice.reference.samples[:_CLIP_SAMPLES]).mean()) if voice.reference else 0
    return 10 * math.log10(channels * (power or _USUAL_POWER))
