"""Sound on its way from a source to one browser's player."""

import asyncio
import base64
import secrets
import threading
import time
from collections.abc import AsyncIterable, Generator, Iterable
from concurrent.futures import Future
from typing import Any, Literal

from nano_tts.speech import Speech
from nano_tts.streaming import AsyncSpeechStream, SpeechStream
from nano_tts.streaming.feeding import start_daemon
from nano_tts.ui.player.chunks import read_chunk

AHEAD_SECONDS = 20
"""How far the source is read ahead of the clock, and ahead of what the browser has fetched."""
_ABANDONED_SECONDS = 30
_POLL_SECONDS = 10  # The longest that a fetch waits for sound.
_REPLY_SECONDS = 2  # The most sound in one reply.
_REST_SECONDS = 0.5
_FRAME_BYTES = 4

_feeds: dict[str, "Feed"] = {}


class Feed:
    """Reads `source` on a thread of its own, so that a source that blocks keeps nobody from stopping it.

    It is paced by the clock, not by the listener: a paused player would otherwise hold one of Gradio's workers forever.

    Attributes:
        id: Nobody can guess it, and only the browser whose event this is learns it.
        finished: Done when the source has ended, with its error if it had one, or when the feed is stopped.
    """

    def __init__(self, source: Iterable[object] | AsyncIterable[object]) -> None:
        self.id = secrets.token_urlsafe(16)
        self.finished: Future[None] = Future()
        self._source = source = [source] if isinstance(source, Speech) else source
        self._state: Literal["open", "ended", "failed", "stopped"] = "open"
        self._sample_rate: int | None = None
        self._pcm, self._first_frame = bytearray(), 0  # What the browser is not yet known to have.
        self._is_paced = False
        self._began_at = self._fetched_at = time.monotonic()
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._changed: Future[None] = Future()
        chunks = _blocking(source, asyncio.get_running_loop()) if isinstance(source, AsyncIterable) else iter(source)
        _feeds[self.id] = self
        start_daemon("nano-tts-feed", lambda: self._run(chunks))

    @property
    def has_ended(self) -> bool:
        """Whether the source was read to its end."""
        return self._state == "ended"

    async def fetch(self, frame: int) -> dict[str, Any]:
        """The sound from `frame` on, once there is any. What is before it is forgotten, so a lost reply loses none."""
        self._fetched_at = time.monotonic()
        with self._lock:
            known_bytes = min(max(frame - self._first_frame, 0) * _FRAME_BYTES, len(self._pcm))
            del self._pcm[:known_bytes]
            self._first_frame += known_bytes // _FRAME_BYTES
            must_wait, changed = self._state == "open" and not self._pcm, self._changed
        if must_wait:
            await asyncio.wait([asyncio.wrap_future(changed)], timeout=_POLL_SECONDS)
        with self._lock:
            pcm = self._pcm[: _REPLY_SECONDS * (self._sample_rate or 0) * _FRAME_BYTES]
            state = self._state if len(pcm) == len(self._pcm) else "open"
            return {
                "state": state if frame == self._first_frame else "stopped",
                "sampleRate": self._sample_rate,
                "pcm": base64.b64encode(pcm).decode(),
                "isPaced": self._is_paced,
            }

    def stop(self) -> None:
        """Any thread may call it. A stream of ours ends at once, and any other source when it next yields."""
        _feeds.pop(self.id, None)
        with self._lock:
            self._pcm.clear()
        self._stopped.set()
        self._finish("stopped")
        if isinstance(self._source, SpeechStream | AsyncSpeechStream):
            self._source.close()

    def stop_if_abandoned(self) -> None:
        if time.monotonic() - self._fetched_at > _ABANDONED_SECONDS:
            self.stop()

    def _run(self, chunks: Iterable[object]) -> None:
        try:
            self._read(chunks)
        except BaseException as error:  # Such as the cancelling of an async source.
            self._finish("failed", error)
        else:
            self._finish("ended")
        while not self._stopped.wait(_REST_SECONDS):  # The browser has yet to fetch the last of it.
            self.stop_if_abandoned()

    def _read(self, chunks: Iterable[object]) -> None:
        try:
            for number, chunk in enumerate(chunks, 1):
                rate, pcm = read_chunk(chunk, number, self._sample_rate)
                while self._ahead_seconds() > AHEAD_SECONDS and not self._stopped.wait(_REST_SECONDS):
                    self._is_paced = True
                with self._lock:
                    if self._stopped.is_set():
                        return
                    if not self._sample_rate:
                        self._sample_rate, self._began_at = rate, time.monotonic()
                    self._pcm += pcm
                    self._announce()
        finally:
            if isinstance(chunks, Generator | SpeechStream):
                chunks.close()

    def _ahead_seconds(self) -> float:
        if not (rate := self._sample_rate):
            return 0
        with self._lock:
            unfetched, fetched = len(self._pcm) / _FRAME_BYTES / rate, self._first_frame / rate
        return unfetched + max(fetched - (time.monotonic() - self._began_at), 0)

    def _finish(self, state: Literal["ended", "failed", "stopped"], error: BaseException | None = None) -> None:
        with self._lock:
            if self._state != "open":
                return
            self._state = state
            self._announce()
        if error:
            self.finished.set_exception(error)
        else:
            self.finished.set_result(None)

    def _announce(self) -> None:
        changed, self._changed = self._changed, Future()
        changed.set_result(None)


async def fetch_feed(request: dict[str, Any]) -> dict[str, Any]:
    """Called by the browser, with a feed's `id` and the count of `frames` that it has."""
    feed = _feeds.get(request["id"])
    return await feed.fetch(int(request["frames"])) if feed else {"state": "stopped", "pcm": ""}


async def stop_feed(feed_id: str) -> None:
    """Called by the browser, once it has all of a feed or wants no more."""
    if feed := _feeds.get(feed_id):
        feed.stop()


def _blocking(source: AsyncIterable[object], loop: asyncio.AbstractEventLoop) -> Generator[object, None, None]:
    """For another thread to read. The source itself runs on `loop`."""
    chunks, end = aiter(source), object()

    async def next_chunk() -> object:
        return await anext(chunks, end)

    async def close() -> None:
        if hasattr(chunks, "aclose"):
            await chunks.aclose()

    try:
        while (chunk := asyncio.run_coroutine_threadsafe(next_chunk(), loop).result()) is not end:
            yield chunk
    finally:
        asyncio.run_coroutine_threadsafe(close(), loop).result()
