"""Which piece a few quoted words stand for."""

import re
from collections.abc import Iterable, Sequence

from nano_tts.errors import InvalidRequest
from nano_tts.text import Piece
from nano_tts.text.characters import CJK

_WORD = re.compile(rf"[{CJK}]|[^\W_{CJK}]+")
_MAX_SHOWN_CHARACTERS = 60


class Quotes:
    """Each quote must be in just one of `pieces`, or be all of one, as typed or as spoken, whatever its punctuation."""

    def __init__(self, quotes: Sequence[str], pieces: Iterable[Piece]) -> None:
        holders: dict[str, dict[str, str]] = {quote: {} for quote in quotes}
        for piece in pieces if quotes else ():
            for quote, found in holders.items():
                if _words(quote).strip() and any(_words(quote) in _words(text) for text in (piece.source, piece.text)):
                    found[_words(piece.source)] = piece.source
        self._chosen = {_the_one(quote, found) for quote, found in holders.items()}

    def is_quoted(self, source: str) -> bool:
        return bool(self._chosen) and _words(source) in self._chosen


def _the_one(quote: str, found: dict[str, str]) -> str:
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
