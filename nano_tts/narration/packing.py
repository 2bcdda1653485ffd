"""Keeps a text's sentences packed into the same pieces from one edit to the next."""

import zlib
from array import array

from nano_tts.rendering import TakeCache
from nano_tts.text import Piece

_MAX_REMEMBERED = 200_000  # The sentences of several long novels.


class Packing:
    """A text's first sentence is a piece by itself. This keeps it so, and keeps others packed, when the top is edited.

    It remembers, by checksum, the pieces that went alone and all those that were left open to take more.
    """

    def __init__(self, cache: TakeCache) -> None:
        self._cache = cache
        self._alone, self._open = (set(array("I", cache.recall(name) or b"")) for name in ("alone", "open"))
        self._alone -= self._open  # 0.1.0 could list a first sentence as both, and then packed it.
        self._met: set[int] = set()
        self._is_first = True

    def takes_no_more(self, piece: Piece) -> bool:
        checksum = zlib.crc32(piece.words.strip().encode())
        if self._is_first and checksum not in self._open:
            self._alone.add(checksum)
            self._cache.note("alone", array("I", self._alone).tobytes())
        self._is_first = False
        is_alone = checksum in self._alone and checksum not in self._met
        (self._met if checksum in self._alone else self._open).add(checksum)
        return is_alone

    def save(self) -> None:
        self._cache.keep("open", array("I", list(self._open)[:_MAX_REMEMBERED]).tobytes())
