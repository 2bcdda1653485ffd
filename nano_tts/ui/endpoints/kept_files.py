"""Callers' files that outlast their requests, under names that nobody can guess."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nano_tts.server import Api, TempFile


class _Kept(ExitStack):
    spare_at = math.inf

    def drop(self) -> None:
        self.close()


class KeptFiles:
    """Use it from the server's event loop. A name from a caller is only ever looked up, and never made into a path.

    For `grace_seconds` a file is safe from being pushed out by a newer one, so that its caller has time to use it.
    """

    def __init__(self, api: Api, keep_seconds: float, grace_seconds: float = 60) -> None:
        self._api, self._keep_seconds, self._grace_seconds = api, keep_seconds, grace_seconds
        self._files: dict[str, tuple[TempFile, _Kept]] = {}

    @contextmanager
    def adding(self, *, owner: bool) -> Iterator[TempFile]:
        """If the block writes the file and ends well, it can be found by the name of its path."""
        kept = _Kept()
        with TempFile(self._api.temp_folder, self._api.account.hold("disk_bytes", owner=owner, holder=kept)) as file:
            yield file
            self._files[file.path.name] = kept.enter_context(file), kept
        kept.callback(self._files.pop, file.path.name)
        kept.callback(asyncio.get_running_loop().call_later(self._keep_seconds, kept.drop).cancel)
        kept.spare_at = time.monotonic() + self._grace_seconds

    def find(self, name: str) -> Path | None:
        return self._files[name][0].path if name in self._files else None

    @contextmanager
    def taking(self, name: str) -> Iterator[Path]:
        """A file that `find` has found, for this block alone. It is deleted when the block ends."""
        file, kept = self._files[name]
        with file:
            kept.spare_at = math.inf
            kept.drop()
            yield file.path
