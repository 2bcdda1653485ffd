"""A request or a socket while it lasts: what it holds, and the one rule for a client that makes no progress."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from copy import copy
from typing import cast

from starlette.requests import HTTPConnection

from nano_tts.errors import NanoTTSError
from nano_tts.server.account import Account, Hold, Resource
from nano_tts.server.errors import Forbidden

SCOPE_KEY = "nano_tts.caller"
PROGRESS_BYTES = 2**16
"""So much must move, in or out, in each stall timeout that we spend waiting for the client."""
COPIES = 2
"""What is sent to us counts so many times in memory: as it came, and as it was read."""
_JSON_VALUE_BYTES = 64  # In Python, however short it is in JSON.
_SHORT_JSON_BYTES = 2**10  # It may be a cancellation, and so is not refused.
_SPARE_SECONDS = 10  # After waiting so long for progress, a request gives way to one that finds no room.


def caller_of(connection: HTTPConnection) -> "Caller":
    return cast(Caller, connection.scope[SCOPE_KEY])


def is_owner(connection: HTTPConnection) -> bool:
    return caller_of(connection).is_owner


@asynccontextmanager
async def calling(account: Account, stall_seconds: float, *, is_owner: bool) -> AsyncIterator["Caller"]:
    """For the block that serves a caller. It ends quietly if they are dropped, and their holds end with it."""
    deadline = asyncio.timeout(None)
    caller = Caller(account, deadline, stall_seconds, is_owner=is_owner)
    try:
        async with deadline:
            yield caller
    except TimeoutError:
        if not caller.is_dropped:
            raise
    finally:
        caller.end()


class Caller:
    """`deadline` is around all that serves it. Time in which the client waits for us never counts against it.

    Attributes:
        memory: For what it has sent.
        refusal: Why the access rules do not let it in, if they do not.
    """

    def __init__(self, account: Account, deadline: asyncio.Timeout, stall_seconds: float, *, is_owner: bool) -> None:
        self.is_owner, self.is_dropped = is_owner, False
        self.refusal: NanoTTSError | None = None
        self._account, self._stall_seconds = account, stall_seconds
        self._deadline: asyncio.Timeout | None = deadline
        self._holds: list[Hold] = []
        self._waits = self._moved_bytes = 0
        self._waited_seconds = 0.0  # Since the last progress, but for a wait that is under way.
        self._stalled_since = math.inf
        self._timer: asyncio.TimerHandle | None = None
        self.memory = self.hold("memory_bytes")

    @property
    def spare_at(self) -> float:
        return self._stalled_since + _SPARE_SECONDS

    def require_access(self) -> None:
        if self.refusal:
            raise copy(self.refusal)  # Its own traceback would tie the request into a reference cycle.

    def require_owner(self, to: str) -> None:
        """`to` is what only the owner can do."""
        self.require_access()
        if not self.is_owner:
            raise Forbidden(
                f"Only this server's owner can {to}. "
                "Open the link that it printed at launch, or start it with --api-key or --auth."
            )

    def hold(self, resource: Resource, amount: int = 0) -> Hold:
        """It lasts no longer than the request."""
        hold = self._account.hold(resource, amount, owner=self.is_owner, holder=self)
        self._holds = [*(each for each in self._holds if not each.is_released), hold]
        return hold

    def hold_socket(self) -> None:
        """Take a place for a connection that stays open: a WebSocket, or one of Wyoming's."""
        self.hold("connections", 1)
        self.hold("websockets", 1)

    def count_values(self, json: str | bytes) -> None:
        """Take room for what parsing it will make."""
        values = sum(map(json.count, "[{,")) if isinstance(json, str) else sum(map(json.count, b"[{,"))
        self.memory.resize(self.memory.amount + _JSON_VALUE_BYTES * values, force=len(json) <= _SHORT_JSON_BYTES)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """For a block that only the client can hold up."""
        self._set_clock(+1)
        try:
            yield
        finally:
            self._set_clock(-1)

    def moved(self, size_bytes: int) -> None:
        self._moved_bytes += size_bytes
        if self._moved_bytes >= PROGRESS_BYTES:
            self._moved_bytes, self._waited_seconds, self._stalled_since = 0, 0.0, math.inf
            self._set_clock(0)

    def drop(self) -> None:
        """Cancel all that serves it."""
        if self._deadline:
            self.is_dropped = True
            self._deadline.reschedule(0)
            self.end()

    def end(self) -> None:
        self._deadline = None
        for hold in self._holds:
            hold.release()

    def _set_clock(self, more_waits: int) -> None:
        now = time.monotonic()
        self._waited_seconds = max(self._waited_seconds, now - self._stalled_since)
        self._waits += more_waits
        if self._timer:
            self._timer.cancel()
        self._stalled_since, self._timer = math.inf, None
        if self._waits:
            self._stalled_since = now - self._waited_seconds
            self._timer = asyncio.get_running_loop().call_later(self._stall_seconds - self._waited_seconds, self.drop)
