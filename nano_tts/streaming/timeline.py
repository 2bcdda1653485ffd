"""Which of a stream's text had been said by a given time, for a listener who interrupts."""

import re
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass
from typing import SupportsFloat

from nano_tts.engines.job import Job
from nano_tts.errors import InvalidRequest
from nano_tts.listening.aligning import length_in_letters
from nano_tts.rendering.word_times import scaled
from nano_tts.serving.events import Done, Events, PieceEnd, PieceStart, SentenceEnd
from nano_tts.speech import Chunk, SpokenPiece, Word
from nano_tts.text.characters import CJK, CLOSERS, is_combining
from nano_tts.text.markup.hidden import HiddenSpans
from nano_tts.text.normalizing.words import spoken_spans, word_spans
from nano_tts.text.splitting.boundaries import CJK_CLAUSE_MARKS, CJK_STOPS, CLAUSE_MARKS, STOPS
from nano_tts.text.splitting.pieces import Alignment, has_final_mark

# In the time of a letter, as fitted to Piper's voices: what each word adds, and the pause at a mark.
_WORD_LETTERS, _COMMA_LETTERS, _STOP_LETTERS = 1.3, 11.0, 7.5
_USUAL_LETTERS_PER_SECOND = 22.0
_USUAL_PACE_SECONDS = 6.0  # The usual pace counts as so much of a voice's speech, since one sentence says little.
_PIECES_FOR_PACE = 8
_MAX_ALIGNED_CHARACTERS = 1000  # A longer piece is a whole text for another server, and was not normalised.
_LAST_LETTER = re.compile(r"[^\W_](?=[\W_]*$)")
_REST_OF_WORD = re.compile(rf"[^\W\d{CJK}]++|.", re.DOTALL)
_AFTER_WORD = STOPS + CJK_STOPS + CLAUSE_MARKS + CJK_CLAUSE_MARKS + CLOSERS + "、…%—”’"
_ROUNDING_SECONDS = 0.001  # A client counts in milliseconds.


@dataclass
class _Entry:
    """A piece that has begun to sound, at `start`. Once it `is_whole`, its `seconds` are those of all its words."""

    text: str
    normalized: str
    language: str
    span: tuple[int, int]
    voice: str | None
    speed: float
    hides_markup: bool
    start: float
    seconds: float = 0.0
    is_whole: bool = False
    spoken: SpokenPiece | None = None


class Timeline:
    """It holds no sound, so it is cheap to keep after its stream has ended.

    Attributes:
        typed: The text so far, in parts.
        seconds: Of the sound that the reader has had. The report's count includes what a stage still holds.
    """

    def __init__(self, typed: list[str]) -> None:
        self.typed, self.seconds = typed, 0.0
        self._entries: list[_Entry] = []
        self._is_complete = False

    def follow(self, events: Events) -> Events:
        """A stage that passes a session's events on unchanged."""
        untold, has_failed = deque[_Entry](), False
        job: Job | None = None
        for event in events:
            if isinstance(event, PieceStart):
                job, piece = event.job, event.job.piece
                how = piece.voice.name, piece.options.speed, piece.options.normalize_text  # The piece holds a clip.
                self._entries.append(_Entry(piece.source, piece.text, piece.language, piece.span, *how, self.seconds))
            elif isinstance(event, Chunk):
                self.seconds += len(event.samples) / event.sample_rate
            elif isinstance(event, SpokenPiece):
                untold.popleft().spoken = event
            elif isinstance(event, SentenceEnd):
                has_failed = event.error is not None
            elif isinstance(event, Done):
                self._is_complete = not has_failed
            if job:  # The engine is ahead of the reader, and may know the piece's length already.
                entry, is_whole = self._entries[-1], job.is_finished and not (job.truncated or job.error)
                entry.seconds, entry.is_whole = job.made_seconds, is_whole
                if isinstance(event, PieceEnd):
                    untold.append(entry)
                    job = None
            yield event

    def heard(self, seconds: float) -> str:
        """The start of the text, up to the last word that was over by then."""
        if not (isinstance(seconds, SupportsFloat) and seconds >= 0):
            raise InvalidRequest(f"seconds should be a number, 0 or more, not {seconds!r}.", param="seconds")
        is_complete, entries = self._is_complete, self._entries.copy()
        typed, index = "".join(self.typed), bisect_left(entries, seconds, key=lambda entry: entry.start) - 1
        if index < 0:
            return ""
        entry, seconds = entries[index], seconds + _ROUNDING_SECONDS
        if is_complete and entry is entries[-1] and entry.is_whole and seconds >= entry.start + entry.seconds:
            return typed
        if entry.spoken and entry.spoken.words:
            words = entry.spoken.shifted(-entry.spoken.start).words
        else:
            words = _estimated_words(entry, entries[:index])
        count = sum(word.end <= min(seconds - entry.start, entry.seconds + _ROUNDING_SECONDS) for word in words)
        # With the piece before, since spans are rough, and the same words may come twice.
        before = entries[max(index - 1, 0) : index]
        said = " ".join([*(each.text for each in before), *(word.text for word in words[:count])])
        unsaid = " ".join(word.text for word in words[count:])
        span = entries[index - len(before)].span[0], entry.span[1]
        return typed[: _typed_end(_without_hidden(typed) if entry.hides_markup else typed, span, said, unsaid)]


