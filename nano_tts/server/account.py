"""The one account of what callers hold. The owner has every limit to themselves, and the visitors share another."""

import threading
import time
from collections import Counter, defaultdict
from typing import Literal, Protocol, Self

from nano_tts.errors import Overloaded
from nano_tts.server.errors import TooLarge
from nano_tts.settings import Settings

Resource = Literal["connections", "idle_connections", "websockets", "memory_bytes", "disk_bytes", "tasks"]

_OTHER_CONNECTIONS = 256  # Beside the WebSockets and the queue.
_TASKS = 8
_FLAGS = {"memory_bytes": "--max-memory-mb", "disk_bytes": "--max-disk-mb"}
# The last eighth of the bytes goes only in small amounts, so that a few large requests cannot shut out all the others.
_LARGE_SHARE = 7 / 8
_SMALL_SHARE = 1 / 256
_REFUSALS = {
    "websockets": "Too many WebSockets are open. Close one, or raise --max-sockets.",
    "memory_bytes": "The server is too busy to take this much. Try again in a moment.",
    "disk_bytes": "The server has no room for another file just now. Try again in a minute.",
}


class Holder(Protocol):
    """One who can be made to let go, from `spare_at` on the monotonic clock, when another needs the room."""

    @property
    def spare_at(self) -> float: ...

    def drop(self) -> None:
        """Release every hold at once, and end what they were for."""


class Account:
    """Take from it on the server's event loop. Any thread may release."""

    def __init__(self, settings: Settings) -> None:
        connections = settings.max_sockets + settings.max_queue + _OTHER_CONNECTIONS
        self.limits: dict[Resource, int] = {
            "connections": connections,
            "idle_connections": connections,
            "websockets": settings.max_sockets,
            "memory_bytes": settings.max_memory_bytes,
            "disk_bytes": settings.max_disk_bytes,
            "tasks": _TASKS,
        }
        self._held: Counter[tuple[Resource, bool]] = Counter()
        self._holds: defaultdict[tuple[Resource, bool], set[Hold]] = defaultdict(set)
        self._lock = threading.RLock()

    def hold(self, resource: Resource, amount: int = 0, *, owner: bool, holder: Holder | None = None) -> "Hold":
        hold = Hold(self, resource, owner, holder)
        hold.resize(amount)
        return hold

    def held(self, resource: Resource, *, owner: bool) -> int:
        return self._held[resource, owner]

    def describe(self) -> dict[Resource, dict[str, int]]:
        return {
            name: {"owner": self.held(name, owner=True), "visitors": self.held(name, owner=False), "limit": limit}
            for name, limit in self.limits.items()
        }

    def _make_room(self, hold: "Hold", amount: int) -> None:
        key, limit = (hold.resource, hold.is_owner), self.limits[hold.resource]
        if (flag := _FLAGS.get(hold.resource)) and amount > limit * _SMALL_SHARE:
            limit = int(limit * _LARGE_SHARE)
            if amount > limit:
                raise TooLarge(f"The request needs more room than this server's {flag} gives. Send less at a time.")
        if amount <= hold.amount or self._held[key] - hold.amount + amount <= limit:
            return
        now, room = time.monotonic(), limit + hold.amount - amount
        with self._lock:
            others = [(each.amount, each.holder) for each in self._holds[key] if each.holder is not hold.holder]
        spare = [(size, holder) for size, holder in others if holder and holder.spare_at <= now]
        if self._held[key] - sum(size for size, _ in spare) > room:
            raise Overloaded(_REFUSALS.get(hold.resource, "The server is busy. Try again in a moment."))
        for _, holder in sorted(spare, key=lambda pair: (-pair[0], pair[1].spare_at)):
            if self._held[key] > room:
                holder.drop()

    def _set(self, hold: "Hold", amount: int) -> None:
        key = hold.resource, hold.is_owner
        with self._lock:
            amount = 0 if hold.is_released else amount
            self._held[key] += amount - hold.amount
            hold.amount = amount
            (self._holds[key].add if amount else self._holds[key].discard)(hold)


class Hold:
    """An amount of one resource, until `release` or the end of a `with` block."""

    def __init__(self, account: Account, resource: Resource, is_owner: bool, holder: Holder | None) -> None:
        self.resource, self.is_owner, self.holder = resource, is_owner, holder
        self.amount, self.is_released = 0, False
        self._account = account

    def check(self, amount: int) -> None:
        """Refuse now what `resize` would refuse later."""
        self._account._make_room(self, amount)

    def resize(self, amount: int, *, force: bool = False) -> None:
        """Raises `Overloaded` if there is no room. `force` counts what cannot be refused any more."""
        if not force:
            self.check(amount)
        self._account._set(self, amount)

    def release(self) -> None:
        self.is_released, self.holder = True, None
        self._account._set(self, 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
