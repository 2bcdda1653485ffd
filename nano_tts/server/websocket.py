"""`/v1/audio/speech/stream`: the messages that a client sends, and the utterances that they add up to."""

import asyncio
from collections import deque
from functools import partial
from typing import Any

from fastapi import APIRouter, WebSocket

from nano_tts.engines.piece import PreparedVoice
from nano_tts.errors import InvalidRequest, NanoTTSError, Overloaded
from nano_tts.server.account import Hold
from nano_tts.server.api import Api
from nano_tts.server.caller import caller_of
from nano_tts.server.channel import MAX_OPEN_UTTERANCES, Finished, JsonSocket
from nano_tts.server.errors import describe
from nano_tts.server.schema import CancelFields, SessionFields, check_length, read_options
from nano_tts.server.utterance import Sent, SocketConfig, Utterance
from nano_tts.streaming import SpeechRequest


def add_routes(router: APIRouter, api: Api) -> None:
    groups = {owner: _Peers(api.account.hold("memory_bytes", owner=owner)) for owner in (False, True)}

    @router.websocket("/v1/audio/speech/stream")
    async def stream_speech(socket: WebSocket) -> None:
        peers = groups[caller_of(socket).is_owner]
        peers.connections.add(connection := _Connection(socket, api, peers))
        try:
            await connection.serve()
        finally:
            connection.config, connection.open = None, deque()
            peers.connections.remove(connection)
            peers.count_clips()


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


class _Connection(JsonSocket):
    def __init__(self, socket: WebSocket, api: Api, peers: _Peers) -> None:
        super().__init__(socket, api)
        self._settings = api.settings
        self._peers = peers
        self.config: SocketConfig | None = None
        self.open: deque[Utterance] = deque()  # Those whose session.done is still to be sent.
        self._sent: deque[Sent] = deque(maxlen=MAX_OPEN_UTTERANCES)  # The latest of those before them.
        self._opened = asyncio.Event()
        self._count = 0
        self._closes_after: int | None = None

    @property
    def is_busy(self) -> bool:
        return any(utterance.is_busy for utterance in self.open)

    @property
    def awaited(self) -> str | None:
        return None if self.config else "session.config"

    async def begin(self) -> None:
        self.tasks.create_task(self._speak())

    async def _speak(self) -> None:
        while True:
            while not self.open:
                self._opened.clear()
                await self._opened.wait()
            await (utterance := self.open[0]).speak()
            self._remember(utterance.sent)
            await self.send(
                await utterance.sent.done(is_cancelled=utterance.is_cancelled, played_ms=utterance.played_ms)
            )
            utterance.is_answered.set()
            if self.open.popleft().index == self._closes_after:
                raise Finished
            del utterance  # Its clip is no longer counted.

    def _remember(self, sent: Sent) -> None:
        self._sent.append(sent)
        while sum(each.characters for each in self._sent) > self._settings.max_characters:
            self._sent.popleft()

    async def handle(self, message: dict[str, Any]) -> None:
        match message.get("type"), self.config:
            case "session.config", _:
                await self._configure(message)
            case "session.close", _:
                ended = [utterance.index for utterance in self.open if utterance.is_ended]
                if not ended:
                    raise Finished
                # Go on listening, for a cancel or a disconnect.
                self._closes_after = ended[-1] if self._closes_after is None else self._closes_after
            case "input.text" | "input.flush" | "input.done" | "input.cancel", None:
                raise InvalidRequest("Send session.config first.", param="type")
            case "input.text", SocketConfig() as config:
                if not isinstance(text := message.get("text"), str):
                    raise InvalidRequest("input.text needs text, a string.", param="text")
                check_length(sum(utterance.characters for utterance in self.open) + len(text), self._settings)
                self._being_written(config).write(text)
            case "input.flush", _:
                if self.open and not self.open[-1].is_ended:
                    self.open[-1].flush()
            case "input.done", SocketConfig() as config:
                self._being_written(config).end()
            case "input.cancel", _:
                await self._cancel(message)
            case _:
                kinds = "session.config, input.text, input.flush, input.done, input.cancel or session.close"
                raise InvalidRequest(f"Unknown message type. It should be {kinds}.", param="type")

    async def _cancel(self, message: dict[str, Any]) -> None:
        """The speech stops even if the message's fields are wrong."""
        for utterance in self.open:
            utterance.cancel()
        fields = CancelFields.parse(message)
        if fields.played_ms is None:
            return
        if (index := fields.utterance_index) is None:
            index = self.open[0].index if self.open else self._count - 1
        playing = next((each for each in self.open if each.index == index), None)
        sent = next((each for each in self._sent if each.index == index), None)
        if playing and not sent and playing.played_ms is None:
            playing.played_ms = fields.played_ms
        elif sent := playing.sent if playing else sent:
            if playing:  # Its own session.done comes first.
                await playing.is_answered.wait()
            await self.send(await sent.done(is_cancelled=True, played_ms=fields.played_ms))
        else:
            cure = "There is no such utterance to tell what was heard of. Name one of the latest in utterance_index."
            raise InvalidRequest(cure, param="utterance_index")

    def _being_written(self, config: SocketConfig) -> Utterance:
        if not self.open or self.open[-1].is_ended:
            if len(self.open) >= MAX_OPEN_UTTERANCES:
                raise Overloaded("Too many utterances are waiting. Wait for a session.done.")
            temp_file = partial(self.api.temp_file, self.socket)
            self.open.append(Utterance(self._count, config, self.api, self.send, temp_file))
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
            is_visitor=not self.caller.is_owner,
            granularity=fields.split_granularity,
            padding_seconds=(fields.lead_in_ms / 1000, fields.trailing_ms / 1000),
            drawn_seed=self.config.request.drawn_seed if self.config else None,
            channels=delivery.channels,
        )
        # This checks the voice or clip now, and settles it and the seed for every sentence.
        request = (await self.api.trial(request)).settled(request)
        self._peers.count_clips(self, request.voice)
        self.config = SocketConfig(request, fields, delivery)

    async def complain(self, error: NanoTTSError) -> None:
        await self.send({**describe(error), "type": "error"})
