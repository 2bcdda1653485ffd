"""Derived data on disk. It can always be made again, so a fault here is never an error, only a miss."""

import hashlib
import logging
import mmap
import os
import sys
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nano_tts.atomic import clear_abandoned_drafts, replacing

log = logging.getLogger(__name__)

SUFFIX = ".cache"
SEAL_BYTES = 16
SUMMED_WORDS = 512


def digest(*facts: object) -> str:
    """A short name for `facts`, which must have a `repr` that is the same in every process."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def source_digest(*sources: Path) -> str:
    return digest(*(zlib.crc32(path.read_bytes()) for path in sorted(sources)))


@dataclass(frozen=True)
class DiskCache:
    """A folder of about `budget` bytes, from which the least recently used entries are dropped.

    An entry's `name` says what it is, and its `stamp` what it was made from: a new one replaces the stale one.
    """

    folder: Path
    budget: int

    def read(self, name: str, stamp: str) -> memoryview | None:
        """The entry, mapped so that processes share it, or None if it is missing, stale or damaged."""
        path = self.folder / (name + SUFFIX)
        try:
            with path.open("rb") as file:
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError):  # An empty file cannot be mapped.
            return None
        if sys.platform == "linux":
            with suppress(OSError):  # The kernel may have no huge pages.
                mapping.madvise(mmap.MADV_HUGEPAGE)
        content = memoryview(mapping)[:-SEAL_BYTES]
        if mapping[-SEAL_BYTES:] != _seal(name, stamp, np.frombuffer(content, np.uint8)):
            return None
        with suppress(OSError):
            os.utime(path)
        return content

    def write(self, name: str, stamp: str, content: bytes | memoryview) -> bool:
        """Whether it could be kept."""
        path, data = self.folder / (name + SUFFIX), np.frombuffer(content, np.uint8)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._make_room(len(data) + SEAL_BYTES, replaced=path)
            with replacing(path) as file:
                file.write(data.data)
                file.write(_seal(name, stamp, data))
        except OSError as error:
            log.info("Nothing can be kept in %s: %s", self.folder, error)
            return False
        return True

    def remove(self, prefix: str) -> None:
        """Drop the entries whose names start so, and any draft of one that a killed writer left."""
        clear_abandoned_drafts(self.folder)
        for path in self.folder.glob(f"{prefix}*{SUFFIX}"):
            with suppress(OSError):
                path.unlink()

    def _make_room(self, size: int, replaced: Path) -> None:
        entries = []
        for path in set(self.folder.glob("*" + SUFFIX)) - {replaced}:
            with suppress(OSError):  # Another process may be making room too.
                entries.append((path.stat().st_mtime_ns, path.stat().st_size, path))
        for _, entry_size, path in sorted(entries, reverse=True):
            size += entry_size
            if size > self.budget:
                with suppress(OSError):  # Windows keeps a file that is mapped.
                    path.unlink()


def _seal(name: str, stamp: str, content: NDArray[np.uint8]) -> bytes:
    """A hash of each 4 kB's sum: as quick as memory can be read, where hashing the weights would take a second."""
    whole = len(content) - len(content) % (8 * SUMMED_WORDS)
    sums = content[:whole].view(np.uint64).reshape(-1, SUMMED_WORDS).sum(1)
    return hashlib.sha256(f"{name} {stamp}".encode() + sums.tobytes() + content[whole:].tobytes()).digest()[:SEAL_BYTES]
