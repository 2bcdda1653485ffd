"""Who speaks: voice tags, and the labels that begin the lines of a script."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from nano_tts.text.characters import fold
from nano_tts.text.markup.escapes import as_written, with_emphasis_marks
from nano_tts.text.markup.hidden import shown

_TAG = (
    r"\[\s?voice(?:\s?[:=]\s*|\s+)(?P<bracketed>[^\[\]\s][^\[\]\n]{0,199})\](?!\()"
    r"|<voice\s+name\s?=\s?(?P<quote>[\"'])(?P<named>[^<>\n]{1,200}?)(?P=quote)\s?>"
    r"|(?P<closing></voice\s?>)"
    r"|^<v (?P<speaker>[^<>\n]{1,100})>"  # WebVTT's. A speaker whom the cast lacks has the request's voice.
)
_MAY_HAVE_TAG = re.compile(r"[\[<［＜]\W{0,3}(?i:voice)")


@dataclass(frozen=True)
class Turn:
    """A voice that the text asks for, and the line on which it does."""

    voice: str
    line: int = field(compare=False)


class Turns:
    """Is shown all of a text, a stretch at a time. `cast` gives the voice for each label, such as `Alice:`."""

    def __init__(self, cast: Mapping[str, str] | None = None) -> None:
        self._cast = {_plain(label): voice for label, voice in (cast or {}).items()}
        labels = "|".join(re.escape(label).replace(r"\ ", " +") for label in self._cast)
        label = rf"|^ *[*_]{{0,2}}(?P<label>{labels})[*_]{{0,2}} ?[:：](?:[*_]{{1,2}}(?=\s|$))?" if labels else ""
        self._pattern = re.compile(_TAG + label, re.IGNORECASE | re.MULTILINE)
        self._open: list[Turn | None] = [None]  # None is the request's own voice.
        self._starts_line = True

    def split(self, text: str, typed: str = "", line: int = 1) -> Iterator[tuple[Turn | None, str]]:
        """The text without its tags and labels, and who speaks each part.

        Lines are counted in `typed`, which begins on `line` and still has its hidden spans.
        """
        start = counted = 0
        marks = list(self._pattern.finditer(with_emphasis_marks(text)))
        typed = fold(typed) if marks else ""
        for mark in marks:
            label = mark.groupdict().get("label")
            is_mid_line = not (mark.start() or self._starts_line)
            if (label and _plain(label) not in self._cast) or ((label or mark["speaker"]) and is_mid_line):
                continue
            yield self._open[-1], text[start : mark.start()]
            if (found := typed.find(mark[0].strip(), counted)) >= 0:
                line, counted = line + typed.count("\n", counted, found), found + 1
            start = mark.end()
            if mark["closing"]:
                self._open = self._open[:-1] or [None]
            elif mark["speaker"]:
                cast = self._cast.get(_plain(mark["speaker"]))
                self._open[-1] = Turn(cast, line) if cast else None
            elif mark["named"]:
                self._open.append(Turn(mark["named"].strip(), line))
            else:
                voice = self._cast[_plain(label)] if label else as_written(mark["bracketed"].strip())
                self._open[-1] = Turn(voice, line)
        yield self._open[-1], text[start:]
        if text.strip(" "):
            self._starts_line = text.rstrip(" ").endswith("\n")


def turns_in(text: str, cast: Mapping[str, str] | None = None) -> list[Turn]:
    """The first turn of each voice that a whole text asks for."""
    if not cast and not _MAY_HAVE_TAG.search(text):
        return []
    return list(dict.fromkeys(turn for turn, _ in Turns(cast).split(fold(shown(text)), text) if turn))


def _plain(label: str) -> str:
    return " ".join(fold(label).lower().split())
