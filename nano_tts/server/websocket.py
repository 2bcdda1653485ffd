"""`/v1/audio/speech/stream`: the messages that a client sends, and the utterances that they add up to."""

import asyncio
import json
from collections import deque
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect, status
from starlette.websockets import WebSocketState

from nano_tts.engines.piece import PreparedVoice
from nano_tts.errors import InvalidRequest, NanoTTSError, Overloaded
from nano_tts.server.account import Hold
from nano_tts.server.api import Api
from nano_tts.server.caller import caller_of
from nano_tts.server.errors import ClientGone, ShuttingDown, TooLarge, describe, explain
from nano_tts.server.routing import parse_object, refuse_socket
from nano_tts.server.schema import SessionFields, check_length, read_options
from nano_tts.server.utterance import SocketConfig, Utterance
from nano_tts.streaming import AsyncSpeechStream, SpeechRequest

MAX_OPEN_UTTERANCES = 256


def add_routes(router: APIRouter, api: Api) -> None:
    groups = {owner: _Peers(api.account.hold("memory_bytes", owner=owner)) for owner in (False, True)}

    @router.websocket("/v1/audio/speech/stream")
    async def stream_speech(socket: WebSocket) -> None:
        try:
            owner = await api.admit(socket)
        except NanoTTSError as error:
            await refuse_socket(socket, error)
            return
        peers = groups[owner]
        connection = _Connection(socket, api, peers, is_visitor=not owner)
        code = status.WS_1001_GOING_AWAY
        peers.connections.add(connection)
        try:
            await socket.accept()
            with suppress(ShuttingDown):
                async with api.watch():
                    code = await connection.run()
        finally:
            peers.connections.remove(connection)
            peers.count_clips()
        with suppress(WebSocketDisconnect, RuntimeError, OSError):  # The client may have left, or stopped reading.
            await asyncio.wait_for(socket.close(code), timeout=1)


class _Peers:
    """The owner's sockets, or the visitors'. Those with the same clip share its excerpt, so it is counted once."""

    def __init__(self, memory: Hold) -> None:
        self.connections: set[_Connection] = set()
        self._memory = memory

    def count_clips(self, changed: "_Connection | None" = None, voice: PreparedVoice | None = None) -> None:
        """Raises `Overloaded` if there is no room for `changed` to take up `voice`."""
        configs = [peer.config for peer in self.connections if peer is not changed]
        configs += (utterance.config for peer in self.connections for utterance in peer.open)
        voices = (voice, *(config and config.request.voice for config in configs))
        sizes = {id(each.reference or each): each.nbytes for each in voices if each and not each.name}
        try:
            self._memory.resize(sum(sizes.values()), force=not voice or bool(voice.name))
        except NanoTTSError:
            cure = "There is no room for another clip. Use a named voice, or try later."
            raise Overloaded(cure, param="ref_audio") from None


class _Finished(Exception):
    """The client has asked to close and has been sent all that it is due, or it has timed out."""


