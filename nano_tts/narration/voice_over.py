"""Subtitles spoken at their own times."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nano_tts.audio import SAMPLE_RATE, Samples, TimeStretcher
from nano_tts.documents import Cue
from nano_tts.engines.job import FADE
from nano_tts.errors import InvalidRequest, NanoTTSError, SynthesisFailed
from nano_tts.narration.destination import Destination, Track
from nano_tts.narration.keeping import Shelves
from nano_tts.narration.narrator import Narrator, numbered_repeats
from nano_tts.options import SpeechOptions
from nano_tts.speech import Speech, SpokenSegment
from nano_tts.text.characters import fold
from nano_tts.text.turns import Turns

MAX_SPEED = 1.3
# Sound begins and ends this far below its peak. Breath and the softest consonants are above it.
_EDGE_DB = -45.0
_LATE_SECONDS = 0.03


def narrate_cues(narrator: Narrator, cues: Sequence[Cue], destination: Destination) -> None:
    texts = list(_texts(cues, narrator.request.options))
    scopes = numbered_repeats(texts)
    narration = narrator.narration
    narration.files = destination.files

    def speak(index: int) -> Speech | NanoTTSError:
        shelve = Shelves(narrator.keeper, scopes[index]).shelve if narrator.keeper else None
        request = replace(narrator.request, realtime=False, shelve=shelve)
        try:
            with narrator.speaking_part(index, texts[index], request) as stream:
                speech = stream.join()
                narration.voice = narration.voice or stream.voice
                return speech
        except NanoTTSError as error:
            if error.param == "input":
                return error
            if isinstance(error, SynthesisFailed):
                raise SynthesisFailed(f"Cue {cues[index].number}: {error.message}") from error
            raise

    with destination.open() as track:
        narrator.find_retakes(texts, narrator.request)
        narration.notices += (common := _check(narrator, cues, texts))
        meter = narrator.meter(sum(map(len, texts)))
        skipped: list[NanoTTSError] = []
        with narrator.side_by_side(speak, range(len(cues))) as results:
            for index, (cue, result) in enumerate(zip(cues, results, strict=True)):
                if isinstance(result, Speech):
                    notices = narrator.own_notices(result.notices, common)
                    segments, late = _place(track, result, cue, cues[index + 1] if index + 1 < len(cues) else None)
                    notices += late
                    for segment in segments:
                        narrator.note_doubt(segment, f"Cue {cue.number}: ")
                    narration.truncated |= result.truncated
                else:
                    skipped.append(result)
                    notices = [f"It was left out. {result.message}"]
                narration.notices += (f"Cue {cue.number}: {notice}" for notice in notices)
                meter.advance(len(texts[index]))
        if len(skipped) == len(cues):
            raise skipped[0]
        _wait_until(track, max(cue.end_seconds for cue in cues))
    narration.seconds = track.seconds


def _texts(cues: Sequence[Cue], options: SpeechOptions) -> Iterator[str]:
    """Each cue as a text of its own, in the voice of its speaker if the cast has one, or else the one before it."""
    turns, turn = Turns(options.cast), None
    cast = {name.casefold(): voice for name, voice in (options.cast or {}).items()}
    for cue in cues:
        if not options.normalize_text:
            yield cue.text
            continue
        voice = cast.get(cue.speaker.casefold()) if cue.speaker else turn and turn.voice
        parts = list(turns.split(fold(cue.text) + "\n"))
        # A label counts only at the start of a line, and a cue that begins with one needs no tag.
        names_its_own = len(parts) > 1 and not parts[0][1].strip()
        yield f"[voice {voice}] {cue.text}" if voice and not names_its_own else cue.text
        turn = parts[-1][0]


def _check(narrator: Narrator, cues: Sequence[Cue], texts: Sequence[str]) -> list[str]:
    try:
        return narrator.check("\n".join(texts))
    except InvalidRequest as error:
        message = re.sub(r"^Line (\d+)", lambda line: f"Cue {cues[int(line[1]) - 1].number}", error.message)
        raise type(error)(message, param=error.param) from None


def _place(track: Track, speech: Speech, cue: Cue, following: Cue | None) -> tuple[list[SpokenSegment], list[str]]:
    """Write a cue's sound at its time, or once the one before it has ended. Returns its segments and its notices."""
    _wait_until(track, cue.start_seconds)
    start, end = track.seconds, cue.end_seconds
    if following and following.start_seconds > cue.start_seconds:
        end = min(end, following.start_seconds)
    silent_seconds, samples = _trimmed(speech.samples)
    speed = min(max(len(samples) / SAMPLE_RATE / max(end - start, 1e-3), 1), MAX_SPEED)
    if speed > 1:
        stretcher = TimeStretcher(speed)
        samples = np.concatenate([stretcher.process(samples), stretcher.finish()])
    track.write(samples)
    segments = [
        track.caption(segment, lambda at: min(start + max(at - silent_seconds, 0) / speed, track.seconds))
        for segment in speech.segments
    ]
    notices = []
    if (late := start - cue.start_seconds) > _LATE_SECONDS:
        notices.append(f"It starts {late:.2f} s late, after the cue before it has ended.")
    if (over := track.seconds - end) > _LATE_SECONDS:
        notices.append(f"It runs {over:.2f} s over at {MAX_SPEED} times the speed. Shorten it, or give it longer.")
    return segments, notices


def _trimmed(samples: Samples) -> tuple[float, Samples]:
    """How many seconds of silence it began with, and the sound without the silence at either end."""
    heights = np.abs(samples).max(axis=1)
    sounding = np.flatnonzero(heights >= heights.max() * 10 ** (_EDGE_DB / 20))
    first = max(sounding[0] - len(FADE), 0)
    sound = samples[first : sounding[-1] + len(FADE)].copy()
    if len(sound) >= 2 * len(FADE):
        sound[: len(FADE)] *= FADE
        sound[-len(FADE) :] *= FADE[::-1]
    return float(first / SAMPLE_RATE), sound


def _wait_until(track: Track, seconds: float) -> None:
    while (count := round(seconds * SAMPLE_RATE) - track.position) > 0:
        track.write(np.zeros((min(count, 10 * SAMPLE_RATE), 2), np.float32))
