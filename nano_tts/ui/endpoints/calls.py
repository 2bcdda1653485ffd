"""Gradio's clients begin a call with one request and hear of it on another. This keeps the calls in between."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from nano_tts.server import Hold, explain

Key = tuple[bool, str]
"""Whether a session is the owner's, and its name. So not even a name that is known opens it to a visitor."""
UNHEARD_SECONDS = 60
"""How long a call is kept, and its work goes on, with nobody listening."""
_MAX_ERROR_CHARACTERS = 2000  # An error may quote what was sent, and it is kept.
_HEARTBEAT_SECONDS = 15
# A client whose next call crosses with the end of its stream never hears of that call. So a burst keeps one stream.
_LINGER_SECONDS = 0.25


@dataclass(frozen=True)
class Outcome:
    """`data` has one value for each of the endpoint's outputs, unless there is an `error`."""

    data: list[Any] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True)
class News:
    """With no `outcome`, the call has begun."""

    event_id: str
    outcome: Outcome | None = None


@dataclass
class _Call:
    task: asyncio.Task[Outcome]
    expiry: asyncio.TimerHandle
    memory: Hold
    is_announced: bool = False


@dataclass
class _Session:
    calls: dict[str, _Call] = field(default_factory=dict)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    has_listener: bool = False


class Calls:
    """No call waits here: each begins at once, and the engine's own admission lets it in or refuses it."""

    def __init__(self, unheard_seconds: float = UNHEARD_SECONDS) -> None:
        self._unheard_seconds = unheard_seconds
        self._sessions: dict[Key, _Session] = {}
        self._keys: dict[str, Key] = {}

    def begin(self, work: Callable[[], Awaitable[Outcome]], memory: Hold, session_name: str | None = None) -> str:
        """The call's random id. With no `session_name`, that id is the name. `memory` is released with the call."""
        event_id = secrets.token_hex(16)
        key = self._keys[event_id] = memory.is_owner, session_name or event_id
        session = self._sessions.setdefault(key, _Session())
        # The task inherits the request's context, which names the visitor whose ZeroGPU quota is charged.
        task = asyncio.create_task(_run(work))
        task.add_done_callback(lambda _: session.changed.set())
        expiry = asyncio.get_running_loop().call_later(self._unheard_seconds, self._expire, event_id)
        session.calls[event_id] = _Call(task, expiry, memory)
        session.changed.set()
        return event_id

    def can_listen(self, key: Key) -> bool:
        return key in self._sessions and not self._sessions[key].has_listener

    async def listen(self, key: Key, *, linger: bool = False) -> AsyncGenerator[News | None, None]:
        """A session's news until all its calls have ended. Closing it cancels what is left.

        It gives None at once, and then whenever it has been quiet for a while.
        """
        if not self.can_listen(key):
            return
        session = self._sessions[key]
        session.has_listener = True
        try:
            yield None
            while True:
                session.changed.clear()
                while news := self._take_news(session):
                    yield news
                if session.calls:
                    if not await _is_set_within(session.changed, _HEARTBEAT_SECONDS):
                        yield None
                elif not (linger and await _is_set_within(session.changed, _LINGER_SECONDS)) and not session.calls:
                    return
        finally:
            for event_id in list(session.calls):
                self._drop(event_id)
            del self._sessions[key]

    def cancel(self, event_id: str, *, owner: bool) -> None:
        if event_id in self._keys and self._keys[event_id][0] == owner:
            self._drop(event_id)

    def _drop(self, event_id: str) -> None:
        """Forget a call, and cancel its work if that has not ended."""
        key = self._keys.pop(event_id)
        session = self._sessions[key]
        call = session.calls.pop(event_id)
        call.expiry.cancel()
        call.task.cancel()
        call.memory.release()
        if not (session.calls or session.has_listener):
            del self._sessions[key]

    def _take_news(self, session: _Session) -> News | None:
        for event_id, call in session.calls.items():
            if not call.is_announced:
                call.is_announced = True
                return News(event_id)
            if call.task.done():
                self._drop(event_id)
                return News(event_id, call.task.result())
        return None

    def _expire(self, event_id: str) -> None:
        if not self._sessions[self._keys[event_id]].has_listener:
            self._drop(event_id)


async def _run(work: Callable[[], Awaitable[Outcome]]) -> Outcome:
    try:
        return await work()
    except Exception as error:
        return Outcome(error=explain(error).message[:_MAX_ERROR_CHARACTERS])


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
