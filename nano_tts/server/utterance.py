"""The speaking half of a WebSocket: one utterance, which is one session, sent a sentence at a time."""

import asyncio
import base64
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from nano_tts.audio import Samples
from nano_tts.errors import NanoTTSError
from nano_tts.listening import on_the_wire
from nano_tts.server.api import Api
from nano_tts.server.delivery import Delivery, encoded, whole_allowance
from nano_tts.server.errors import ClientGone, describe, explain
from nano_tts.server.ledger import Entry
from nano_tts.server.schema import SessionFields, growth_allowance
from nano_tts.server.temp_files import BLOCK_BYTES, TempFile
from nano_tts.serving import Report
from nano_tts.serving.events import Done, SentenceEnd, SentenceStart
from nano_tts.speech import Chunk
from nano_tts.streaming import AsyncSpeechStream, SpeechRequest
from nano_tts.streaming.timeline import Timeline
from nano_tts.text import FLUSH, Flush

Send = Callable[[bytes | dict[str, Any]], Awaitable[None]]
_MAX_JSON_AUDIO_BYTES = BLOCK_BYTES // 2  # Base64 makes it a third longer.


@dataclass
class SocketConfig:
    """What a `session.config` settled, for all the utterances that follow it."""

    request: SpeechRequest
    fields: SessionFields
    delivery: Delivery


@dataclass
class Sent:
    """What an utterance has sent. It outlasts the utterance, since the client is still playing it then.

    Each of its `sentences` has the seconds of sound that were made for it, and those that the client will play.
    """

    index: int
    sentences: list[tuple[float, float]] = field(default_factory=list)
    characters: int = 0
    timeline: Timeline = field(default_factory=lambda: Timeline([]))

    async def done(self, *, is_cancelled: bool, played_ms: float | None) -> dict[str, Any]:
        """Its `session.done`."""
        done = {"type": "session.done", "utterance_index": self.index, "total_sentences": len(self.sentences)}
        if played_ms is not None:
            done["heard"] = await asyncio.to_thread(self.timeline.heard, self._made_seconds(played_ms / 1000))
        return done | ({"cancelled": True} if is_cancelled else {})

    def _made_seconds(self, played_seconds: float) -> float:
        """The place in the sound as it was made. Each sentence is encoded alone, so its padding adds up."""
        start = place = 0.0
        for made, played in self.sentences:
            if played and played_seconds > 0:
                place = start + min(played_seconds, made)
            start, played_seconds = start + made, played_seconds - played
        return place


