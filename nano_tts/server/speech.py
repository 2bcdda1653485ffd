"""`POST /v1/audio/speech`, as raw audio or as events, and `GET /v1/audio/speech/{id}`."""

import base64
import json
import math
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request, Response

from nano_tts.audio import FORMATS, FRAME_SECONDS
from nano_tts.errors import NanoTTSError
from nano_tts.listening import on_the_wire
from nano_tts.server.api import Api, LiveResponse
from nano_tts.server.caller import is_owner
from nano_tts.server.delivery import Delivery
from nano_tts.server.errors import describe
from nano_tts.server.ledger import Entry
from nano_tts.server.openapi import json_body
from nano_tts.server.routing import UNCACHED, Json, route_twice
from nano_tts.server.schema import SpeechFields, read_options
from nano_tts.serving import Report
from nano_tts.text import estimate_tokens


def add_routes(router: APIRouter, api: Api) -> None:
    @route_twice(router, "POST", "/audio/speech", json_body(SpeechFields))
    async def create_speech(request: Request) -> Response:
        """Speak a text. The reply is audio, or with `stream_format` set to `sse`, `speech.audio.*` events."""
        body = await api.read_body(request)
        fields = SpeechFields.parse(body)
        text, delivery = fields.input, fields.delivery()
        options = read_options(body, api.settings, by_digest=not api.tts.config.api_base)
        asked = replace(
            api.speech_request(options, len(text), owner=is_owner(request)),
            realtime=delivery.streamed and fields.realtime,
            relay=fields.relay(delivery) if api.tts.config.api_base else None,
        )
        entry = Entry(len(text), report=Report(notices=fields.notices))
        blocks = api.audio(text, asked, delivery, entry, api.temp_file(request))
        async with api.watch(request.receive):
            # The status is decided only once there is sound, so that a request that makes none is never a 200.
            first = await anext(blocks)
            if delivery.as_events and entry.relayed_headers is None:
                return await api.event_stream(_events(first, blocks, text, delivery, entry), _headers(delivery, entry))
        return LiveResponse(first, blocks, _headers(delivery, entry), api)

    @route_twice(router, "GET", "/audio/speech/{request_id}")
    async def get_speech(request: Request, request_id: str, after_ms: int = 0) -> Response:
        """Progress, timings and notices for the reply with this `x-request-id`, during it and after.

        With `by_sentence` it has `sentences`, and with `word_timestamps`, `words`: those from `after_ms` on.
        """
        entry = api.ledger.find(request_id, owner=is_owner(request))
        return Json(entry.describe(after_ms), headers=UNCACHED)


def usage(text: str, entry: Entry) -> dict[str, int]:
    """In OpenAI's shape. Input tokens are estimated from the text, and an output token is one frame of audio."""
    read, made = estimate_tokens(text), math.ceil(round(entry.report.audio_seconds / FRAME_SECONDS, 3))
    return {"input_tokens": read, "output_tokens": made, "total_tokens": read + made}


def _headers(delivery: Delivery, entry: Entry) -> dict[str, str]:
    headers = {
        "content-type": FORMATS[delivery.format].content_type(delivery.sample_rate, delivery.channels),
        "x-request-id": entry.id,
        "x-seed": str(entry.seed),
    }
    if entry.relayed_headers is not None:  # Only the other server knows what its bytes are.
        return {**headers, **entry.relayed_headers}
    headers |= {"x-audio-sample-rate": str(delivery.sample_rate), "x-audio-channels": str(delivery.channels)}
    if not delivery.streamed:
        headers["content-length"] = str(entry.size_bytes)
        headers["x-audio-duration-seconds"] = f"{entry.report.audio_seconds:.3f}"
        headers["x-audio-truncated"] = json.dumps(entry.report.truncated)
    return headers


async def _events(
    first: bytes, blocks: AsyncGenerator[bytes, None], text: str, delivery: Delivery, entry: Entry
) -> AsyncGenerator[bytes, None]:
    block: bytes | None = first
    words_sent = 0
    async with aclosing(blocks):
        try:
            while block is not None:
                if block:
                    yield _delta(block, delivery)
                elif words := (entry.report.words or [])[words_sent:]:
                    words_sent += len(words)
                    yield _event("speech.audio.words", words=on_the_wire(words))
                block = await anext(blocks, None)
        except NanoTTSError as error:
            yield _event("speech.audio.error", error=describe(error))
            return
    report = entry.report
    yield _event(
        "speech.audio.done",
        usage=usage(text, entry),
        duration=report.audio_seconds,
        truncated=report.truncated,
        notices=report.notices,
    )


def _delta(block: bytes, delivery: Delivery) -> bytes:
    return _event(
        "speech.audio.delta",
        audio=base64.b64encode(block).decode(),
        response_format=delivery.format,
        sample_rate=delivery.sample_rate,
        channels=delivery.channels,
    )


def _event(kind: str, **fields: Any) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()
