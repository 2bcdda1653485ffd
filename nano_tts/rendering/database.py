"""An SQLite file whose faults stop nothing: what it cannot give is missing, and what it cannot keep is told."""

import os
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from nano_tts.atomic import free_path

VERSION = 1
"""Of the tables, and of what their names and values mean. 0.1.0's files have none, and need no change."""
_BUSY_SECONDS = 30

_T = TypeVar("_T")


class Database:
    """For one run, from any thread. `setup` is run on connecting, and the file is made only once it is written to.

    `fault` says why something could not be read or kept, if that has happened. A damaged file is begun again: a
    cache is deleted, and any other is set aside.
    """

    def __init__(self, path: Path, setup: str, *, is_cache: bool = False) -> None:
        self.fault: str | None = None
        self.path = path
        self._setup, self._is_cache = setup, is_cache
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._is_closed = False

    def read(self, query: str, *values: object) -> list[Any]:
        if not (self._connection or os.path.exists(self.path)):
            return []
        return self.change(lambda connection: connection.execute(query, values).fetchall()) or []

    def write(self, statement: str, *values: object) -> None:
        self.change(lambda connection: connection.execute(statement, values))

    def change(self, action: Callable[[sqlite3.Connection], _T]) -> _T | None:
        """All that `action` does is one transaction."""
        with self._lock:
            for _ in range(0 if self._is_closed else 2):
                try:
                    with self._connection or self._connect() as connection:
                        return action(connection)
                except (OSError, sqlite3.OperationalError) as error:
                    self.fault = getattr(error, "strerror", None) or str(error)
                    break
                except sqlite3.DatabaseError:
                    self._disconnect()
                    self._discard_damaged()
        return None

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._disconnect()

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(0o600)  # It tells what the user has had read aloud.
        connection = sqlite3.connect(
            self.path, timeout=_BUSY_SECONDS, isolation_level="IMMEDIATE", check_same_thread=False
        )
        try:
            if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
                raise sqlite3.OperationalError("a newer Nano TTS wrote it")
            connection.executescript(self._setup + ("" if version else f"PRAGMA user_version = {VERSION};"))
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _discard_damaged(self) -> None:
        if self._is_cache:
            with suppress(OSError):
                self.path.unlink()
            return
        self.fault = "it is damaged"
        with suppress(OSError):
            self.fault += f", and is now {self.path.rename(free_path(self.path.with_suffix('.damaged'))).name}"

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