class _Connection:
    def __init__(self, socket: WebSocket, api: Api, peers: _Peers, *, is_visitor: bool) -> None:
        self._socket = socket
        self._api = api
        self._settings = api.settings
        self._peers = peers
        self._is_visitor = is_visitor
        self.config: SocketConfig | None = None
        self.open: deque[Utterance] = deque()  # Those whose session.done is still to be sent.
        self._opened = asyncio.Event()
        self._count = 0
        self._closes_after: int | None = None
        self._connected_at = self._active_at = asyncio.get_running_loop().time()

    async def run(self) -> int:
        """Serve until the client closes, leaves or times out. Returns the code to close with."""
        code = status.WS_1000_NORMAL_CLOSURE
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._speak())
                while True:
                    await self._take_message()
        except* _Finished:
            pass
        except* ClientGone:
            code = status.WS_1001_GOING_AWAY
        finally:
            self.config, self.open = None, deque()
        return code

    async def _speak(self) -> None:
        while True:
            while not self.open:
                self._opened.clear()
                await self._opened.wait()
            done = await self.open[0].speak()
            await self._send(done)
            if self.open.popleft().index == self._closes_after:
                raise _Finished

    async def _take_message(self) -> None:
        """A message can hold a clip, so nothing of it outlives this call."""
        data = await self._receive()
        try:
            if len(data) > self._settings.max_body_bytes:
                raise TooLarge("The message is too large. Send a smaller clip, or less text.")
            caller_of(self._socket).count_values(data)
            await self._handle(parse_object(data, "The message"))
        except _Finished:
            raise
        except Exception as error:
            await self._complain(explain(error))

    async def _receive(self) -> str | bytes:
        """The next message. Time spent speaking does not count as idle."""
        loop, settings = asyncio.get_running_loop(), self._settings
        receiving = asyncio.ensure_future(self._socket.receive())
        self._active_at = loop.time()
        try:
            while not receiving.done():
                if any(utterance.is_busy for utterance in self.open):
                    self._active_at = loop.time()
                seconds = settings.silence_seconds(is_configured=bool(self.config))
                deadline = (self._active_at if self.config else self._connected_at) + seconds
                if deadline <= loop.time():
                    reason = "The session was idle for" if self.config else "No session.config came in"
                    await self._complain(InvalidRequest(f"{reason} {seconds:g} s."))
                    raise _Finished
                await asyncio.wait([receiving], timeout=deadline - loop.time())
        finally:
            receiving.cancel()
        message = receiving.result()
        if message["type"] == "websocket.disconnect":
            raise ClientGone
        data: str | bytes = message.get("text") or message.get("bytes") or ""
        return data

    async def _handle(self, message: dict[str, Any]) -> None:
        match message.get("type"), self.config:
            case "session.config", _:
                await self._configure(message)
            case "session.close", _:
                ended = [utterance.index for utterance in self.open if utterance.is_ended]
                if not ended:
                    raise _Finished
                # Go on listening, for a cancel or a disconnect.
                self._closes_after = ended[-1] if self._closes_after is None else self._closes_after
            case "input.text" | "input.done" | "input.cancel", None:
                raise InvalidRequest("Send session.config first.", param="type")
            case "input.text", SocketConfig() as config:
                if not isinstance(text := message.get("text"), str):
                    raise InvalidRequest("input.text needs text, a string.", param="text")
                check_length(sum(utterance.characters for utterance in self.open) + len(text), self._settings)
                self._being_written(config).write(text)
            case "input.done", SocketConfig() as config:
                self._being_written(config).end()
            case "input.cancel", _:
                for utterance in self.open:
                    utterance.cancel()
            case _:
                kinds = "session.config, input.text, input.done, input.cancel or session.close"
                raise InvalidRequest(f"Unknown message type. It should be {kinds}.", param="type")

    def _being_written(self, config: SocketConfig) -> Utterance:
        if not self.open or self.open[-1].is_ended:
            if len(self.open) >= MAX_OPEN_UTTERANCES:
                raise Overloaded("Too many utterances are waiting. Wait for a session.done.")
            temp_file = partial(self._api.temp_file, self._socket)
            self.open.append(Utterance(self._count, config, self._api, self._send, temp_file))
            self._count += 1
            self._opened.set()
        return self.open[-1]

    async def _configure(self, message: dict[str, Any]) -> None:
        if self.open and not self.open[-1].is_ended:
            raise InvalidRequest("Send input.done before a new session.config.", param="type")
        fields, options = SessionFields.parse(message), read_options(message, self._settings)
        delivery = fields.delivery()
        if options.word_timestamps and not (delivery.streamed and delivery.format == "pcm"):
            cure = "word_timestamps needs stream_audio to be true, and response_format to be pcm."
            raise InvalidRequest(cure, param="word_timestamps")
        request = SpeechRequest(
            options,
            is_visitor=self._is_visitor,
            granularity=fields.split_granularity,
            drawn_seed=self.config.request.drawn_seed if self.config else None,
            channels=delivery.channels,
        )
        # An utterance with no text checks the voice or clip now, and settles it and the seed for every sentence.
        async with AsyncSpeechStream(self._api.tts.pipeline, request, ()) as trial:
            request = trial.script.settled(request)
        self._peers.count_clips(self, request.voice)
        self.config = SocketConfig(request, fields, delivery)

    async def _complain(self, error: NanoTTSError) -> None:
        await self._send({**describe(error), "type": "error"})

    async def _send(self, message: bytes | dict[str, Any]) -> None:
        """Send audio or an event, or raise `ClientGone`."""
        socket = self._socket
        if WebSocketState.DISCONNECTED in (socket.client_state, socket.application_state):
            raise ClientGone
        try:
            await (socket.send_bytes(message) if isinstance(message, bytes) else socket.send_text(json.dumps(message)))
        except (OSError, WebSocketDisconnect):
            raise ClientGone from None
        self._active_at = asyncio.get_running_loop().time()
