"""Files that appear whole or not at all."""

import errno
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

from nano_tts.errors import InvalidRequest, NanoTTSError

if sys.platform != "win32":
    import fcntl

_DRAFT_PATTERN = ".nano-tts-*.part"
_RENAME_WAITS_SECONDS = (0.01, 0.05, 0.25)


@contextmanager
def replacing(path: Path, *, like: Path | None = None) -> Iterator[BinaryIO]:
    """Open a draft beside `path`. It takes that name once it is complete and on disk, and is removed on an error.

    It gets the permissions of the file `like`, or else of the one that it replaces.
    """
    with _drafting(like or path, path.parent, lambda draft: _rename(draft, path)) as file:
        yield file


class Output:
    """A file that a user asked for. Finished work is not lost because its name is in use, as by a player on Windows.

    It then takes a free name: `path` changes to that, and `notices` has one that says so.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._target = path.absolute()
        self.notices: list[str] = []

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """As `replacing` does. But a device or a pipe is written to, and a link keeps pointing at its file."""
        if self._is_device():
            opened: AbstractContextManager[BinaryIO] = self.path.open("wb")
        else:
            self._target = Path(os.path.realpath(self._target))
            opened = _drafting(self._target, self._target.parent, self.take)
        with opened as file:
            yield file

    def check(self) -> None:
        """Refuse now, and without writing, what `open` would."""
        with self.explaining_errors():
            os.stat(folder := os.path.join(os.path.dirname(os.path.realpath(self.path)), os.curdir))
            if self.path.is_dir():
                raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
            if not os.access(self.path if self._is_device() else folder, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))

    def take(self, draft: Path) -> None:
        """Put a finished file from the same disk in its place."""
        try:
            _rename(draft, self._target)
        except OSError as error:
            if not os.path.lexists(self._target):
                raise
            cause = f"{self.path} cannot be replaced ({error.strerror}), and may be open in another program."
            self.divert(self._target.name)
            _rename(draft, self._target)
            self.notices.append(f"{cause} The new file is {self.path}.")

    def divert(self, name: str) -> None:
        """Save it in the same folder under this name, or a free one like it."""
        is_linked = self.path.is_symlink()
        self._target = free_path(self._target.with_name(name))
        self.path = self._target if is_linked else self.path.with_name(self._target.name)

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """For a block that writes this file and no other."""
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            raise InvalidRequest(f"The folder {self.path.parent} does not exist. Create it first.") from None
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise NanoTTSError(f"Cannot write {self.path}: the disk is full. Free some space.") from error
            raise InvalidRequest(f"Cannot write {self.path}: {error.strerror}. Choose another path.") from error

    def _is_device(self) -> bool:
        return self.path.exists() and not self.path.is_file()


def free_path(path: Path) -> Path:
    """The first of `take.wav`, `take-2.wav`, `take-3.wav` and so on that names nothing yet."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(each for each in chain([path], numbered) if not os.path.lexists(each))


def sync_folder(folder: Path) -> None:
    """Put the renames so far on disk, so that a power cut cannot keep a later change and lose them."""
    with suppress(OSError):  # Windows and some network drives cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def drafts_in(folder: Path) -> list[Path]:
    return list(filter(Path.is_file, folder.glob(_DRAFT_PATTERN)))


def clear_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts of writers that were killed. The system frees a writer's claim however it ends."""
    with suppress(OSError):  # A folder may allow writing and not listing.
        for draft in drafts_in(folder):
            with suppress(OSError):  # It is claimed, or it is another user's.
                _remove_unclaimed(draft)


def _remove_unclaimed(draft: Path) -> None:
    if sys.platform == "win32":
        # Windows does not delete an open file, but a writer must close its draft just before it renames it.
        if time.time() - draft.stat().st_mtime > 2 * sum(_RENAME_WAITS_SECONDS):
            draft.unlink()
    else:
        with draft.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            draft.unlink()


@contextmanager
def _drafting(like: Path, folder: Path, publish: Callable[[Path], None]) -> Iterator[BinaryIO]:
    clear_abandoned_drafts(folder)
    with _claimed_draft(folder) as (draft, file):
        yield file
        file.flush()
        os.fsync(file.fileno())
        file.close()
        with suppress(OSError):  # A private file stays private. There may be none yet.
            draft.chmod(like.stat().st_mode)
        publish(draft)


@contextmanager
def _claimed_draft(folder: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """A new file that no one else clears during the block, even once it is closed, and that does not outlast it."""
    while True:
        draft = folder / _DRAFT_PATTERN.replace("*", secrets.token_hex(8))
        file = draft.open("x+b")
        with ExitStack() as stack:
            stack.callback(_discard, draft, file)
            if sys.platform != "win32":
                claim = stack.enter_context(open(os.dup(file.fileno()), "wb"))
                with suppress(OSError):  # Where files cannot be locked, no draft is cleared either.
                    fcntl.flock(claim, fcntl.LOCK_EX)
            if draft.exists():  # It may have been cleared in the instant before it was claimed.
                yield draft, file
                return


def _discard(draft: Path, file: BinaryIO) -> None:
    with suppress(OSError):  # Closing writes again, and would hide the first error.
        file.close()
    draft.unlink(missing_ok=True)


def _rename(draft: Path, path: Path) -> None:
    # Windows refuses while a reader or a virus scanner has either file open, which seldom lasts.
    for wait_seconds in _RENAME_WAITS_SECONDS:
        with suppress(PermissionError):
            return os.replace(draft, path)
        time.sleep(wait_seconds)
    return os.replace(draft, path)
