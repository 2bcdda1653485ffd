"""The owner's routes for books. Each command answers with the whole list."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import FileResponse

from nano_tts.audio import FILE_FORMATS, format_for_path
from nano_tts.disk_cache import digest
from nano_tts.narration import check_document, file_stem
from nano_tts.options import Fields
from nano_tts.paths import home
from nano_tts.server import (
    UNCACHED,
    Api,
    Json,
    NotFound,
    TooLarge,
    bounded,
    caller_of,
    keyless,
    parse_object,
    read_json,
)
from nano_tts.ui.books.book import CHAPTERS, MASTER, Book
from nano_tts.ui.books.maker import BookMaker
from nano_tts.ui.books.migration import adopt_old_book
from nano_tts.ui.books.order import Order
from nano_tts.ui.books.run import QUEUED, SPEAKING, Run
from nano_tts.ui.books.store import BookStore, size_of, written_at
from nano_tts.ui.books.tickets import Tickets
from nano_tts.ui.documents import MAX_DOCUMENT_BYTES, too_large
from nano_tts.ui.workers import Workers

_MAX_ORDER_BYTES = MAX_DOCUMENT_BYTES * 5 // 2  # The file in base64, and its text.
_MAX_COMMAND_BYTES = 2**16
_EARLIER = "earlier"
_SHOWN = "id title voice cast uids is_voice_over format is_spoken seconds pieces retakes restore notices error"


class _Retake(Fields):
    chapter: int
    retake: str


def add_routes(router: APIRouter, api: Api, workers: Workers) -> None:
    store, old_folder = BookStore(home() / "books"), home() / "book"
    maker, tickets = BookMaker(api, store), Tickets()

    async def require_owner(request: Request) -> None:
        caller_of(request).require_owner("make books")

    async def require_listener(request: Request, id: str, ticket: str = "") -> None:
        if not tickets.admits(ticket, id):
            await require_owner(request)

    owner, listener = [Depends(require_owner)], [Depends(require_listener)]

    @router.get("/studio/books", dependencies=owner)
    async def list_books() -> Response:
        return await asyncio.to_thread(listed)

    @router.post("/studio/books", dependencies=owner)
    async def add_book(request: Request) -> Response:
        """All that can be refused is, before anything is stored."""
        try:
            data = await bounded(request, _MAX_ORDER_BYTES + api.settings.max_body_bytes).body()
        except TooLarge:
            raise too_large() from None
        async with workers.parsing(request):
            return await asyncio.to_thread(lambda: listed(id=add(Order.of(parse_object(data, "The request body")))))

    @router.post("/studio/books/{id}/stop", dependencies=owner)
    async def stop_book(request: Request, id: str) -> Response:
        return await command(request, maker.stop, id)

    @router.post("/studio/books/{id}/resume", dependencies=owner)
    async def resume_book(request: Request, id: str) -> Response:
        return await command(request, maker.resume, id)

    @router.post("/studio/books/{id}/retake", dependencies=owner)
    async def retake_piece(request: Request, id: str) -> Response:
        asked = _Retake.parse(await read_json(request, _MAX_COMMAND_BYTES))
        return await command(request, maker.retake, id, asked.chapter, asked.retake)

    @router.post("/studio/books/{id}/undo", dependencies=owner)
    async def undo_retake(request: Request, id: str) -> Response:
        return await command(request, maker.undo, id)

    @router.post("/studio/books/{id}/files/{format}", dependencies=owner)
    async def export_book(request: Request, id: str, format: str) -> Response:
        return await command(request, maker.export, id, format)

    @router.delete("/studio/books/{id}", dependencies=owner)
    async def remove_book(request: Request, id: str) -> Response:
        return await command(request, maker.remove, id)

    @router.get("/studio/books/{id}/files/{format}", dependencies=listener)
    @keyless
    def download_book(id: str, format: str) -> Response:
        book = store.get(id)
        if not (name := _downloads(book).get(format)):
            raise NotFound("The book has not been written in that format.")
        return _sent(store.file(book, name), _download_name(book, format))

    @router.get("/studio/books/{id}/chapters/{number}", dependencies=listener)
    @keyless
    def get_chapter(id: str, number: int) -> Response:
        if not (path := store.chapter_files(store.get(id)).get(number)):
            raise NotFound("That chapter has not been spoken yet.")
        return _sent(path, path.name)

    def add(order: Order) -> str:
        options, document = api.read_options(order.options), order.read()
        book = Book.of(order, document, options, api.tts.voices.list())
        check_document(api.tts.pipeline, document, store.file(book, f"book.{book.format}"), options)
        adopt_old_book(api, store, old_folder)
        return maker.add(book, order)

    async def command(request: Request, act: Callable[..., None], *arguments: object) -> Response:
        await workers.run(request, act, *arguments)
        return await asyncio.to_thread(listed)

    def listed(**more: str) -> Response:
        adopt_old_book(api, store, old_folder)
        books = [_described(store, book, run) | {"ticket": tickets.of(book.id)} for book, run in maker.books()]
        return Json({"books": books, **more}, headers=UNCACHED)


def _described(store: BookStore, book: Book, run: Run | None) -> dict[str, Any]:
    step = run.step if run else SPEAKING if not book.is_finished and store.is_claimed(book.id) else None
    resting = "done" if book.is_finished else "failed" if book.error else "stopped"
    # A stamp tells the page when the sound that it holds is out of date.
    stamps = {number: digest(path, written_at(path)) for number, path in store.chapter_files(book).items()}
    facts = asdict(book)
    return {name: facts[name] for name in _SHOWN.split()} | {
        "state": resting if step is None else "queued" if step == QUEUED else "running",
        "step": step,
        "fraction": run.fraction if run else book.fraction,
        "seconds_left": run and run.seconds_left,
        "size_bytes": store.size_bytes(book),
        "chapters": [asdict(each) | {"stamp": stamps.get(number)} for number, each in enumerate(book.headings, 1)],
        "undoable_retakes": len(book.undo.retakes) if book.undo else 0,
        "formats": book.formats,
        "figures": {name: asdict(each) | {"faults": each.faults} for name, each in book.figures.items()},
        "downloads": {
            format: {"name": _download_name(book, format), "size_bytes": size_of(store.file(book, name))}
            for format, name in _downloads(book).items()
        },
    }


def _downloads(book: Book) -> dict[str, str]:
    return book.downloads | ({_EARLIER: book.earlier} if book.earlier else {})


def _download_name(book: Book, format: str) -> str:
    stem = file_stem(book.title).lstrip(". ") or "book"
    return stem + f" ({format})" * (format in (_EARLIER, CHAPTERS, MASTER)) + Path(_downloads(book)[format]).suffix


def _sent(path: Path, name: str) -> Response:
    media_type = "application/zip" if path.suffix == ".zip" else FILE_FORMATS[format_for_path(path)].media_type
    return FileResponse(path, 200, UNCACHED, media_type, filename=name)
