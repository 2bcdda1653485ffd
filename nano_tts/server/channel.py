"""A connection that stays open for messages both ways. Every protocol on one has the same limits and timeouts."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any, Generic, TypeVar

from fastapi import WebSocket, WebSocketDisconnect, status
from starlette.websockets import WebSocketState

from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.options import SpeechOptions
from nano_tts.server.api import Api
from nano_tts.server.caller import Caller, caller_of
from nano_tts.server.delivery import Delivery
from nano_tts.server.errors import ClientGone, ShuttingDown, TooLarge, explain
from nano_tts.server.ledger import Entry
from nano_tts.server.routing import parse_object
from nano_tts.server.temp_files import TempFile
from nano_tts.streaming import SpeechRequest

MAX_OPEN_UTTERANCES = 256
_Message = TypeVar("_Message")


class Finished(Exception):
    """Raise it, from a handler or from one of a channel's `tasks`, to close the channel in good order."""


class Channel(ABC, Generic[_Message]):
    """Takes messages one at a time. One that cannot be followed gets a complaint, and a silent client is timed out.

    Attributes:
        tasks: For work that goes on between messages. It is cancelled when the channel ends.
    """

    def __init__(self, api: Api, caller: Caller) -> None:
        self.api, self.caller, self.tasks = api, caller, asyncio.TaskGroup()
        self._loop = asyncio.get_running_loop()
        self._connected_at = self._active_at = self._loop.time()

    @property
    @abstractmethod
    def is_busy(self) -> bool:
        """Whether the client is waiting for us, and so is not idle."""

    @property
    def awaited(self) -> str | None:
        """The message that the client must begin with, until it has."""
        return None

    async def begin(self) -> None:
        """It is called before the first message is read."""

    @abstractmethod
    async def read(self) -> _Message:
        """The next message, or `ClientGone`."""

    @abstractmethod
    async def take(self, message: _Message) -> None: ...

    @abstractmethod
    async def complain(self, error: NanoTTSError) -> None: ...

    async def run(self) -> bool:
        """Until it is `Finished`, which gives True, or the client leaves, or the server stops."""
        is_finished = False
        try:
            async with self.api.watch(), self.tasks:
                await self.begin()
                while True:
                    await self._take_next()
        except* Finished:
            is_finished = True
        except* (ClientGone, ShuttingDown):
            pass
        return is_finished

    def request(self, options: SpeechOptions, characters: int) -> SpeechRequest:
        """For a listener, and a text of this length, which is refused if that is over the limit."""
        return replace(self.api.speech_request(options, characters, owner=self.caller.is_owner), realtime=True)

    def speaking(
        self, text: str | AsyncIterator[str], request: SpeechRequest, delivery: Delivery, entry: Entry
    ) -> aclosing[AsyncGenerator[bytes, None]]:
        """Gives the blocks of `Api.audio`, and cancels the work when it is left."""
        file = TempFile(self.api.temp_folder, self.caller.hold("disk_bytes"))
        return aclosing(self.api.audio(text, request, delivery, entry, file))

    def mark_active(self) -> None:
        """Call it after sending. Idle time counts from now."""
        self._active_at = self._loop.time()

    async def _take_next(self) -> None:
        """A message can hold a clip, so nothing of it outlives this call."""
        try:
            await self.take(await self._read_unless_idle())
        except (Finished, ClientGone):
            raise
        except Exception as error:
            await self.complain(explain(error))

    async def _read_unless_idle(self) -> _Message:
        reading = asyncio.ensure_future(self.read())
        self.mark_active()
        try:
            while not reading.done():
                if self.is_busy:
                    self.mark_active()
                seconds = self.api.settings.silence_seconds(is_configured=not self.awaited)
                left = (self._connected_at if self.awaited else self._active_at) + seconds - self._loop.time()
                if left <= 0:
                    reason = f"No {self.awaited} came in" if self.awaited else "The session was idle for"
                    await self.complain(InvalidRequest(f"{reason} {seconds:g} s."))
                    raise Finished
                await asyncio.wait([reading], timeout=left)
            return reading.result()
        finally:
            reading.cancel()
            del reading  # Its error's traceback holds this frame, and a cycle would keep the channel's clips.


class JsonSocket(Channel[str | bytes]):
    """A WebSocket whose client sends JSON objects. A route makes one, and awaits `serve`."""

    def __init__(self, socket: WebSocket, api: Api) -> None:
        super().__init__(api, caller_of(socket))
        self.socket = socket

    @abstractmethod
    async def handle(self, message: dict[str, Any]) -> None: ...

    async def serve(self, subprotocol: str | None = None) -> None:
        """Run until the end. `subprotocol` is agreed to if the client offers it."""
        socket = self.socket
        await socket.accept(subprotocol if subprotocol in socket.scope.get("subprotocols", ()) else None)
        code = status.WS_1000_NORMAL_CLOSURE if await self.run() else status.WS_1001_GOING_AWAY
        with suppress(WebSocketDisconnect, RuntimeError, OSError):  # The client may have left, or stopped reading.
            await asyncio.wait_for(socket.close(code), timeout=1)

    async def read(self) -> str | bytes:
        message = await self.socket.receive()
        if message["type"] == "websocket.disconnect":
            raise ClientGone
        data: str | bytes = message.get("text") or message.get("bytes") or ""
        return data

    async def take(self, message: str | bytes) -> None:
        if len(message) > self.api.settings.max_body_bytes:
            raise TooLarge("The message is too large. Send a smaller clip, or less text.")
        self.caller.count_values(message)
        await self.handle(parse_object(message, "The message"))

    async def send(self, message: bytes | dict[str, Any]) -> None:
        """Send audio or an event, or raise `ClientGone`."""
        socket = self.socket
        if WebSocketState.DISCONNECTED in (socket.client_state, socket.application_state):
            raise ClientGone
        try:
            await (socket.send_bytes(message) if isinstance(message, bytes) else socket.send_text(json.dumps(message)))
        except (OSError, WebSocketDisconnect):
            raise ClientGone from None
        self.mark_active()