class Utterance:
    """Text is written to it at any time. It is spoken once those before it have been."""

    def __init__(
        self, index: int, config: SocketConfig, api: Api, send: Send, temp_file: Callable[[], TempFile]
    ) -> None:
        self.index, self.sent = index, Sent(index)
        self.config = config
        self.characters = 0
        self.is_ended = False
        self.is_cancelled = False
        self.played_ms: float | None = None
        self.is_answered = asyncio.Event()  # Its session.done has been sent.
        self._api = api
        self._send, self._temp_file = send, temp_file
        self._growth = growth_allowance(0, api.settings)
        self._parts: asyncio.Queue[str | Flush | None] = asyncio.Queue()
        self._stream: AsyncSpeechStream | None = None
        self._awaits_text = False
        self._flushed_at = 0
        self._in_sentence = False

    @property
    def is_busy(self) -> bool:
        """False while it only waits for the client to write more."""
        return self.is_ended or self._in_sentence or not self._awaits_text

    def write(self, text: str) -> None:
        self._growth.spend(len(text))
        self.characters += len(text)
        self.sent.characters += len(text)
        if text:
            self._parts.put_nowait(text)

    def flush(self) -> None:
        if self._flushed_at != self.characters:  # So that the limit on its text bounds its queue.
            self._flushed_at = self.characters
            self._parts.put_nowait(FLUSH)

    def end(self) -> None:
        self.is_ended = True
        self._parts.put_nowait(None)

    def cancel(self) -> None:
        self.is_cancelled, self.characters = True, 0
        while not self._parts.empty():
            self._parts.get_nowait()
        self.end()
        if self._stream:
            self._stream.close()

    async def speak(self) -> None:
        """Send its sentences, and wait until its text has ended."""
        try:
            if not self.is_cancelled:
                request = replace(self.config.request, growth=self._growth)
                self._stream = AsyncSpeechStream(self._api.tts.pipeline, request, self._text())
                self.sent.timeline = self._stream.timeline
                async with self._stream as stream:
                    while not isinstance(event := await stream.next_event(), Done):
                        if isinstance(event, SentenceStart):
                            await self._send_sentence(event, stream)
        except ClientGone:
            raise
        except Exception as error:
            await self._send_event("error", describe(explain(error)))
        self._awaits_text = True
        while not self.is_ended:  # What is left of an utterance that failed as a whole must not begin another.
            await self._parts.get()

    async def _text(self) -> AsyncIterator[str | Flush]:
        while True:
            self._awaits_text = self._parts.empty()
            if (part := await self._parts.get()) is None:
                return
            self._awaits_text = False
            yield part

    async def _send_sentence(self, start: SentenceStart, stream: AsyncSpeechStream) -> None:
        delivery, index = self.config.delivery, {"sentence_index": len(self.sent.sentences)}
        start.report.notices += [] if self.sent.sentences else self.config.fields.notices
        self._in_sentence = True
        layout = {"format": delivery.format, "sample_rate": delivery.sample_rate, "channels": delivery.channels}
        has_words = self.config.request.options.word_timestamps
        opening = {**index, "sentence_text": start.text, **layout, "seed": stream.seed}
        await self._send_event("audio.start", opening | ({"word_timestamps": True} if has_words else {}))
        entry, sent_bytes, chunks = Entry(len(start.text), report=start.report), 0, _JsonChunks(delivery)
        parts, file = self._samples(stream), self._temp_file()
        blocks = encoded(parts, delivery, entry, whole_allowance(self._api.settings.max_reply_hours), file)
        with suppress(_Cancelled):
            try:
                with file, self._api.ledger.tracking(entry):
                    async with aclosing(blocks):
                        async for block in blocks:
                            if self.is_cancelled:
                                raise _Cancelled
                            if has_words:
                                for chunk in chunks.of_audio(block):
                                    await self._send_event("audio.chunk", index | chunk)
                            else:
                                await self._send(block)
                            sent_bytes += len(block)
                    if has_words:
                        await self._send_event("audio.chunk", index | chunks.of_words(start.report))
            except ClientGone:
                raise
            except NanoTTSError as error:
                await self._send_event("error", describe(error) | index)
        seconds = start.report.audio_seconds
        self.sent.sentences.append((seconds, delivery.played_seconds(seconds) if sent_bytes else 0))
        ending = {"cancelled": True} if self.is_cancelled else {"truncated": start.report.truncated}
        fields = {**index, "total_bytes": sent_bytes, "error": entry.error is not None, "notices": start.report.notices}
        await self._send_event("audio.done", fields | ending)
        self._in_sentence = False

    async def _samples(self, stream: AsyncSpeechStream) -> AsyncIterator[Samples]:
        while not isinstance(event := await stream.next_event(), Done):
            if isinstance(event, Chunk):
                yield event.samples
            elif isinstance(event, SentenceEnd):
                self.config.request = stream.script.settled(self.config.request)
                if event.error:
                    raise event.error
                return
        raise _Cancelled

    async def _send_event(self, kind: str, fields: dict[str, Any]) -> None:
        await self._send({"utterance_index": self.index, **fields, "type": kind})


class _JsonChunks:
    """One sentence as vLLM-Omni sends it with `word_timestamps`: PCM in JSON, then an empty chunk with the words."""

    def __init__(self, delivery: Delivery) -> None:
        self._delivery = delivery
        self._ids = count()
        self._sent_bytes = 0

    def of_audio(self, block: bytes) -> Iterator[dict[str, Any]]:
        for at in range(0, len(block), _MAX_JSON_AUDIO_BYTES):
            start_ms, audio = self._sent_ms, block[at : at + _MAX_JSON_AUDIO_BYTES]
            self._sent_bytes += len(audio)
            yield self._chunk(start_ms, audio, None)

    def of_words(self, report: Report) -> dict[str, Any]:
        """Null says that listening failed, and an empty list that there was nothing to hear."""
        if report.words is None:
            return self._chunk(0, b"", None if report.pieces_spoken else [])
        return self._chunk(0, b"", on_the_wire(report.words))

    @property
    def _sent_ms(self) -> int:
        return round(1000 * self._sent_bytes / (2 * self._delivery.channels * self._delivery.sample_rate))

    def _chunk(self, start_ms: int, audio: bytes, timestamps: object) -> dict[str, Any]:
        return {
            "chunk_id": next(self._ids),
            "chunk_start_ms": start_ms,
            "chunk_end_ms": self._sent_ms,
            "sample_rate": self._delivery.sample_rate,
            "audio_b64": base64.b64encode(audio).decode(),
            "timestamps": timestamps,
        }


class _Cancelled(BaseException):
    """Unwinds a sentence that is not wanted any more. It is no failure, so the ledger lets it pass."""
