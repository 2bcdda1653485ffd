"""Silence between pieces: the model's own, and what a tag asks for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from nano_tts.errors import InvalidRequest
from nano_tts.text.characters import CJK

MAX_PAUSE_SECONDS = 30.0

_DEFAULT_SECONDS = 0.24
_AFTER_SHORT_SECONDS = 0.40
_SHORT_WORDS = 4
_STRENGTH_SECONDS = {"none": 0.0, "x-weak": 0.1, "weak": 0.25, "medium": 0.5, "strong": 0.8, "x-strong": 1.2}

_LENGTH = r"(-?(?:\d{1,20}(?:[.,]\d{0,20})?|\.\d{1,20}))\s?(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?)?"
_TAG = re.compile(
    rf"\[\s?(?:pause|break)(?:[\s:=]{{0,3}}{_LENGTH})?\s?\](?!\(\S*[/.#]\S*\))|<break(?:\s[^<>]{{0,80}}|/)?>",
    re.IGNORECASE,
)
# Chinese and Japanese have no spaces to count by; a word there is about two characters.
_WORD = re.compile(rf"[{CJK}]{{1,2}}|[^\W{CJK}][^\s{CJK}]*")


@dataclass(frozen=True)
class Pause:
    """Silence. It is `explicit` when a tag in the text asked for it."""

    seconds: float
    explicit: bool


def pause_after(text: str) -> Pause:
    """The pause that the model's authors put after a piece."""
    is_short = len(_WORD.findall(text)) <= _SHORT_WORDS
    return Pause(_AFTER_SHORT_SECONDS if is_short else _DEFAULT_SECONDS, explicit=False)


def split_at_tags(text: str) -> Iterator[str | Pause]:
    """The text between pause tags, and a Pause for each tag."""
    start = 0
    for tag in _TAG.finditer(text):
        yield text[start : tag.start()]
        yield Pause(_seconds(tag[0].lower()), explicit=True)
        start = tag.end()
    yield text[start:]


def check_tags(text: str) -> None:
    """Raises InvalidRequest for a tag that asks for an impossible pause."""
    for tag in _TAG.finditer(text):
        _seconds(tag[0].lower())


def has_tag(text: str) -> bool:
    return _TAG.search(text) is not None


def without_tags(text: str) -> str:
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
