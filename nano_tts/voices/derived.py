"""What engines work out from a preset or a saved voice, kept on disk for as long as the voice is."""

import os
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nano_tts.disk_cache import DiskCache, digest

CACHE_BYTES = 16 << 20
"""The codes of a thousand voices of 10 s."""


@dataclass(frozen=True)
class Derived:
    """One voice's entries in `folder`. A saved voice also gives its `file`, and the `stamp` that it was read at."""

    folder: Path
    voice: str
    file: Path | None = None
    stamp: Hashable = None

    def read(self, key: str) -> bytes | None:
        """`key` must cover all that the entry depends on."""
        kept = self._cache.read(self._prefix + digest(key), key)
        return None if kept is None else kept.tobytes()

    def write(self, key: str, content: bytes) -> None:
        self._cache.write(self._prefix + digest(key), key, content)
        # Checked afterwards: a removal that comes any later clears the entry itself.
        if not self._is_current():
            self.clear()

    def clear(self) -> None:
        self._cache.remove(self._prefix)

    @property
    def _cache(self) -> DiskCache:
        return DiskCache(self.folder, CACHE_BYTES)

    @property
    def _prefix(self) -> str:
        return digest(self.voice, self.file is None) + "-"

    def _is_current(self) -> bool:
        with suppress(OSError):
            return self.file is None or file_stamp(self.file.stat()) == self.stamp
        return False


def file_stamp(status: os.stat_result) -> Hashable:
    """A value that changes when a file is rewritten or replaced."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
