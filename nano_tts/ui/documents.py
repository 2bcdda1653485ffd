"""Opening a document on the page."""

import asyncio
import threading

from fastapi import APIRouter, Request, Response

from nano_tts.documents import Document, parse_isolated
from nano_tts.errors import InvalidRequest
from nano_tts.server.errors import TooLarge
from nano_tts.server.gateway import Gateway
from nano_tts.server.routing import Json, bounded
from nano_tts.ui.chores import Chores

_MAX_PARSERS = 2
_MAX_PARSE_SECONDS = 30
_MAX_DOCUMENT_BYTES = 32 * 2**20
_MIN_OPENED_CHARACTERS = 1_000_000  # A long novel.
_WHOLE_BOOK = "Split it, or speak it whole with nano-tts say --file."


def add_routes(router: APIRouter, gateway: Gateway, chores: Chores) -> None:
    settings, parsers = gateway.settings, asyncio.Semaphore(_MAX_PARSERS)

    @router.post("/studio/text")
    async def open_text(request: Request, encoding: str = "") -> Response:
        """The text of a document in any format and encoding."""
        limit = settings.max_characters
        async with chores.admit(request):
            try:
                data = await bounded(request, _MAX_DOCUMENT_BYTES).body()
            except TooLarge:
                raise TooLarge(
                    f"That file is over the limit of {_MAX_DOCUMENT_BYTES >> 20} MB. {_WHOLE_BOOK}"
                ) from None
            try:
                document = await parse(data, encoding or None)
            except InvalidRequest as error:
                if error.param != "encoding":
                    raise
                # Its cure is a flag, and the page has a menu.
                problem = f"That file is not {encoding} text." if encoding else "That file's encoding cannot be told."
                raise InvalidRequest(f"{problem} Save it as UTF-8, or choose its encoding under the text.") from None
        # There is room for a file that the user means to shorten.
        if len(text := document.text) > max(8 * limit, _MIN_OPENED_CHARACTERS):
            raise TooLarge(f"That file is far over the limit of {limit:,} characters. {_WHOLE_BOOK}")
        return Json({"text": text, "format": document.format, "notices": document.notices})

    async def parse(data: bytes, encoding: str | None) -> Document:
        cancel = threading.Event()
        async with parsers:
            try:
                return await asyncio.to_thread(
                    parse_isolated, data, encoding, max_seconds=_MAX_PARSE_SECONDS, cancel=cancel
                )
            finally:
                cancel.set()
