"""What the page must know of a text as it was typed: who speaks in it, and where it can be cut."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

from fastapi import APIRouter, Request, Response

from nano_tts.documents.subtitles import subtitle_format
from nano_tts.errors import InvalidRequest
from nano_tts.options import Fields
from nano_tts.server import Api, Json, TooLarge, is_owner, read_json
from nano_tts.text import speakers_in
from nano_tts.text.characters import has_speech
from nano_tts.text.markup.speakers import TAG
from nano_tts.text.splitting.splitter import stretches
from nano_tts.ui.documents import MAX_OPENED_CHARACTERS
from nano_tts.ui.voice_over import read_subtitles
from nano_tts.ui.workers import Workers

_MAX_SPEAKERS = 100  # As many as a cast can have.
_PART_CHARACTERS = 10_000  # About 12 minutes, or 140 MB in the browser.
# Where a part ends: at the last of the first kind that its second half has.
_CUTS = [re.compile(rf"(?s).*(?:{end})") for end in (r"\n\s*\n", r"[.!?…][\"”’)]*\s|[。！？]", r"\s|[，、]")]


class _Asked(Fields):
    texts: list[str]


def add_routes(router: APIRouter, api: Api, workers: Workers) -> None:
    tts, settings = api.tts, api.settings

    @router.post("/studio/outline")
    async def outline(request: Request) -> Response:
        """The names that a cast can give voices to, and the parts of a text that is too long for one request."""
        text = await read(request, MAX_OPENED_CHARACTERS)
        return Json(await workers.run(request, describe, text, is_owner(request)))

    @router.post("/studio/sentence-ends")
    async def sentence_ends(request: Request) -> Response:
        """In code points. A piece's own span is rough where it is only a part of a sentence."""
        text = await read(request, 2 * settings.max_characters)  # Corrections can make a take's text longer.
        ends = accumulate(len(stretch.text) for stretch in stretches([text]) if stretch)
        return Json({"ends": await workers.run(request, list, ends)})

    async def read(request: Request, max_characters: int) -> str:
        text = "".join(_Asked.parse(await read_json(request, settings.max_body_bytes)).texts)
        if len(text) > max_characters:
            raise TooLarge(f"The text has over {max_characters:,} characters. Split it.")
        return text

    def describe(text: str, owner: bool) -> dict[str, Any]:
        if subtitle_format(text):
            with suppress(InvalidRequest):  # Generate will say what is wrong with them.
                text = read_subtitles(text, settings).text
        turns = speakers_in(text, [voice.name for voice in tts.voices.list(saved=owner)])
        commonest = dict(Counter(turns).most_common(_MAX_SPEAKERS))
        # Half of the limit leaves room for what pronunciations add.
        size = min(_PART_CHARACTERS, max(settings.max_characters // 2, 1))
        parts = _parts(text, size) if len(text) > settings.max_characters else []
        return {"speakers": [name for name in turns if name in commonest], "parts": list(parts)}


def _parts(text: str, size: int) -> Iterator[dict[str, Any]]:
    """Their places are in JavaScript's UTF-16 units. A part's `lead` is the voice tag that is in force at its start."""
    start, units, lead = 0, 0, ""
    while start < len(text):
        end = start + size
        if end < len(text):
            end = next((cut.end() for pattern in _CUTS if (cut := pattern.match(text, start + size // 2, end))), end)
        part = text[start:end]
        length = len(part.encode("utf-16-le", "surrogatepass")) // 2
        if has_speech(part):
            yield {"start": units, "end": units + length, "lead": lead}
        for tag in TAG.finditer(part):
            lead = "" if tag["closing"] else f"{tag[0]}\n"
        start, units = end, units + length
