"""Compressing a finished take for download, with flat memory however long it is."""

import asyncio
from collections.abc import AsyncIterable
from pathlib import Path

import numpy as np

from nano_tts.audio import SAMPLE_RATE, AudioFile, Resampler
from nano_tts.errors import InvalidRequest

FRAME_BYTES = 4


async def compress(pcm: AsyncIterable[bytes], sample_rate: int, path: Path, format: str) -> None:
    """Write s16le stereo, cut at any byte, to `path` in `format`, at 48 kHz."""
    resampler = Resampler(sample_rate, SAMPLE_RATE, 2)
    held = b""
    empty = True
    with AudioFile(path, format) as file:
        async for chunk in pcm:
            held += chunk
            whole = len(held) - len(held) % FRAME_BYTES
            samples = np.frombuffer(held[:whole], "<i2").reshape(-1, 2) / np.float32(32768)
            held = held[whole:]
            empty = empty and not whole
            writing = asyncio.ensure_future(asyncio.to_thread(file.write, resampler.process(samples)))
            try:
                await asyncio.shield(writing)
            finally:
                await asyncio.wait([writing])  # Even if cancelled: the encoder must not be closed under its thread.
        if held or empty:
            raise InvalidRequest("A take should be one or more whole frames of 16-bit stereo.")
        file.write(resampler.finish())
