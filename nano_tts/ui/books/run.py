"""The work on one book: whatever it still lacks, by calls of `narrate`.

It is spoken into a file for each chapter, so that each can be heard as soon as it is whole, and a retake within
seconds. Downloads are then written from its takes.
"""

import logging
import threading
import time
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from nano_tts.atomic import Output
from nano_tts.audio import FILE_FORMATS
from nano_tts.documents import Document
from nano_tts.errors import NanoTTSError, Overloaded
from nano_tts.narration import Narration, PlacedPiece, Progress
from nano_tts.options import USUAL_LUFS, SpeechOptions
from nano_tts.server import Api, explain
from nano_tts.speech import describe_doubt
from nano_tts.ui.books.book import CHAPTERS, MASTER, Book, Piece, headings_of, tagged_voices
from nano_tts.ui.books.store import BookStore, Conflict

log = logging.getLogger(__name__)

QUEUED, SPEAKING, RETAKING = "queued", "speaking", "retaking"
_MAX_NOTICES = 100
_SAVE_SECONDS = 2.0
_WAIT_SECONDS = 0.1


class Run:
    """`format` is a download to write before the book's own. Other threads read the attributes.

    Attributes:
        step: `QUEUED`, `SPEAKING`, `RETAKING`, or the format that is being written. `fraction` is of that.
        is_saved: Whether the store has `book`. If the disk is full, only this run knows why it failed.
    """

    def __init__(self, api: Api, store: BookStore, book: Book, format: str | None = None) -> None:
        self.book, self.is_saved = book, True
        self.step = RETAKING if book.retakes else (format or book.format) if book.is_spoken else QUEUED
        self.fraction = 0.0 if book.is_spoken else book.fraction
        self.seconds_left: float | None = None
        self.stopping, self.ended = threading.Event(), threading.Event()
        self._api, self._store, self._format = api, store, format
        self._saved_at = time.monotonic()

    def work(self, has_turn: Callable[[], bool]) -> None:
        try:
            # A model's download cannot be stopped from within.
            self._wait_until(lambda: has_turn() and self._api.tts.status.state != "loading")
            self._api.tts.warmup()
            if self.book.is_spoken and not self.book.engine:
                # 0.1.0's takes are found only by the delivery that they were made for, and from then on by any.
                self._narrate(self.step, self._store.file(self.book, "adopting.m4b"))
            self._save(replace(self.book, engine=self.book.engine or engine_name(self._api)))
            if self.book.retakes or not self.book.is_spoken:
                self._speak()
            for format in filter(None, (self._format, self.book.format)):
                if format not in self.book.downloads:
                    self._write(format)
        except Exception as error:
            self._save(replace(self.book, error=None if self._should_stop() else explain(error).message))
        if self.is_saved:
            self._store.tidy(self.book)

    def _speak(self) -> None:
        book, retakes, (document, options) = self.book, self.book.retakes, self._ordered
        # Words that come twice share their take.
        repeats = (each.number for each in document.chapters for piece in retakes if piece.text in each.text)
        numbers = {*(piece.chapter for piece in retakes), *repeats}
        if retakes and not options.normalize_text:  # Such text has other pieces in a chapter alone than in its book.
            numbers |= {each.number for each in document.chapters}
        step = RETAKING if retakes else SPEAKING
        takes = {"restore": book.restore} if book.restore else {"retake": [piece.retake for piece in retakes]}
        if not retakes:
            self.book = replace(book, notices=(), headings=headings_of(document))
        if not book.version:
            narration = self._narrate(step, self._download_path(book.format), **takes)
            self.book = replace(self.book, downloads={book.format: narration.files[0].name}, earlier=None)
        else:
            folder, chapters = self._store.file(book, book.version), ",".join(map(str, numbers)) or None
            narration = self._narrate(step, folder, split="chapters", format="mp3", chapters=chapters, **takes)
        if not retakes:
            self.book = replace(self.book, seconds=narration.seconds)
        if not book.restore:
            found = dict.fromkeys(self._piece(each) for each in (*narration.doubtful, *narration.retaken))
            pieces = [*(piece for piece in book.pieces if piece.chapter not in numbers), *found]
            self.book = replace(self.book, pieces=tuple(sorted(pieces, key=lambda piece: (piece.chapter, piece.start))))
        voice = book.voice or narration.voice
        self._save(replace(self.book, voice=voice, is_spoken=True, fraction=1.0, retakes=(), restore=None))

    def _piece(self, piece: PlacedPiece) -> Piece:
        chapter = 1 if self.book.is_voice_over else piece.number
        return Piece(chapter, piece.start, piece.end, piece.text, piece.doubt, piece.retake)

    def _write(self, format: str) -> None:
        if format == CHAPTERS:  # It takes no voice or engine, so a book that has lost those can still be had.
            path = self._zip(format, sorted(self._store.chapter_files(self.book).values()))
        elif format == MASTER:
            narration = self._narrate(format, self._store.file(self.book, MASTER), split="chapters", master=True)
            self.book = replace(self.book, figures={path.name: each for path, each in narration.figures.items()})
            path = self._zip(format, narration.files)
        else:
            narration = self._narrate(format, self._download_path(format))
            path, self.book = narration.files[0], replace(self.book, seconds=narration.seconds)
        earlier = None if format == self.book.format else self.book.earlier
        self._save(replace(self.book, downloads=self.book.downloads | {format: path.name}, earlier=earlier))

    def _download_path(self, format: str) -> Path:
        return self._store.file(self.book, f"book{FILE_FORMATS[format].extension}")

    def _zip(self, format: str, files: list[Path]) -> Path:
        output = Output(self._store.file(self.book, f"{format}.zip"))
        with output.explaining_errors(), output.open() as file, zipfile.ZipFile(file, "w") as archive:
            for path in files:
                self._check_running()
                archive.write(path, path.name)
        return output.path

    @cached_property
    def _ordered(self) -> tuple[Document, SpeechOptions]:
        order = self._store.order(self.book)
        return order.read(), self._api.read_options(order.options)

    def _narrate(self, step: str, output: Path, **delivery: Any) -> Narration:
        book, (document, options) = self.book, self._ordered
        self.step, self.fraction, self.seconds_left = step, book.fraction if step == SPEAKING else 0.0, None
        names = check_voices(self._api, book)
        fields = {name: getattr(options, name) for name in options.model_fields_set}
        fields["voice"] = names.get(options.voice or "", options.voice)
        tagged = {name: name for name in tagged_voices(document, options) if name in names} if names else {}
        cast = {role: names.get(name, name) for role, name in {**tagged, **(options.cast or {})}.items()}
        fields["cast"] = cast or None
        if delivery.get("master"):
            fields["loudness"] = None  # The retailer sets it.
        elif options.loudness is None and not book.is_voice_over:
            fields["loudness"] = USUAL_LUFS  # `narrate` would level only some formats.
        fields |= {"book": book.work, "cache": self._store.takes_path(book), **delivery}
        narration = None
        while not narration:
            self._check_running()
            try:
                narration = self._api.tts.narrate(
                    document, output, on_progress=self._follow, should_stop=self._should_stop, **fields
                )
            except Overloaded:
                self.stopping.wait(_WAIT_SECONDS)
        if step != RETAKING:
            # The card lists the doubtful pieces itself.
            doubts = tuple(describe_doubt(each.start, each.text, each.doubt or "") for each in narration.doubtful)
            self._tell(notice for notice in narration.notices if not notice.endswith(doubts))
        if step not in (SPEAKING, RETAKING) and (count := narration.pieces_spoken):
            self._tell([f"{count} of its pieces were no longer stored, and were spoken again for a download."])
        return narration

    def _tell(self, notices: Iterable[str]) -> None:
        self.book = replace(self.book, notices=(*dict.fromkeys((*self.book.notices, *notices)),)[:_MAX_NOTICES])

    def _follow(self, progress: Progress) -> None:
        # What was spoken before a stop goes by first, and at a pace that says nothing of the rest.
        fraction = min(progress.done / (progress.total or 1), 1.0)
        self.seconds_left = progress.seconds_left if fraction > self.fraction else None
        self.fraction = max(fraction, self.fraction)
        if self.step == SPEAKING:
            self._tell(progress.notices)
            self.book = replace(self.book, fraction=self.fraction)
            if time.monotonic() > self._saved_at + _SAVE_SECONDS:
                self._save(self.book)

    def _save(self, book: Book) -> None:
        self.book, self._saved_at = book, time.monotonic()
        try:
            self._store.save(book)
            self.is_saved = True
        except NanoTTSError as error:
            log.warning(error.message)
            self.is_saved = False

    def _wait_until(self, is_time: Callable[[], bool]) -> None:
        while not (is_time() or self._should_stop()):
            self.stopping.wait(_WAIT_SECONDS)
        self._check_running()

    def _should_stop(self) -> bool:
        return self.stopping.is_set() or self._api.closed

    def _check_running(self) -> None:
        if self._should_stop():
            raise NanoTTSError("The book was stopped.")


def engine_name(api: Api) -> str | None:
    return info.name if (info := api.tts.status.info) else None


def check_voices(api: Api, book: Book) -> dict[str, str]:
    """The new names of those that were renamed. It refuses to go on in any other voice, or with another engine."""
    if not book.suits(engine := engine_name(api)):
        spoken = f"This book was spoken by the {book.engine} engine, and the server now has {engine}"
        raise Conflict(f"{spoken}. Start it with --engine {book.engine}, or make the book again.")
    present = {voice.uid: voice for voice in api.tts.voices.list()}
    if gone := [name for name, uid in book.uids.items() if uid not in present]:
        cure = "Download its MP3s by chapter, or make" if book.is_spoken and book.version else "Make"
        raise Conflict(f"The voice “{gone[0]}” has been removed or replaced. {cure} it again with another.")
    return {name: present[uid].name for name, uid in book.uids.items() if not present[uid].is_called(name)}
