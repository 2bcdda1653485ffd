"""A text as it will be spoken."""

from collections.abc import Iterable
from itertools import tee
from typing import Any

from fastapi import APIRouter, Request, Response

from nano_tts.documents.subtitles import subtitle_format
from nano_tts.options import Fields
from nano_tts.server import Api, Json, is_owner, read_json
from nano_tts.streaming.script import paced
from nano_tts.text import Notice, Pause, Piece, detect_language
from nano_tts.text.markup.pauses import pause_after
from nano_tts.ui.voice_over import read_subtitles
from nano_tts.ui.workers import Workers

_PREVIEW_CHARACTERS = 5_000
# Read past the limit, since where a piece ends depends on what follows it.
_LOOKAHEAD_CHARACTERS = 5_000


class _Asked(Fields):
    input: str
    all: bool = False


def add_routes(router: APIRouter, api: Api, workers: Workers) -> None:
    tts, settings = api.tts, api.settings

    @router.post("/studio/pieces")
    async def list_pieces(request: Request) -> Response:
        """The page asks as people type, so only the start of a long text is read unless it asks for `all`."""
        body = await read_json(request, settings.max_body_bytes)
        return Json(await workers.run(request, plan, body, is_owner(request)))

    def plan(body: dict[str, Any], owner: bool) -> dict[str, Any]:
        asked, options = _Asked.parse(body), api.read_options(body)
        if subtitle_format(asked.input):
            asked.input = read_subtitles(asked.input, settings).text
        limit = settings.max_characters if asked.all else _PREVIEW_CHARACTERS
        text = asked.input[: limit + _LOOKAHEAD_CHARACTERS]
        # A text that is too long already is still shown, while its user shortens it.
        characters = len(text) if len(text) <= settings.max_characters else 0
        planner = tts.pipeline.planner(api.speech_request(options, characters, owner=owner), text)
        planned, again = tee(planner.plan(text))
        pieces, end = _described(planned, options.speed, limit if len(asked.input) > limit else None)
        languages = (item.language or detect_language(item.text) for item in again if isinstance(item, Piece))
        more = len(asked.input) - (end or len(text))
        return {"pieces": pieces, "language": next(languages, None), "more_characters": more}


def _described(
    planned: Iterable[Piece | Pause | Notice | None], speed: float, limit: int | None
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
        elif isinstance(item, Pause) and item != usual_gap:
            described.append({"pause_seconds": round(paced(item, speed).seconds, 3)})
    return described, None
