"""A stream's encoder for an event loop, on which it does nothing heavy."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import TypeVar

from nano_tts.audio import FORMATS, SAMPLE_RATE, Encoder, Samples
from nano_tts.audio.output.bitrates import checked_codec
from nano_tts.audio.output.formats import checked_format

_T = TypeVar("_T")
BLOCK_SAMPLES = 2 * SAMPLE_RATE


class AsyncEncoder:
    """It checks its arguments at once, but opens its codec only once there is sound."""

    def __init__(
        self, format: str, *, sample_rate: int | None = None, channels: int | None = None, bitrate: int | None = None
    ) -> None:
        sample_rate, channels = checked_format(format, sample_rate, channels).layout(sample_rate, channels)
        checked_codec(format, sample_rate, channels, bitrate)
        self._open = partial(Encoder, format, sample_rate=sample_rate, channels=channels, bitrate=bitrate)
        self._is_light = FORMATS[format].codec is None and sample_rate <= SAMPLE_RATE
        self._encoder: Encoder | None = None

    async def encode(self, samples: Samples) -> AsyncIterator[bytes]:
        """The bytes that are ready after these samples. No block is empty."""
        self._encoder = self._encoder or await self._run(self._open)
        for start in range(0, len(samples), BLOCK_SAMPLES):
            if block := await self._run(partial(self._encoder.encode, samples[start : start + BLOCK_SAMPLES])):
                yield block
            await asyncio.sleep(0)  # A long pause is ready all at once, and a quick reader never makes us wait.

    async def finish(self) -> bytes:
        return await self._run(self._encoder.finish) if self._encoder else b""

    async def _run(self, work: Callable[[], _T]) -> _T:
        return work() if self._is_light else await asyncio.to_thread(work)
