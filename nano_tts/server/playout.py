"""The speaking half of a WebSocket: sentences are made in order, a bounded way ahead of being sent."""

import asyncio
import json
from collections import deque
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, TypeVar

from fastapi import WebSocket
from starlette.websockets import WebSocketState

from nano_tts.errors import NanoTTSError, Overloaded
from nano_tts.server.errors import ClientGone, describe
from nano_tts.server.ledger import Entry
from nano_tts.server.schema import Order
from nano_tts.server.speaker import Speaker

_T = TypeVar("_T")
# Events and blocks of audio made but not yet sent: a few sentences' worth.
_LOOKAHEAD = 24
_MAX_OPEN_UTTERANCES = 256


@dataclass(frozen=True)
class _End:
    """The end of the utterance with this index, and of any before it that a cancel cut short."""

    utterance_index: int
    cancelled: bool = False


class AllSent(Exception):
    """The client has asked to close, and has been sent all that it is due."""


class Playout:
    """Only the sender counts sentences and bytes, so what a cancel throws away never shows in the counts."""

    def __init__(self, socket: WebSocket, speaker: Speaker) -> None:
        self.is_writing = False
        self._socket = socket
        self._speaker = speaker
        self._unmade: asyncio.Queue[Order | _End] = asyncio.Queue()
        self._unsent: asyncio.Queue[Order | bytes | Entry | _End] = asyncio.Queue(_LOOKAHEAD)
        self._making: asyncio.Task[None] | None = None
        # The characters of each utterance whose session.done is still to be sent, the oldest first.
        self._open_utterances: deque[int] = deque()
        self._utterance_index = 0
        self._sentence_index = 0
        self._sentence_bytes: int | None = None  # None between sentences.
        self._sentences_due = 0
        self._last_sent_at = 0.0
        self._last_utterance: int | None = None

    @property
    def characters(self) -> int:
        """How much text the unfinished utterances hold."""
        return sum(self._open_utterances)

    @property
    def busy_until(self) -> float:
        """When, by the event loop's clock, there was last something to speak."""
        return asyncio.get_running_loop().time() if self._sentences_due else self._last_sent_at

    def check_room(self) -> None:
        if not self.is_writing and len(self._open_utterances) >= _MAX_OPEN_UTTERANCES:
            raise Overloaded("Too many utterances are waiting. Wait for a session.done.")

    def write(self, characters: int) -> None:
        """Count text towards the utterance being written, and open one if there is none."""
        self.check_room()
        if not self.is_writing:
            self.is_writing = True
            self._open_utterances.append(0)
        self._open_utterances[-1] += characters

    def say(self, order: Order) -> None:
        self._sentences_due += 1
        self._unmade.put_nowait(order)

    def end_utterance(self) -> None:
        self.write(0)
        self.is_writing = False
        self._unmade.put_nowait(_End(self._newest_utterance))

    def cancel(self) -> None:
        """Drop all that is not yet sent, and end every open utterance."""
        if not self._open_utterances:
            return
        if self._making:
            self._making.cancel()
        _empty(self._unmade)
        _empty(self._unsent)
        self.is_writing, self._sentences_due = False, 0
        self._open_utterances = deque(0 for _ in self._open_utterances)
        self._unsent.put_nowait(_End(self._newest_utterance, cancelled=True))

    def close_when_sent(self) -> bool:
        """Have `run` raise `AllSent` after the utterances that have been ended. False if none of them is left."""
        if self._last_utterance is None:
            self._last_utterance = self._newest_utterance - self.is_writing
        return self._last_utterance >= self._utterance_index

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._send_all())
            while True:  # A cancel ends one maker, and the next takes over.
                self._making = group.create_task(self._make_all())
                await asyncio.wait([self._making])

    @property
    def _newest_utterance(self) -> int:
        return self._utterance_index + len(self._open_utterances) - 1

    async def _make_all(self) -> None:
        while True:
            item = await self._unmade.get()
            await self._unsent.put(item)
            if isinstance(item, Order):
                await self._unsent.put(await self._make(item))

    async def _make(self, order: Order) -> Entry:
        entry = Entry(len(order.text))
        try:
            async with aclosing(self._speaker.speak(order, entry, realtime=True)) as blocks:
                async for block in blocks:
                    await self._unsent.put(block)
        except NanoTTSError as error:
            entry.error = describe(error)
        return entry

    async def _send_all(self) -> None:
        while True:
            match await self._unsent.get():
                case Order() as order:
                    await self._start_sentence(order)
                case bytes() as block:
                    self._sentence_bytes = (self._sentence_bytes or 0) + len(block)
                    await send(self._socket, self._speaker, block)
                case Entry(error=error, report=report):
                    self._sentences_due -= 1
                    if error:
                        await self._send_event("error", error | {"sentence_index": self._sentence_index})
                    await self._end_sentence(error=bool(error), truncated=report.truncated, notices=report.notices)
                case _End() as end:
                    await self._end_utterances(end)

    async def _start_sentence(self, order: Order) -> None:
        self._sentence_bytes = 0
        fields = {
            "sentence_index": self._sentence_index,
            "sentence_text": order.text,
            "format": order.output.format,
            "sample_rate": order.output.sample_rate,
            "channels": order.output.channels,
            "seed": order.options.seed,
        }
        await self._send_event("audio.start", fields)

    async def _end_sentence(self, **fields: Any) -> None:
        fields |= {"sentence_index": self._sentence_index, "total_bytes": self._sentence_bytes}
        self._sentence_index += 1
        self._sentence_bytes = None
        await self._send_event("audio.done", fields)

    async def _end_utterances(self, end: _End) -> None:
        if self._sentence_bytes is not None:
            await self._end_sentence(error=False, cancelled=True)
        while self._utterance_index <= end.utterance_index:
            fields = {"utterance_index": self._utterance_index, "total_sentences": self._sentence_index}
            self._open_utterances.popleft()
            self._utterance_index += 1
            self._sentence_index = 0
            await self._send_event("session.done", fields | ({"cancelled": True} if end.cancelled else {}))
            if fields["utterance_index"] == self._last_utterance:
                raise AllSent

    async def _send_event(self, kind: str, fields: dict[str, Any]) -> None:
        self._last_sent_at = asyncio.get_running_loop().time()
        await send(self._socket, self._speaker, {"utterance_index": self._utterance_index, **fields, "type": kind})


async def send(socket: WebSocket, speaker: Speaker, message: bytes | dict[str, Any]) -> None:
    """Send audio or an event, or raise `ClientGone`."""
    if WebSocketState.DISCONNECTED in (socket.client_state, socket.application_state):
        raise ClientGone
    async with speaker.supervisor.sending():
        await (socket.send_bytes(message) if isinstance(message, bytes) else socket.send_text(json.dumps(message)))


def _empty(queue: asyncio.Queue[_T]) -> None:
    while not queue.empty():
        queue.get_nowait()
