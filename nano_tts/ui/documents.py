"""Opening a document on the page."""

import asyncio
import threading

from fastapi import APIRouter, Request, Response

from nano_tts.documents import Document, parse_isolated, read_text
from nano_tts.documents.detection import UNKNOWN_BINARY, container_format, is_binary, unreadable
from nano_tts.errors import InvalidRequest
from nano_tts.server import Api, Json, TooLarge, bounded
from nano_tts.text import sentences
from nano_tts.text.characters import has_speech
from nano_tts.ui.workers import Workers

MAX_DOCUMENT_BYTES = 32 * 2**20
MAX_OPENED_CHARACTERS = 10_000_000  # War and Peace, three times.
_MAX_WORDLESS_CHARACTERS = 20_000  # Of markup and tags alone, which takes reading to find out.
USE_MENU = "name its encoding in the menu under the text"
_WHOLE_BOOK = "Split it, or speak it whole with nano-tts say --file."


def add_routes(router: APIRouter, api: Api, workers: Workers) -> None:
    @router.post("/studio/text")
    async def open_text(request: Request, encoding: str = "") -> Response:
        """The text of a document in any format and encoding, by chapters."""
        try:
            data = await bounded(request, MAX_DOCUMENT_BYTES).body()
        except TooLarge:
            raise too_large() from None
        async with workers.parsing(request):
            return await asyncio.to_thread(_described, await open_document(data, encoding or None), data, encoding)


def _described(document: Document, data: bytes, encoding: str) -> Response:
    """Subtitles come as they were written, times and all."""
    if len(document.text) > MAX_OPENED_CHARACTERS:
        raise TooLarge(f"That file has over {MAX_OPENED_CHARACTERS:,} characters. {_WHOLE_BOOK}")
    chapters = [{"title": chapter.title, "text": chapter.text} for chapter in document.chapters]
    opened = {"format": document.format, "notices": document.notices, "title": document.title}
    script = {
        "voice": document.voice,
        "cast": list(document.cast.items()),
        "pronunciations": "\n".join(f"{word} = {said}" for word, said in document.pronunciations.items()),
    }
    chapters = chapters or [{"title": "Subtitles", "text": read_text(data, encoding or None, tell=lambda _: None)}]
    return Json(opened | script | {"chapters": chapters})


async def open_document(data: bytes, encoding: str | None, max_seconds: float = 30) -> Document:
    """Parsed in a process that ends with the request. An error's `param` is `encoding` only if that could cure it."""
    if not data:
        raise InvalidRequest("That file is empty.")
    cancel = threading.Event()
    try:
        return await asyncio.to_thread(_parse, data, encoding, max_seconds, cancel)
    except InvalidRequest as error:
        if error.param != "encoding":
            raise
        if is_binary(data) and not container_format(data):
            raise unreadable(UNKNOWN_BINARY) from None
        # Its cure is a flag, and the page has a menu.
        problem = f"That file is not {encoding[:40]} text." if encoding else "That file's encoding cannot be told."
        raise InvalidRequest(f"{problem} Save it as UTF-8, or choose its encoding.", param="encoding") from None
    finally:
        cancel.set()


def too_large() -> TooLarge:
    return TooLarge(f"That file is over the limit of {MAX_DOCUMENT_BYTES >> 20} MB. {_WHOLE_BOOK}")


def _parse(data: bytes, encoding: str | None, max_seconds: float, cancel: threading.Event) -> Document:
    document = parse_isolated(data, encoding, USE_MENU, max_seconds=max_seconds, cancel=cancel)
    if len(text := document.text) > _MAX_WORDLESS_CHARACTERS:
        has_words = has_speech(text)
    else:
        has_words = any(sentence and sentence.has_words for sentence in sentences([text]))
    if not has_words:
        raise InvalidRequest("That file has nothing to say: it has no words or numbers.")
    return document
