"""The commands of the list, and its queue."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from nano_tts.errors import InvalidRequest
from nano_tts.server import Api, NotFound
from nano_tts.ui.books.book import CHAPTERS, Book, Undo
from nano_tts.ui.books.order import Order
from nano_tts.ui.books.run import Run, check_voices, engine_name
from nano_tts.ui.books.store import BookStore, Conflict

_STOP_SECONDS = 20


class BookMaker:
    """Any thread may use it. Books are spoken one at a time, in order. Retakes and downloads do not wait for them."""

    def __init__(self, api: Api, store: BookStore) -> None:
        self._api, self._store = api, store
        self._runs: dict[str, Run] = {}
        self._unsaved: dict[str, Book] = {}
        self._changing = threading.RLock()

    def books(self) -> list[tuple[Book, Run | None]]:
        # Runs first: one that ends meanwhile has saved its book by then.
        runs = self._runs.copy()
        return [
            (run.book, run) if (run := runs.get(book.id)) else (self._unsaved.get(book.id, book), None)
            for book in self._store.books()
        ]

    def add(self, book: Book, order: Order) -> str:
        """Returns its id. An edited text becomes the next version of its book, and any other reading a new book."""
        with self._changing:
            others = [each for each in self._store.books()[::-1] if each.suits(engine_name(self._api))]
            last, alike = (next(filter(test, others), None) for test in (book.is_version_of, book.shares_text_with))
            if last and last.order_key == book.order_key:
                self.resume(last.id)
                return last.id
            with self._claimed(last.id if last else book.id) as claim:
                if last:
                    book = book.in_place_of(self._store.get(last.id))
                elif alike:
                    book = replace(book, work=alike.work)
                self._store.save_order(book, order)
                self._start(book, claim)
            return book.id

    def resume(self, id: str) -> None:
        with self._changing:
            if id not in self._runs and not self._store.get(id).is_finished:
                with self._claimed(id) as claim:
                    self._start(self._store.get(id), claim)

    def retake(self, id: str, chapter: int, retake: str) -> None:
        """Speak one of its listed pieces anew."""
        with self._changing:
            pieces = self._speakable(id).pieces
            if not (piece := next((each for each in pieces if (each.chapter, each.retake) == (chapter, retake)), None)):
                raise NotFound("That piece is no longer among the book's doubtful ones.")
            with self._claimed(id) as claim:
                book = self._store.get(id)
                retakes = (*(each for each in book.retakes if each.retake != retake), piece)
                # One that is asked for while another is being made joins it, and is taken back with it.
                revision = book.undo.revision if book.retakes and book.undo else self._store.next_revision(book)
                self._start(replace(book.outdated(), retakes=retakes, undo=Undo(retakes, revision, book.pieces)), claim)

    def undo(self, id: str) -> None:
        """Have back what its last retakes replaced, even if they were stopped or failed."""
        with self._changing:
            if not (undo := self._speakable(id).undo):
                raise Conflict("This book has no retake to take back.")
            with self._claimed(id) as claim:
                book = replace(self._store.get(id).outdated(), pieces=undo.pieces, undo=None)
                if self._store.next_revision(book) > undo.revision:
                    self._start(replace(book, retakes=undo.retakes, restore=undo.revision), claim)
                else:  # They replaced nothing.
                    self._start(replace(book, retakes=()), claim)

    def export(self, id: str, format: str) -> None:
        """Write a download, unless it is there."""
        with self._changing:
            if format not in (formats := self._store.get(id).formats):
                raise InvalidRequest(f"format should be one of {', '.join(formats)}.", param="format")
            is_begun = (run := self._runs.get(id)) and run.step == format
            if not is_begun and format not in self._store.get(id).downloads:
                book = self._spoken(id)
                if format != CHAPTERS:
                    check_voices(self._api, book)
                with self._claimed(id) as claim:
                    self._start(self._store.get(id), claim, format)

    def stop(self, id: str) -> None:
        with self._changing, self._claimed(self._store.get(id).id):
            pass

    def remove(self, id: str) -> None:
        with self._changing, self._claimed(self._store.get(id).id):
            self._store.remove(self._store.get(id))

    def _spoken(self, id: str) -> Book:
        if not (book := self._store.get(id)).is_spoken:
            raise Conflict("The book is not all spoken yet. Let it finish first.")
        return book

    def _speakable(self, id: str) -> Book:
        check_voices(self._api, book := self._spoken(id))
        if book.restore:
            raise Conflict("A retake is still being taken back. Let that finish first.")
        return book

    @contextmanager
    def _claimed(self, id: str) -> Iterator[ExitStack]:
        """Stop any work on it, and keep other servers out."""
        if run := self._runs.get(id):
            run.stopping.set()
            if not run.ended.wait(_STOP_SECONDS):
                raise Conflict("The book is still stopping. Try again in a moment.")
        with ExitStack() as claim:
            claim.callback(self._store.claim(id).release)
            yield claim

    def _start(self, book: Book, claim: ExitStack, format: str | None = None) -> None:
        self._store.save(book := replace(book, error=None))
        self._store.tidy(book)
        self._unsaved.pop(book.id, None)
        run = self._runs[book.id] = Run(self._api, self._store, book, format)
        # Not a daemon, so that Python does not end beneath the encoder.
        threading.Thread(target=self._work, args=(run, claim.pop_all()), name="nano-tts-book", daemon=False).start()

    def _work(self, run: Run, claim: ExitStack) -> None:
        def has_turn() -> bool:
            waiting = (each for each in self._runs.copy().values() if not each.book.is_spoken)
            return run.book.is_spoken or run is next(waiting)

        try:
            with claim:
                run.work(has_turn)
        finally:
            if not run.is_saved:
                self._unsaved[run.book.id] = run.book
            del self._runs[run.book.id]
            run.ended.set()