def _estimated_words(entry: _Entry, earlier: list[_Entry]) -> tuple[Word, ...]:
    """Timed by their lengths. If the piece's own length is not known, that goes by the pace of its voice so far."""
    words, letters = _words_in_letters(entry)
    pace = entry.seconds / letters
    if not entry.is_whole:
        alike = [each for each in earlier if each.is_whole and each.voice == entry.voice][-_PIECES_FOR_PACE:]
        seconds = _USUAL_PACE_SECONDS / entry.speed + sum(each.seconds for each in alike)
        said = _USUAL_PACE_SECONDS * _USUAL_LETTERS_PER_SECOND + sum(_words_in_letters(each)[1] for each in alike)
        pace = max(pace, seconds / said)
    return scaled(words, pace)


def _words_in_letters(entry: _Entry) -> tuple[tuple[Word, ...], float]:
    """Its words and its length, timed in letters. "$5" takes as long as "five dollars"."""
    if len(entry.text) <= _MAX_ALIGNED_CHARACTERS:
        spans = spoken_spans(entry.text, entry.normalized, entry.language)
        pairs = [(typed, entry.normalized[slice(*span)]) for typed, span in spans]
    else:
        pairs = [(entry.text[slice(*span)],) * 2 for span in word_spans(entry.text)]
    words, position = [], 0.0
    for typed, spoken in pairs:
        end = position + sum(map(length_in_letters, spoken)) + _WORD_LETTERS * len(spoken.split())
        has_comma = typed.rstrip(CLOSERS).endswith(tuple(CLAUSE_MARKS + CJK_CLAUSE_MARKS + "、"))
        pause = _STOP_LETTERS if has_final_mark(typed) else _COMMA_LETTERS * has_comma
        words.append(Word(typed, position, end + 0.3 * pause))  # A word is drawn out before a pause.
        position = end + pause
    return tuple(words), position or 1


def _without_hidden(typed: str) -> str:
    """With spaces in their place. A model's thoughts may hold the very words that it then says."""
    spans = HiddenSpans()
    runs = [*spans.feed(typed), *spans.finish()]
    return "".join(run.typed if run.typed == run.shown else " " * len(run.typed) for run in runs)


def _typed_end(typed: str, span: tuple[int, int], said: str, unsaid: str) -> int:
    """Where `said` ends in `typed`. It and `unsaid` are the words, without their markup, of about that `span`."""
    if not (last := _LAST_LETTER.search(said)):
        return 0
    start, end = span
    margin = re.compile(rf"(?:\s*+\S){{0,{len(said) + len(unsaid)}}}+").match(typed, end)
    assert margin
    at = start + Alignment(f"{said} {unsaid}", typed[start : margin.end()]).in_source(last.start())
    at = rest.end() if (rest := _REST_OF_WORD.match(typed, at)) else at
    while at < len(typed) and (typed[at] in _AFTER_WORD or is_combining(typed[at])):
        at += 1
    return at
