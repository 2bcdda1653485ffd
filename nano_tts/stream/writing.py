"""Text that is still being written."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial

from nano_tts.errors import InvalidRequest

_END = object()


class Writing:
    """The parts of a text, for another thread to read. Once closed it takes no more, since they may be another's."""

    def __init__(self, parts: Iterable[object] | AsyncIterable[object]) -> None:
        """An async iterable is read on the event loop that is running now."""
        self._is_closed = False
        self._waiting: Future[object] | None = None
        self._next: Callable[[], object]
        if isinstance(parts, AsyncIterable):
            self._next = partial(self._next_on, asyncio.get_running_loop(), aiter(parts))
        elif isinstance(parts, Iterable) and not isinstance(parts, bytes | bytearray):
            self._next = partial(next, iter(parts), _END)
        else:
            raise _not_text(parts)

    def __iter__(self) -> Iterator[str]:
        while not self._is_closed and (part := self._next()) is not _END:
            if isinstance(part, str):
                yield part
            elif part is not None:  # An LLM's first and last deltas have no content.
                raise _not_text(part)

    def close(self) -> None:
        self._is_closed = True
        if self._waiting:
            self._waiting.cancel()

    def _next_on(self, loop: asyncio.AbstractEventLoop, parts: AsyncIterator[object]) -> object:
        async def pull() -> object:
            return _END if self._is_closed else await anext(parts, _END)

        self._waiting = asyncio.run_coroutine_threadsafe(pull(), loop)
        if self._is_closed:
            self._waiting.cancel()
        return self._waiting.result()


def _not_text(value: object) -> InvalidRequest:
    return InvalidRequest(f"The text should be a string, or strings, not {type(value).__name__}.", param="input")
