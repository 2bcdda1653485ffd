"""The engine behind `api_base`: another server speaks, and no model is loaded here."""

import asyncio
import re
import threading
from collections import deque
from collections.abc import AsyncGenerator, Coroutine, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import aclosing
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from nano_tts.audio import SAMPLE_RATE, Resampler
from nano_tts.engines.base import EngineConfig, EngineInfo, Load, Request, Sound
from nano_tts.engines.upstream import Refusal, Upstream, UpstreamFailed, audio_layout
from nano_tts.errors import Overloaded
from nano_tts.text import Piece
from nano_tts.voices import Voice, VoiceLibrary

_T = TypeVar("_T")
_DEFAULT_STREAMS = 16
# Held back so that a piece's last part, which is known only afterwards, has samples to fade.
_TAIL_SAMPLES = SAMPLE_RATE // 100


class RemoteEngine:
    """Its requests run on an event loop of its own, since a blocking read could not be cancelled."""

    def __init__(self, config: EngineConfig, library: VoiceLibrary) -> None:
        self._upstream = Upstream(config.api_base or "", library)
        self.info = EngineInfo("remote", self._upstream.address, "unknown", config.max_streams or _DEFAULT_STREAMS)
        self.count_tokens = None
        self._library = library
        self._max_jobs = self.info.max_streams + config.max_queue
        self._jobs: list[RemoteJob] = []
        self._joining = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="nano-tts-remote", daemon=True)
        self._thread.start()

    def voices(self, *, saved: bool) -> list[Voice]:
        return asyncio.run_coroutine_threadsafe(self._upstream.voices(saved=saved), self._loop).result()

    def start(self, request: Request) -> "RemoteJob":
        clip, clean = request.options.ref_audio, request.options.clean_reference
        # A file is prepared on this side and only its excerpt is sent, so only this side knows what was done to it.
        notices = self._library.reference(clip, clean=clean).notices if isinstance(clip, Path) else ()
        with self._joining:
            self._jobs = [job for job in self._jobs if not job.closed]
            if len(self._jobs) >= self._max_jobs:
                raise Overloaded
            self._jobs.append(RemoteJob(request, notices, self._upstream, self._loop))
            return self._jobs[-1]

    def load(self) -> Load:
        return Load(active=sum(not job.closed for job in self._jobs))

    def close(self) -> None:
        for job in self._jobs:
            job.close()
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())
            runner.run(self._upstream.aclose())


class RemoteJob:
    """Sends one request for each piece, when its turn comes to be read."""

    def __init__(
        self, request: Request, notices: tuple[str, ...], upstream: Upstream, loop: asyncio.AbstractEventLoop
    ) -> None:
        self.voice = None if request.options.ref_audio else request.options.voice
        self.notices = notices
        self.queue_seconds = 0.0
        self.prefill_seconds = 0.0
        self.closed = False
        self._request = request
        self._upstream = upstream
        self._loop = loop
        self._texts: deque[str] = deque()
        self._waited_on: set[Future[Any]] = set()
        self._lock = threading.Lock()

    def add(self, piece: Piece) -> None:
        self._texts.append(piece.text)

    def read(self) -> Iterator[Sound]:
        # One place only: while the reader rests, so does the connection, and the other server pauses.
        sounds: asyncio.Queue[Sound | Exception] = asyncio.Queue(1)
        try:
            self._submit(self._fetch(self._texts.popleft(), sounds))
            while isinstance(sound := self._submit(sounds.get()).result(), Sound):
                yield sound
                if sound.is_end:
                    return
        except CancelledError:
            return
        raise sound.as_error() if isinstance(sound, Refusal) else sound

    def close(self) -> None:
        with self._lock:
            self.closed = True
            futures = list(self._waited_on)
        for future in futures:
            future.cancel()

    def _submit(self, work: Coroutine[Any, Any, _T]) -> Future[_T]:
        with self._lock:
            if self.closed:
                work.close()
                raise CancelledError
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
            self._waited_on = {other for other in self._waited_on if not other.done()} | {future}
            return future

    async def _fetch(self, text: str, sounds: asyncio.Queue[Sound | Exception]) -> None:
        try:
            async with aclosing(self._speak(text)) as parts:
                async for sound in parts:
                    await sounds.put(sound)
        except Exception as error:
            await sounds.put(error)

    async def _speak(self, text: str) -> AsyncGenerator[Sound, None]:
        request = self._request
        # vLLM-Omni takes `stream` alone to mean events, and OpenAI's API knows only `stream_format`.
        fields = {"input": text, "response_format": "pcm", "stream": True, "stream_format": "audio"}
        # Speed is applied on this side, to every engine alike.
        options = request.options.model_copy(update={"speed": None, "seed": request.seed})
        async with aclosing(await self._upstream.speak(fields, options, saved_voices=request.saved_voices)) as response:
            if re.search("wav|mpeg|mp3|ogg|opus|flac|aac|event-stream", response.headers.get("content-type", "")):
                raise UpstreamFailed(
                    f"The server at {self._upstream.address} was asked for pcm, and sent another format."
                )
            rate, channels = audio_layout(response)
            resampler = Resampler(rate, SAMPLE_RATE, 2)
            partial, held = b"", np.zeros((0, 2), np.float32)
            async for data in self._upstream.read(response):
                count, spare = divmod(len(data := partial + data), 2 * channels)
                pcm, partial = np.frombuffer(data, "<i2", count * channels), data[len(data) - spare :]
                stereo = np.repeat(pcm.reshape(-1, channels), 2 // channels, axis=1) / np.float32(32768)
                held = np.concatenate([held, resampler.process(stereo)])
                if len(held) > _TAIL_SAMPLES:
                    yield Sound(held[:-_TAIL_SAMPLES])
                    held = held[-_TAIL_SAMPLES:]
        progress = await self._upstream.progress(response.headers.get("x-request-id"))
        truncated = progress.get("truncated") is True or response.headers.get("x-audio-truncated") == "true"
        yield Sound(np.concatenate([held, resampler.finish()]), is_end=True, truncated=truncated)
