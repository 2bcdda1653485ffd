"""Which book a source is: by its path, and by its sentences once it has been moved or copied."""

import json
import os
import re
import secrets
import time
import zlib
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from heapq import nsmallest
from pathlib import Path

from nano_tts.disk_cache import digest
from nano_tts.rendering.database import Database
from nano_tts.rendering.records import Records, in_all_books

SAME_BOOK = 0.5
"""A text whose likeness to a book is over this is that book, edited."""
_SENTENCE_END = re.compile(r"[.!?。！？\n]")
_TAG = re.compile(r"<[^<>\n]{0,200}>")
_NOT_WORDS = re.compile(r"[\W_]+")
_SAMPLED_SENTENCES = 64
_CHANCE_SENTENCES = 3  # Any long text may have so many of a very short one's.


@dataclass(frozen=True)
class _Reading:
    """A book as one run found it. `source` is empty if it has never had a file."""

    source: str
    text_digest: str
    fingerprint: list[int]
    time: float


def fingerprint(text: str) -> list[int]:
    """The least checksums of its sentences: a sample that an edit changes only as much as it does the text."""
    return nsmallest(_SAMPLED_SENTENCES, _checksums(text))


def likeness(new: Collection[int], known: Collection[int]) -> float:
    """The share of one fingerprint that the other has."""
    return len(set(new).intersection(known)) / max(len(new), 1)


def records_of(database: Database, text: str, source: Path | None, output: Path) -> Records:
    """A text with no file is known by its sentences, or failing that by its output.

    A copy begins with the takes of its original, and from then on neither changes the other's.
    """
    path, checksums = (source or output).resolve(), _checksums(text)
    now = _Reading(str(path) if source else "", digest(text), nsmallest(_SAMPLED_SENTENCES, checksums), time.time())
    last = {book: _Reading(**json.loads(value)) for book, value in in_all_books(database, "last read").items()}
    place, marks = f"place {digest(str(path))}", [f"sentence {each}" for each in now.fingerprint]
    been_here = in_all_books(database, place)
    shared = Counter(book for mark in marks for book in in_all_books(database, mark))

    def is_alike(book: str) -> bool:
        """Most of this text is from that book, or else it has grown around most of that book."""
        kept = len(checksums.intersection(known := last[book].fingerprint))
        return shared[book] > SAME_BOOK * len(marks) or kept > max(SAME_BOOK * len(known), _CHANCE_SENTENCES)

    def may_be_here(book: str) -> bool:
        """One that still has another file has not moved."""
        return not source or last[book].source == now.source or not os.path.exists(last[book].source)

    def nearness(book: str) -> tuple[bool, bool, int, float]:
        """A book, its script and their copies have the same sentences, and may all have moved with their folder."""
        then = last[book]
        return then.text_digest == now.text_digest, Path(then.source).name == path.name, shared[book], then.time

    def rank(book: str) -> tuple[object, ...]:
        """Likeness comes before the path, since one book's file can be moved onto another's."""
        return book in alike, last[book].source == str(path), book in been_here, nearness(book)

    alike = set(filter(is_alike, last))
    if book := max(filter(may_be_here, alike | (last.keys() & been_here)), key=rank, default=None):
        records, now = Records(database, book), replace(now, source=now.source or last[book].source)
    else:
        records = Records(database, secrets.token_hex(16), copy_of=max(alike, key=nearness, default=None))
    for name in (place, *marks):
        records.set(name, "")
    records.set("last read", json.dumps(asdict(now)))
    return records


def _checksums(text: str) -> set[int]:
    untagged = _TAG.sub("", text).casefold()
    sentences = filter(None, (_NOT_WORDS.sub("", each) for each in _SENTENCE_END.split(untagged)))
    return {zlib.crc32(each.encode(errors="replace")) for each in sentences}
