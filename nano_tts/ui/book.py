"""The owner's routes for making a whole book."""

import asyncio
import hashlib
from dataclasses import asdict, replace
from pathlib import PureWindowsPath
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from pydantic import Field

from nano_tts.audio import FILE_FORMATS, decode_data_url
from nano_tts.disk_cache import digest
from nano_tts.documents.blocks import one_line
from nano_tts.errors import InvalidRequest
from nano_tts.narration import check_document
from nano_tts.narration.folder import file_stem
from nano_tts.options import Fields, SpeechOptions
from nano_tts.paths import home
from nano_tts.server import UNCACHED, Api, Forbidden, Json, NotFound, TooLarge, bounded, parse_object
from nano_tts.ui.book_maker import Book, BookMaker
from nano_tts.ui.documents import MAX_DOCUMENT_BYTES, open_document, too_large
from nano_tts.ui.workers import Workers


class _Order(Fields):
    document: str
    name: str = Field("", max_length=1000)
    encoding: str | None = Field(None, max_length=100)
    chapters: str | int | None = None


def add_routes(router: APIRouter, api: Api, workers: Workers) -> None:
    tts, settings = api.tts, api.settings
    maker = BookMaker(tts, home() / "book", lambda: api.closed)

    @router.get("/studio/book")
    async def get_book(request: Request) -> Response:
        await require_owner(request)
        return await described()

    @router.post("/studio/book")
    async def start_book(request: Request) -> Response:
        """The same book again goes on where it stopped, and another takes its place."""
        await require_owner(request)
        try:
            data = await bounded(request, MAX_DOCUMENT_BYTES * 7 // 5 + settings.max_body_bytes).body()
        except TooLarge:
            raise too_large() from None
        await start(request, await workers.run(request, parse_object, data, "The request body"))
        return await described()

    @router.post("/studio/book/stop")
    async def stop_book(request: Request) -> Response:
        await require_owner(request)
        await asyncio.to_thread(maker.stop)
        return await described()

    @router.post("/studio/book/resume")
    async def resume_book(request: Request) -> Response:
        await require_owner(request)
        status = await asyncio.to_thread(maker.status)
        if not status or status.state != "done":
            await start(request, await asyncio.to_thread(maker.order))
        return await described()

    @router.get("/studio/book/file")
    async def download_book(request: Request) -> Response:
        await require_owner(request)
        status = await asyncio.to_thread(maker.status)
        if not status or status.state != "done":
            raise NotFound("There is no finished book to download.")
        name = f"{file_stem(status.title).lstrip('. ') or 'book'}.m4b"
        return FileResponse(maker.audio_path, 200, UNCACHED, FILE_FORMATS["m4b"].media_type, filename=name)

    @router.delete("/studio/book")
    async def delete_book(request: Request) -> Response:
        await require_owner(request)
        await asyncio.to_thread(maker.remove)
        return await described()

    async def require_owner(request: Request) -> None:
        if not await api.admit(request):
            raise Forbidden("Only this server's owner can make books. Open the link that it printed at launch.")

    async def described() -> Response:
        status = await asyncio.to_thread(maker.status)
        book = status and {name: value for name, value in asdict(status).items() if not name.endswith("key")}
        return Json({"book": book}, headers=UNCACHED)

    async def start(request: Request, body: dict[str, Any]) -> None:
        """All that can be refused is, before the last book is touched."""
        # A book has no captions here, so nobody would see the times of its words.
        order, options = _Order.parse(body), api.read_options(body | {"word_timestamps": None})
        chapters, encoding = None if order.chapters in (None, "") else str(order.chapters), order.encoding or None
        data = await asyncio.to_thread(_decoded, order.document)
        document_key = hashlib.sha256(data).hexdigest()
        key = await asyncio.to_thread(digest, document_key, encoding, chapters, options.model_dump())
        if await asyncio.to_thread(maker.is_making, key):
            return
        async with workers.parsing(request):
            document = await open_document(data, encoding)
        title = document.title or one_line(PureWindowsPath(order.name).stem) or "Book"
        await workers.run(request, check_document, tts.pipeline, document, maker.audio_path, options, chapters)
        kept = {name: body[name] for name in body.keys() & {*_Order.model_fields, *SpeechOptions.model_fields}}
        kept["voice"] = options.voice
        book = Book(key, document_key, title, replace(document, title=title), chapters, options, kept)
        await asyncio.to_thread(maker.start, book)


def _decoded(document: str) -> bytes:
    if not document.rpartition(",")[2].strip():
        return b""
    try:
        data = decode_data_url(document)
    except InvalidRequest:
        raise InvalidRequest("document should be the file's content, as a base64 data URL.", param="document") from None
    if len(data) > MAX_DOCUMENT_BYTES:
        raise too_large()
    return data
