"""Callers' files, kept for a while under names that nobody can guess, in a bounded amount of disk."""

import asyncio
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from nano_tts.errors import Overloaded
from nano_tts.server.errors import ShuttingDown

GRACE_SECONDS = 60
"""How long a file is safe from being pushed out by a newer one: time for its caller to use it."""
_MIN_FILE_BYTES = 2**16  # So that the number of files is bounded too.


@dataclass
class _Item:
    path: Path
    size_bytes: int
    finished_at: float | None = None
    expiry: asyncio.TimerHandle | None = None


class TempFiles:
    """Use it from the server's event loop. A name from a caller is only ever looked up, and never made into a path."""

    def __init__(self, max_bytes: int, keep_seconds: float, suffix: str = "") -> None:
        self._max_bytes = max_bytes
        self._keep_seconds = keep_seconds
        self._suffix = suffix
        self._items: dict[str, _Item] = {}
        self._used_bytes = 0
        self._folder: Path | None = None
        self._closed = False

    @contextmanager
    def adding(self, size_bytes: int) -> Iterator[Path]:
        """A new, empty file with room for so many bytes. If the block ends well, its name can be found."""
        if self._closed:
            raise ShuttingDown
        size_bytes = max(size_bytes, _MIN_FILE_BYTES)
        self._make_room(size_bytes)
        if not (self._folder and self._folder.is_dir()):  # Systems sweep up temporary folders that lie idle.
            self._folder = Path(tempfile.mkdtemp(prefix="nano-tts-files-"))
        name = secrets.token_hex(16) + self._suffix
        item = self._items[name] = _Item(self._folder / name, size_bytes)
        self._used_bytes += size_bytes
        try:
            item.path.touch()
            yield item.path
        except BaseException:
            self.remove(name)
            raise
        item.finished_at = time.monotonic()
        item.expiry = asyncio.get_running_loop().call_later(self._keep_seconds, self.remove, name)

    def find(self, name: str) -> Path | None:
        item = self._items.get(name)
        return item.path if item and item.finished_at else None

    @contextmanager
    def taking(self, name: str) -> Iterator[Path]:
        """A file that `find` has found, for this block alone. It is deleted when the block ends."""
        item = self._items[name]
        item.finished_at = None
        try:
            yield item.path
        finally:
            self.remove(name)

    def remove(self, name: str) -> None:
        if item := self._items.pop(name, None):
            self._used_bytes -= item.size_bytes
            if item.expiry:
                item.expiry.cancel()
            with suppress(OSError):  # Windows keeps a file that is being read. It goes with the folder.
                item.path.unlink()

    def close(self) -> None:
        """Delete every file. Any thread may call it."""
        self._closed = True
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _make_room(self, size_bytes: int) -> None:
        settled = time.monotonic() - GRACE_SECONDS
        while self._used_bytes + size_bytes > self._max_bytes:
            old = (name for name, item in self._items.items() if item.finished_at and item.finished_at <= settled)
            if (oldest := next(old, None)) is None:
                raise Overloaded("Too many files are waiting to be used. Try again in a minute.")
            self.remove(oldest)
