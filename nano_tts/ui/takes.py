"""A finished take as files to download."""

import asyncio
from collections.abc import AsyncIterable
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response

from nano_tts.audio import FILE_FORMATS, SAMPLE_RATE, AudioFile, Resampler
from nano_tts.errors import InvalidRequest
from nano_tts.server import Api, LiveResponse, TempFile, TooLarge, bounded, caller_of
from nano_tts.ui.workers import Workers

FRAME_BYTES = 4
# Slow speech. A take longer than the longest text at this pace can still be saved as WAV, which the page makes itself.
_CHARACTERS_PER_SECOND = 10
_MIN_TAKE_SECONDS = 600
_ENCODER_BYTES = 2**22


def add_routes(router: APIRouter, api: Api, workers: Workers) -> None:
    settings = api.settings

    @router.post("/studio/encode")
    async def encode_take(
        request: Request, format: str, sample_rate: Annotated[int, Query(ge=8_000, le=192_000)] = SAMPLE_RATE
    ) -> Response:
        """A finished take, sent as s16le stereo, in a compressed format."""
        seconds = max(settings.max_characters // _CHARACTERS_PER_SECOND, _MIN_TAKE_SECONDS)
        with api.temp_file(request) as file:
            try:
                body = bounded(request, seconds * min(sample_rate, SAMPLE_RATE) * FRAME_BYTES, is_kept=False)
                with caller_of(request).hold("memory_bytes", _ENCODER_BYTES):
                    await compress(body.stream(), sample_rate, file, format)
            except TooLarge:
                raise TooLarge(f"A take over {seconds // 60} minutes can be downloaded only as wav or pcm.") from None
            headers = {"content-length": str(file.settle()), "content-type": FILE_FORMATS[format].media_type}
            return LiveResponse(await anext(blocks := file.blocks()), blocks, headers, api)


async def compress(pcm: AsyncIterable[bytes], sample_rate: int, target: TempFile, format: str) -> None:
    """Write s16le stereo, cut at any byte, to `target` in `format`, at 48 kHz, with flat memory."""
    resampler = Resampler(sample_rate, SAMPLE_RATE, 2)
    held, seconds = b"", 0.0
    target.reserve(0)
    with AudioFile(target.path, format) as file:
        async for chunk in pcm:
            held += chunk
            whole = len(held) - len(held) % FRAME_BYTES
            samples = np.frombuffer(held[:whole], "<i2").reshape(-1, 2) / np.float32(32768)
            held = held[whole:]
            seconds += len(samples) / sample_rate
            target.reserve(seconds * FILE_FORMATS[format].bytes_per_second(SAMPLE_RATE, 2))
            writing = asyncio.ensure_future(asyncio.to_thread(file.write, resampler.process(samples)))
            try:
                await asyncio.shield(writing)
            finally:
                await asyncio.wait([writing])  # Even if cancelled: the encoder must not be closed under its thread.
        if held or not seconds:
            raise InvalidRequest("A take should be one or more whole frames of 16-bit stereo.")
        file.write(resampler.finish())
