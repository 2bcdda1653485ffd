"""`/v1/audio/speech/stream`: the messages that a client sends, and the utterances that they add up to."""

import asyncio
import json
from collections import deque
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect, status
from starlette.websockets import WebSocketState

from nano_tts.engines.segment import PreparedVoice
from nano_tts.errors import InvalidRequest, NanoTTSError, Overloaded
from nano_tts.server.access import Role
from nano_tts.server.errors import ClientGone, ShuttingDown, TooLarge, describe, explain
from nano_tts.server.gateway import Gateway
from nano_tts.server.routing import parse_object, response_for
from nano_tts.server.schema import SessionFields, check_length, read_options
from nano_tts.server.utterance import SocketConfig, Utterance
from nano_tts.stream import AsyncReader, SpeechRequest

MAX_OPEN_UTTERANCES = 256
# For the excerpts of all sockets' clips together. One of 10 s takes 4 MB.
MAX_KEPT_VOICE_BYTES = 256 * 2**20


def add_routes(router: APIRouter, gateway: Gateway) -> None:
    connections: set[_Connection] = set()

    @router.websocket("/v1/audio/speech/stream")
    async def stream_speech(socket: WebSocket) -> None:
        try:
            role = await gateway.access.admit(socket)
            if len(connections) >= (limit := gateway.settings.max_sockets):
                raise Overloaded(f"{limit} WebSockets are open already. Close one, or raise --max-sockets.")
        except NanoTTSError as error:
            await _refuse(socket, error)
            return
        connection = _Connection(socket, gateway, connections, saved_voices=role is Role.OWNER)
        code = status.WS_1001_GOING_AWAY
        connections.add(connection)
        try:
            await socket.accept()
            with suppress(ShuttingDown):
                async with gateway.supervisor.watch():
                    code = await connection.run()
        finally:
            connections.remove(connection)
        with suppress(WebSocketDisconnect, RuntimeError, OSError):  # The client may have left, or stopped reading.
            await asyncio.wait_for(socket.close(code), timeout=1)


async def _refuse(socket: WebSocket, error: NanoTTSError) -> None:
    if "websocket.http.response" in socket.scope.get("extensions", {}):
        await socket.send_denial_response(response_for(error))
    else:  # A server without that extension turns this into a bare 403.
        await socket.close(status.WS_1008_POLICY_VIOLATION)


class _Finished(Exception):
    """The client has asked to close and has been sent all that it is due, or it has timed out."""


class _Connection:
    def __init__(self, socket: WebSocket, gateway: Gateway, peers: "set[_Connection]", *, saved_voices: bool) -> None:
        self._socket = socket
        self._gateway = gateway
        self._settings = gateway.settings
        self._peers = peers
        self._saved_voices = saved_voices
        self._config: SocketConfig | None = None
        self._open: deque[Utterance] = deque()  # Those whose session.done is still to be sent.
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
            self._config, self._open = None, deque()
        return code

    async def _speak(self) -> None:
        while True:
            while not self._open:
                self._opened.clear()
                await self._opened.wait()
            done = await self._open[0].speak()
            await self._send(done)
            if self._open.popleft().index == self._closes_after:
                raise _Finished

    async def _take_message(self) -> None:
        """A message can hold a clip, so nothing of it outlives this call."""
        data = await self._receive()
        try:
            if len(data) > self._settings.max_body_bytes:
                raise TooLarge("The message is too large. Send a smaller clip, or less text.")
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
                if any(utterance.is_busy for utterance in self._open):
                    self._active_at = loop.time()
                seconds = settings.idle_timeout if self._config else settings.config_timeout
                deadline = (self._active_at if self._config else self._connected_at) + seconds
                if deadline <= loop.time():
                    reason = "The session was idle for" if self._config else "No session.config came in"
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
        match message.get("type"), self._config:
            case "session.config", _:
                await self._configure(message)
            case "session.close", _:
                ended = [utterance.index for utterance in self._open if utterance.is_ended]
                if not ended:
                    raise _Finished
                # Go on listening, for a cancel or a disconnect.
                self._closes_after = ended[-1] if self._closes_after is None else self._closes_after
            case "input.text" | "input.done" | "input.cancel", None:
                raise InvalidRequest("Send session.config first.", param="type")
            case "input.text", SocketConfig() as config:
                if not isinstance(text := message.get("text"), str):
                    raise InvalidRequest("input.text needs text, a string.", param="text")
                check_length(sum(utterance.characters for utterance in self._open) + len(text), self._settings)
                self._being_written(config).write(text)
            case "input.done", SocketConfig() as config:
                self._being_written(config).end()
            case "input.cancel", _:
                for utterance in self._open:
                    utterance.cancel()
            case _:
                kinds = "session.config, input.text, input.done, input.cancel or session.close"
                raise InvalidRequest(f"Unknown message type. It should be {kinds}.", param="type")

    def _being_written(self, config: SocketConfig) -> Utterance:
        if not self._open or self._open[-1].is_ended:
            if len(self._open) >= MAX_OPEN_UTTERANCES:
                raise Overloaded("Too many utterances are waiting. Wait for a session.done.")
            self._open.append(Utterance(self._count, config, self._gateway, self._send))
            self._count += 1
            self._opened.set()
        return self._open[-1]

    async def _configure(self, message: dict[str, Any]) -> None:
        if self._open and not self._open[-1].is_ended:
            raise InvalidRequest("Send input.done before a new session.config.", param="type")
        fields, options = SessionFields.parse(message), read_options(message, self._settings)
        delivery = fields.delivery(self._settings)
        if options.word_timestamps and not (delivery.streamed and delivery.format == "pcm"):
            cure = "word_timestamps needs stream_audio to be true, and response_format to be pcm."
            raise InvalidRequest(cure, param="word_timestamps")
        request = SpeechRequest(
            options,
            saved_voices=self._saved_voices,
            granularity=fields.split_granularity,
            drawn_seed=self._config.request.drawn_seed if self._config else None,
            channels=delivery.channels,
        )
        # An utterance with no text checks the voice or clip now, and settles it and the seed for every sentence.
        async with AsyncReader(self._gateway.tts.host, request, ()) as trial:
            request = trial.stream.script.settled(request)
        self._check_room_for(request.voice)
        self._config = SocketConfig(request, fields, delivery)

    def _check_room_for(self, voice: PreparedVoice | None) -> None:
        configs = [peer._config for peer in self._peers if peer is not self]
        configs += (utterance.config for peer in self._peers for utterance in peer._open)
        kept = [each for each in (voice, *(config and config.request.voice for config in configs)) if each]
        # Sockets with the same voice share its excerpt.
        sizes = {id(each.reference or each): each.nbytes for each in kept}
        if voice and not voice.name and sum(sizes.values()) > MAX_KEPT_VOICE_BYTES:
            message = "The open WebSockets hold all the clips that there is room for. Use a named voice, or try later."
            raise Overloaded(message, param="ref_audio")

    async def _complain(self, error: NanoTTSError) -> None:
        await self._send({**describe(error), "type": "error"})

    async def _send(self, message: bytes | dict[str, Any]) -> None:
        """Send audio or an event, or raise `ClientGone`."""
        socket = self._socket
        if WebSocketState.DISCONNECTED in (socket.client_state, socket.application_state):
            raise ClientGone
        async with self._gateway.supervisor.sending():
            await (socket.send_bytes(message) if isinstance(message, bytes) else socket.send_text(json.dumps(message)))
        self._active_at = asyncio.get_running_loop().time()
