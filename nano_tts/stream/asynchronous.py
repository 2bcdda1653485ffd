"""The stream that an event loop reads."""

import asyncio
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Self, TypeVar

from nano_tts.speech import Chunk
from nano_tts.stream.blocking import SpeechStream

_T = TypeVar("_T")


class AsyncSpeechStream:
    """The async twin of `SpeechStream`. It starts on `async with`, or on the first chunk."""

    def __init__(self, start: Callable[[], SpeechStream]) -> None:
        self._start = start
        # A thread of its own, since in a shared pool streams that wait in the queue would block those that play.
        # It is a daemon, unlike an executor's, so that a stream left waiting for text cannot hold up the exit.
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        threading.Thread(
            target=copy_context().run, args=(_serve, self._calls), name="nano-tts-stream", daemon=True
        ).start()
        self._end_thread = weakref.finalize(self, self._calls.put, None)
        self._stream: SpeechStream | None = None
        self._closed = threading.Event()

    @property
    def stream(self) -> SpeechStream:
        if self._stream is None:
            raise RuntimeError("The stream has not started. Use `async with`, or read a chunk first.")
        return self._stream

    @property
    def seed(self) -> int:
        return self.stream.seed

    @property
    def truncated(self) -> bool:
        return self.stream.truncated

    @property
    def notices(self) -> list[str]:
        return self.stream.notices

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Chunk:
        chunk = None if self._closed.is_set() else await self._call(lambda: next(self._open(), None))
        if chunk is None:
            self.close()
            raise StopAsyncIteration
        return chunk

    def close(self) -> None:
        """Cancel the work. It does not block."""
        self._closed.set()
        if self._stream is not None:
            self._stream.close()
        self._end_thread()

    async def aclose(self) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        await self._call(self._open)
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> SpeechStream:
        if self._stream is None:
            self._stream = self._start()
            if self._closed.is_set():
                self._stream.close()
        return self._stream

    async def _call(self, function: Callable[[], _T]) -> _T:
        if self._closed.is_set():
            raise RuntimeError("The stream has been closed.")
        result: Future[_T] = Future()
        self._calls.put(partial(_settle, result, function))
        try:
            return await asyncio.wrap_future(result)
        except BaseException:
            self.close()
            raise


def _serve(calls: SimpleQueue[Callable[[], None] | None]) -> None:
    while call := calls.get():
        call()
        del call  # It refers to the stream, which must be free to be dropped.


def _settle(result: Future[_T], function: Callable[[], _T]) -> None:
    if result.set_running_or_notify_cancel():
        try:
            result.set_result(function())
        except BaseException as error:
            result.set_exception(error)
