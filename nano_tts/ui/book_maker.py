"""The one book that the server makes in the background, and keeps in a folder so that it outlasts the server.

`order.json` has what was asked for, and `status.json` says that there is a book. It is written last and removed first,
so a kill leaves a whole book or none. The M4B appears only once it is complete.
"""

import json
import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from nano_tts.atomic import replacing
from nano_tts.documents import Document
from nano_tts.errors import NanoTTSError, Overloaded
from nano_tts.narration import Progress
from nano_tts.options import SpeechOptions
from nano_tts.server import NotFound, explain
from nano_tts.tts import NanoTTS

log = logging.getLogger(__name__)

_SAVE_SECONDS = 2.0
_RETRY_SECONDS = 0.25
_STOP_SECONDS = 20
_LOCK_SECONDS = 1  # Another server holds the lock for an instant when it only looks.
_MAX_NOTICES = 100


class Conflict(NanoTTSError):
    status = 409


@dataclass(frozen=True)
class Book:
    """A checked order. `key` names all of it, `document_key` its file alone, and `body` is the request for it."""

    key: str
    document_key: str
    title: str
    document: Document
    chapters: str | None
    options: SpeechOptions
    body: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class BookStatus:
    key: str
    document_key: str
    title: str
    state: Literal["running", "stopped", "failed", "done"] = "running"
    fraction: float = 0.0
    seconds_left: float | None = None
    message: str | None = None
    notices: tuple[str, ...] = ()
    size_bytes: int | None = None


