"""With `--api-base`, another server's reply is passed to the listener as it arrives, unchanged."""

import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from fastapi import Response

from nano_tts.audio import FORMATS
from nano_tts.engines.upstream import Refusal, Upstream, UpstreamFailed, audio_layout
from nano_tts.server.ledger import Entry
from nano_tts.server.routing import error_response
from nano_tts.server.schema import Order, SpeechFields
from nano_tts.server.speaker import Speaker
from nano_tts.server.supervisor import LiveResponse
from nano_tts.text import read_pronunciations

_PASSED_HEADERS = ("content-type", "x-seed", "x-audio-duration-seconds", "x-audio-truncated")


class Relay:
    """It sends only fields that were validated here, and none of the client's headers."""

    def __init__(self, api_base: str, speaker: Speaker) -> None:
        self.upstream = Upstream(api_base, speaker.tts.voices)
        self._speaker = speaker
        path = speaker.settings.pronunciations
        self._pronunciations = read_pronunciations(path) if path else {}

    async def respond(self, order: Order, fields: SpeechFields) -> Response:
        options = order.options
        seed = secrets.randbits(31) if options.seed is None else options.seed
        entry = Entry(len(order.text), seed=seed, voice=None if options.ref_audio else options.voice)
        headers = {"content-type": FORMATS[order.output.format].media_type, "x-seed": str(seed)}
        blocks = self._blocks(order, fields, entry, headers)
        try:
            first = await anext(blocks)
        except UpstreamFailed as error:
            if not isinstance(refusal := error.__cause__, Refusal):
                raise
            response = error_response(refusal.status, refusal.message, refusal.param)
            if refusal.retry_after:
                response.headers["retry-after"] = refusal.retry_after
            return response
        return LiveResponse(first, blocks, headers | {"x-request-id": entry.id}, self._speaker.supervisor)

    async def describe(self, entry: Entry) -> dict[str, Any]:
        """What we know of a request, and the progress and notices that only the other server can know."""
        ours, theirs = entry.describe(), await self.upstream.progress(entry.upstream_id)
        known_there = ("voice", "characters_spoken", "pieces_spoken", "audio_seconds", "rtf", "truncated", "notices")
        return ours | {name: theirs[name] for name in (*known_there, "error") if theirs.get(name)}

    async def _blocks(
        self, order: Order, fields: SpeechFields, entry: Entry, headers: dict[str, str]
    ) -> AsyncGenerator[bytes, None]:
        """The reply's bytes. By the first of them, `headers` has been filled in."""
        body = fields.model_dump(exclude_none=True) | {"response_format": order.output.format, "seed": entry.seed}
        if fields.stream:  # vLLM-Omni takes `stream` alone to mean events.
            body.setdefault("stream_format", "audio")
        if self._pronunciations:
            body["pronunciations"] = self._pronunciations | (order.options.pronunciations or {})
        report = entry.report
        with self._speaker.ledger.tracking(entry):
            try:
                response = await self.upstream.speak(body, order.options, saved_voices=order.saved_voices)
            except Refusal as refusal:
                raise UpstreamFailed(refusal.message) from refusal
            async with aclosing(response):
                rate, channels = audio_layout(response)
                headers |= {name: response.headers[name] for name in _PASSED_HEADERS if name in response.headers}
                headers |= {"x-audio-sample-rate": str(rate), "x-audio-channels": str(channels)}
                entry.upstream_id = response.headers.get("x-request-id")
                report.truncated = headers.get("x-audio-truncated") == "true"
                is_raw = order.output.format in ("pcm", "wav") and "event-stream" not in headers["content-type"]
                async for data in self.upstream.read(response):
                    report.elapsed_seconds = time.perf_counter() - report.started_at
                    report.first_sound_seconds = report.first_sound_seconds or report.elapsed_seconds
                    report.audio_seconds += len(data) / (2 * channels * rate) if is_raw else 0
                    yield data
            if report.first_sound_seconds is None:
                raise UpstreamFailed(f"The server at {self.upstream.address} sent no audio. Its log may say why.")
            report.outcome = "truncated" if report.truncated else "done"
