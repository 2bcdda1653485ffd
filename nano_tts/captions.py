"""Captions for what was spoken: SRT and WebVTT cues that are fit for video, or the timed words as JSON."""

import html
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from nano_tts.listening import on_the_wire
from nano_tts.speech import SpokenPiece, Word
from nano_tts.text.characters import CLOSERS
from nano_tts.text.normalizing.words import word_spans

CAPTION_FORMATS = ("srt", "vtt", "json")
LINE_COLUMNS = 42  # A Chinese or Japanese character takes two.
MAX_CUE_SECONDS = 7.0
_LINGER_SECONDS = 0.5
_PAUSE_SECONDS = 0.25
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# In English a phrase begins with these, so a line should not end on one.
_OPENERS = re.compile(
    "a|an|the|my|your|his|its|our|their|and|but|or|nor|because|although|though|unless|until|while|when|where|which|who|"
    "if|of|to|in|on|at|by|for|from|with|into|under|through"
)
_TITLE = re.compile(r"(?:Mr|Mrs|Ms|Dr|Prof|St|[A-Z])\.")


@dataclass(frozen=True)
class Caption:
    lines: tuple[str, ...]
    start: float
    end: float


class Captions:
    """Is given each spoken piece in order, with its times in the audio file."""

    def __init__(self) -> None:
        self._pieces: list[SpokenPiece] = []

    def add(self, piece: SpokenPiece) -> None:
        self._pieces.append(piece)

    def render(self, format: str) -> str:
        """`json` has only the words that were timed. The others go by length where there are none."""
        if format == "json":
            words = on_the_wire(word for piece in self._pieces for word in piece.words)
            return '{"words": [\n' + ",\n".join(json.dumps(word, ensure_ascii=False) for word in words) + "\n]}\n"
        is_vtt = format == "vtt"
        blocks = ["WEBVTT\n\n"] if is_vtt else []
        for number, cue in enumerate((cue for piece in self._pieces for cue in cues(piece)), start=1):
            start, end = (_timestamp(at, "." if is_vtt else ",") for at in (cue.start, cue.end))
            text = "\n".join(html.escape(line, quote=False) if is_vtt else _inert(line) for line in cue.lines)
            blocks.append(f"{number}\n{start} --> {end}\n{text}\n\n")
        return "".join(blocks)


def cues(piece: SpokenPiece) -> list[Caption]:
    """The piece in cues of one or two lines, parted where that costs the reader least."""
    words = list(_spaced_words(piece))
    breaks = [*map(_break_cost, words, words[1:]), 0.0]
    columns = [0, *accumulate(_columns(word.text) for word in words)]

    def width(first: int, last: int) -> int:
        return columns[last] - columns[first] - words[last - 1].text.endswith(" ")

    # For each number of words, the cheapest way to show them: its cost, and where its last cue and line begin.
    best = [(0.0, 0, 0)]
    for last in range(1, len(words) + 1):
        ways = []
        for first in reversed(range(last)):
            is_too_long = words[last - 1].end - words[first].start > MAX_CUE_SECONDS
            if first < last - 1 and (is_too_long or width(first, last) > 2 * LINE_COLUMNS + 1):
                break
            cost = best[first][0] + 1.5 + breaks[last - 1] + 2 * (width(first, last) < 12)
            if width(first, last) <= LINE_COLUMNS:
                ways.append((cost, first, first))
                continue
            for wrap in range(first + 1, last):
                upper, lower = width(first, wrap), width(wrap, last)
                if max(upper, lower) <= LINE_COLUMNS:
                    ways.append((cost + breaks[wrap - 1] / 3 + abs(upper - lower) / LINE_COLUMNS, first, wrap))
        best.append(min(ways))

    found, last, next_start = [], len(words), piece.end
    while last:
        _, first, wrap = best[last]
        lines = ("".join(word.text for word in line).strip() for line in (words[first:wrap], words[wrap:last]))
        start = words[first].start
        end = min(words[last - 1].end + _LINGER_SECONDS, next_start, start + MAX_CUE_SECONDS)
        found.append(Caption(tuple(filter(None, lines)), start, max(start, end)))
        last, next_start = first, start
    return found[::-1]


def _spaced_words(piece: SpokenPiece) -> Iterator[Word]:
    """Each with the space that follows it, if one does, and none wider than a line."""
    text, position = _plain(piece.text), 0
    for word in piece.words or _timed_by_length(text, piece.start, piece.end):
        shown = _plain(word.text)
        at = text.find(shown, position)  # It is not there if another server's markup was taken out of it.
        position = position if at < 0 else at + len(shown)
        parts = [""]
        for character in shown:
            if _columns(parts[-1] + character) > LINE_COLUMNS:
                parts.append("")
            parts[-1] += character
        parts[-1] += " " if at < 0 or re.match(r"[*_`]* ", text[position:]) else ""
        each = (word.end - word.start) / len(parts)
        for index, part in enumerate(parts):
            yield replace(word, text=part, start=word.start + index * each, end=word.start + (index + 1) * each)


def _timed_by_length(text: str, start: float, end: float) -> Sequence[Word]:
    shown = [text[first:last] for first, last in word_spans(text)]
    # A figure takes several letters' time to say, and a mark is a pause.
    marks = [0, *accumulate(_columns(word) + 1 + 3 * len(re.findall(r"[\d,.;:!?，。]", word)) for word in shown)]
    times = [start + (end - start) * mark / max(marks[-1], 1) for mark in marks]
    return list(map(Word, shown, times, times[1:]))


def _break_cost(word: Word, following: Word) -> float:
    text = word.text.rstrip().rstrip(CLOSERS + "”’")
    if _TITLE.fullmatch(text) or _OPENERS.fullmatch(text.casefold()):
        return 8
    if text.endswith(tuple(".!?…。！？؟")):
        return 0
    if text.endswith(tuple(",;:—–，、；：،")) or following.start - word.end >= _PAUSE_SECONDS:
        return 1
    return 3 if _OPENERS.fullmatch(following.text.strip().casefold()) else 5


def _plain(text: str) -> str:
    return _CONTROL.sub("", " ".join(text.split()))


def _columns(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def _timestamp(at_seconds: float, decimal_mark: str) -> str:
    # The times are sums of floats, which can fall just short of a whole millisecond.
    seconds, milliseconds = divmod(int(at_seconds * 1000 + 1e-3), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimal_mark}{milliseconds:03}"


def _inert(text: str) -> str:
    """SRT has no escapes, so an invisible word joiner breaks up what players would take for a tag or a timing."""
    return re.sub(r"<(?=[/A-Za-z])|\{(?=\\)|--(?=>)", "\\g<0>\u2060", text)
