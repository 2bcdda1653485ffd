"""Silence between pieces: the model's own, what the text's structure calls for, and what a tag asks for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from nano_tts.errors import InvalidRequest
from nano_tts.text.characters import CJK
from nano_tts.text.markup.hidden import shown
from nano_tts.text.markup.markdown import FENCE, HEADING

MAX_PAUSE_SECONDS = 30.0

_DEFAULT_SECONDS = 0.24
_AFTER_SHORT_SECONDS = 0.40
_HEADING_SECONDS = 1.0
_SCENE_SECONDS = 1.5
_SHORT_WORDS = 4
_STRENGTH_SECONDS = {"none": 0.0, "x-weak": 0.1, "weak": 0.25, "medium": 0.5, "strong": 0.8, "x-strong": 1.2}

_LENGTH = r"(-?(?:\d{1,20}(?:[.,]\d{0,20})?|\.\d{1,20}))\s?(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?)?"
_TAG = re.compile(
    rf"\[\s?(?:pause|break)(?:[\s:=]{{0,3}}{_LENGTH})?\s?\](?!\(\S*[/.#]\S*\))|<break(?:\s[^<>]{{0,80}}|/)?>",
    re.IGNORECASE,
)
# Chinese and Japanese have no spaces to count by; a word there is about two characters.
_WORD = re.compile(rf"[{CJK}]{{1,2}}|[^\W{CJK}][^\s{CJK}]*")
_MAX_GAP_CHARACTERS = 400
_TO_LAST_WORD = re.compile(r"^.*[^\W_]", re.DOTALL)
_BLANK_LINE = re.compile(r"\n[ >]*\n")
_UNDERLINE = re.compile(r"[^\n]*\n(?:={3,}|-{3,}) *\n")
_SCENE_BREAK = re.compile(r"\n *(?:(?:[-*_=#•] *){3,}|⁂ *)\n")


@dataclass(frozen=True)
class Pause:
    """Silence. It is `explicit` when a tag in the text asked for it."""

    seconds: float
    explicit: bool


PARAGRAPH = Pause(0.6, explicit=False)


class Structure:
    """Takes all of a folded text, a stretch at a time, and finds its paragraphs, headings and scene breaks."""

    def __init__(self) -> None:
        self._gap: str | None = None  # All since the last word, or None if no pause is due before the next.
        self._in_heading = False
        self._in_code = False

    def skip(self, text: str) -> None:
        """Take a stretch that has nothing to say."""
        self._in_code ^= FENCE.search(text) is not None
        if self._gap is not None:
            self._gap = (self._gap + text)[-_MAX_GAP_CHARACTERS:]

    def take_tag(self) -> None:
        """A pause tag stands in for whatever pause was due."""
        self._gap = None

    def pause_before(self, text: str) -> Pause | None:
        """Take a stretch that has words."""
        words = text.lstrip()
        gap = None if self._gap is None else self._gap + text[: len(text) - len(words)]
        self._gap = _TO_LAST_WORD.sub("", text, count=1)
        if gap is not None and "\n" not in gap:
            return None
        after_heading, self._in_heading = self._in_heading, not self._in_code and HEADING.match(words) is not None
        if gap is None or self._in_code:
            return None
        if _UNDERLINE.match(gap):
            return Pause(_HEADING_SECONDS, explicit=False)
        if _SCENE_BREAK.search(gap):
            return Pause(_SCENE_SECONDS, explicit=False)
        if after_heading or self._in_heading:
            return Pause(_HEADING_SECONDS, explicit=False)
        return PARAGRAPH if _BLANK_LINE.search(gap) else None


def is_short(text: str) -> bool:
    """Whether it has so few words that the model is apt to run on after them."""
    return len(_WORD.findall(text)) <= _SHORT_WORDS


def pause_after(text: str) -> Pause:
    """The pause that the model's authors put after a piece."""
    return Pause(_AFTER_SHORT_SECONDS if is_short(text) else _DEFAULT_SECONDS, explicit=False)


def split_at_tags(text: str) -> Iterator[str | Pause]:
    """The text between pause tags, and a Pause for each tag."""
    start = 0
    for tag in _TAG.finditer(text):
        yield text[start : tag.start()]
        yield Pause(_seconds(tag[0].lower()), explicit=True)
        start = tag.end()
    yield text[start:]


def tagged_seconds(text: str) -> float:
    """The silence that its tags ask for. Raises `InvalidRequest` for an impossible pause."""
    return sum(_seconds(tag[0].lower()) for tag in _TAG.finditer(shown(text))) if has_pause_tag(text) else 0.0


def has_pause_tag(text: str) -> bool:
    return _TAG.search(text) is not None


def without_pause_tags(text: str) -> str:
    return _TAG.sub("\n", text)


def _seconds(tag: str) -> float:
    length = re.search(_LENGTH + r"\b", tag)
    if not length:
        strength = re.search("|".join(_STRENGTH_SECONDS), tag)
        return _STRENGTH_SECONDS[strength[0] if strength else "medium"]
    seconds, unit = float(length[1].replace(",", ".")), length[2] or "s"
    if unit.startswith(("ms", "milli")):
        seconds /= 1000
    elif unit.startswith("m"):
        seconds *= 60
    if not 0 <= seconds <= MAX_PAUSE_SECONDS:
        raise InvalidRequest(
            f"A pause tag asks for {seconds:g} seconds, but a pause can last from 0 to {MAX_PAUSE_SECONDS:g}. "
            "Write it as [pause 1.5s] or [pause 500ms].",
            param="input",
        )
    return seconds
