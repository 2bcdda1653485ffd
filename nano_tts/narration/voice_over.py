"""Subtitles spoken at their own times."""

from collections.abc import Iterator, Sequence

import numpy as np

from nano_tts.audio import FADE, SAMPLE_RATE, Samples, fade, stretched
from nano_tts.documents import Cue
from nano_tts.errors import InvalidRequest, NanoTTSError, SynthesisFailed
from nano_tts.narration.destination import Destination, Track
from nano_tts.narration.narrator import Narrator, numbered_repeats
from nano_tts.options import SpeechOptions
from nano_tts.speech import Chunk, Speech, SpokenPiece
from nano_tts.streaming import SpeechStream
from nano_tts.text.characters import fold
from nano_tts.text.markup.escapes import unescape
from nano_tts.text.markup.hidden import shown
from nano_tts.text.markup.turns import Turns

MAX_SPEED = 1.3
# Sound begins and ends this far below its peak. Breath and the softest consonants are above it.
_EDGE_DB = -45.0
_LATE_SECONDS = 0.03
_MAX_CUE_SECONDS, _MAX_VISITOR_SECONDS = 600, 60  # A cue is held in memory, to be fitted to its time.


def narrate_cues(narrator: Narrator, cues: Sequence[Cue], destination: Destination) -> None:
    texts = list(cue_texts(cues, narrator.request.options))
    # 0.1.0 left a speaker's label in the cue's text, and escaped nothing.
    labelled = (f"{cue.speaker}: {cue.plain_text}" for cue in cues)
    scopes = list(zip(*map(numbered_repeats, (texts, labelled, map(unescape, texts))), strict=True))
    narration = narrator.narration

    def speak(index: int) -> Speech | NanoTTSError:
        try:
            with narrator.speaking_part(index, texts[index], *scopes[index]) as stream:
                speech = _gathered(stream, _MAX_VISITOR_SECONDS if narrator.request.is_visitor else _MAX_CUE_SECONDS)
                narration.voice = narration.voice or stream.voice
                return speech
        except NanoTTSError as error:
            if error.param == "input":
                return error
            if isinstance(error, SynthesisFailed):
                raise SynthesisFailed(f"Cue {cues[index].number}: {error.message}") from error
            raise

    with destination.open() as track:
        narrator.check("\n".join(texts))
        meter = narrator.meter(sum(map(len, texts)))
        skipped: list[NanoTTSError] = []
        with narrator.in_parallel(speak, range(len(cues))) as results:
            for index, (cue, result) in enumerate(zip(cues, results, strict=True)):
                if isinstance(result, Speech):
                    notices = narrator.own_notices(result.notices)
                    pieces, late = _place(track, result, cue, cues[index + 1] if index + 1 < len(cues) else None)
                    notices += late
                    for piece in pieces:
                        narrator.note_piece(piece, cue.number)
                    narration.truncated |= result.truncated
                else:
                    skipped.append(result)
                    notices = [f"It was left out. {result.message}"]
                narration.notices += (f"Cue {cue.number}: {notice}" for notice in notices)
                meter.advance(len(texts[index]))
        if len(skipped) == len(cues):
            raise skipped[0]
        track.pad_to(max(cue.end_seconds for cue in cues))
    narrator.note_file(track.saved)


def cue_texts(cues: Sequence[Cue], options: SpeechOptions) -> Iterator[str]:
    """Each cue as a text of its own, in the voice of its speaker if the cast has one, or else the one before it."""
    turns, voice = Turns(options.cast), None
    cast = {name.casefold(): voice for name, voice in (options.cast or {}).items()}
    for cue in cues:
        if not options.normalize_text:
            yield cue.plain_text
            continue
        voice = cast.get(cue.speaker.casefold()) if cue.speaker else voice
        parts = list(turns.split(fold(shown(cue.text)) + "\n"))
        # A label counts only at the start of a line, and a cue that begins with one needs no tag.
        names_its_own = len(parts) > 1 and not parts[0][1].strip()
        yield f"[voice {voice}] {cue.text}" if voice and not names_its_own else cue.text
        if len(parts) > 1:
            voice = turn.voice if (turn := parts[-1][0]) else None


def _gathered(stream: SpeechStream, max_seconds: int) -> Speech:
    parts, pieces = [np.zeros((0, 2), np.float32)], []
    for event in stream.events():
        if stream.report.audio_seconds > max_seconds:
            raise InvalidRequest(f"Its sound lasts over {max_seconds} seconds. Divide the cue.", param="input")
        if isinstance(event, Chunk):
            parts.append(event.samples)
        elif isinstance(event, SpokenPiece):
            pieces.append(event)
    return Speech(np.concatenate(parts), stream.seed, stream.truncated, stream.notices, None, segments=pieces)


def _place(track: Track, speech: Speech, cue: Cue, following: Cue | None) -> tuple[list[SpokenPiece], list[str]]:
    """Write a cue's sound at its time, or once the one before it has ended. Returns its pieces and its notices."""
    track.pad_to(cue.start_seconds)
    start, end = track.seconds, cue.end_seconds
    if following and following.start_seconds > cue.start_seconds:
        end = min(end, following.start_seconds)
    silent_seconds, samples = _trimmed(speech.samples)
    speed = min(max(len(samples) / SAMPLE_RATE / max(end - start, 1e-3), 1), MAX_SPEED)
    track.write(stretched(samples, speed))
    pieces = [
        track.caption(piece, lambda at: min(start + max(at - silent_seconds, 0) / speed, track.seconds))
        for piece in speech.segments
    ]
    notices = []
    if (late := start - cue.start_seconds) > _LATE_SECONDS:
        notices.append(f"It starts {late:.2f} s late, after the cue before it has ended.")
    if (over := track.seconds - end) > _LATE_SECONDS:
        notices.append(f"It runs {over:.2f} s over at {MAX_SPEED} times the speed. Shorten it, or give it longer.")
    return pieces, notices


def _trimmed(samples: Samples) -> tuple[float, Samples]:
    """How many seconds of silence it began with, and the sound without the silence at either end."""
    heights = np.abs(samples).max(axis=1)
    sounding = np.flatnonzero(heights >= heights.max() * 10 ** (_EDGE_DB / 20))
    first = max(sounding[0] - len(FADE), 0)
    sound = samples[first : sounding[-1] + len(FADE)].copy()
    fade(sound, start=True, end=True)
    return float(first / SAMPLE_RATE), sound
