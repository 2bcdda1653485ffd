"""From samples to the bytes that a client asked for, with flat memory and nothing heavy on the event loop."""

import asyncio
import tempfile
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from nano_tts.audio import FORMATS, SAMPLE_RATE, AudioFile, Encoder, Samples
from nano_tts.audio.formats import checked_format
from nano_tts.engines.job import Encoded
from nano_tts.limits import Allowance
from nano_tts.server.ledger import Entry

_T = TypeVar("_T")
# Just under the 1 MiB that WebSocket clients accept in one frame by default.
MAX_BLOCK_BYTES = 1_000_000
_MAX_BLOCK_SAMPLES = 2 * SAMPLE_RATE
_USUAL_BYTES_PER_SECOND = SAMPLE_RATE * 2 * 2


@dataclass(frozen=True)
class Delivery:
    """How a take is sent. One that is not `streamed` has true sizes in its header."""

    format: str
    sample_rate: int
    channels: int
    streamed: bool

    def __post_init__(self) -> None:
        checked_format(self.format, self.sample_rate, self.channels)

    def cost(self, seconds: float) -> float:
        """The bytes of so much sound as 16-bit samples, counted as no fewer than at 48 kHz stereo."""
        return seconds * max(self.sample_rate * self.channels * 2, _USUAL_BYTES_PER_SECOND)


def whole_allowance(hours: float) -> Allowance:
    """How much one reply may hold back until it is whole. Pause tags can make hours from very little text."""
    limit = hours * 3600 * _USUAL_BYTES_PER_SECOND
    message = (
        f"The reply would hold over {hours * 60:g} minutes of audio, or over {limit / 1e6:,.0f} MB as 16-bit samples. "
        "Stream it, lower its sample_rate, or send less text."
    )
    return Allowance(limit, message, param="input")


async def samples_of(sounds: AsyncIterator[Samples | Encoded], first: Samples) -> AsyncIterator[Samples]:
    yield first
    async for sound in sounds:
        assert not isinstance(sound, Encoded)
        yield sound


async def encoded(
    parts: AsyncIterator[Samples], delivery: Delivery, entry: Entry, allowance: Allowance
) -> AsyncGenerator[bytes, None]:
    """Blocks of at most `MAX_BLOCK_BYTES`, none empty. A whole take is spent from `allowance`.

    But in a stream an empty part gives an empty block, which lets its reader look for other news.
    """
    if delivery.streamed:
        async for data in _streamed(parts, delivery):
            if data is None:
                yield b""
                continue
            for start in range(0, len(data), MAX_BLOCK_BYTES):
                yield data[start : start + MAX_BLOCK_BYTES]
        return
    spool = _Spool(delivery)
    try:
        async for samples in parts:
            allowance.spend(delivery.cost(len(samples) / SAMPLE_RATE))
            await asyncio.to_thread(spool.write, samples)
        entry.size_bytes = await asyncio.to_thread(spool.finish)
        while block := await asyncio.to_thread(spool.read):
            yield block
    finally:
        asyncio.get_running_loop().run_in_executor(None, spool.discard)


async def _streamed(parts: AsyncIterator[Samples], delivery: Delivery) -> AsyncIterator[bytes | None]:
    is_light = FORMATS[delivery.format].codec is None and delivery.sample_rate <= SAMPLE_RATE

    async def run(work: Callable[..., _T], *arguments: Samples) -> _T:
        return work(*arguments) if is_light else await asyncio.to_thread(work, *arguments)

    encoder = await run(lambda: Encoder(delivery.format, sample_rate=delivery.sample_rate, channels=delivery.channels))
    async for samples in parts:
        if not len(samples):
            yield None
        for start in range(0, len(samples), _MAX_BLOCK_SAMPLES):
            yield await run(encoder.encode, samples[start : start + _MAX_BLOCK_SAMPLES])
            await asyncio.sleep(0)  # Pauses are always ready, and a quick client never makes us wait.
    yield await run(encoder.finish)


class _Spool:
    """A take gathered in a private temporary folder. Its lock keeps `discard` from overtaking a cancelled step."""

    def __init__(self, delivery: Delivery) -> None:
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._path = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="nano-tts-"))) / "take"
        self._writing = self._stack.enter_context(ExitStack())
        self._unopened = AudioFile(
            self._path, delivery.format, sample_rate=delivery.sample_rate, channels=delivery.channels
        )
        self._file: AudioFile | None = None

    def write(self, samples: Samples) -> None:
        with self._lock:
            self._file = self._file or self._writing.enter_context(self._unopened)
            for start in range(0, len(samples), _MAX_BLOCK_SAMPLES):
                self._file.write(samples[start : start + _MAX_BLOCK_SAMPLES])

    def finish(self) -> int:
        """Complete the file, and return its size in bytes."""
        with self._lock:
            self._writing.close()
            self._reading = self._stack.enter_context(self._path.open("rb"))
            return self._path.stat().st_size

    def read(self) -> bytes:
        with self._lock:
            return self._reading.read(MAX_BLOCK_BYTES)

    def discard(self) -> None:
        with self._lock:
            self._stack.close()
