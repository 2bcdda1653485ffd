"""Which book a source is: by its path, and by its sentences once it has been moved or copied."""

import json
import os
import re
import secrets
import zlib
from collections.abc import Collection
from heapq import nsmallest
from pathlib import Path

from nano_tts.disk_cache import digest
from nano_tts.rendering.database import Database
from nano_tts.rendering.records import Records, books_with

SAME_BOOK = 0.5
"""A text whose likeness to a book is over this is that book, edited."""
_SENTENCE_END = re.compile(r"[.!?。！？\n]")
_TAG = re.compile(r"<[^<>\n]{0,200}>")
_NOT_WORDS = re.compile(r"[\W_]+")
_SAMPLED_SENTENCES = 64


def fingerprint(text: str) -> list[int]:
    """The least checksums of its sentences: a sample that an edit changes only as much as it does the text."""
    untagged = _TAG.sub("", text).casefold()
    sentences = filter(None, (_NOT_WORDS.sub("", each) for each in _SENTENCE_END.split(untagged)))
    return nsmallest(_SAMPLED_SENTENCES, {zlib.crc32(each.encode(errors="replace")) for each in sentences})


def likeness(new: Collection[int], known: Collection[int]) -> float:
    """The share of one fingerprint that the other has."""
    return len(set(new).intersection(known)) / max(len(new), 1)


def records_of(database: Database, text: str, source: Path | None, output: Path) -> Records:
    """A text with no file is known by its sentences, or failing that by its output.

    A copy begins with the takes of its original, and from then on neither changes the other's.
    """
    path = str((source or output).resolve())
    place, marks = f"place {digest(path)}", [f"sentence {each}" for each in fingerprint(text)]
    shared, been_here = books_with(database, marks), books_with(database, [place])
    alike = [book for book, count in shared.most_common() if count > SAME_BOOK * len(marks)]
    files = {book: json.loads(Records(database, book).get("source") or '""') for book in (*alike, *been_here)}
    # One that still has another file has not moved here.
    candidates = [book for book, file in files.items() if not source or file == path or not os.path.exists(file)]
    # Likeness comes before the path, since one book's file can be moved onto another's.
    candidates.sort(key=lambda book: (book not in alike, files[book] != path, book not in been_here, -shared[book]))
    if candidates:
        records = Records(database, candidates[0])
    else:
        records = Records(database, secrets.token_hex(16), copy_of=next(iter(alike), None))
    for name in (place, *marks):
        records.set(name, "")
    if source:
        records.set("source", json.dumps(path))
    return records
