"""The stream that an event loop reads. While it plays, it has no thread of its own."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing, suppress
from contextvars import copy_context
from typing import Self, TypeVar, Unpack

from nano_tts.serving import Session
from nano_tts.serving.events import Done, Event
from nano_tts.speech import Chunk, Encoding
from nano_tts.streaming.encoding import AsyncEncoder
from nano_tts.streaming.pipeline import Feed, Pipeline
from nano_tts.streaming.request import SpeechRequest
from nano_tts.streaming.stream import Stream, checked_part, checked_text, feed_from_thread, fill, while_open

_T = TypeVar("_T")
AnyText = str | Iterable[str] | AsyncIterable[str]


class AsyncSpeechStream(Stream):
    """The async twin of `SpeechStream`. It starts on `async with`, or on the first chunk."""

    def __init__(self, pipeline: Pipeline, request: SpeechRequest, text: AnyText) -> None:
        super().__init__(pipeline)
        source = aiter(text) if isinstance(text, AsyncIterable) else checked_text(text)
        self._unstarted: tuple[SpeechRequest, str | Iterator[str] | AsyncIterator[str]] | None = request, source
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

    def close(self) -> None:
        self._is_closed = True
        super().close()

    async def aclose(self) -> None:
        self.close()

    async def _start(
        self, session: Session, request: SpeechRequest, text: str | Iterator[str] | AsyncIterator[str]
    ) -> None:
        loop, written = asyncio.get_running_loop(), deque[str | Done]()
        session.on_event = _from_any_thread(loop, self._arrived.set)
        parts = _drained(written) if isinstance(text, AsyncIterator) else while_open(text, session)
        if not (feed := await _in_daemon_thread(lambda: self._open(session, request, parts))):
            return
        if isinstance(text, str | AsyncIterator):
            self._feeding = loop.create_task(_feed(session, feed, None if isinstance(text, str) else text, written))
        else:
            feed_from_thread(session, feed)


async def _feed(session: Session, feed: Feed, source: AsyncIterator[str] | None, written: deque[str | Done]) -> None:
    room, task = asyncio.Event(), asyncio.current_task()
    assert task
    session.on_room = _from_any_thread(task.get_loop(), lambda: task.cancel() if session.is_over else room.set())
    try:
        while not session.is_over:
            if not session.has_room:
                await room.wait()
                room.clear()
            elif isinstance(item := await asyncio.to_thread(fill, session, feed), Done):
                return
            elif item is None and source and not session.is_over:  # Once it is over, the text may be another's.
                part = await anext(source, Done())
                written.append(part if isinstance(part, Done) else checked_part(part))
    except Exception as error:
        session.add(error)
    except BaseException:  # Its source was cancelled, as when the listener interrupts an LLM.
        session.cancel()
        raise


def _drained(written: deque[str | Done]) -> Iterator[str | None]:
    while not isinstance(part := written.popleft() if written else None, Done):
        yield part


def _from_any_thread(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> Callable[[], None]:
    def call() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(callback)

    return call


async def _in_daemon_thread(function: Callable[[], _T]) -> _T:
    """For what may wait on a download. In a shared pool it would block streams that play, and hold up the exit."""
    result: Future[_T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(function())
            except BaseException as error:
                result.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), name="nano-tts-open", daemon=True).start()
    return await asyncio.wrap_future(result)
