"""`POST /v1/audio/speech/batch`: several texts in one request, each with its own result."""

import asyncio
import base64
import json
import secrets
from collections.abc import AsyncGenerator
from contextlib import ExitStack, aclosing
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from nano_tts.audio import FORMATS
from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.options import NO_CLIP
from nano_tts.server.api import Api, LiveResponse
from nano_tts.server.caller import is_owner
from nano_tts.server.delivery import whole_allowance
from nano_tts.server.errors import describe
from nano_tts.server.ledger import Entry
from nano_tts.server.openapi import json_body
from nano_tts.server.schema import AudioFields, SpeechFields, growth_allowance, read_options
from nano_tts.server.speech import usage
from nano_tts.server.temp_files import TempFile
from nano_tts.streaming import SpeechRequest

MAX_HOURS = 1


class BatchFields(AudioFields):
    items: list[Any] = Field(
        min_length=1, max_length=32, description="1 to 32 objects, each with `input` and any of the other fields."
    )


def add_routes(router: APIRouter, api: Api) -> None:
    @router.post("/v1/audio/speech/batch", openapi_extra=json_body(BatchFields))
    async def create_speech_batch(request: Request) -> Response:
        """Speak several texts. Fields beside `items` are defaults for all, and one item's failure spares the rest.

        Each of `results` has `index` and `status`, and either `audio_data` in base64 and `media_type`, or `error`.
        """
        blocks = _Batch(api, await api.read_body(request), is_visitor=not is_owner(request)).reply(request)
        async with api.watch(request.receive):
            first = await anext(blocks)
        return LiveResponse(first, blocks, {"content-type": "application/json"}, api)


class _Batch:
    def __init__(self, api: Api, body: dict[str, Any], *, is_visitor: bool) -> None:
        self._api = api
        self._is_visitor = is_visitor
        self._fields = BatchFields.parse(body)
        self._items = self._fields.items
        texts = [item.get("input") for item in self._items if isinstance(item, dict)]
        self._growth = growth_allowance(sum(len(text) for text in texts if isinstance(text, str)), api.settings)
        self._clip = read_options(body, api.settings).ref_audio  # Decoded once, for all that use it.
        self._defaults = {name: value for name, value in body.items() if name not in ("ref_audio", "input")}
        self._allowance = whole_allowance(MAX_HOURS)
        # Enough at once to fill the engine's batch, and so few that other clients still find room in its queue.
        self._turns = asyncio.Semaphore(api.tts.host.admission.max_streams)

    async def reply(self, request: Request) -> AsyncGenerator[bytes, None]:
        """The JSON, none of it before every item has ended. Their audio waits in files, so memory stays flat."""
        with ExitStack() as stack:
            files = [stack.enter_context(self._api.temp_file(request)) for _ in self._items]
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self._result(*pair)) for pair in zip(self._items, files, strict=True)]
            succeeded = sum(task.result()["status"] == "success" for task in tasks)
            counts = {"total": len(tasks), "succeeded": succeeded, "failed": len(tasks) - succeeded}
            yield _unclosed({"id": f"batch_{secrets.token_urlsafe(18)}", **counts}) + b', "results": ['
            for index, (task, file) in enumerate(zip(tasks, files, strict=True)):
                yield b", " * bool(index) + _unclosed({"index": index, **task.result()})
                if task.result()["status"] == "success":
                    yield b', "audio_data": "'
                    async with aclosing(file.blocks()) as blocks:
                        async for block in blocks:
                            yield base64.b64encode(block)
                    yield b'"'
                yield b"}"
            yield b"]}"

    async def _result(self, item: object, file: TempFile) -> dict[str, Any]:
        try:
            fields, request = self._parse(item)
            delivery, entry = replace(fields.delivery(), streamed=False), Entry(len(fields.input))
            entry.report.notices += fields.notices
            async with self._turns:
                await self._api.record(fields.input, request, delivery, entry, file, self._allowance)
        except NanoTTSError as error:
            return {"status": "error", "error": error.message, "error_details": describe(error)}
        return {
            "status": "success",
            "media_type": FORMATS[delivery.format].media_type,
            "sample_rate": delivery.sample_rate,
            "channels": delivery.channels,
            "seed": entry.seed,
            "truncated": entry.report.truncated,
            "notices": entry.report.notices,
            **entry.timed_words(),
            "usage": usage(fields.input, entry),
        }

    def _parse(self, item: object) -> tuple[SpeechFields, SpeechRequest]:
        if not isinstance(item, dict):
            raise InvalidRequest('Each item should be an object, such as {"input": "Hello."}.', param="items")
        own = {name: value for name, value in item.items() if value is not None}
        # A part that was chosen from one recording means nothing for another, or for a named voice.
        has_other_voice = bool(self._clip) if own.get("ref_audio") else "voice" in own
        defaults = self._defaults | NO_CLIP if has_other_voice else self._defaults
        body, settings = defaults | own, self._api.settings
        fields, options = SpeechFields.parse(body), read_options(body, settings)
        if self._clip and not options.ref_audio and "voice" not in own:
            options = options.model_copy(update={"ref_audio": self._clip})
        request = SpeechRequest(options, realtime=False, is_visitor=self._is_visitor, growth=self._growth)
        fields.clip_count = fields.clip_count or self._fields.clip_count
        # An item is never streamed, so what it says of streaming must not make pcm its default.
        fields.stream, fields.stream_format = fields.stream and False, None
        return fields, request


def _unclosed(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields).encode().removesuffix(b"}")
