"""What the routes share: the engine, the rules, the record of requests, and the means to end them."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from fastapi import Request

from nano_tts.audio import SAMPLE_RATE, Samples
from nano_tts.engines.job import Encoded
from nano_tts.limits import Allowance
from nano_tts.options import SpeechOptions
from nano_tts.server.access import Access, Role
from nano_tts.server.delivery import Delivery, encoded, samples_of
from nano_tts.server.errors import ShuttingDown
from nano_tts.server.ledger import Entry, Ledger
from nano_tts.server.routing import read_json
from nano_tts.server.supervisor import Supervisor
from nano_tts.settings import Settings
from nano_tts.speech import Chunk
from nano_tts.stream import AsyncReader, SpeechRequest
from nano_tts.stream.events import Words
from nano_tts.text import NothingToSay, tagged_seconds
from nano_tts.tts import NanoTTS
from nano_tts.voices import Voice

_WORDLESS_SECONDS = 0.25


@dataclass(frozen=True)
class Order:
    """A whole text, how to speak it, and how to deliver it. With `may_be_silent`, text with no words is no error.

    With `as_events`, an empty block says that there are new words in the request's report.
    """

    text: str
    request: SpeechRequest
    delivery: Delivery
    may_be_silent: bool
    as_events: bool = False


class Gateway:
    def __init__(self, tts: NanoTTS, settings: Settings) -> None:
        self.tts = tts
        self.settings = settings
        self.access = Access(settings)
        self.ledger = Ledger()
        self.supervisor = Supervisor(settings.stall_timeout)

    async def read_body(self, request: Request) -> dict[str, Any]:
        """A request's JSON, read only if the queue has room."""
        self.tts.host.admission.check_room()
        async with self.supervisor.watch():
            return await read_json(request, self.settings.max_body_bytes)

    async def voices(self, role: Role | None) -> list[Voice]:
        """Those that a caller can speak with, the default first. None is for one who may see only the public list."""
        tts = self.tts
        # While the model downloads, the answer should not wait for it. And another server's voices are not public.
        only_ours = tts.status.state == "loading" or (role is None and tts.config.api_base)
        find = tts.voices.available if only_ours else tts.speakable_voices
        return await asyncio.to_thread(find, saved=role is Role.OWNER)

    async def speak(self, order: Order, entry: Entry, allowance: Allowance) -> AsyncGenerator[bytes, None]:
        """The encoded audio in blocks, none empty and none before there is sound. Closing it cancels the work."""
        with self.ledger.tracking(entry):
            async with aclosing(self._sounds(order, entry, allowance)) as sounds:
                if isinstance(first := await anext(sounds), Encoded):
                    entry.relayed_headers = first.headers
                    yield first.data
                    blocks = (sound.data async for sound in sounds if isinstance(sound, Encoded) and sound.data)
                else:
                    blocks = encoded(samples_of(sounds, first), order.delivery, entry, allowance)
                async with aclosing(blocks):
                    async for block in blocks:
                        yield block

    async def _sounds(
        self, order: Order, entry: Entry, allowance: Allowance
    ) -> AsyncGenerator[Samples | Encoded, None]:
        request, options = replace(order.request, channels=order.delivery.channels), order.request.options
        if options.normalize_text and not order.delivery.streamed and re.search(r"[\[<]", order.text):
            allowance.check(order.delivery.cost(await asyncio.to_thread(tagged_seconds, order.text)))
        async with AsyncExitStack() as stack:
            try:
                reader = await stack.enter_async_context(AsyncReader(self.tts.host, request, order.text))
            except NothingToSay:
                if not (order.may_be_silent and order.text):
                    raise
                events: AsyncIterator[object] = _silence(entry, options)
            else:
                events, stream = reader, reader.stream
                entry.report, entry.seed, entry.voice = stream.report, stream.seed, stream.voice
            async for event in events:
                if isinstance(event, Chunk | Encoded):
                    yield event.samples if isinstance(event, Chunk) else event
                elif isinstance(event, Words) and order.as_events:
                    yield np.zeros((0, 2), np.float32)
        if entry.report.outcome == "cancelled":
            raise ShuttingDown


async def _silence(entry: Entry, options: SpeechOptions) -> AsyncIterator[Chunk]:
    """Chat clients send each line of a reply apart, `---` included, and drop the rest of it on any error."""
    entry.seed, entry.report.words = options.seed or 0, [] if options.word_timestamps else None
    entry.report.notice("The text has no words or numbers, so it is a moment's silence.")
    entry.report.add_sound(_WORDLESS_SECONDS)
    entry.report.end("done")
    yield Chunk(np.zeros((int(SAMPLE_RATE * _WORDLESS_SECONDS), 2), np.float32), 0, is_pause=True)
