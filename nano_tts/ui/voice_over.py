"""Generate, for subtitles: a voice-over on their own times, sent as any speech is, so that the page makes it a take."""

import asyncio
import secrets
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from nano_tts.audio import FORMATS, SAMPLE_RATE
from nano_tts.documents import Document, parse_document
from nano_tts.documents.subtitles import subtitle_format
from nano_tts.errors import InvalidRequest, SynthesisFailed
from nano_tts.narration import Destination, Progress, speak
from nano_tts.options import Fields
from nano_tts.server import Api, Entry, LiveResponse, caller_of, is_owner
from nano_tts.settings import Settings
from nano_tts.streaming import SpeechRequest
from nano_tts.ui.takes import FRAME_BYTES
from nano_tts.ui.workers import Workers

_MARKUP_SHARE = 10  # Times and tags can take many times the room of the words.
_WAITING_BLOCKS = 2
_SOUND_BYTES = 2**25  # Of the cues that are being spoken, or wait for their time.


class _Asked(Fields):
    input: str


def add_routes(router: APIRouter, api: Api, workers: Workers) -> None:
    settings = api.settings

    @router.post("/studio/voice-over")
    async def speak_subtitles(request: Request) -> Response:
        owner, body = is_owner(request), await api.read_body(request)
        document = await workers.run(request, read_subtitles, _Asked.parse(body).input, settings)
        options = api.read_options(body | {"by_sentence": None, "word_timestamps": None})
        characters = sum(len(cue.text) for cue in document.cues)
        seed = secrets.randbits(31) if options.seed is None else options.seed
        asked = replace(api.speech_request(options, characters, owner=owner), drawn_seed=seed)
        caller_of(request).hold("tasks", 1)
        caller_of(request).hold("memory_bytes", min(_SOUND_BYTES, settings.max_memory_bytes // 4))
        blocks = _pcm(api, document, asked, entry := Entry(characters, is_visitor=not owner, seed=seed))
        async with api.watch(request.receive):
            first = await anext(blocks)
        headers = {"content-type": FORMATS["pcm"].content_type(SAMPLE_RATE, 2), "x-request-id": entry.id}
        return LiveResponse(first, blocks, headers | {"x-seed": str(seed)}, api)


def read_subtitles(text: str, settings: Settings) -> Document:
    if len(text) > _MARKUP_SHARE * settings.max_characters:
        raise InvalidRequest("These subtitles are too long to speak at once. Send them in parts.", param="input")
    if not subtitle_format(text):
        raise InvalidRequest("A voice-over needs subtitles, as SRT or WebVTT.", param="input")
    document = parse_document(text.encode(errors="replace"), "utf-8")
    last = max(document.cues, key=lambda cue: cue.end_seconds)
    if last.end_seconds > (hours := settings.max_reply_hours) * 3600:
        problem = f"Cue {last.number} ends after {hours:g} hours, which is too long for a take."
        raise InvalidRequest(f"{problem} Correct its times, or use nano-tts say --file.", param="input")
    return document


async def _pcm(api: Api, document: Document, request: SpeechRequest, entry: Entry) -> AsyncGenerator[bytes, None]:
    report = entry.report

    def follow(progress: Progress) -> None:
        report.characters_spoken = entry.characters * progress.done // (progress.total or 1)
        for notice in progress.notices:
            report.notice(notice)

    def write(send: Callable[[bytes], None], should_stop: Callable[[], bool]) -> None:
        to = Destination.checked(send, format="pcm")
        narration = speak(api.tts.pipeline, document, to, request, on_progress=follow, should_stop=should_stop)
        entry.voice, report.truncated = narration.voice, narration.truncated
        for notice in narration.notices:
            report.notice(notice)

    with api.ledger.tracking(entry):
        async with aclosing(_written(write)) as blocks:
            async for block in blocks:
                report.add_sound(len(block) / FRAME_BYTES / SAMPLE_RATE)
                yield block
        report.end("done")


async def _written(
    write: Callable[[Callable[[bytes], None], Callable[[], bool]], None],
) -> AsyncGenerator[bytes, None]:
    """What `write` sends from a thread, which waits for the reader, and is told to stop once the reader has gone."""
    loop, blocks = asyncio.get_running_loop(), asyncio.Queue[bytes | None]()
    room, closed = threading.Semaphore(_WAITING_BLOCKS), threading.Event()

    def send(block: bytes) -> None:
        if block and room.acquire():
            if closed.is_set():
                room.release()
                raise SynthesisFailed("The voice-over was stopped.")
            loop.call_soon_threadsafe(blocks.put_nowait, block)

    writing = asyncio.ensure_future(asyncio.to_thread(write, send, closed.is_set))
    writing.add_done_callback(lambda _: blocks.put_nowait(None))
    try:
        while block := await blocks.get():
            yield block
            room.release()
        await writing
    finally:
        closed.set()
        room.release()
        writing.cancel()
