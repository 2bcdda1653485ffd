"""A text as it will be spoken."""

import asyncio
from collections.abc import Iterable
from typing import Any

from fastapi import APIRouter, Request, Response

from nano_tts.options import Fields
from nano_tts.server.gateway import Gateway
from nano_tts.server.routing import Json, read_json
from nano_tts.server.schema import growth_allowance, read_options
from nano_tts.stream import SpeechRequest
from nano_tts.stream.script import paced
from nano_tts.text import Pause, Piece
from nano_tts.text.pauses import pause_after
from nano_tts.ui.chores import Chores

_PREVIEW_CHARACTERS = 5_000
# Read past the limit, since where a piece ends depends on what follows it.
_LOOKAHEAD_CHARACTERS = 5_000


class _Asked(Fields):
    input: str
    all: bool = False


def add_routes(router: APIRouter, gateway: Gateway, chores: Chores) -> None:
    tts, settings = gateway.tts, gateway.settings

    @router.post("/studio/pieces")
    async def list_pieces(request: Request) -> Response:
        """The page asks as people type, so only the start of a long text is read unless it asks for `all`."""
        async with chores.admit(request) as owner:
            body = await read_json(request, settings.max_body_bytes)
            return Json(await asyncio.to_thread(plan, body, owner))

    def plan(body: dict[str, Any], owner: bool) -> dict[str, Any]:
        asked, options = _Asked.parse(body), read_options(body, settings)
        limit = settings.max_characters if asked.all else _PREVIEW_CHARACTERS
        text = asked.input[: limit + _LOOKAHEAD_CHARACTERS]
        # A text that is too long already is still shown, while its user shortens it.
        growth = growth_allowance(len(text) if len(text) <= settings.max_characters else 0, settings)
        planner = tts.host.planner(SpeechRequest(options, saved_voices=owner, growth=growth), text)
        pieces, end = _described(planner.plan(text), options.speed, limit if len(asked.input) > limit else None)
        return {"pieces": pieces, "more_characters": len(asked.input) - (end or len(text))}


def _described(
    planned: Iterable[Piece | Pause | None], speed: float, limit: int | None
) -> tuple[list[dict[str, Any]], int | None]:
    """Up to the first piece that reaches `limit` in the text. If there is one, where it ends."""
    described: list[dict[str, Any]] = []
    usual_gap = None
    for item in planned:
        if isinstance(item, Piece):
            described.append({"text": item.text, "voice": item.turn.voice if item.turn else None})
            if limit and item.end >= limit:
                return described, item.end
            usual_gap = pause_after(item.words)
        elif item and item != usual_gap:
            described.append({"pause_seconds": round(paced(item, speed).seconds, 3)})
    return described, None
