"""What is never evicted: which book a source is, each take's seed, and which takes were chosen, with their history.

These are all of a book's records. A star marks one with a history. A change here needs a new `database.VERSION`.

    name                 value
    family               what its sounds' names begin with, which its copies share
    last read            its file's path, its text's digest and fingerprint, and the time, in JSON
    place DIGEST         nothing: it has been at that path
    sentence CRC         nothing: it has had that sentence
    file SIZE CRC        the family, and how many chapters that output holds
    alone, open          the checksums that `Packing` remembers, in hex
    packs *              "True" if its sentences share pieces
    seed *               the one drawn for the whole book
    last change          the revision of the last --fresh or --retake
    unfinished           the revision and the token of a --fresh that has not reached its end
    a piece's digest *   the chosen take: "/" for the first, "SEED/TOKEN" for a later one, or "/DIGEST" for 0.1.0's
    a sound's digest     the seed that it was spoken with
"""

import sqlite3
import threading
from collections.abc import Iterable
from pathlib import Path

from nano_tts.disk_cache import digest
from nano_tts.paths import home
from nano_tts.rendering.database import Database

SETUP = """
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS records (
        book TEXT, name TEXT, revision INTEGER, value TEXT, PRIMARY KEY (book, name, revision)
    ) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS by_name ON records (name);
"""
_COPY = "INSERT OR IGNORE INTO records SELECT ?, name, revision, value FROM records WHERE book = ?"


def shared_path() -> Path:
    """Not among the caches, so that clearing those loses no choice."""
    return home() / "seeds.sqlite"


class Records:
    """One book's named values, for one run. A new book may begin with those of the one that it is a `copy_of`.

    Only `save` writes, so that a run which makes no sound settles nothing.

    Attributes:
        revision: The number under which this run's choices replace earlier ones. They count from 1.
        family: A name that the book shares with its copies, as they do their sound.
    """

    def __init__(self, database: Database, book: str, copy_of: str | None = None) -> None:
        self._database, self._book, self._read_from = database, book, copy_of or book
        latest = database.read("SELECT ifnull(max(revision), 0) FROM records WHERE book = ?", self._read_from)
        self.revision: int = latest[0][0] + 1 if latest else 1
        self._unsaved: dict[tuple[str, int], str] = {}
        self._lock = threading.Lock()
        self.family = self.get("family") or digest(book)
        self.set("family", self.family)

    def get(self, name: str, before: int | None = None) -> str | None:
        """As it was saved before that revision, or else as it is now."""
        query = "SELECT value FROM records WHERE book = ? AND name = ? AND revision < ? ORDER BY revision DESC LIMIT 1"
        rows = self._database.read(query, self._read_from, name, before or 2**62)
        return rows[0][0] if rows else None

    def set(self, name: str, value: str) -> None:
        """A value that has no history."""
        with self._lock:
            self._unsaved[name, 0] = value

    def choose(self, name: str, value: str) -> str | None:
        """A value whose earlier ones stay. Returns the one that this revision replaces, if any."""
        if (current := self.get(name)) != value:
            with self._lock:
                self._unsaved[name, 0 if current is None else self.revision] = value
        return None if (earlier := self.get(name, self.revision)) == value else earlier

    def save(self) -> None:
        def write(connection: sqlite3.Connection) -> bool:
            if self._read_from != self._book:
                connection.execute(_COPY, (self._book, self._read_from))
            rows = ((self._book, *key, value) for key, value in self._unsaved.items())
            connection.executemany("REPLACE INTO records VALUES (?, ?, ?, ?)", rows)
            return True

        with self._lock:
            if len(self._unsaved) > 0 and self._database.change(write):
                self._unsaved, self._read_from = {}, self._book

    def get_from_any_book(self, name: str) -> Iterable[str]:
        return in_all_books(self._database, name).values()


def in_all_books(database: Database, name: str) -> dict[str, str]:
    """The value of each book that has one, for a name with no history."""
    return dict(database.read("SELECT book, value FROM records WHERE name = ?", name))
