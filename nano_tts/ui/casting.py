"""A text's characters, for the page's cast menus."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Request, Response

from nano_tts.casting import Character, cast_document, characters_in
from nano_tts.documents import Chapter, Document
from nano_tts.documents.subtitles import subtitle_format
from nano_tts.options import Fields, SpeechOptions
from nano_tts.server import Api, Json, TooLarge, is_owner, read_json
from nano_tts.ui.voice_over import read_subtitles
from nano_tts.ui.workers import Workers

_SAMPLE_CHARACTERS = 60  # Enough to judge a voice by.
_MAX_SAMPLE_CHARACTERS = 160
_EDGES = "\"'“”„‘’«»‹›「」『』, "


class _Asked(Fields):
    texts: list[str]


def add_routes(router: APIRouter, api: Api, workers: Workers) -> None:
    @router.post("/studio/cast")
    async def cast_book(request: Request) -> Response:
        """The chapters with a voice tag around each quotation, and a voice for each speaker."""
        document, options, owner = await read(request)
        voices = await api.voices(owner=owner)

        def cast() -> dict[str, Any]:
            tagged = cast_document(document, voices, voice=options.voice, cast=options.cast).document
            texts = [chapter.text for chapter in tagged.chapters]
            return {"texts": texts, "voice": tagged.voice, "cast": list(tagged.cast.items())}

        return await answer(request, cast)

    @router.post("/studio/characters")
    async def list_characters(request: Request) -> Response:
        document, _, _ = await read(request)
        return await answer(request, lambda: {"characters": list(map(_described, characters_in(document)))})

    async def read(request: Request) -> tuple[Document, SpeechOptions, bool]:
        """Finding speakers takes seconds of the server's own process, so only the owner may bring a whole novel."""
        owner, settings = is_owner(request), api.settings
        body = await read_json(request, settings.max_body_bytes)
        texts = _Asked.parse(body).texts
        if subtitle_format(text := "".join(texts)):
            return await workers.run(request, read_subtitles, text, settings), api.read_options(body), owner
        if not owner and max(len(text), len(texts)) > settings.max_characters:
            limit = f"{settings.max_characters:,} characters"
            raise TooLarge(f"Only this server's owner can cast a text of over {limit}. Use nano-tts script.")
        chapters = tuple(Chapter(number, "", text, text) for number, text in enumerate(texts, start=1))
        return Document("text", chapters), api.read_options(body), owner

    async def answer(request: Request, work: Callable[[], dict[str, Any]]) -> Response:
        async with workers.parsing(request):
            return Json(await asyncio.to_thread(work))


def _described(character: Character) -> dict[str, Any]:
    lines = [line.text.strip(_EDGES) for line in character.lines]
    sample = min(lines, key=lambda line: abs(len(line) - _SAMPLE_CHARACTERS), default="")
    return {"name": character.name, "lines": len(lines), "sample": sample[:_MAX_SAMPLE_CHARACTERS]}
