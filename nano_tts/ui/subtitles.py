"""A take's captions, from the times that the page holds: after a sentence is retaken, only it knows them."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from nano_tts.captions import Captions
from nano_tts.errors import InvalidRequest
from nano_tts.options import Fields
from nano_tts.server import Api, TooLarge, read_json
from nano_tts.speech import SpokenPiece, Word
from nano_tts.ui.workers import Workers

_MEDIA_TYPES = {"srt": "application/x-subrip; charset=utf-8", "vtt": "text/vtt; charset=utf-8"}
_MIN_CHARACTERS = 10_000
_BYTES_PER_WORD = 100
_Seconds = Annotated[float, Field(ge=0, lt=100 * 3600, allow_inf_nan=False)]  # A timestamp's hours have two digits.


class _Timed(Fields):
    text: str
    start: _Seconds
    end: _Seconds


class _Sentence(_Timed):
    words: list[_Timed] | None = None


class _Take(Fields):
    format: Literal["srt", "vtt"]
    sentences: list[_Sentence] = Field(min_length=1)


def add_routes(router: APIRouter, api: Api, workers: Workers) -> None:
    # Corrections can make a take longer than one request's text.
    max_characters = max(2 * api.settings.max_characters, _MIN_CHARACTERS)

    @router.post("/studio/captions")
    async def make_captions(request: Request) -> Response:
        body = await read_json(request, max_characters * _BYTES_PER_WORD)
        return await workers.run(request, _render, body, max_characters)


def _render(body: dict[str, Any], max_characters: int) -> Response:
    take, captions = _Take.parse(body), Captions()
    words = [word for sentence in take.sentences for word in sentence.words or ()]
    for parts in (take.sentences, words):
        if sum(max(len(part.text), 1) for part in parts) > max_characters:
            raise TooLarge(f"Captions can have up to {max_characters:,} characters.", param="sentences")
        if any(part.end < part.start for part in parts):
            raise InvalidRequest("A sentence or a word cannot end before it starts.", param="sentences")
    for sentence in sorted(take.sentences, key=lambda sentence: sentence.start):
        timed = tuple(Word(word.text, word.start, word.end) for word in sentence.words or () if _is_seen(word.text))
        captions.add(SpokenPiece(sentence.text, None, sentence.start, sentence.end, timed))
    return Response(captions.render(take.format).encode(errors="replace"), media_type=_MEDIA_TYPES[take.format])


def _is_seen(text: str) -> bool:
    return any(character.isprintable() and not character.isspace() for character in text)
