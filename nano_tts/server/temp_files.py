"""A server's temporary files: in one folder of its own, and each counted in the account."""

import asyncio
import secrets
import shutil
import tempfile
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock

from nano_tts.server.account import Hold
from nano_tts.server.errors import ShuttingDown

BLOCK_BYTES = 999_999
"""Under the 1 MiB that WebSocket clients accept in one frame, and a multiple of three, so that base64 can be joined."""
_PREFIX = "nano-tts-server-"
_LOCK_NAME = "lock"
_MIN_FILE_BYTES = 2**16  # So that the number of files is bounded too.


def clear_abandoned_folders() -> None:
    """Those of servers that were killed. The system frees a folder's lock however its server ends."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # It is locked, or it is another user's.
            if not folder.is_symlink() and (folder / _LOCK_NAME).is_file():
                with FileLock(folder / _LOCK_NAME, timeout=0):
                    pass  # Windows deletes no file that is open.
                shutil.rmtree(folder)


class TempFolder:
    """It is made when it is first needed."""

    def __init__(self) -> None:
        self._lock: FileLock | None = None
        self._is_closed = False
        # Dozens at once, each with hours of pauses to write, would leave the event loop little of the interpreter.
        self.visitors_writer = ThreadPoolExecutor(1, "nano-tts-write")

    def new_path(self) -> Path:
        """One that nobody can guess."""
        if self._is_closed:
            raise ShuttingDown
        if not (self._lock and Path(self._lock.lock_file).parent.is_dir()):  # Systems sweep up folders that lie idle.
            self._lock = FileLock(Path(tempfile.mkdtemp(prefix=_PREFIX), _LOCK_NAME), thread_local=False)
            self._lock.acquire()
        return Path(self._lock.lock_file).with_name(secrets.token_hex(16))

    def close(self) -> None:
        """Delete every file. Any thread may call it."""
        lock, self._lock, self._is_closed = self._lock, None, True
        if lock:
            lock.release()
            shutil.rmtree(Path(lock.lock_file).parent, ignore_errors=True)


class TempFile:
    """Whoever uses it does so in a `with` block, and the last to leave deletes it. `reserve` gives it its `path`."""

    def __init__(self, folder: TempFolder, hold: Hold) -> None:
        self.hold = hold
        self._folder = folder
        self._path: Path | None = None
        self._users, self._lock = 0, threading.Lock()

    @property
    def path(self) -> Path:
        assert self._path
        return self._path

    def reserve(self, size_bytes: float) -> None:
        """Take room for at least so much before it is written, or raise `Overloaded`."""
        self.hold.resize(max(int(size_bytes), self.hold.amount, _MIN_FILE_BYTES))
        self._path = self._path or self._folder.new_path()

    async def write_with(self, work: Callable[..., object], *arguments: object) -> None:
        """Run a short step of its writing in a thread. Visitors take turns."""
        writer = None if self.hold.is_owner else self._folder.visitors_writer
        await asyncio.get_running_loop().run_in_executor(writer, work, *arguments)

    def settle(self) -> int:
        """Once it is written, count its true size, and return that."""
        size_bytes = self.path.stat().st_size
        self.hold.resize(max(size_bytes, _MIN_FILE_BYTES), force=True)
        return size_bytes

    async def blocks(self) -> AsyncGenerator[bytes, None]:
        with self, self.path.open("rb") as file:
            while block := await asyncio.to_thread(file.read, BLOCK_BYTES):
                yield block

    def __enter__(self) -> Self:
        with self._lock:
            self._users += 1
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self.hold.release()
                if self._path:
                    with suppress(OSError):  # Windows keeps a file that is being read. It goes with the folder.
                        self._path.unlink()
