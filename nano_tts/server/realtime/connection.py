"""One client's session: its settings, and its responses in progress."""

import asyncio
import json
from dataclasses import replace
from typing import Any

from fastapi import WebSocket

from nano_tts.errors import InvalidRequest, NanoTTSError, Overloaded
from nano_tts.server.api import Api
from nano_tts.server.caller import COPIES
from nano_tts.server.channel import MAX_OPEN_UTTERANCES, JsonSocket
from nano_tts.server.errors import ClientGone, describe, explain
from nano_tts.server.ledger import Entry
from nano_tts.server.realtime.client_events import (
    TAKES_NO_AUDIO,
    Item,
    ItemCreate,
    Output,
    ResponseCancel,
    ResponseCreate,
    SessionUpdate,
)
from nano_tts.server.realtime.response import Response, new_id, output_fields
from nano_tts.server.schema import check_length
from nano_tts.streaming import SpeechRequest

# Pipecat asks for every sentence of a reply at once. The rest wait here, or a long one would overflow the queue.
RESPONSES_AT_ONCE = 4
# It also cancels them one by one, oldest first. Each must not begin in the moment before its own cancel is read.
_CANCEL_GRACE_SECONDS = 0.05


class Connection(JsonSocket):
    def __init__(self, socket: WebSocket, api: Api) -> None:
        super().__init__(socket, api)
        self._id, self._output = new_id("sess"), Output()
        self._responses: dict[str, Response] = {}  # Those in progress, oldest first.
        self._turns = asyncio.Semaphore(RESPONSES_AT_ONCE)
        self._unspoken = ""  # Of the items that no response has taken yet.

    @property
    def is_busy(self) -> bool:
        return bool(self._responses)

    async def begin(self) -> None:
        await self._send_session("session.created")

    async def handle(self, message: dict[str, Any]) -> None:
        event_id = given[:512] if isinstance(given := message.get("event_id"), str) else None
        try:
            match message.get("type"):
                case "session.update":
                    await self._update(SessionUpdate.parse(message).session.audio.output)
                case "conversation.item.create":
                    await self._add(ItemCreate.parse(message).item)
                case "response.create":
                    await self._create(ResponseCreate.parse(message), event_id)
                case "response.cancel":
                    await self._cancel(ResponseCancel.parse(message).response_id, event_id)
                case str(kind) if kind.startswith("input_audio_buffer."):
                    raise InvalidRequest(TAKES_NO_AUDIO, param="type")
                case _:
                    kinds = "session.update, conversation.item.create, response.create and response.cancel"
                    raise InvalidRequest(f"This server only speaks. Its events are {kinds}.", param="type")
        except ClientGone:
            raise
        except NanoTTSError as error:
            await self.complain(error, event_id=event_id)

    async def complain(self, error: NanoTTSError, **fields: str | None) -> None:
        await self._send_events({"type": "error", "error": describe(error) | fields})

    async def _update(self, changes: Output) -> None:
        """All of it, or on an error none."""
        output = self._output.updated(changes)
        request, _ = self.request(output.options(), 0), output.delivery()
        if output.voice != self._output.voice:
            await self.api.trial(request)
        self._output = output
        await self._send_session("session.updated")

    async def _add(self, item: Item) -> None:
        check_length(sum(len(part.text) for part in item.content), self.api.settings)  # Instructions are echoed too.
        unspoken = _joined(self._unspoken, *item.texts)
        self._check_length(unspoken)
        self._unspoken = unspoken
        names = {"object": "realtime.item", "id": item.id or new_id("item"), "status": "completed"}
        added = item.model_dump() | names
        await self._send_events(*({"type": f"conversation.item.{step}", "item": added} for step in ("added", "done")))

    async def _create(self, event: ResponseCreate, event_id: str | None) -> None:
        asked, items = event.response, event.response.input
        text = self._unspoken if items is None else _joined(*(text for item in items for text in item.texts))
        if not text:
            cure = "Give the text as a message in input, or send conversation.item.create first."
            raise InvalidRequest(
                f"There is nothing to say: instructions are not spoken. {cure}", param="response.input"
            )
        if len(self._responses) >= MAX_OPEN_UTTERANCES:
            raise Overloaded("Too many responses are waiting. Wait for a response.done.")
        self._check_length(text)
        output = self._output.updated(asked.audio.output)
        request, _ = self.request(output.options(), len(text)), output.delivery()
        memory = self.caller.hold("memory_bytes", COPIES * len(json.dumps([text, asked.metadata])))
        response = Response(text, output, asked.metadata, Entry(len(text), id=new_id("resp")), memory)
        if items is None:
            self._unspoken = ""
        await self._send_events(*response.opening())
        self._responses[response.entry.id] = response
        response.task = self.tasks.create_task(self._speak(response, request, event_id))

    async def _speak(self, response: Response, request: SpeechRequest, event_id: str | None) -> None:
        has_to_wait = len(self._responses) > RESPONSES_AT_ONCE
        try:
            async with self._turns:
                if has_to_wait:
                    await asyncio.sleep(_CANCEL_GRACE_SECONDS)
                # One that overlaps an earlier one is played after it, and so must not hold up live speech.
                request = replace(request, realtime=response is next(iter(self._responses.values())))
                async with self.speaking(response.text, request, response.output.delivery(), response.entry) as blocks:
                    async for block in blocks:
                        await self._send_events(response.delta(block))
        except ClientGone:
            raise
        except Exception as error:
            failure = explain(error)
            await self.complain(failure, event_id=event_id)
            await self._end(response, "failed", error=describe(failure))
        else:
            if response.entry.report.truncated:
                await self._end(response, "incomplete", reason="max_output_tokens")
            else:
                await self._end(response, "completed")

    async def _cancel(self, response_id: str | None, event_id: str | None) -> None:
        chosen = [each for key, each in self._responses.items() if response_id in (key, None)]
        if not chosen:  # Clients know this code, since a response can end while its cancel is on the way.
            error = InvalidRequest("No such response is in progress.", param="response_id")
            await self.complain(error, event_id=event_id, code="response_cancel_not_active")
        for response in chosen:
            response.task.cancel()
        for response in chosen:
            await self._end(response, "cancelled", reason="client_cancelled")

    async def _end(self, response: Response, status: str, **details: Any) -> None:
        del self._responses[response.entry.id]
        del response.task  # A cancelled one refers back to it.
        with response.memory:
            await self._send_events(*response.closing(status, **details))

    def _check_length(self, text: str) -> None:
        check_length(len(text) + sum(len(each.text) for each in self._responses.values()), self.api.settings)

    async def _send_session(self, kind: str) -> None:
        names = {"object": "realtime.session", "id": self._id, "type": "realtime", "model": "nano-tts"}
        await self._send_events({"type": kind, "session": names | output_fields(self._output)})

    async def _send_events(self, *events: dict[str, Any]) -> None:
        for event in events:
            await self.send({**event, "event_id": new_id("event")})


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
