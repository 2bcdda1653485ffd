"""The stream that an event loop reads. While it plays, it has no thread of its own."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from typing import Self, TypeVar, Unpack

from nano_tts.audio import Samples
from nano_tts.audio.output.speaker import play
from nano_tts.serving import Session
from nano_tts.serving.events import Done, Event
from nano_tts.speech import Chunk, Encoding, Speech
from nano_tts.streaming.encoding import AsyncEncoder
from nano_tts.streaming.feeding import checked_text, feed_on_loop, feed_on_threads, from_any_thread, start_daemon
from nano_tts.streaming.pipeline import Pipeline
from nano_tts.streaming.request import SpeechRequest
from nano_tts.streaming.stream import Stream
from nano_tts.text import Flush

_T = TypeVar("_T")
AnyText = str | Iterable[str | Flush] | AsyncIterable[str | Flush]
_CheckedText = str | Iterator[str | Flush] | AsyncIterator[str | Flush]


class AsyncSpeechStream(Stream):
    """The async twin of `SpeechStream`. It starts on `async with`, or on the first chunk."""

    def __init__(self, pipeline: Pipeline, request: SpeechRequest, text: AnyText) -> None:
        super().__init__(pipeline)
        source = aiter(text) if isinstance(text, AsyncIterable) else checked_text(text)
        self._unstarted: tuple[SpeechRequest, _CheckedText] | None = request, source
        self._is_closed = False
        self._arrived = asyncio.Event()

    async def __aenter__(self) -> Self:
        if self._is_closed:
            raise RuntimeError("The stream has been closed.")
        if self._unstarted:
            (request, text), self._unstarted = self._unstarted, None
            try:
                await self._start(self._admit(request), request, text)
            except BaseException:
                self.close()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Chunk:
        if not self._is_closed:
            await self.__aenter__()
            while not isinstance(event := await self.next_event(), Done):
                if isinstance(event, Chunk):
                    return event
        raise StopAsyncIteration

    async def next_event(self) -> Event:
        """Of a stream that has started. The last is `Done`."""
        if self._is_closed or not self._session:
            return Done()
        try:
            await asyncio.sleep(0)  # Sound that is always ready must not keep the loop from its other work.
            while not (event := self._session.poll()):
                await self._arrived.wait()
                self._arrived.clear()
        except BaseException:
            self.close()
            raise
        return event

    def encode(self, format: str = "wav", **encoding: Unpack[Encoding]) -> AsyncGenerator[bytes, None]:
        """The sound as the server would stream it, in blocks of bytes. Closing them closes the stream."""
        encoder = AsyncEncoder(format, **encoding)

        async def blocks() -> AsyncGenerator[bytes, None]:
            with closing(self):
                async for chunk in self:
                    async for block in encoder.encode(chunk.samples):
                        yield block
                if block := await encoder.finish():
                    yield block

        return blocks()

    async def play(self) -> float:
        """Play the sound as it is made. Cancelling or `close()` stops it at once. Returns the seconds played."""
        loop = asyncio.get_running_loop()

        async def next_chunk() -> Chunk | None:
            return await anext(self, None)

        def sound() -> Iterator[Samples]:
            while not self._is_closed and (chunk := asyncio.run_coroutine_threadsafe(next_chunk(), loop).result()):
                yield chunk.samples

        with closing(self):
            return await asyncio.to_thread(play, sound(), lambda: self._is_closed)

    async def join(self) -> Speech:
        """Wait for all that is still to come, and return it as one take."""
        async with self:
            offset, events = self.timeline.seconds, list[Event]()
            while not isinstance(event := await self.next_event(), Done):
                events.append(event)
        return await asyncio.to_thread(self._joined, offset, events)

    def close(self) -> None:
        self._is_closed = True
        super().close()

    async def aclose(self) -> None:
        self.close()

    async def _start(self, session: Session, request: SpeechRequest, text: _CheckedText) -> None:
        loop = asyncio.get_running_loop()
        session.on_event = from_any_thread(loop, self._arrived.set)
        if not (feed := await in_daemon_thread(lambda: self._open(session, request, text))):
            return
        if isinstance(text, str | AsyncIterator):
            source = None if isinstance(text, str) else text
            self._feeding = loop.create_task(feed_on_loop(session, feed, self._writing, source))
        else:
            feed_on_threads(session, feed, self._writing, text)


async def in_daemon_thread(function: Callable[[], _T]) -> _T:
    """For what may wait on a download. In a shared pool it would block streams that play, and hold up the exit."""
    result: Future[_T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(function())
            except BaseException as error:
                result.set_exception(error)

    start_daemon("nano-tts-open", run)
    return await asyncio.wrap_future(result)
