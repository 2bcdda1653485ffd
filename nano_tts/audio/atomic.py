"""Files that appear whole or not at all."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

DRAFT_PATTERN = ".nano-tts-*.part"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft beside `path`. It takes that name once it is complete and on disk, and is removed on an error."""
    draft = path.with_name(DRAFT_PATTERN.replace("*", secrets.token_hex(8)))
    file = draft.open("xb")
    try:
        yield file
        file.flush()
        os.fsync(file.fileno())
        file.close()
        with suppress(OSError):  # A private file stays private. There may be none yet.
            draft.chmod(path.stat().st_mode)
        _rename(draft, path)
    except BaseException:
        with suppress(OSError):  # Closing writes again, and would hide the first error.
            file.close()
        draft.unlink(missing_ok=True)
        raise


def _rename(draft: Path, path: Path) -> None:
    # Windows refuses while a reader or a virus scanner has either file open, which seldom lasts.
    for wait_seconds in (0.01, 0.05, 0.25):
        with suppress(PermissionError):
            return os.replace(draft, path)
        time.sleep(wait_seconds)
    return os.replace(draft, path)
