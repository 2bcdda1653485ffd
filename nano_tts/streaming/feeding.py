"""Moves a text from its source, through its script, into a session, on threads or on an event loop.

Planning takes time, and a source can block for any length of it. Neither may hold up ready sound, and a source that
has gone quiet must not hold up a sentence that is complete. So one worker reads the source, and another plans.
"""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial

from nano_tts.errors import InvalidRequest
from nano_tts.serving import Session
from nano_tts.serving.engine_thread import Signal
from nano_tts.serving.events import Done
from nano_tts.streaming.script import Item
from nano_tts.text import Flush

Feed = Iterator[Item | None]
"""Each step moves an item of a script to its session, and gives that item."""
# Longer than the gap between a slow model's tokens, and about as long as the pause between two sentences.
IDLE_SECONDS = 0.4


class Writing:
    """A text that is still being written, as an iterable that never blocks: None stands for a wait.

    Attributes:
        typed: All of its parts so far.
        on_written, on_wanted: Called when a part has come, and when it has been planned. Only then is the next taken.
    """

    def __init__(self) -> None:
        self.typed: list[str] = []
        self.on_wanted: Callable[[], object] = lambda: None
        self.on_written: Callable[[], object] = lambda: None
        self._parts: deque[str | Flush | Exception | Done] = deque()
        self._is_waiting = False
        self._idle_at = math.inf

    def write(self, part: str | Flush | Exception | Done) -> None:
        self._parts.append(part)
        self.on_written()

    def wait_seconds(self) -> float | None:
        """Until it has more than a wait to give. None is until something is written."""
        if self._parts or not self._is_waiting:
            return 0
        return None if self._idle_at == math.inf else max(self._idle_at - time.monotonic(), 0)

    def __iter__(self) -> Iterator[str | Flush | None]:
        while True:
            while not self._parts:
                if time.monotonic() >= self._idle_at:
                    self._idle_at = math.inf
                    yield Flush.IF_COMPLETE
                else:
                    self._is_waiting = True
                    yield None
                    self._is_waiting = False
            if isinstance(part := self._parts.popleft(), Done):
                return
            if isinstance(part, Exception):
                raise part
            if isinstance(part, str):
                self.typed.append(part)
            yield part
            self._idle_at = time.monotonic() + IDLE_SECONDS
            self.on_wanted()


def feed_on_threads(session: Session, feed: Feed, writing: Writing, source: Iterator[str | Flush] | None) -> None:
    """With no `source`, the text is whole."""
    woken, wanted = Signal(), Signal()

    def wake() -> None:
        woken.set()
        if session.is_over:
            wanted.set()

    def plan() -> None:
        while not session.is_over:
            if (seconds := writing.wait_seconds() if session.has_room else None) != 0:
                woken.wait(seconds)
            elif isinstance(_fill(session, feed), Done):
                return

    def read(source: Iterator[str | Flush]) -> None:
        with _ending(session, writing):
            # Once the session is over, the text may be another's.
            while not session.is_over and (part := next(source, None)) is not None:
                if part:
                    writing.write(part)
                    wanted.wait()

    session.on_room, writing.on_written, writing.on_wanted = wake, woken.set, wanted.set
    start_daemon("nano-tts-plan", plan)
    if source is not None:
        start_daemon("nano-tts-text", partial(read, source))


async def feed_on_loop(session: Session, feed: Feed, writing: Writing, source: AsyncIterator[object] | None) -> None:
    """With no `source`, the text is whole."""
    woken, wanted, task = asyncio.Event(), asyncio.Event(), asyncio.current_task()
    assert task

    async def read(source: AsyncIterator[object]) -> None:
        with _ending(session, writing):
            while not session.is_over and not isinstance(given := await anext(source, Done()), Done):
                if part := checked_part(given):
                    writing.write(part)
                    await wanted.wait()
                    wanted.clear()

    loop = task.get_loop()
    reading = None if source is None else loop.create_task(read(source))

    def wake() -> None:
        woken.set()
        if session.is_over and reading:
            reading.cancel()

    session.on_room, writing.on_wanted = from_any_thread(loop, wake), from_any_thread(loop, wanted.set)
    writing.on_written = woken.set
    try:
        while not session.is_over:
            if (seconds := writing.wait_seconds() if session.has_room else None) != 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await woken.wait()
                woken.clear()
            elif isinstance(await asyncio.to_thread(_fill, session, feed), Done):
                return
    except BaseException:
        session.cancel()
        raise


@contextmanager
def _ending(session: Session, writing: Writing) -> Iterator[None]:
    """The text ends with the block that reads it. An error comes to the listener after what was written before it."""
    try:
        yield
    except Exception as error:
        writing.write(error)
    except BaseException:  # Its source was cancelled, as when the listener interrupts an LLM.
        session.cancel()
        raise
    else:
        writing.write(Done())


def _fill(session: Session, feed: Feed) -> Item | None:
    """Feed the session while it has room, and return the last item: `Done` at the end, or None for want of text."""
    try:
        while (item := next(feed)) and not isinstance(item, Done) and session.has_room and not session.is_over:
            pass
    except Exception as error:
        session.add(error)
        return Done()
    except BaseException:
        session.cancel()
        raise
    return item


def start_daemon(name: str, work: Callable[[], None]) -> None:
    threading.Thread(target=copy_context().run, args=(work,), name=name, daemon=True).start()


def from_any_thread(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> Callable[[], None]:
    def call() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(callback)

    return call


def checked_text(text: str | Iterable[object]) -> str | Iterator[str | Flush]:
    if not isinstance(text, Iterable) or isinstance(text, bytes | bytearray):
        raise _not_text(text)
    return text if isinstance(text, str) else map(checked_part, text)


def checked_part(part: object) -> str | Flush:
    """An LLM's first and last deltas have no content, and nor have those of a tool call."""
    if not isinstance(part, str | Flush | None):
        raise _not_text(part)
    return part or ""


def _not_text(value: object) -> InvalidRequest:
    return InvalidRequest(f"The text should be a string, or strings, not {type(value).__name__}.", param="input")
