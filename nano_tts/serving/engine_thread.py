"""The one thread on which an engine is loaded, stepped and closed. CUDA graphs must be replayed where they are made."""

import atexit
import logging
import os
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Literal

from nano_tts.engines.base import Engine, EngineBroken, EngineInfo
from nano_tts.errors import ModelUnavailable, SynthesisFailed
from nano_tts.hub import Progress
from nano_tts.serving.admission import Admission
from nano_tts.serving.session import Session

log = logging.getLogger(__name__)

# Buffers shrink, and waits grow long, without anything happening.
_TICK_SECONDS = 0.1
loading: "set[EngineThread]" = set()
"""Those that are inside their loader, closed or not."""


@dataclass(frozen=True)
class Status:
    """How loading is going. `message` is for people, and `info` is there once the state is `ready`."""

    state: Literal["idle", "loading", "ready", "failed", "closed"]
    message: str
    fraction: float | None = None
    info: EngineInfo | None = None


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


class EngineThread:
    """It begins to load at once. `engine` is there from then until the thread ends."""

    def __init__(self, load: Callable[[Progress], Engine], admission: Admission) -> None:
        self.status = Status("loading", "Loading the model")
        self.engine: Engine | None = None
        self._admission = admission
        self._failure: BaseException | None = None
        self._settled, self._wake = threading.Event(), Signal()
        self._is_retired = self._is_closed = False
        self._process = os.getpid()
        self._thread = threading.Thread(target=self._run, args=(load,), name="nano-tts-engine", daemon=True)
        loading.add(self)
        self._thread.start()

    def loaded(self) -> Engine:
        """Wait for the engine, or raise what keeps it from speaking."""
        if os.getpid() != self._process:
            raise ModelUnavailable("The model's thread did not survive a fork. Make the NanoTTS after forking.")
        while not self._settled.wait(_TICK_SECONDS):  # Windows delivers Ctrl+C only between waits.
            pass
        engine = self.engine
        if self._failure or self._is_closed or not engine:
            raise self._failure or closed_error()
        return engine

    def serve(self, session: Session) -> Engine:
        session.engine, session.on_work = self.loaded(), self._wake.set
        self._wake.set()
        return self.loaded()  # It may have failed just too soon to tell this session.

    def retire(self) -> None:
        """End once the sessions that it has are over."""
        self._is_retired = True
        self._wake.set()

    def close(self) -> None:
        """Loading ends only when it next tells its progress, which is not waited for."""
        self._is_closed = True
        self._settled.set()
        self._wake.set()
        if self.engine and self._thread is not threading.current_thread():
            self._thread.join()

    def _run(self, load: Callable[[Progress], Engine]) -> None:
        try:
            self.engine = engine = load(self._tell_progress)
        except BaseException as error:
            _drop_locals(error)
            self._fail(error)
            return
        finally:
            loading.discard(self)
        self._admission.max_streams = engine.info.max_streams
        self.status = Status("ready", "Ready", info=engine.info)
        self._settled.set()
        try:
            self._step_until_ended(engine)
        except EngineBroken as error:
            log.error("%s", error.message)
            self._fail(ModelUnavailable(error.message))
            for session in self._admission.sessions(engine):
                session.cancel(ModelUnavailable(error.message))
        finally:
            engine.close()
            self.engine = None

    def _step_until_ended(self, engine: Engine) -> None:
        while not self._is_closed:
            try:
                if engine.step(self._admission.assign(engine)):
                    continue
            except EngineBroken:
                raise
            except Exception:  # A fault of our own must not leave listeners waiting for ever.
                log.exception("A step failed.")
                for session in self._admission.sessions(engine):
                    session.cancel(SynthesisFailed("Speech failed unexpectedly. The log has the cause."))
            is_retired = self._is_retired  # Read first: no session comes after it.
            if self._admission.sessions(engine):
                self._wake.wait(_TICK_SECONDS)
            elif is_retired:
                return
            else:
                self._wake.wait()

    def _tell_progress(self, message: str, fraction: float | None) -> None:
        if self._is_closed:
            raise closed_error()
        self.status = Status("loading", message, fraction)

    def _fail(self, error: BaseException) -> None:
        self._failure, self.status = error, Status("failed", str(error))
        self._settled.set()


@atexit.register
def _end_loading() -> None:
    """Python stops a daemon thread wherever it is, and one that is stopped inside PyTorch aborts the process."""
    for each in loading.copy():
        each.close()
        each._thread.join()


def _drop_locals(error: BaseException | None) -> None:
    """A traceback would keep a failed load's weights while the next one is tried."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def closed_error() -> ModelUnavailable:
    return ModelUnavailable("This NanoTTS has been closed. Make a new one.")
