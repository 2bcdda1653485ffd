"""`POST /v1/audio/speech/batch`: several texts in one request, each with its own result."""

import asyncio
import base64
import secrets
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from nano_tts.audio import FORMATS
from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.server.access import Access, Role
from nano_tts.server.errors import describe
from nano_tts.server.ledger import Entry
from nano_tts.server.reference import json_body
from nano_tts.server.routing import Json
from nano_tts.server.schema import AudioFields, Order, SpeechFields, check_length, read_options
from nano_tts.server.speaker import Allowance, Speaker
from nano_tts.server.speech import usage


class BatchFields(AudioFields):
    items: list[Any] = Field(
        min_length=1, max_length=32, description="1 to 32 objects, each with `input` and any of the other fields."
    )


def add_routes(router: APIRouter, speaker: Speaker, access: Access) -> None:
    @router.post("/v1/audio/speech/batch", openapi_extra=json_body(BatchFields))
    async def create_speech_batch(request: Request) -> Response:
        """Speak several texts. Fields beside `items` are defaults for all, and one item's failure spares the rest.

        Each of `results` has `index` and `status`, and either `audio_data` in base64 and `media_type`, or `error`.
        """
        role = await access.admit(request)
        body = await speaker.read_body(request)
        items = BatchFields.parse(body).items
        texts = [item.get("input") for item in items if isinstance(item, dict)]
        check_length(sum(len(text) for text in texts if isinstance(text, str)), speaker.settings)
        batch = _Batch(speaker, body, saved_voices=role is Role.OWNER)
        async with speaker.supervisor.watch(request.receive), asyncio.TaskGroup() as group:
            tasks = [group.create_task(batch.result(item)) for item in items]
        results = [{"index": index, **task.result()} for index, task in enumerate(tasks)]
        succeeded = sum(result["status"] == "success" for result in results)
        counts = {"total": len(results), "succeeded": succeeded, "failed": len(results) - succeeded}
        return Json({"id": f"batch_{secrets.token_urlsafe(18)}", "results": results, **counts})


class _Batch:
    def __init__(self, speaker: Speaker, defaults: dict[str, Any], *, saved_voices: bool) -> None:
        self._speaker = speaker
        self._saved_voices = saved_voices
        self._clip = read_options(defaults, speaker.settings).ref_audio  # Decoded once, for all that use it.
        self._defaults = {name: value for name, value in defaults.items() if name not in ("ref_audio", "input")}
        self._allowance = Allowance(hours=1)
        # Enough at once to fill the engine's batch, and so few that other clients still find room in its queue.
        info = speaker.tts.status.info
        self._turns = asyncio.Semaphore(info.max_streams if info else 1)

    async def result(self, item: object) -> dict[str, Any]:
        try:
            order = self._order(item)
            entry = Entry(len(order.text))
            blocks = self._speaker.speak(order, entry, realtime=False, allowance=self._allowance)
            async with self._turns, aclosing(blocks):
                audio = b"".join([block async for block in blocks])
        except NanoTTSError as error:
            return {"status": "error", "error": error.message, "error_details": describe(error)}
        return {
            "status": "success",
            "audio_data": base64.b64encode(audio).decode(),
            "media_type": FORMATS[order.output.format].media_type,
            "sample_rate": order.output.sample_rate,
            "channels": order.output.channels,
            "seed": entry.seed,
            "truncated": entry.report.truncated,
            "notices": entry.report.notices,
            "usage": usage(order.text, entry),
        }

    def _order(self, item: object) -> Order:
        if not isinstance(item, dict):
            raise InvalidRequest('Each item should be an object, such as {"input": "Hello."}.', param="items")
        own = {name: value for name, value in item.items() if value is not None}
        body = self._defaults | own | {"stream": False}
        fields, options = SpeechFields.parse(body), read_options(body, self._speaker.settings)
        if self._clip and not options.ref_audio and "voice" not in own:
            options = options.model_copy(update={"ref_audio": self._clip})
        return Order(fields.input, options, fields.output(), self._saved_voices)
