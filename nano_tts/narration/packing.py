"""Keeps a text's sentences packed into the same pieces from one edit to the next."""

import zlib
from array import array

from nano_tts.rendering import TakeCache
from nano_tts.text import Piece

_MAX_REMEMBERED = 200_000  # The sentences of several long novels.


class Packing:
    """A text's first sentence is a piece by itself. This keeps it so, and keeps others packed, when the top is edited.

    It remembers, by checksum, the pieces that were closed after one sentence, and those left open to take more.
    """

    def __init__(self, cache: TakeCache) -> None:
        def recalled(name: str) -> set[int]:
            return set(array("I", cache.old.notes.get(name) or bytes.fromhex(cache.records.get(name) or "")))

        self._cache = cache
        self._alone, self._open = recalled("alone"), recalled("open")
        self._alone -= self._open  # 0.1.0 could list a first sentence as both, and then packed it.
        self._seen: set[int] = set()
        self._is_first = True

    def takes_no_more(self, piece: Piece) -> bool:
        checksum = zlib.crc32(piece.words.strip().encode())
        if self._is_first:
            self._alone |= {checksum} - self._open
            self._record("alone", self._alone)
        self._is_first = False
        is_alone = checksum in self._alone and checksum not in self._seen
        (self._seen if checksum in self._alone else self._open).add(checksum)
        return is_alone

    def save(self) -> None:
        if self._cache.reused or self._cache.spoken:
            self._record("open", self._open)
            self._cache.records.save()

    def _record(self, name: str, checksums: set[int]) -> None:
        self._cache.records.set(name, array("I", list(checksums)[:_MAX_REMEMBERED]).tobytes().hex())
