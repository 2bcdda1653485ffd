"""`/v1/audio/speech/stream`: the messages that a client sends, and the sentences that they add up to."""

import asyncio
import dataclasses
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect, status

from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.server.access import Access, Role
from nano_tts.server.errors import ClientGone, ShuttingDown, TooLarge, describe, explain
from nano_tts.server.playout import AllSent, Playout, send
from nano_tts.server.routing import parse_object, response_for
from nano_tts.server.schema import Order, SessionFields, check_length, read_options
from nano_tts.server.speaker import Speaker
from nano_tts.stream import AsyncSpeechStream
from nano_tts.text import SentenceSplitter

# Less than this is split in about a millisecond, which is not worth a thread.
_LONG_TEXT_CHARACTERS = 200


def add_routes(router: APIRouter, speaker: Speaker, access: Access) -> None:
    @router.websocket("/v1/audio/speech/stream")
    async def stream_speech(socket: WebSocket) -> None:
        try:
            role = await access.admit(socket)
        except NanoTTSError as error:
            await _refuse(socket, error)
            return
        await socket.accept()
        code = status.WS_1001_GOING_AWAY
        with suppress(ShuttingDown):
            async with speaker.supervisor.watch():
                code = await _Session(socket, speaker, saved_voices=role is Role.OWNER).run()
        with suppress(WebSocketDisconnect, RuntimeError, OSError):  # The client may have left, or stopped reading.
            await asyncio.wait_for(socket.close(code), timeout=1)


async def _refuse(socket: WebSocket, error: NanoTTSError) -> None:
    if "websocket.http.response" in socket.scope.get("extensions", {}):
        await socket.send_denial_response(response_for(error))
    else:  # A server without that extension turns this into a bare 403.
        await socket.close(status.WS_1008_POLICY_VIOLATION)


class _Session:
    def __init__(self, socket: WebSocket, speaker: Speaker, *, saved_voices: bool) -> None:
        self._socket = socket
        self._speaker = speaker
        self._settings = speaker.settings
        self._saved_voices = saved_voices
        self._playout = Playout(socket, speaker)
        self._template: Order | None = None
        self._splitter = SentenceSplitter()
        self._config_deadline = asyncio.get_running_loop().time() + self._settings.config_timeout

    async def run(self) -> int:
        """Serve until the client closes, leaves or times out. Returns the code to close with."""
        code = status.WS_1000_NORMAL_CLOSURE
        try:
            async with asyncio.TaskGroup() as group:
                playing = group.create_task(self._playout.run())
                await self._listen()
                playing.cancel()
        except* AllSent:
            pass
        except* (ClientGone, WebSocketDisconnect):
            code = status.WS_1001_GOING_AWAY
        return code

    async def _listen(self) -> None:
        while (data := await self._receive()) is not None:
            try:
                message = self._parse(data)
                if message.get("type") != "session.close":
                    await self._handle(message)
                elif not self._playout.close_when_sent():  # Otherwise go on listening, for a cancel or a disconnect.
                    return
            except Exception as error:
                await self._complain(explain(error))
        if self._template is None:
            await self._complain(InvalidRequest(f"No session.config came in {self._settings.config_timeout:g} s."))
        else:
            await self._complain(InvalidRequest(f"The session was idle for {self._settings.idle_timeout:g} s."))

    async def _receive(self) -> str | bytes | None:
        """The next message, or None after a timeout. Time spent speaking does not count as idle."""
        loop = asyncio.get_running_loop()
        receiving = asyncio.ensure_future(self._socket.receive())
        heard_at = loop.time()
        try:
            while not receiving.done():
                if self._template is None:
                    deadline = self._config_deadline
                else:
                    deadline = max(heard_at, self._playout.busy_until) + self._settings.idle_timeout
                if deadline <= loop.time():
                    return None
                await asyncio.wait([receiving], timeout=deadline - loop.time())
        finally:
            receiving.cancel()
        message = receiving.result()
        if message["type"] == "websocket.disconnect":
            raise ClientGone
        data: str | bytes = message.get("text") or message.get("bytes") or ""
        return data

    def _parse(self, data: str | bytes) -> dict[str, Any]:
        if len(data) > self._settings.max_body_bytes:
            raise TooLarge("The message is too large. Send a smaller clip, or less text.")
        return parse_object(data, "The message")

    async def _handle(self, message: dict[str, Any]) -> None:
        match message.get("type"), self._template:
            case "session.config", _:
                await self._configure(message)
            case "input.text" | "input.done" | "input.cancel", None:
                raise InvalidRequest("Send session.config first.", param="type")
            case "input.text", Order() as template:
                if not isinstance(text := message.get("text"), str):
                    raise InvalidRequest("input.text needs text, a string.", param="text")
                check_length(self._playout.characters + len(text), self._settings)
                self._playout.write(len(text))
                feed = self._splitter.feed
                is_long = len(text) > _LONG_TEXT_CHARACTERS
                self._say(await asyncio.to_thread(feed, text) if is_long else feed(text), template)
            case "input.done", Order() as template:
                self._playout.check_room()
                self._say(await asyncio.to_thread(self._splitter.finish), template)
                self._playout.end_utterance()
            case "input.cancel", _:
                self._playout.cancel()
                await asyncio.to_thread(self._splitter.finish)
            case _:
                kinds = "session.config, input.text, input.done, input.cancel or session.close"
                raise InvalidRequest(f"Unknown message type. It should be {kinds}.", param="type")

    async def _configure(self, message: dict[str, Any]) -> None:
        if self._playout.is_writing:
            raise InvalidRequest("Send input.done before a new session.config.", param="type")
        fields, options = SessionFields.parse(message), read_options(message, self._settings)
        output = fields.output()
        if options.seed is None and self._template:
            options = options.model_copy(update={"seed": self._template.options.seed})
        # A request with no text checks the voice or clip now, and settles the voice and seed for every sentence.
        async with AsyncSpeechStream(
            lambda: self._speaker.tts.start((), options, saved_voices=self._saved_voices)
        ) as trial:
            options = options.model_copy(update={"seed": trial.seed, "voice": trial.stream.voice})
        self._template = Order("", options, output, self._saved_voices)
        self._splitter = SentenceSplitter(fields.split_granularity)

    def _say(self, sentences: list[str], template: Order) -> None:
        for sentence in sentences:
            self._playout.say(dataclasses.replace(template, text=sentence))

    async def _complain(self, error: NanoTTSError) -> None:
        await send(self._socket, self._speaker, {**describe(error), "type": "error"})
