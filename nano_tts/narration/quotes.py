"""Which piece a few quoted words stand for."""

import re
from collections.abc import Iterable, Sequence

from nano_tts.errors import InvalidRequest
from nano_tts.text import Piece
from nano_tts.text.characters import CJK
from nano_tts.voices.voice import fold

_WORD = re.compile(rf"[{CJK}]|[^\W_{CJK}]+")
_TAG = re.compile(r"^\[voice ([^]]+)\]")
_MAX_SHOWN_CHARACTERS = 60


class Quotes:
    """Each quote must be in just one of `pieces`, or be all of one, as typed or as spoken, whatever its punctuation.

    It stands for those words in every voice, unless it begins with a tag such as `[voice John]`.
    """

    def __init__(self, quotes: Sequence[str], pieces: Iterable[Piece]) -> None:
        parts = [_TAG.split(quote)[1:] or ["", quote] for quote in quotes]
        matches: dict[str, dict[str, str]] = {words: {} for _, words in parts}
        for piece in pieces if quotes else ():
            for quote, found in matches.items():
                if _words(quote).strip() and any(_words(quote) in _words(text) for text in (piece.source, piece.text)):
                    found[_words(piece.source)] = piece.source
        self._chosen = {(fold(voice), _only_match(words, matches[words])) for voice, words in parts}

    def is_quoted(self, source: str, voice: str | None) -> bool:
        words = _words(source) if self._chosen else ""
        return ("", words) in self._chosen or (fold(voice or ""), words) in self._chosen


def quote_of(source: str, voice: str | None) -> str:
    """One for just this piece. It has no punctuation, so that any shell takes it as it is between double quotes."""
    tag = f"[voice {voice}] " if voice and re.fullmatch(r"[\w .-]+", voice) else ""
    return tag + " ".join(re.findall(r"[^\W_]+", source))


def _only_match(quote: str, found: dict[str, str]) -> str:
    if not found:
        message = f"No piece holds the words {quote!r}. Quote a few from inside one sentence; --dry-run lists them."
        raise InvalidRequest(message, param="retake")
    if len(found) > 1 and _words(quote) not in found:
        first, second, *_ = (repr(source[:_MAX_SHOWN_CHARACTERS]) for source in found.values())
        message = f"{len(found)} pieces hold the words {quote!r}, such as {first} and {second}. Quote more words."
        raise InvalidRequest(message, param="retake")
    return _words(quote) if len(found) > 1 else next(iter(found))


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "
