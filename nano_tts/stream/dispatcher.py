"""The one thread that an engine works on: it hands out the seats, and steps the engine."""

import logging
import os
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from nano_tts.engines.base import Engine, EngineBroken
from nano_tts.errors import ModelUnavailable, SynthesisFailed
from nano_tts.stream.finishing import HELD_LOOKAHEAD, Finisher
from nano_tts.stream.seating import Seating
from nano_tts.stream.session import Session

log = logging.getLogger(__name__)

# Leads shrink, and waits grow long, without anything happening.
TICK_SECONDS = 0.1
UNSTREAMED_LOOKAHEAD = 32


class Signal:
    """Wakes one waiter. Unlike an `Event`, it can be set from a finaliser that interrupts the waiter's own thread."""

    def __init__(self) -> None:
        self._tokens: SimpleQueue[None] = SimpleQueue()

    def set(self) -> None:
        if self._tokens.empty():
            self._tokens.put(None)

    def wait(self, seconds: float | None = None) -> None:
        with suppress(Empty):
            self._tokens.get(timeout=seconds)


class Dispatcher:
    """It closes its engine when it ends. `failure` says why, if that was not asked for."""

    def __init__(self, engine: Engine, threads: int) -> None:
        self._wake = Signal()
        self.engine = Finisher(engine, self._wake.set, threads)
        self.failure: str | None = None
        self._seating = Seating(engine.info.max_streams, engine.width)
        self._sessions: list[Session] = []
        self._lock = threading.Lock()
        self._is_retired = self._is_closed = False
        self._process = os.getpid()
        self._thread = threading.Thread(target=self._run, name="nano-tts-engine", daemon=True)
        self._thread.start()

    def add(self, session: Session, *, is_held: bool) -> None:
        if os.getpid() != self._process:
            raise ModelUnavailable("The model's thread did not survive a fork. Make the NanoTTS after forking.")
        lookahead = max(self.engine.lookahead, HELD_LOOKAHEAD if is_held else 0)
        session.lookahead = lookahead if session.realtime else UNSTREAMED_LOOKAHEAD
        session.on_work, session.caller.overhear = self._wake.set, self.engine.overhear
        with self._lock:
            if self.failure:
                raise ModelUnavailable(self.failure)
            self._sessions.append(session)
        self._wake.set()

    def retire(self) -> None:
        """End once the sessions that it has are over."""
        self._is_retired = True
        self._wake.set()

    def close(self) -> None:
        self._is_closed = True
        self._wake.set()
        if self._thread is not threading.current_thread():
            self._thread.join()

    def _run(self) -> None:
        try:
            while not self._is_closed and not (self._is_retired and not self._sessions):
                if not self._step():
                    self._wake.wait(TICK_SECONDS if self._sessions or self._is_retired else None)
        except EngineBroken as error:
            log.error("%s", error.message)
            with self._lock:
                self.failure = error.message
            for session in self._sessions:
                session.cancel(ModelUnavailable(error.message))
        finally:
            self._sessions = []
            self.engine.close()
            del self._seating

    def _step(self) -> bool:
        with self._lock:
            self._sessions = [session for session in self._sessions if not session.is_over]
            sessions = list(self._sessions)
        try:
            return self.engine.step(self._seating.assign(sessions, time.monotonic()))
        except EngineBroken:
            raise
        except Exception:  # A fault of our own must not leave listeners waiting for ever.
            log.exception("A step failed.")
            for session in sessions:
                session.cancel(SynthesisFailed("Speech failed unexpectedly. The log has the cause."))
            return False
