"""A text as it will be spoken."""

import asyncio

from fastapi import APIRouter, Request, Response

from nano_tts.errors import InvalidRequest
from nano_tts.server.gateway import Gateway
from nano_tts.server.routing import Json, read_json
from nano_tts.ui.chores import Chores

_PREVIEW_CHARACTERS = 5_000


def add_routes(router: APIRouter, gateway: Gateway, chores: Chores) -> None:
    tts, settings = gateway.tts, gateway.settings

    @router.post("/studio/pieces")
    async def list_pieces(request: Request) -> Response:
        """The text as it will be spoken. The page asks as people type, so only the start of a long text is read."""
        async with chores.admit(request):
            fields = await read_json(request, settings.max_body_bytes)
            if not isinstance(text := fields.get("input"), str):
                raise InvalidRequest("input should be the text to speak.", param="input")
            options = {name: fields[name] for name in fields.keys() & {"language", "pronunciations", "normalize_text"}}
            pieces = await asyncio.to_thread(tts.prepare, text[:_PREVIEW_CHARACTERS], **options)
        if len(text) > _PREVIEW_CHARACTERS:
            pieces[-1] = "…"
        return Json({"pieces": pieces})
