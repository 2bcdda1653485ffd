"""Finding places in Piper's speech. Both ways were tuned on other texts than these.

The estimate of `heard` is compared with Whisper's word times, and a stored take's sentence ends with where Piper
joined them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import accumulate, cycle
from pathlib import Path

import numpy as np

from nano_tts.audio import energy
from nano_tts.bench.figure import Figure
from nano_tts.rendering.sentence_pauses import quiet_places, words_before_ends
from nano_tts.serving.events import Event, PieceEnd, PieceStart
from nano_tts.speech import Chunk, SpokenPiece
from nano_tts.streaming.timeline import Timeline
from nano_tts.text.normalizing.words import word_spans
from nano_tts.tts import NanoTTS

_VOICES = ("Linda", "John", "Cori")
_STEP_SECONDS = 0.25
_NEAR_WORDS = 2


def accuracy() -> list[Figure]:
    texts = Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()
    errors, ends = defaultdict[str, list[int]](list), list[bool]()
    with NanoTTS(engine="piper", threads=1) as piper:
        for text, voice in zip(texts, cycle(_VOICES)):
            for name, given in (("a whole text", text), ("a written text", [text])):
                events = list(piper.stream(given, voice=voice, word_timestamps=True).events())
                errors[name] += word_errors(text, events, is_cut_short=False)
                errors[f"{name}, piece unfinished"] += word_errors(text, events, is_cut_short=True)
                ends += sentence_ends_found(events)
    figures = []
    for name, found in errors.items():
        off = np.abs(found)
        detail = f"within {_NEAR_WORDS} words; mean {off.mean():.2f}, worst {off.max()}; {len(off)} times"
        figures.append(Figure(f"heard, of {name}", 100 * float(np.mean(off <= _NEAR_WORDS)), "%", detail))
    return [*figures, Figure("sentence ends found in a take", sum(ends), "ends", f"of {len(ends)}")]


def word_errors(text: str, events: list[Event], *, is_cut_short: bool) -> Iterator[int]:
    """At each step. If it `is_cut_short`, no more of the piece was made than was played: the worst case."""
    pieces = [event for event in events if isinstance(event, SpokenPiece)]
    for seconds in np.arange(_STEP_SECONDS, pieces[-1].end, _STEP_SECONDS).tolist():
        timeline = Timeline([text])
        list(timeline.follow(_unlistened(events, pieces, seconds if is_cut_short else np.inf)))
        said = sum(word.end <= seconds for piece in pieces for word in piece.words)
        yield len(word_spans(timeline.heard(seconds))) - said


def _unlistened(events: list[Event], pieces: Iterable[SpokenPiece], until_seconds: float) -> Iterator[Event]:
    """The events as they would have been with no word times, had the stream been closed then."""
    coming = iter(pieces)
    for event in events:
        if isinstance(event, PieceStart) and (piece := next(coming)).start < until_seconds < piece.end:
            job = copy(event.job)
            job.is_finished, job.made_seconds = False, until_seconds - piece.start
            yield PieceStart(job)
            return
        yield replace(event, words=()) if isinstance(event, SpokenPiece) else event


def sentence_ends_found(events: list[Event]) -> Iterator[bool]:
    """For each true end, whether a pause would go in the same silence. Piper gives each sentence as one chunk."""
    pieces, chunks = (event for event in events if isinstance(event, SpokenPiece)), []
    for event in events:
        if isinstance(event, Chunk) and not event.is_pause:
            chunks.append(event.samples)
        elif isinstance(event, PieceEnd):
            piece, samples = next(pieces), np.concatenate(chunks)
            places = quiet_places(samples, piece.shifted(-piece.start).words, words_before_ends(piece.text))
            levels = energy.levels(samples)
            sound_before = np.r_[0, np.cumsum(levels > energy.sound_threshold(levels))]
            found = {sound_before[place // energy.WINDOW] for place in places}
            yield from (sound_before[end // energy.WINDOW] in found for end in accumulate(map(len, chunks[:-1])))
            chunks = []
