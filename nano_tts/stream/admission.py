"""Who is let in: the one rule behind every `Overloaded` and 429, whatever the door and the engine."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from nano_tts.errors import NanoTTSError, Overloaded
from nano_tts.stream.session import Session

STALL_SECONDS = 3.0
"""How long a request counts against others while its listener is not reading, or its text is not coming."""


@dataclass(frozen=True)
class Load:
    """How many requests are being served, and how many wait for a turn."""

    active: int = 0
    queued: int = 0


class Admission:
    """A request has a place from before its clip is decoded until its last sound is read, and is not refused later.

    A clip's decoding cannot be interrupted, so a request that is cancelled meanwhile keeps its place until that ends.
    """

    def __init__(self, seats: int, max_queue: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.seats = seats
        self._max_queue = max_queue
        self._clock = clock
        self._sessions: list[Session] = []
        self._lock = threading.Lock()

    @property
    def load(self) -> Load:
        sessions, now = list(filter(_holds_place, self._sessions)), self._clock()
        busy = sum(not is_stalled(session, now) for session in sessions)
        return Load(min(len(sessions), self.seats), max(busy - self.seats, 0))

    def check_room(self) -> None:
        now = self._clock()
        busy = sum(not is_stalled(session, now) for session in filter(_holds_place, self._sessions))
        if busy >= self.seats + self._max_queue:
            raise Overloaded

    def enter(self, *, realtime: bool) -> Session:
        with self._lock:
            self.check_room()
            session = Session(realtime=realtime, clock=self._clock)
            self._sessions = [*filter(_holds_place, self._sessions), session]
        return session

    def cancel_all(self, error: Callable[[], NanoTTSError]) -> None:
        with self._lock:
            sessions, self._sessions = self._sessions, []
        for session in sessions:
            session.cancel(error())


def _holds_place(session: Session) -> bool:
    return session.is_preparing or not session.is_over


def is_stalled(session: Session, now: float) -> bool:
    since = session.idle_since
    return since is not None and now - since >= STALL_SECONDS
