"""A finished take as files to download."""

import asyncio
import tempfile
from collections.abc import AsyncIterable, Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from nano_tts.audio import FILE_FORMATS, SAMPLE_RATE, AudioFile, Resampler
from nano_tts.errors import InvalidRequest
from nano_tts.server.errors import TooLarge
from nano_tts.server.gateway import Gateway
from nano_tts.server.routing import bounded
from nano_tts.ui.chores import Chores

FRAME_BYTES = 4
# Slow speech. A take longer than the longest text at this pace can still be saved as WAV, which the page makes itself.
_CHARACTERS_PER_SECOND = 10
_MIN_TAKE_SECONDS = 600


def add_routes(router: APIRouter, gateway: Gateway, chores: Chores) -> None:
    settings = gateway.settings

    @router.post("/studio/encode")
    async def encode_take(
        request: Request, format: str, sample_rate: Annotated[int, Query(ge=8_000, le=192_000)] = SAMPLE_RATE
    ) -> Response:
        """A finished take, sent as s16le stereo, in a compressed format."""
        seconds = max(settings.max_characters // _CHARACTERS_PER_SECOND, _MIN_TAKE_SECONDS)
        folder = tempfile.TemporaryDirectory(prefix="nano-tts-")
        path = Path(folder.name, "take")
        try:
            async with chores.admit(request):
                body = bounded(request, seconds * min(sample_rate, SAMPLE_RATE) * FRAME_BYTES).stream()
                await compress(body, sample_rate, path, format)
        except BaseException as error:
            folder.cleanup()
            if isinstance(error, TooLarge):
                raise TooLarge(f"A take over {seconds // 60} minutes can be downloaded only as wav or pcm.") from None
            raise

        # If the client leaves before this starts, the folder removes itself when it is collected.
        def read() -> Iterator[bytes]:
            with folder, path.open("rb") as file:
                yield from iter(lambda: file.read(2**20), b"")

        headers = {"content-length": str(path.stat().st_size)}
        return StreamingResponse(read(), media_type=FILE_FORMATS[format].media_type, headers=headers)


async def compress(pcm: AsyncIterable[bytes], sample_rate: int, path: Path, format: str) -> None:
    """Write s16le stereo, cut at any byte, to `path` in `format`, at 48 kHz, with flat memory."""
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
