"""An engine's life: it is loaded when first needed, replaced if it breaks or was a stand-in, and closed."""

import logging
import threading
import weakref
from dataclasses import replace
from functools import partial

from nano_tts.cores import CPU_STREAMS
from nano_tts.engines import Engine, EngineConfig, EngineLoader
from nano_tts.errors import NanoTTSError
from nano_tts.hub import Unreachable
from nano_tts.serving.admission import Admission
from nano_tts.serving.engine_thread import EngineThread, Status, closed_error
from nano_tts.serving.session import Session
from nano_tts.voices import VoiceLibrary

log = logging.getLogger(__name__)

_LONGEST_RETRY_SECONDS = 300.0


class Host:
    """Dropping it ends the engine's thread. `retry_seconds` is the first wait between tries for MOSS, and doubles."""

    def __init__(self, loader: EngineLoader, config: EngineConfig, voices: VoiceLibrary) -> None:
        self.loader, self.config, self.voices = loader, config, voices
        self.admission = Admission(config.max_streams or CPU_STREAMS, config.max_queue)
        self.retry_seconds = 15.0
        self._current: EngineThread | None = None
        self._started: weakref.WeakSet[EngineThread] = weakref.WeakSet()
        self._lock = threading.RLock()
        self._closed = threading.Event()
        weakref.finalize(self, _close_all, self._started)

    @property
    def status(self) -> Status:
        if self._closed.is_set():
            return Status("closed", "Closed")
        if not (current := self._current):
            return Status("idle", "Not loaded yet")
        status, engine = current.status, current.engine
        return replace(status, info=engine.info) if engine and status.info else status  # It can gain a notice.

    @property
    def loaded_engine(self) -> Engine | None:
        return self._current.engine if self._current else None

    def engine(self, *, warms_up: bool = True) -> Engine:
        """It loads the engine, if that has not been done or the last one failed."""
        with self._lock:
            if not self._current or self.status.state in ("failed", "closed"):
                self._current = self._start(replace(self.config, warms_up=warms_up))
            current = self._current
        return current.loaded()

    def serve(self, session: Session) -> Engine:
        """Give an admitted session to the engine, which may mean loading it."""
        while True:
            self.engine(warms_up=False)
            with self._lock:  # So that the engine is not retired meanwhile.
                if self._current and self._current.status.state == "ready":
                    return self._current.serve(session)

    def await_moss(self) -> None:
        """While Piper stands in for MOSS, keep trying to fetch MOSS, and change new requests over to it."""
        seconds = self.retry_seconds
        while self._is_standing_in() and not self._closed.wait(seconds) and self._is_standing_in():
            seconds = min(2 * seconds, _LONGEST_RETRY_SECONDS)
            try:
                (thread := self._start(replace(self.config, engine="moss"))).loaded()
            except NanoTTSError as error:
                if not isinstance(error, Unreachable):
                    log.warning("%s", error.message)
                continue
            with self._lock:
                previous, self._current = self._current, thread
            if previous:
                previous.retire()
            log.info("MOSS-TTS-Nano has arrived, and speaks from now on.")

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        self.admission.cancel_all(closed_error)
        _close_all(self._started)

    def _is_standing_in(self) -> bool:
        info = self.status.info
        return self.config.engine == "auto" and (info is None or info.name == "piper")

    def _start(self, config: EngineConfig) -> EngineThread:
        with self._lock:
            if self._closed.is_set():
                raise closed_error()
            self._started.add(thread := EngineThread(partial(self.loader, config, self.voices), self.admission))
        return thread


def _close_all(threads: weakref.WeakSet[EngineThread]) -> None:
    for thread in list(threads):
        thread.close()
