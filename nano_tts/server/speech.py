"""`POST /v1/audio/speech`, as raw audio or as events, and `GET /v1/audio/speech/{id}`."""

import base64
import json
import math
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter, Request, Response

from nano_tts.audio import FORMATS
from nano_tts.errors import NanoTTSError
from nano_tts.server.access import Access, Role
from nano_tts.server.errors import describe
from nano_tts.server.ledger import Entry
from nano_tts.server.reference import json_body
from nano_tts.server.relay import Relay
from nano_tts.server.routing import Json, route_twice
from nano_tts.server.schema import Order, Output, SpeechFields, check_length, read_options
from nano_tts.server.speaker import Speaker
from nano_tts.server.supervisor import LiveResponse
from nano_tts.text import estimate_tokens

_FRAME_SECONDS = 0.08


def add_routes(router: APIRouter, speaker: Speaker, access: Access, relay: Relay | None) -> None:
    @route_twice(router, "POST", "/audio/speech", json_body(SpeechFields))
    async def create_speech(request: Request) -> Response:
        """Speak a text. The reply is audio, or with `stream_format` set to `sse`, `speech.audio.*` events."""
        role = await access.admit(request)
        body = await speaker.read_body(request)
        fields = SpeechFields.parse(body)
        check_length(len(fields.input), speaker.settings)
        order = Order(fields.input, read_options(body, speaker.settings), fields.output(), role is Role.OWNER)
        async with speaker.supervisor.watch(request.receive):
            if relay:
                return await relay.respond(order, fields)
            return await _respond(speaker, order, as_events=order.output.streamed and fields.stream_format == "sse")

    @route_twice(router, "GET", "/audio/speech/{request_id}")
    async def get_speech(request: Request, request_id: str) -> Response:
        """Progress, timings, truncation and notices for the reply with this `x-request-id`, during it and after."""
        await access.admit(request)
        entry = speaker.ledger.find(request_id)
        return Json(await relay.describe(entry) if relay else entry.describe(), headers={"cache-control": "no-store"})


def usage(text: str, entry: Entry) -> dict[str, int]:
    """In OpenAI's shape. Input tokens are estimated from the text, and an output token is 80 ms of audio."""
    read, made = estimate_tokens(text), math.ceil(round(entry.report.audio_seconds / _FRAME_SECONDS, 3))
    return {"input_tokens": read, "output_tokens": made, "total_tokens": read + made}


async def _respond(speaker: Speaker, order: Order, *, as_events: bool) -> Response:
    output, entry = order.output, Entry(len(order.text))
    blocks = speaker.speak(order, entry, realtime=output.streamed)
    if as_events:
        blocks = _events(blocks, order, entry)
    # The status is decided only once there is sound, so that a request that makes none is never a 200.
    first = await anext(blocks)
    headers = {
        "content-type": "text/event-stream; charset=utf-8" if as_events else FORMATS[output.format].media_type,
        "x-request-id": entry.id,
        "x-seed": str(entry.seed),
        "x-audio-sample-rate": str(output.sample_rate),
        "x-audio-channels": str(output.channels),
    }
    if not output.streamed:
        headers["content-length"] = str(entry.size_bytes)
        headers["x-audio-duration-seconds"] = f"{entry.report.audio_seconds:.3f}"
        headers["x-audio-truncated"] = json.dumps(entry.report.truncated)
    return LiveResponse(first, blocks, headers, speaker.supervisor)


async def _events(blocks: AsyncGenerator[bytes, None], order: Order, entry: Entry) -> AsyncGenerator[bytes, None]:
    async with aclosing(blocks):
        yield _delta(await anext(blocks), order.output)
        try:
            async for block in blocks:
                yield _delta(block, order.output)
        except NanoTTSError as error:
            yield _event("speech.audio.error", error=describe(error))
            return
    report = entry.report
    yield _event(
        "speech.audio.done",
        usage=usage(order.text, entry),
        duration=report.audio_seconds,
        truncated=report.truncated,
        notices=report.notices,
    )


def _delta(block: bytes, output: Output) -> bytes:
    return _event(
        "speech.audio.delta",
        audio=base64.b64encode(block).decode(),
        response_format=output.format,
        sample_rate=output.sample_rate,
        channels=output.channels,
    )


def _event(kind: str, **fields: Any) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()
