"""The one book that 0.1.0's page kept, in `book/`: its request, its status, its takes and its M4B."""

import json
import shutil
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from nano_tts.disk_cache import digest
from nano_tts.errors import NanoTTSError
from nano_tts.server import Api
from nano_tts.ui.books.book import Book, Heading, new_id
from nano_tts.ui.books.order import Order
from nano_tts.ui.books.store import BookStore, written_at


def adopt_old_book(api: Api, store: BookStore, folder: Path) -> None:
    """Move it into the list. If that is cut short, or 0.1.0 is at work on it, the next call finishes the move."""
    if not (folder / "status.json").exists():
        return
    with suppress(OSError, ValueError, KeyError, NanoTTSError), ExitStack() as stack:
        stack.enter_context(FileLock(folder.with_suffix(".lock"), timeout=1))
        status = json.loads((folder / "status.json").read_bytes())
        book, order = Book(status["title"], status["key"], version=new_id()), None
        with suppress(FileNotFoundError, ValueError, NanoTTSError):  # Its M4B does not depend on this.
            order = Order.of(json.loads((folder / "order.json").read_bytes()))
            book = Book.of(order, order.read(), api.read_options(order.options), api.tts.voices.list())
        # Its takes are named by where its M4B was.
        work = str((folder / "book.m4b").resolve())
        id = digest(status["key"], written_at(folder / "order.json"))[:16]
        book = replace(book, id=id, work=work, fraction=status["fraction"])
        stack.callback(store.claim(book.id).release)
        if order:
            store.save_order(book, order)
        audio = store.file(book, "book.m4b")
        for source, target in ((folder / "pieces.sqlite", store.takes_path(book)), (folder / "book.m4b", audio)):
            if source.exists():
                target.parent.mkdir(exist_ok=True)
                shutil.move(source, target)
        if audio.exists():
            # A book that was being made again still had the M4B of the time before.
            book = replace(book, earlier=audio.name)
            if status["state"] == "done":
                with suppress(ValueError, EOFError):  # It is damaged, and Resume writes it again from its takes.
                    book = _finished(book, audio)
        store.save(replace(book, notices=tuple(status["notices"]), error=status["message"]))
        (folder / "status.json").unlink()
        shutil.rmtree(folder)


def _finished(book: Book, audio: Path) -> Book:
    import av

    with av.open(audio) as file:
        marks = [(each["metadata"]["title"], each["start"] * (each["time_base"] or 0)) for each in file.chapters()]
        seconds = (file.duration or 0) / av.time_base
    headings = tuple(Heading(title, float(start)) for title, start in marks) or (Heading(book.title),)
    book = replace(book, format="m4b", version=None, earlier=None, downloads={"m4b": audio.name})
    return replace(book, headings=headings, seconds=seconds, is_spoken=True)
