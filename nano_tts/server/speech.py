"""`POST /v1/audio/speech`, as raw audio or as events, and `GET /v1/audio/speech/{id}`."""

import base64
import json
import logging
import math
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache
from typing import Any

from fastapi import APIRouter, Request, Response

from nano_tts.audio import FORMATS, FRAME_SECONDS
from nano_tts.errors import NanoTTSError
from nano_tts.listening import on_the_wire
from nano_tts.server.access import Role
from nano_tts.server.delivery import Delivery, whole_allowance
from nano_tts.server.errors import describe
from nano_tts.server.gateway import Gateway, Order
from nano_tts.server.ledger import Entry
from nano_tts.server.openapi import json_body
from nano_tts.server.routing import UNCACHED, Json, route_twice
from nano_tts.server.schema import SpeechFields, growth_allowance, read_options
from nano_tts.server.supervisor import LiveResponse
from nano_tts.stream import SpeechRequest
from nano_tts.text import estimate_tokens

log = logging.getLogger("nano_tts.server")


def add_routes(router: APIRouter, gateway: Gateway) -> None:
    settings = gateway.settings

    @cache
    def hint_once() -> None:
        log.warning(
            "An OpenAI client asked for pcm under a model name that gives 48 kHz stereo. If it plays too slowly, it "
            "expects 24 kHz mono: have it ask for the model tts-1, or start this server with --openai-defaults."
        )

    @route_twice(router, "POST", "/audio/speech", json_body(SpeechFields))
    async def create_speech(request: Request) -> Response:
        """Speak a text. The reply is audio, or with `stream_format` set to `sse`, `speech.audio.*` events."""
        role = await gateway.access.admit(request)
        body = await gateway.read_body(request)
        fields = SpeechFields.parse(body)
        growth, delivery = growth_allowance(len(fields.input), settings), fields.delivery(settings)
        relay = fields.relay(settings)
        spoken = SpeechRequest(
            read_options(body, settings),
            delivery.streamed and fields.realtime,
            role is Role.OWNER,
            growth=growth,
            relay=relay,
        )
        if delivery.format == "pcm" and not relay.layout and "OpenAI/" in request.headers.get("user-agent", ""):
            hint_once()
        async with gateway.supervisor.watch(request.receive):
            order = Order(fields.input, spoken, delivery, fields.is_openai(settings), relay.as_events)
            return await _respond(gateway, order)

    @route_twice(router, "GET", "/audio/speech/{request_id}")
    async def get_speech(request: Request, request_id: str, after_ms: int = 0) -> Response:
        """Progress, timings and notices for the reply with this `x-request-id`, during it and after.

        With `by_sentence` it has `sentences`, and with `word_timestamps`, `words`: those from `after_ms` on.
        """
        await gateway.access.admit(request)
        return Json(gateway.ledger.find(request_id).describe(after_ms), headers=UNCACHED)


def usage(text: str, entry: Entry) -> dict[str, int]:
    """In OpenAI's shape. Input tokens are estimated from the text, and an output token is one frame of audio."""
    read, made = estimate_tokens(text), math.ceil(round(entry.report.audio_seconds / FRAME_SECONDS, 3))
    return {"input_tokens": read, "output_tokens": made, "total_tokens": read + made}


async def _respond(gateway: Gateway, order: Order) -> Response:
    delivery, entry = order.delivery, Entry(len(order.text))
    blocks = gateway.speak(order, entry, whole_allowance(gateway.settings.max_reply_hours))
    # The status is decided only once there is sound, so that a request that makes none is never a 200.
    first = await anext(blocks)
    headers = {
        "content-type": FORMATS[delivery.format].content_type(delivery.sample_rate, delivery.channels),
        "x-request-id": entry.id,
        "x-seed": str(entry.seed),
        "x-audio-sample-rate": str(delivery.sample_rate),
        "x-audio-channels": str(delivery.channels),
    }
    if entry.relayed_headers:
        headers |= entry.relayed_headers
    elif order.as_events:
        headers["content-type"] = "text/event-stream; charset=utf-8"
        blocks = _events(first, blocks, order, entry)
        first = await anext(blocks)
    elif not delivery.streamed:
        headers["content-length"] = str(entry.size_bytes)
        headers["x-audio-duration-seconds"] = f"{entry.report.audio_seconds:.3f}"
        headers["x-audio-truncated"] = json.dumps(entry.report.truncated)
    return LiveResponse(first, blocks, headers, gateway.supervisor)


async def _events(
    first: bytes, blocks: AsyncGenerator[bytes, None], order: Order, entry: Entry
) -> AsyncGenerator[bytes, None]:
    block: bytes | None = first
    words_sent = 0
    async with aclosing(blocks):
        try:
            while block is not None:
                if block:
                    yield _delta(block, order.delivery)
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
        usage=usage(order.text, entry),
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