class BookMaker:
    """Any thread may use it, and servers may share its folder. The work stops once `is_closing` says so."""

    def __init__(self, tts: NanoTTS, folder: Path, is_closing: Callable[[], bool]) -> None:
        self._output_path = folder / "book.m4b"
        self._order_path, self._status_path = folder / "order.json", folder / "status.json"
        self._tts = tts
        self._folder = folder
        self._is_closing = is_closing
        self._live: BookStatus | None = None  # While it is newer than the file.
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()
        self._changing = threading.Lock()

    @property
    def audio_path(self) -> Path:
        """The newest M4B. Windows cannot replace one that is being downloaded, so the next gets another name."""
        return max(self._folder.glob("book*.m4b"), key=lambda path: path.stat().st_mtime_ns, default=self._output_path)

    def status(self) -> BookStatus | None:
        if live := self._live:
            return live
        try:
            status = BookStatus(**json.loads(self._status_path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
        if status.state == "failed" or (status.state == "running" and self._is_claimed()):
            return status
        with suppress(OSError):
            return replace(status, state="done", fraction=1.0, message=None, size_bytes=self.audio_path.stat().st_size)
        return replace(status, state="stopped", message=None)

    def order(self) -> dict[str, Any]:
        """The request that the book was begun with."""
        try:
            return dict(json.loads(self._order_path.read_bytes()))
        except (OSError, ValueError, TypeError):
            raise NotFound("There is no book to go on with. Open its file, and start it again.") from None

    def is_making(self, key: str) -> bool:
        """Whether that book is under way. Raises `Conflict` if another is."""
        if not (status := self.status()) or status.state != "running":
            return False
        if status.key != key:
            raise Conflict(f"“{status.title}” is being made. Stop it, or wait for it to finish.")
        return True

    def start(self, book: Book) -> None:
        """It takes the last book's place. The pieces are kept if it is the same file, for those that still fit.

        A finished book is made again, since its voices or the engine may have changed. Its M4B stays until then.
        """
        with self._changing:
            if self.is_making(book.key):
                return
            self._stop()  # The last one may still be putting its things away.
            last, status = self.status(), BookStatus(book.key, book.document_key, book.title)
            with self._explained():
                claim = self._claim()
                try:
                    if last and last.key == book.key:
                        status = replace(status, fraction=0.0 if last.state == "done" else last.fraction)
                    else:
                        self._clear(keeps_pieces=bool(last and last.document_key == book.document_key))
                        self._folder.mkdir(0o700, exist_ok=True)
                        _write(self._order_path, book.body)
                    _write(self._status_path, asdict(status))
                except BaseException:
                    claim.release()
                    raise
            self._live = status
            self._stopping.clear()
            # Not a daemon, so that Python does not end beneath the encoder.
            self._thread = threading.Thread(
                target=self._run, args=(book, status, claim), name="nano-tts-book", daemon=False
            )
            self._thread.start()

    def stop(self) -> None:
        with self._changing:
            self._stop()
            if (status := self.status()) and status.state == "running":
                raise _elsewhere()

    def remove(self) -> None:
        with self._changing, self._explained():
            self._stop()
            claim = self._claim()
            try:
                self._clear(keeps_pieces=False)
            finally:
                claim.release()

    def _stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join(_STOP_SECONDS)
            if self._thread.is_alive():
                raise Conflict("The book is still stopping. Try again in a moment.")

    def _should_stop(self) -> bool:
        return self._stopping.is_set() or self._is_closing()

    def _run(self, book: Book, status: BookStatus, claim: FileLock) -> None:
        saved_at = time.monotonic()

        def follow(progress: Progress) -> None:
            nonlocal status, saved_at
            # What was kept goes by first, and at a pace that says nothing of the rest.
            fraction = progress.done / (progress.total or 1)
            seconds_left = progress.seconds_left if fraction > status.fraction else None
            notices = (*status.notices, *progress.notices)[:_MAX_NOTICES]
            status = replace(status, fraction=min(max(fraction, status.fraction), 1.0), notices=notices)
            self._live = replace(status, seconds_left=seconds_left)
            if time.monotonic() > saved_at + _SAVE_SECONDS:
                saved_at = time.monotonic()
                self._save(status)

        try:
            notices = self._narrate(book, follow)
        except Exception as error:
            message = None if self._should_stop() else explain(error).message
            status = replace(status, state="failed" if message else "stopped", message=message)
        else:
            status = replace(status, state="done", fraction=1.0, notices=tuple(notices[:_MAX_NOTICES]))
        finally:
            self._live = None if self._save(status) or status.state == "done" else status
            claim.release()

    def _narrate(self, book: Book, follow: Callable[[Progress], None]) -> list[str]:
        """It waits out a model's download, which cannot be stopped from within, and a full queue."""
        while not self._should_stop():
            if self._tts.status.state != "loading":
                with suppress(Overloaded):
                    return self._tts.narrate(
                        book.document,
                        self._output_path,
                        chapters=book.chapters,
                        cache=self._folder / "pieces.sqlite",
                        on_progress=follow,
                        should_stop=self._should_stop,
                        **{name: getattr(book.options, name) for name in book.options.model_fields_set},
                    ).notices
            self._stopping.wait(_RETRY_SECONDS)
        raise NanoTTSError("The book was stopped.")

    def _save(self, status: BookStatus) -> bool:
        try:
            _write(self._status_path, asdict(status))
        except OSError as error:
            log.warning("Cannot write %s: %s.", self._status_path, error.strerror)
            return False
        return True

    def _clear(self, *, keeps_pieces: bool) -> None:
        self._live = None
        self._status_path.unlink(missing_ok=True)
        for path in self._folder.glob("book*.m4b"):
            path.unlink()
        if not keeps_pieces and self._folder.exists():
            shutil.rmtree(self._folder)

    def _claim(self, seconds: float = _LOCK_SECONDS) -> FileLock:
        """Held while the folder changes. The system frees it if its holder dies."""
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        claim = FileLock(self._folder.with_suffix(".lock"), timeout=seconds, thread_local=False)
        claim.acquire()
        return claim

    def _is_claimed(self) -> bool:
        try:
            self._claim(0).release()
        except OSError as error:
            return isinstance(error, Timeout)
        return False

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Timeout:
            raise _elsewhere() from None
        except OSError as error:
            cure = "Free some space, or set NANO_TTS_HOME to a folder that can be written."
            raise NanoTTSError(f"Cannot change {self._folder}: {error.strerror}. {cure}") from error


def _write(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps(content).encode())


def _elsewhere() -> Conflict:
    return Conflict("Another Nano TTS server with the same NANO_TTS_HOME is making the book. Stop it there.")
