"""Books on disk, where they outlast the server.

books/ID/book.json             its `Book`, which names the rest, and is written after them
books/ID/ORDER_KEY.json        its `Order`
books/ID/VERSION/0001 ….mp3    its chapters, each of which appears once it is whole
books/ID/book.m4b              its downloads
books/takes/….sqlite           the takes of all readings of one text
"""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from nano_tts.atomic import replacing
from nano_tts.disk_cache import digest
from nano_tts.errors import NanoTTSError
from nano_tts.rendering import records
from nano_tts.rendering.database import Database
from nano_tts.server import NotFound
from nano_tts.ui.books.book import Book
from nano_tts.ui.books.order import Order

_RECORD = "book.json"
_BOOK = TypeAdapter(Book)
_LOCK_SECONDS = 1  # Another server holds a lock for an instant when it only looks.


class Conflict(NanoTTSError):
    status = 409


class BookStore:
    """Servers may share `path`. Whoever changes a book holds its `claim`."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def books(self) -> list[Book]:
        """The oldest first."""
        found = []
        for record in self.path.glob(f"*/{_RECORD}"):
            with suppress(NotFound):
                found.append(self.get(record.parent.name))
        return sorted(found, key=lambda book: book.ordered_at)

    def get(self, id: str) -> Book:
        with suppress(OSError, ValueError):
            if re.fullmatch("[0-9a-f]+", id):
                book = _BOOK.validate_python(json.loads((self.path / id / _RECORD).read_bytes()))
                downloads = {kind: name for kind, name in book.downloads.items() if self.file(book, name).exists()}
                return replace(book, downloads=downloads)
        raise NotFound("That book is no longer on the server.")

    def save(self, book: Book) -> None:
        self._write(self.file(book, _RECORD), asdict(book))

    def order(self, book: Book) -> Order:
        try:
            return Order.parse(json.loads(self._order_path(book).read_bytes()))
        except (OSError, ValueError):
            raise NotFound("This book's text is no longer on the server. Open its file, and make it again.") from None

    def save_order(self, book: Book, order: Order) -> None:
        self._write(self._order_path(book), order.model_dump())

    def file(self, book: Book, name: str) -> Path:
        return self.path / book.id / name

    def takes_path(self, book: Book) -> Path:
        return self.path / "takes" / f"{digest(book.work)}.sqlite"

    def next_revision(self, book: Book) -> int:
        """What `narrate` will give as `restore`, if it replaces a take. It gives none when it is stopped."""
        with closing(Database(self.takes_path(book), records.SETUP)) as database:
            return records.Records(database, book.work).revision

    def chapter_files(self, book: Book) -> dict[int, Path]:
        """By number, those that can be heard now. Windows cannot replace one that is open, so the newest counts."""
        if not book.version:
            whole = book.downloads.get(book.format)
            return dict.fromkeys(range(1, len(book.headings) + 1), self.file(book, whole)) if whole else {}
        written = sorted(self.file(book, book.version).glob("[0-9]*.mp3"), key=written_at)
        files = {int(re.split(r"\D", path.name)[0]): path for path in written}
        retaken = {piece.chapter for piece in book.retakes}
        return {number: path for number, path in files.items() if number not in retaken}

    def size_bytes(self, book: Book) -> int:
        files = (Path(folder, name) for folder, _, names in os.walk(self.file(book, "")) for name in names)
        return sum(map(size_of, (self.takes_path(book), *files)))

    def tidy(self, book: Book) -> None:
        """Delete what it no longer names, and what a killed run left."""
        named = {_RECORD, self._order_path(book).name, book.version, book.earlier, *book.downloads.values()}
        for path in self.file(book, "").glob("*"):
            if path.name not in named:
                with suppress(OSError):  # It may be open, and then goes next time.
                    _delete(path)

    def remove(self, book: Book) -> None:
        """Its record goes last, so that nothing of it can be left unlisted."""
        with self._explaining_errors():
            if not any(other.work == book.work and other.id != book.id for other in self.books()):
                self.takes_path(book).unlink(missing_ok=True)
            for path in sorted(self.file(book, "").iterdir(), key=lambda path: path.name == _RECORD):
                _delete(path)
            self.file(book, "").rmdir()

    def claim(self, id: str, seconds: float = _LOCK_SECONDS) -> FileLock:
        """The system frees it if its holder dies."""
        with self._explaining_errors():
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            claim = FileLock(self.path / "locks" / id, timeout=seconds, thread_local=False)
            claim.acquire()
        return claim

    def is_claimed(self, id: str) -> bool:
        try:
            self.claim(id, 0).release()
        except NanoTTSError as error:
            return isinstance(error, Conflict)
        return False

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except Timeout:
            message = "Another Nano TTS server with the same NANO_TTS_HOME is making this book. Stop it there."
            raise Conflict(message) from None
        except OSError as error:
            cure = "Free some space, or set NANO_TTS_HOME to a folder that can be written."
            raise NanoTTSError(f"Cannot change {self.path}: {error.strerror}. {cure}") from error

    def _order_path(self, book: Book) -> Path:
        return self.file(book, f"{book.order_key}.json")

    def _write(self, path: Path, content: object) -> None:
        with self._explaining_errors():
            path.parent.mkdir(exist_ok=True)
            with replacing(path) as file:
                file.write(json.dumps(content).encode())


def written_at(path: Path) -> int:
    """0 for a file that has gone since it was listed, as in `size_of`."""
    with suppress(OSError):
        return path.stat().st_mtime_ns
    return 0


def size_of(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _delete(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink()
