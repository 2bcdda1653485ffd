"""The stream that an event loop reads. While it plays, it has no thread of its own."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from typing import Self, TypeVar

from nano_tts.listening import Word
from nano_tts.speech import Chunk
from nano_tts.stream.blocking import SpeechStream, add_next, check_text, checked_part, feed_from_thread, parts_of
from nano_tts.stream.events import Done, Event
from nano_tts.stream.host import Host
from nano_tts.stream.script import Script, SpeechRequest, Text
from nano_tts.stream.session import Session

_T = TypeVar("_T")
AnyText = str | Iterable[str] | AsyncIterable[str]


class AsyncReader:
    """A session's events, for `async for` inside `async with`. Leaving the block cancels what is left."""

    stream: SpeechStream

    def __init__(self, host: Host, request: SpeechRequest, text: AnyText) -> None:
        if not isinstance(text, AsyncIterable):
            check_text(text)
        self._opening: tuple[Host, SpeechRequest, AnyText] | None = host, request, text
        self._session: Session | None = None
        self.is_closed = False
        self._arrived = asyncio.Event()

    async def __aenter__(self) -> Self:
        if self.is_closed:
            raise RuntimeError("The stream has been closed.")
        if self._opening:
            (host, request, text), self._opening = self._opening, None
            self._session = host.admission.enter(realtime=request.realtime)
            try:
                await self._open(host, self._session, request, text)
            except BaseException:
                self.close()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        try:
            while not (event := self.stream.session.poll()):
                await self._arrived.wait()
                self._arrived.clear()
        except BaseException:
            self.close()
            raise
        if isinstance(event, Done):
            raise StopAsyncIteration
        return event

    def close(self) -> None:
        """Cancel the work. It does not block."""
        self.is_closed = True
        if self._session:
            self._session.cancel()

    async def _open(self, host: Host, session: Session, request: SpeechRequest, text: AnyText) -> None:
        written: deque[str | Done] = deque()
        may_block = not isinstance(text, str | AsyncIterable)
        parts: Text
        if isinstance(text, AsyncIterable):
            source, parts = aiter(text), _drained(written)
        else:
            source, parts = None, text if isinstance(text, str) else parts_of(text, session)
        self.stream = await _in_daemon_thread(lambda: SpeechStream(host, session, request, parts))
        loop, wake_thread = asyncio.get_running_loop(), session.on_event
        wake_loop = _from_any_thread(loop, self._arrived.set)
        session.on_event = lambda: wake_loop() or wake_thread()
        if may_block:
            feed_from_thread(session, self.stream.script)
        elif not self.stream.is_fed:
            self._feeding = loop.create_task(_feed(session, self.stream.script, source, written))


class AsyncSpeechStream:
    """The async twin of `SpeechStream`. It starts on `async with`, or on the first chunk."""

    def __init__(self, reader: AsyncReader) -> None:
        self._reader = reader

    @property
    def stream(self) -> SpeechStream:
        if not hasattr(self._reader, "stream"):
            raise RuntimeError("The stream has not started. Use `async with`, or read a chunk first.")
        return self._reader.stream

    @property
    def seed(self) -> int:
        return self.stream.seed

    @property
    def truncated(self) -> bool:
        return self.stream.truncated

    @property
    def notices(self) -> list[str]:
        return self.stream.notices

    @property
    def words(self) -> list[Word]:
        return self.stream.words

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Chunk:
        if not self._reader.is_closed:
            try:
                await self._reader.__aenter__()
                await asyncio.sleep(0)  # Sound that is ready must not keep the loop from its other work.
                async for event in self._reader:
                    if isinstance(event, Chunk):
                        return event
            except BaseException:
                self.close()
                raise
        raise StopAsyncIteration

    def close(self) -> None:
        """Cancel the work. It does not block."""
        self._reader.close()

    async def aclose(self) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        await self._reader.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


async def _feed(
    session: Session, script: Script, source: AsyncIterator[str] | None, written: deque[str | Done]
) -> None:
    room, task = asyncio.Event(), asyncio.current_task()
    assert task
    session.on_room = _from_any_thread(task.get_loop(), lambda: task.cancel() if session.is_over else room.set())
    try:
        while not session.is_over:
            if not session.has_room:
                await room.wait()
                room.clear()
            elif isinstance(item := await asyncio.to_thread(add_next, session, script), Done):
                return
            elif item is None and source:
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
