"""One client's events, and the speech that answers them."""

import asyncio
import logging
from collections.abc import AsyncIterator
from dataclasses import replace

from pydantic import Field
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event
from wyoming.ping import Pong
from wyoming.tts import SynthesizeStopped

from nano_tts.audio import SAMPLE_RATE
from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.options import Fields, SpeechOptions
from nano_tts.server.api import Api
from nano_tts.server.caller import Caller
from nano_tts.server.channel import Channel, Finished
from nano_tts.server.delivery import Delivery
from nano_tts.server.errors import ClientGone, describe, explain
from nano_tts.server.ledger import Entry
from nano_tts.server.schema import check_length
from nano_tts.server.wyoming.event_socket import EventSocket
from nano_tts.server.wyoming.voices import info, offered
from nano_tts.streaming import SpeechRequest

log = logging.getLogger(__name__)

_DELIVERY = Delivery("pcm", SAMPLE_RATE, 1, streamed=True, may_be_silent=True)
_LAYOUT = (SAMPLE_RATE, 2, 1)  # The rate, the bytes in a sample, and the channels.


class _Text(Fields):
    text: str


class _Voice(Fields):
    voice: dict[str, str | None] = Field(default_factory=dict)


class _Ping(Fields):
    text: str | None = Field(None, max_length=1000)


class Connection(Channel[Event]):
    """It speaks one text at a time. Home Assistant ignores an error and goes on waiting, so any error closes it."""

    def __init__(self, socket: EventSocket, api: Api, caller: Caller) -> None:
        super().__init__(api, caller)
        self._socket = socket
        self._speech: asyncio.Task[None] | None = None
        self._streamed: _StreamedText | None = None  # From synthesize-start until synthesize-stop.

    @property
    def is_busy(self) -> bool:
        return bool(self._speech and not self._speech.done() and not self._streamed)

    async def begin(self) -> None:
        try:
            self.caller.hold_socket()
        except NanoTTSError as error:
            await self.complain(error)

    async def read(self) -> Event:
        return await self._socket.read()

    async def take(self, message: Event) -> None:
        """The protocol has a server ignore the events that it does not know."""
        data = message.data
        match message.type, self._streamed:
            case "describe", _:
                await self._send((await info(self.api, owner=self.caller.is_owner)).event())
            case "ping", _:
                await self._send(Pong(_Ping.parse(data).text).event())
            case "synthesize", None:  # Within a stream it repeats the whole text, for servers that cannot stream.
                text = _Text.parse(data).text
                self._start(text, await self._request(data, len(text)), Entry(len(text)))
            case "synthesize-start", None:
                self._streamed = streamed = _StreamedText(await self._request(data, 0), self.api)
                self._start(streamed.parts(), streamed.request, streamed.entry)
            case "synthesize-chunk", _StreamedText() as streamed:
                streamed.write(_Text.parse(data).text)
            case "synthesize-stop", _StreamedText() as streamed:
                streamed.end()
                self._streamed = None
            case "synthesize-start" | "synthesize-chunk" | "synthesize-stop", _:
                raise InvalidRequest("The order is synthesize-start, each synthesize-chunk, and then synthesize-stop.")

    async def complain(self, error: NanoTTSError) -> None:
        log.warning("A Wyoming connection was closed: %s", error.message)
        await self._send(Error(error.message, describe(error)["code"]).event())
        raise Finished

    async def _request(self, data: dict[str, object], characters: int) -> SpeechRequest:
        """For the next text. A client that sends it early waits here for the one before."""
        if self._speech:
            await asyncio.wait([self._speech])
        asked = _Voice.parse(data).voice
        options = SpeechOptions.parse({"voice": asked.get("name"), "language": asked.get("language")})
        request = self.request(options, characters)
        if request.is_visitor and any(voice.is_called(options.voice) for voice in await offered(self.api)):
            # Only this voice is found as the owner's. Any that the text's tags name are found as a visitor's.
            return replace(request, voice=(await self.api.trial(replace(request, is_visitor=False))).voice)
        return request

    def _start(self, text: str | AsyncIterator[str], request: SpeechRequest, entry: Entry) -> None:
        self._speech = self.tasks.create_task(self._speak(text, request, entry))

    async def _speak(self, text: str | AsyncIterator[str], request: SpeechRequest, entry: Entry) -> None:
        try:
            async with self.speaking(text, request, _DELIVERY, entry) as blocks:
                block = await anext(blocks, None)  # So a text that makes no sound never begins.
                await self._send(AudioStart(*_LAYOUT).event())
                while block is not None:
                    await self._send(AudioChunk(*_LAYOUT, block).event())
                    block = await anext(blocks, None)
        except ClientGone:
            raise
        except Exception as error:
            await self.complain(explain(error))
        for notice in entry.report.notices:  # The protocol has no place for them.
            log.warning("%s", notice)
        await self._send(AudioStop().event())
        if not isinstance(text, str):
            await self._send(SynthesizeStopped().event())

    async def _send(self, event: Event) -> None:
        await self._socket.write(event)
        self.mark_active()


class _StreamedText:
    def __init__(self, request: SpeechRequest, api: Api) -> None:
        self.request, self.entry, self._settings = request, Entry(0), api.settings
        self._parts: asyncio.Queue[str | None] = asyncio.Queue()

    def write(self, part: str) -> None:
        assert self.request.growth
        self.entry.characters += len(part)
        check_length(self.entry.characters, self._settings)
        self.request.growth.spend(len(part))
        if part:
            self._parts.put_nowait(part)

    def end(self) -> None:
        self._parts.put_nowait(None)

    async def parts(self) -> AsyncIterator[str]:
        while part := await self._parts.get():
            yield part
