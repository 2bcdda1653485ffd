"""The sound of takes, in a file of bounded size. It can be made again from their seeds, so it may be evicted."""

import shutil
import sqlite3
import time
import zlib
from contextlib import suppress
from pathlib import Path

from nano_tts.paths import home
from nano_tts.rendering.database import Database

MAX_BYTES = 8 * 10**9
# The cache must never be why the output does not fit.
MIN_FREE_BYTES = 2 * 10**9
# A killed process loses nothing without syncing, and what a power cut damages is found on reading.
SETUP = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS entries (name TEXT PRIMARY KEY, used REAL, crc INTEGER, data BLOB);
    CREATE INDEX IF NOT EXISTS by_use ON entries (used);
"""
_RETIRED = -1  # As the time of its last use.
_EVICT = "DELETE FROM entries WHERE rowid = (SELECT rowid FROM entries WHERE {} ORDER BY used LIMIT 1)"
_EVICT_OTHERS = _EVICT.format("used < ? AND name NOT LIKE ? AND name LIKE ?")
_EVICT_RETIRED = _EVICT.format(f"used = {_RETIRED}")


def shared_path() -> Path:
    return home() / "cache" / "narration.sqlite"


class Sounds:
    """For one run of one `book`. Other books' entries make room, the longest unused first, and then its retired ones.

    An entry's name begins with its book's and a slash. Those of 0.1.0 have neither.

    Attributes:
        keeps_old: Whether 0.1.0's entries are safe from this run too, since some of them are this book's.
    """

    def __init__(self, database: Database, book: str) -> None:
        self.keeps_old = False
        self._database, self._book = database, book
        self._opened_at = time.time()

    def get(self, name: str) -> bytes | None:
        if data := self.read_entry(name := f"{self._book}/{name}"):
            self._database.change(lambda connection: _touch(connection, name))
        return data

    def put(self, name: str, data: bytes) -> None:
        def write(connection: sqlite3.Connection) -> None:
            if self._make_room(connection, len(data)):
                entry = (f"{self._book}/{name}", time.time(), zlib.crc32(data), data)
                connection.execute("REPLACE INTO entries VALUES (?, ?, ?, ?)", entry)
            else:
                self._database.fault = "it is full, or its disk nearly is"

        self._database.change(write)

    def retire(self, name: str) -> None:
        """It is no longer part of the book, unless it is used again."""
        self._database.write("UPDATE entries SET used = ? WHERE name = ?", _RETIRED, f"{self._book}/{name}")

    def has_old(self) -> bool:
        return bool(self._database.read("SELECT 1 FROM entries WHERE name NOT LIKE '%/%' LIMIT 1"))

    def read_entry(self, name: str) -> bytes | None:
        """By its whole name, which for one of 0.1.0's has no book in it."""
        rows = self._database.read("SELECT crc, data FROM entries WHERE name = ?", name)
        return next((data for crc, data in rows if isinstance(data, bytes) and crc == zlib.crc32(data)), None)

    def remove_old(self, name: str) -> None:
        self._database.write("DELETE FROM entries WHERE name = ?", name)

    def adopt(self, old_name: str, name: str, data: bytes) -> None:
        """With new content of about the same size. It makes no room, and a kill leaves one entry or the other."""
        change = "UPDATE OR REPLACE entries SET name = ?, crc = ?, data = ? WHERE name = ?"
        self._database.write(change, f"{self._book}/{name}", zlib.crc32(data), data, old_name)

    def _make_room(self, connection: sqlite3.Connection, size: int) -> bool:
        def pages(kind: str) -> int:
            return int(connection.execute(f"PRAGMA {kind}").fetchone()[0])

        file_bytes = pages("page_count") * (page_bytes := pages("page_size"))
        growth = min(MAX_BYTES - file_bytes, shutil.disk_usage(self._database.path.parent).free - MIN_FREE_BYTES)
        # What was used since this run began is in use by another.
        evictable = (self._opened_at, f"{self._book}/%", "%/%" if self.keeps_old else "%")
        while size > pages("freelist_count") * page_bytes + max(growth, 0):
            if not (
                connection.execute(_EVICT_OTHERS, evictable).rowcount or connection.execute(_EVICT_RETIRED).rowcount
            ):
                return False
        return True


def _touch(connection: sqlite3.Connection, name: str) -> None:
    with suppress(sqlite3.OperationalError):  # A full disk can still be read.
        connection.execute("UPDATE entries SET used = ? WHERE name = ?", (time.time(), name))
        connection.commit()
