"""From samples to the bytes that a client asked for, with flat memory and nothing heavy on the event loop."""

import asyncio
import math
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import ExitStack, aclosing
from dataclasses import dataclass
from typing import TypeVar

from nano_tts.audio import FORMATS, SAMPLE_RATE, AudioFile, Samples
from nano_tts.audio.output.formats import MP3_DELAY_SAMPLES, checked_format
from nano_tts.engines.job import Encoded
from nano_tts.limits import Allowance
from nano_tts.server.ledger import Entry
from nano_tts.server.temp_files import BLOCK_BYTES, TempFile
from nano_tts.streaming.encoding import BLOCK_SAMPLES, AsyncEncoder

_Part = TypeVar("_Part", bytes, Samples)
_USUAL_BYTES_PER_SECOND = SAMPLE_RATE * 2 * 2


@dataclass(frozen=True)
class Delivery:
    """How speech is sent.

    Attributes:
        streamed: False sends it whole, with true sizes in its header.
        as_events: Its reader also wants to know when there are new word times.
        may_be_silent: Text with no words gives a moment's silence, and no error.
    """

    format: str
    sample_rate: int
    channels: int
    streamed: bool
    as_events: bool = False
    may_be_silent: bool = False

    def __post_init__(self) -> None:
        checked_format(self.format, self.sample_rate, self.channels)

    def size(self, seconds: float) -> float:
        """About the most bytes that so much sound takes."""
        return seconds * FORMATS[self.format].bytes_per_second(self.sample_rate, self.channels)

    def played_seconds(self, seconds: float) -> float:
        """How long so much sound plays. Where no header says what to trim, a codec's delay and last frame play too."""
        if self.format == "aac":
            delay, frame = 1024, 1024
        elif self.format == "mp3" and self.streamed:
            delay, frame = MP3_DELAY_SAMPLES, 1152 if self.sample_rate >= 32_000 else 576
        else:
            return seconds
        return math.ceil((round(seconds * self.sample_rate) + delay) / frame) * frame / self.sample_rate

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


async def encoded(
    sounds: AsyncIterator[Samples | Encoded | None],
    delivery: Delivery,
    entry: Entry,
    allowance: Allowance,
    file: TempFile,
) -> AsyncGenerator[bytes, None]:
    """Blocks of at most `BLOCK_BYTES`. A whole reply is spent from `allowance`, and is first gathered in `file`.

    Another server's bytes pass through as they are. A block is empty only for None, which stands for other news.
    """
    # Neither is opened before there is sound, so a request that waits in the queue holds no codec and no file.
    encoder = AsyncEncoder(delivery.format, sample_rate=delivery.sample_rate, channels=delivery.channels)
    spool: _Spool | None = None
    samples: Samples | None
    seconds = 0.0
    try:
        async for sound in sounds:
            if sound is None:
                yield b""
            elif isinstance(sound, Encoded):
                entry.relayed_headers = entry.relayed_headers or sound.headers
                if sound.data:
                    yield sound.data
            elif delivery.streamed:
                async for data in encoder.encode(sound):
                    for block in _cut(data, BLOCK_BYTES):
                        yield block
            else:
                allowance.spend(delivery.cost(len(sound) / SAMPLE_RATE))
                seconds += len(sound) / SAMPLE_RATE
                file.reserve(delivery.size(seconds))
                spool = spool or _Spool(file, delivery)
                for samples in _cut(sound, BLOCK_SAMPLES):
                    await file.write_with(spool.write, samples)
        sound = samples = None  # The last may be a long pause, and the client may be slow to read the reply.
        if block := await encoder.finish():
            yield block
        if spool:
            await asyncio.to_thread(spool.finish)
            entry.size_bytes = file.settle()
            async with aclosing(file.blocks()) as blocks:
                async for block in blocks:
                    yield block
    finally:
        if spool:
            asyncio.get_running_loop().run_in_executor(None, spool.discard)


def _cut(whole: _Part, size: int) -> Iterator[_Part]:
    return (whole[start : start + size] for start in range(0, len(whole), size))


class _Spool:
    """A reply on its way into a file. Its lock keeps `discard` from overtaking a cancelled step."""

    def __init__(self, file: TempFile, delivery: Delivery) -> None:
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._stack.enter_context(file)
        self._writing = self._stack.enter_context(ExitStack())
        self._unopened = AudioFile(
            file.path, delivery.format, sample_rate=delivery.sample_rate, channels=delivery.channels
        )
        self._file: AudioFile | None = None

    def write(self, samples: Samples) -> None:
        with self._lock:
            self._file = self._file or self._writing.enter_context(self._unopened)
            self._file.write(samples)

    def finish(self) -> None:
        with self._lock:
            self._writing.close()

    def discard(self) -> None:
        with self._lock:
            self._stack.close()
