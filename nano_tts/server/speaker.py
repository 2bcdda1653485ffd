"""From an order to encoded audio. Every route that speaks comes through here."""

import asyncio
import tempfile
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, aclosing
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
from fastapi import Request

from nano_tts.audio import FORMATS, SAMPLE_RATE, AudioFile, Encoder, Samples
from nano_tts.engines import Load
from nano_tts.errors import InvalidRequest, Overloaded
from nano_tts.server.errors import ShuttingDown
from nano_tts.server.ledger import Entry, Ledger
from nano_tts.server.routing import read_json
from nano_tts.server.schema import Order, Output
from nano_tts.server.settings import Settings
from nano_tts.server.supervisor import Supervisor
from nano_tts.stream import AsyncSpeechStream
from nano_tts.tts import NanoTTS

_T = TypeVar("_T")
# Just under the 1 MiB that WebSocket clients accept in one frame by default.
_MAX_BLOCK_BYTES = 1_000_000
_SLOW_CHARACTERS_PER_HOUR = 12_500  # Unhurried Chinese.


class Allowance:
    """How much audio one reply may hold back until it is whole. Pause tags can make hours from very little text."""

    def __init__(self, hours: float) -> None:
        self._hours = hours
        self._samples_left = hours * 3600 * SAMPLE_RATE

    def spend(self, samples: Samples) -> None:
        self._samples_left -= len(samples)
        if self._samples_left < 0:
            message = f"The reply would hold over {self._hours * 60:g} minutes of audio. Stream it, or send less text."
            raise InvalidRequest(message, param="input")


class Speaker:
    """What the routes share: the engine, the limits, the record of requests, and the means to end them."""

    def __init__(self, tts: NanoTTS, settings: Settings) -> None:
        self.tts = tts
        self.settings = settings
        self.ledger = Ledger()
        self.supervisor = Supervisor(settings.stall_timeout)

    @property
    def load(self) -> Load:
        # Relayed requests pass the engine by.
        return Load(active=len(self.ledger.open)) if self.tts.config.api_base else self.tts.load

    def _check_room(self) -> None:
        """Refuse a request for which the queue has no room, before any work is spent on it."""
        info, config, load = self.tts.status.info, self.tts.config, self.load
        # The engine knows nothing yet of requests that wait for it to load, or for their clips to be decoded.
        starting = sum(entry.seed is None for entry in self.ledger.open.values())
        streams = info.max_streams if info else config.max_streams or 1
        if max(starting, load.active + load.queued) >= streams + config.max_queue:
            raise Overloaded

    async def read_body(self, request: Request) -> dict[str, Any]:
        """A request's JSON, read only if the queue has room, and returned only if it still has."""
        self._check_room()
        async with self.supervisor.watch():
            body = await read_json(request, self.settings.max_body_bytes)
        self._check_room()
        return body

    async def speak(
        self, order: Order, entry: Entry, *, realtime: bool, allowance: Allowance | None = None
    ) -> AsyncGenerator[bytes, None]:
        """The encoded audio in blocks, none empty and none before there is sound. Closing it cancels the work."""
        with self.ledger.tracking(entry):
            async with aclosing(self._samples(order, entry, realtime)) as parts:
                if order.output.streamed:
                    blocks = _stream(parts, order.output)
                else:
                    hours = max(1, self.settings.max_characters / _SLOW_CHARACTERS_PER_HOUR)
                    blocks = _whole(parts, order.output, entry, allowance or Allowance(hours))
                async with aclosing(blocks):
                    async for block in blocks:
                        for start in range(0, len(block), _MAX_BLOCK_BYTES):
                            yield block[start : start + _MAX_BLOCK_BYTES]

    async def _samples(self, order: Order, entry: Entry, realtime: bool) -> AsyncGenerator[Samples, None]:
        async with AsyncSpeechStream(
            lambda: self.tts.start(order.text, order.options, realtime=realtime, saved_voices=order.saved_voices)
        ) as chunks:
            entry.report, entry.seed, entry.voice = chunks.stream.report, chunks.seed, chunks.stream.voice
            lead_in_ms = order.output.lead_in_ms
            async for chunk in chunks:
                yield np.concatenate([_silence(lead_in_ms), chunk.samples]) if lead_in_ms else chunk.samples
                lead_in_ms = 0
        if entry.report.outcome == "cancelled" or self.tts.status.state == "closed":
            raise ShuttingDown
        if order.output.trailing_ms:
            yield _silence(order.output.trailing_ms)


async def _stream(parts: AsyncGenerator[Samples, None], output: Output) -> AsyncGenerator[bytes, None]:
    is_light = FORMATS[output.format].codec is None

    async def run(work: Callable[..., _T], *arguments: Samples) -> _T:
        return work(*arguments) if is_light else await asyncio.to_thread(work, *arguments)

    encoder = await run(lambda: Encoder(output.format, sample_rate=output.sample_rate, channels=output.channels))
    async for samples in parts:
        yield await run(encoder.encode, samples)
    yield await run(encoder.finish)


async def _whole(
    parts: AsyncGenerator[Samples, None], output: Output, entry: Entry, allowance: Allowance
) -> AsyncGenerator[bytes, None]:
    recording = _Recording(output)
    # One thread takes the steps in order, so that tidying up after a cancel cannot overtake a write.
    thread = ThreadPoolExecutor(1, thread_name_prefix="nano-tts-recording")
    try:
        async for samples in parts:
            allowance.spend(samples)
            await asyncio.wrap_future(thread.submit(recording.write, samples))
        file, entry.size_bytes = await asyncio.wrap_future(thread.submit(recording.finish))
        while block := await asyncio.wrap_future(thread.submit(file.read, _MAX_BLOCK_BYTES)):
            yield block
    finally:
        thread.submit(recording.discard)
        thread.shutdown(wait=False)


class _Recording:
    """A take gathered in a private temporary folder, so that memory stays flat however long it is."""

    def __init__(self, output: Output) -> None:
        self._writing = ExitStack()
        self._kept = ExitStack()
        self._path = Path(self._kept.enter_context(tempfile.TemporaryDirectory(prefix="nano-tts-"))) / "take"
        self._unopened = AudioFile(self._path, output.format, sample_rate=output.sample_rate, channels=output.channels)
        self._file: AudioFile | None = None
        self._kept.enter_context(self._writing)

    def write(self, samples: Samples) -> None:
        self._file = self._file or self._writing.enter_context(self._unopened)
        self._file.write(samples)

    def finish(self) -> tuple[BinaryIO, int]:
        """The finished file, open for reading, and its size in bytes."""
        self._writing.close()
        return self._kept.enter_context(self._path.open("rb")), self._path.stat().st_size

    def discard(self) -> None:
        self._kept.close()


def _silence(milliseconds: int) -> Samples:
    return np.zeros((SAMPLE_RATE * milliseconds // 1000, 2), np.float32)
