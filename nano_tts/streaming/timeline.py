"""Which of a stream's text had been said by a given time, for a listener who interrupts."""

import re
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass

from nano_tts.captions import word_lengths, words_by_length
from nano_tts.engines.job import Job
from nano_tts.errors import InvalidRequest
from nano_tts.serving.events import Done, Events, PieceEnd, PieceStart
from nano_tts.speech import Chunk, SpokenPiece
from nano_tts.text.characters import CJK, CLOSERS
from nano_tts.text.markup.hidden import HiddenSpans
from nano_tts.text.splitting.pieces import Alignment

_USUAL_LETTERS_PER_SECOND = 18.0
_PIECES_FOR_PACE = 8
_LAST_LETTER = re.compile(r"[^\W_](?=[\W_]*$)")
_REST_OF_WORD = re.compile(rf"(?:[^\W\d{CJK}]++|.)[.,;:!?…%—”’。，、！？：；{re.escape(CLOSERS)}]*", re.DOTALL)
_ROUNDING_SECONDS = 0.001  # A client counts in milliseconds.


@dataclass
class _Entry:
    """A piece that has begun to sound, at `start`. Once it `is_whole`, its `seconds` are those of all its words."""

    text: str
    span: tuple[int, int]
    voice: str | None
    speed: float
    start: float
    seconds: float = 0.0
    is_whole: bool = False
    spoken: SpokenPiece | None = None


class Timeline:
    """It holds no sound, so it is cheap to keep after its stream has ended. `typed` is the text so far, in parts."""

    def __init__(self, typed: list[str]) -> None:
        self.typed = typed
        self._entries: list[_Entry] = []
        self._is_complete = False

    def follow(self, events: Events) -> Events:
        """A stage that passes a session's events on unchanged."""
        position, untold = 0.0, deque[_Entry]()
        job: Job | None = None
        for event in events:
            if isinstance(event, PieceStart):
                job, piece = event.job, event.job.piece
                self._entries.append(_Entry(piece.source, piece.span, piece.voice.name, piece.options.speed, position))
            elif isinstance(event, Chunk):
                position += len(event.samples) / event.sample_rate
            elif isinstance(event, SpokenPiece):
                untold.popleft().spoken = event
            elif isinstance(event, Done):
                self._is_complete = True
            if job:  # The engine is ahead of the reader, and may know the piece's length already.
                entry, is_whole = self._entries[-1], job.is_finished and not (job.truncated or job.error)
                entry.seconds, entry.is_whole = job.made_seconds, is_whole
                if isinstance(event, PieceEnd):
                    untold.append(entry)
                    job = None
            yield event

    def heard(self, seconds: float) -> str:
        """The start of the text, up to the last word that was over by then."""
        if not (isinstance(seconds, int | float) and seconds >= 0):
            raise InvalidRequest(f"seconds should be a number, 0 or more, not {seconds!r}.", param="seconds")
        is_complete, entries = self._is_complete, self._entries.copy()
        typed, index = "".join(self.typed), bisect_left(entries, seconds, key=lambda entry: entry.start) - 1
        if index < 0:
            return ""
        entry, seconds = entries[index], seconds + _ROUNDING_SECONDS
        if is_complete and entry is entries[-1] and entry.is_whole and seconds >= entry.start + entry.seconds:
            return typed
        if entry.spoken and entry.spoken.words:
            words, offset = entry.spoken.words, entry.spoken.start
        else:
            words, offset = words_by_length(entry.text, 0, _expected_seconds(entry, entries[:index])), 0
        count = sum(
            word.end - offset <= min(seconds - entry.start, entry.seconds + _ROUNDING_SECONDS) for word in words
        )
        # With the piece before, since spans are rough, and the same words may come twice.
        before = entries[max(index - 1, 0) : index]
        said = " ".join([*(each.text for each in before), *(word.text for word in words[:count])])
        unsaid = " ".join(word.text for word in words[count:])
        return typed[: _typed_end(typed, (entries[index - len(before)].span[0], entry.span[1]), said, unsaid)]


def _expected_seconds(entry: _Entry, earlier: list[_Entry]) -> float:
    """How long all of its words take. If it was not finished, that goes by the pace of its voice so far."""
    if entry.is_whole:
        return entry.seconds
    alike = [each for each in earlier if each.is_whole and each.voice == entry.voice][-_PIECES_FOR_PACE:]
    letters = sum(sum(word_lengths(each.text)) for each in alike)
    pace = sum(each.seconds for each in alike) / letters if letters else 1 / _USUAL_LETTERS_PER_SECOND / entry.speed
    return max(pace * sum(word_lengths(entry.text)), entry.seconds)


def _typed_end(typed: str, span: tuple[int, int], said: str, unsaid: str) -> int:
    """Where `said` ends in `typed`. It and `unsaid` are the words, without their markup, of about that `span`."""
    if not (last := _LAST_LETTER.search(said)):
        return 0
    # A model's thoughts may hold the very words that it then says.
    spans = HiddenSpans()
    runs = [*spans.feed(typed), *spans.finish()]
    visible = "".join(run.typed if run.typed == run.shown else " " * len(run.typed) for run in runs)
    start, end = span
    margin = re.compile(rf"(?:\s*+\S){{0,{len(said) + len(unsaid)}}}+").match(visible, end)
    assert margin
    at = start + Alignment(f"{said} {unsaid}", visible[start : margin.end()]).in_source(last.start())
    rest = _REST_OF_WORD.match(visible, at)
    return rest.end() if rest else at
