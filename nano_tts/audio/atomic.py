"""Files that appear whole or not at all."""

import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

_DRAFT_PATTERN = ".nano-tts-*.part"
_RENAME_WAITS_SECONDS = (0.01, 0.05, 0.25)


@contextmanager
def replacing(path: Path, *, like: Path | None = None) -> Iterator[BinaryIO]:
    """Open a draft beside `path`. It takes that name once it is complete and on disk, and is removed on an error.

    It gets the permissions of the file `like`, or else of the one that it replaces.
    """
    clear_abandoned_drafts(path.parent)
    with _claimed_draft(path.parent) as (draft, file):
        yield file
        file.flush()
        os.fsync(file.fileno())
        file.close()
        with suppress(OSError):  # A private file stays private. There may be none yet.
            draft.chmod((like or path).stat().st_mode)
        _rename(draft, path)


def sync_folder(folder: Path) -> None:
    """Put the renames so far on disk, so that a power cut cannot keep a later change and lose them."""
    with suppress(OSError):  # Windows and some network drives cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def clear_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts of writers that were killed. The system frees a writer's claim however it ends."""
    with suppress(OSError):  # A folder may allow writing and not listing.
        for draft in filter(Path.is_file, folder.glob(_DRAFT_PATTERN)):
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
def _claimed_draft(folder: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """A new file that no one else clears during the block, even once it is closed, and that does not outlast it."""
    while True:
        draft = folder / _DRAFT_PATTERN.replace("*", secrets.token_hex(8))
        file = draft.open("xb")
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
