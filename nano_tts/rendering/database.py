"""Named bytes in one SQLite file of bounded size. They can be made again, so a fault here is only a miss."""

import shutil
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from nano_tts.paths import home

MAX_BYTES = 8 * 10**9
# The cache must never be why the output does not fit.
MIN_FREE_BYTES = 2 * 10**9
_BUSY_SECONDS = 30

_T = TypeVar("_T")


def shared_path() -> Path:
    return home() / "cache" / "narration.sqlite"


class Database:
    """For one run, from any thread. What was used longest ago makes room, but never what this run has used.

    `fault` says why something could not be kept, if that has happened.
    """

    def __init__(self, path: Path | None = None, max_bytes: int = MAX_BYTES) -> None:
        self.fault: str | None = None
        self.path = path or shared_path()
        self._max_bytes = max_bytes
        self._opened_at = time.time()
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._is_closed = False

    def get(self, name: str) -> bytes | None:
        def read(database: sqlite3.Connection) -> bytes | None:
            row = database.execute("SELECT crc, data FROM entries WHERE name = ?", (name,)).fetchone()
            if not (row and isinstance(row[1], bytes) and row[0] == zlib.crc32(row[1])):
                return None
            with suppress(sqlite3.OperationalError):  # A full disk can still be read.
                database.execute("UPDATE entries SET used = ? WHERE name = ?", (time.time(), name))
            return row[1]

        return self._attempt(read)

    def put(self, name: str, data: bytes) -> None:
        def write(database: sqlite3.Connection) -> None:
            if self._make_room(database, len(data)):
                entry = (name, time.time(), zlib.crc32(data), data)
                database.execute("REPLACE INTO entries VALUES (?, ?, ?, ?)", entry)
            else:
                self.fault = "it is full, or its disk nearly is"

        self._attempt(write)

    def rename(self, old_name: str, name: str, data: bytes) -> None:
        """With new content of about the same size. It makes no room, and a kill leaves one entry or the other."""
        change = "UPDATE OR REPLACE entries SET name = ?, crc = ?, data = ? WHERE name = ?"
        self._attempt(lambda database: database.execute(change, (name, zlib.crc32(data), data, old_name)))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._disconnect()

    def _make_room(self, database: sqlite3.Connection, size: int) -> bool:
        def pages(kind: str) -> int:
            return int(database.execute(f"PRAGMA {kind}").fetchone()[0])

        file_bytes = pages("page_count") * (page_bytes := pages("page_size"))
        growth = min(self._max_bytes - file_bytes, shutil.disk_usage(self.path.parent).free - MIN_FREE_BYTES)
        oldest = "DELETE FROM entries WHERE name = (SELECT name FROM entries WHERE used < ? ORDER BY used LIMIT 1)"
        while size > pages("freelist_count") * page_bytes + max(growth, 0):
            if not database.execute(oldest, (self._opened_at,)).rowcount:
                return False
        return True

    def _attempt(self, action: Callable[[sqlite3.Connection], _T]) -> _T | None:
        with self._lock:
            for _ in range(0 if self._is_closed else 2):
                try:
                    return action(self._database or self._connect())
                except (OSError, sqlite3.OperationalError) as error:
                    self.fault = getattr(error, "strerror", None) or str(error)
                    break
                except sqlite3.DatabaseError:  # The file is damaged, so it is begun again.
                    self._disconnect()
                    with suppress(OSError):
                        self.path.unlink()
        return None

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(0o600)  # It holds what the user has had read aloud.
        database = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            # A killed process loses nothing without syncing, and what a power cut damages is found on reading.
            database.executescript("""
                PRAGMA synchronous = OFF;
                CREATE TABLE IF NOT EXISTS entries (name TEXT PRIMARY KEY, used REAL, crc INTEGER, data BLOB);
                CREATE INDEX IF NOT EXISTS by_use ON entries (used);
            """)
        except BaseException:
            database.close()
            raise
        self._database = database
        return database

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
            self._database = None
