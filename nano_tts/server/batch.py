"""`POST /v1/audio/speech/batch`: several texts in one request, each with its own result."""

import asyncio
import base64
import json
import secrets
import tempfile
from collections.abc import AsyncGenerator
from contextlib import ExitStack, aclosing
from typing import IO, Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from nano_tts.audio import FORMATS
from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.options import NO_CLIP
from nano_tts.server.access import Role
from nano_tts.server.delivery import whole_allowance
from nano_tts.server.errors import describe
from nano_tts.server.gateway import Gateway, Order
from nano_tts.server.ledger import Entry
from nano_tts.server.openapi import json_body
from nano_tts.server.schema import AudioFields, SpeechFields, growth_allowance, read_options
from nano_tts.server.speech import usage
from nano_tts.server.supervisor import LiveResponse
from nano_tts.stream import SpeechRequest

MAX_HOURS = 1
_BLOCK_BYTES = 3 * 2**18  # A multiple of three, so that the blocks' base64 can be joined.


class BatchFields(AudioFields):
    items: list[Any] = Field(
        min_length=1, max_length=32, description="1 to 32 objects, each with `input` and any of the other fields."
    )


def add_routes(router: APIRouter, gateway: Gateway) -> None:
    @router.post("/v1/audio/speech/batch", openapi_extra=json_body(BatchFields))
    async def create_speech_batch(request: Request) -> Response:
        """Speak several texts. Fields beside `items` are defaults for all, and one item's failure spares the rest.

        Each of `results` has `index` and `status`, and either `audio_data` in base64 and `media_type`, or `error`.
        """
        role = await gateway.access.admit(request)
        blocks = _Batch(gateway, await gateway.read_body(request), saved_voices=role is Role.OWNER).reply()
        async with gateway.supervisor.watch(request.receive):
            first = await anext(blocks)
        return LiveResponse(first, blocks, {"content-type": "application/json"}, gateway.supervisor)


class _Batch:
    def __init__(self, gateway: Gateway, body: dict[str, Any], *, saved_voices: bool) -> None:
        self._gateway = gateway
        self._saved_voices = saved_voices
        self._items = BatchFields.parse(body).items
        texts = [item.get("input") for item in self._items if isinstance(item, dict)]
        self._growth = growth_allowance(sum(len(text) for text in texts if isinstance(text, str)), gateway.settings)
        self._clip = read_options(body, gateway.settings).ref_audio  # Decoded once, for all that use it.
        self._defaults = {name: value for name, value in body.items() if name not in ("ref_audio", "input")}
        self._allowance = whole_allowance(MAX_HOURS)
        # Enough at once to fill the engine's batch, and so few that other clients still find room in its queue.
        self._turns = asyncio.Semaphore(gateway.tts.host.admission.seats)

    async def reply(self) -> AsyncGenerator[bytes, None]:
        """The JSON, none of it before every item has ended. Their audio waits in files, so memory stays flat."""
        with ExitStack() as stack:
            files = [stack.enter_context(tempfile.TemporaryFile()) for _ in self._items]
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self._result(*pair)) for pair in zip(self._items, files, strict=True)]
            succeeded = sum(task.result()["status"] == "success" for task in tasks)
            counts = {"total": len(tasks), "succeeded": succeeded, "failed": len(tasks) - succeeded}
            yield _unclosed({"id": f"batch_{secrets.token_urlsafe(18)}", **counts}) + b', "results": ['
            for index, (task, file) in enumerate(zip(tasks, files, strict=True)):
                yield b", " * bool(index) + _unclosed({"index": index, **task.result()})
                if task.result()["status"] == "success":
                    yield b', "audio_data": "'
                    file.seek(0)
                    while block := await asyncio.to_thread(file.read, _BLOCK_BYTES):
                        yield base64.b64encode(block)
                    yield b'"'
                yield b"}"
            yield b"]}"

    async def _result(self, item: object, file: IO[bytes]) -> dict[str, Any]:
        try:
            order = self._order(item)
            entry = Entry(len(order.text))
            async with self._turns, aclosing(self._gateway.speak(order, entry, self._allowance)) as blocks:
                async for block in blocks:
                    await asyncio.to_thread(file.write, block)
        except NanoTTSError as error:
            return {"status": "error", "error": error.message, "error_details": describe(error)}
        return {
            "status": "success",
            "media_type": FORMATS[order.delivery.format].media_type,
            "sample_rate": order.delivery.sample_rate,
            "channels": order.delivery.channels,
            "seed": entry.seed,
            "truncated": entry.report.truncated,
            "notices": entry.report.notices,
            **entry.timed_words(),
            "usage": usage(order.text, entry),
        }

    def _order(self, item: object) -> Order:
        if not isinstance(item, dict):
            raise InvalidRequest('Each item should be an object, such as {"input": "Hello."}.', param="items")
        own = {name: value for name, value in item.items() if value is not None}
        # A part that was chosen from one recording means nothing for another, or for a named voice.
        has_other_voice = bool(self._clip) if own.get("ref_audio") else "voice" in own
        defaults = self._defaults | NO_CLIP if has_other_voice else self._defaults
        body, settings = defaults | own | {"stream": False}, self._gateway.settings
        fields, options = SpeechFields.parse(body), read_options(body, settings)
        if self._clip and not options.ref_audio and "voice" not in own:
            options = options.model_copy(update={"ref_audio": self._clip})
        request = SpeechRequest(options, realtime=False, saved_voices=self._saved_voices, growth=self._growth)
        return Order(fields.input, request, fields.delivery(settings), fields.is_openai(settings))


def _unclosed(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields).encode().removesuffix(b"}")
