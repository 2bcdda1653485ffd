"""An engine's life: it is loaded when first needed, replaced if it breaks or was a stand-in, and closed."""

import logging
import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from nano_tts.cores import CPU_STREAMS
from nano_tts.engines import Engine, EngineConfig, EngineInfo, load_engine, token_counter
from nano_tts.errors import ModelUnavailable, NanoTTSError
from nano_tts.hub import Unreachable
from nano_tts.stream.admission import Admission
from nano_tts.stream.dispatcher import Dispatcher
from nano_tts.stream.script import Script, SpeechRequest, Text
from nano_tts.stream.session import Session
from nano_tts.text import Planner, TypedPlanner, estimate_tokens
from nano_tts.voices import VoiceLibrary
from nano_tts.voices.voice import is_default

log = logging.getLogger(__name__)

# The wait between tries to fetch MOSS doubles from the first to the second.
RETRY_SECONDS = (15.0, 300.0)


@dataclass(frozen=True)
class Status:
    """How loading is going. `message` is for people, and `info` is there once the state is `ready`."""

    state: Literal["idle", "loading", "ready", "failed", "closed"]
    message: str
    fraction: float | None = None
    info: EngineInfo | None = None


class Host:
    """What every door opens its sessions on. Dropping it ends the engine's threads."""

    def __init__(self, config: EngineConfig, voices: VoiceLibrary, pronunciations: Mapping[str, str]) -> None:
        self.admission = Admission(config.max_streams or CPU_STREAMS, config.max_queue)
        self._config = config
        self._voices = voices
        self._pronunciations = dict(pronunciations)
        self._status = Status("idle", "Not loaded yet")
        self._dispatcher: Dispatcher | None = None
        self._started: weakref.WeakSet[Dispatcher] = weakref.WeakSet()
        self._loading = threading.RLock()
        self._closed = threading.Event()
        weakref.finalize(self, _close_all, self._started)

    @property
    def status(self) -> Status:
        if self._closed.is_set():
            return Status("closed", "Closed")
        failure = self._dispatcher and self._dispatcher.failure
        return Status("failed", failure) if failure else self._status

    @property
    def loaded_engine(self) -> Engine | None:
        dispatcher = self._dispatcher
        return dispatcher.engine if dispatcher else None

    def engine(self) -> Engine:
        """It loads the engine, if that has not been done or the last one broke."""
        return self._load().engine

    def planner(self, request: SpeechRequest, text: Text) -> Planner | TypedPlanner:
        """What a session would plan `text` with. It loads no weights, and fetches no voice."""
        request, language = self._completed(request), self._voice_language(request)
        if engine := self.loaded_engine:
            return request.fitted(engine, text).planner(engine.count_tokens, language)
        if request.options.by_sentence and self._count_tokens in (None, estimate_tokens):
            request = replace(request, pack=False)  # Only MOSS, which has a tokenizer, runs on after a short sentence.
        return request.planner(self._count_tokens, language)

    def open(self, session: Session, request: SpeechRequest, text: Text) -> Script:
        """Give an admitted session to the engine, which may mean loading it, and make its script."""
        request = self._completed(request)
        if isinstance(text, str) and not self._dispatcher:
            # Text with nothing to say is refused before any model is loaded.
            next(replace(request, growth=None).planner(None if self._config.api_base else estimate_tokens).plan(text))
        session.caller.earlier_failures = request.earlier_failures
        with self._loading:
            dispatcher = self._load(warms_up=False)
            if request.retakes_on_moss and request.options.retakes is None and dispatcher.engine.info.name == "moss":
                options = request.options.model_copy(update={"retakes": request.retakes_on_moss})
                request = replace(request, options=options)
            dispatcher.add(session, is_held=request.is_held)
        return Script(dispatcher.engine, request, text)

    def await_moss(self) -> None:
        """While Piper stands in for MOSS, keep trying to fetch MOSS, and change new requests over to it."""
        seconds, longest = RETRY_SECONDS
        while self._is_standing_in() and not self._closed.wait(seconds):
            seconds = min(2 * seconds, longest)
            try:
                engine = load_engine(replace(self._config, engine="moss"), self._voices, lambda *_: self._check_open())
                self._install(engine)
                log.info("MOSS-TTS-Nano has arrived, and speaks from now on.")
            except Unreachable:
                continue
            except NanoTTSError as error:
                log.warning("%s", error.message)

    def close(self) -> None:
        self._closed.set()
        self.admission.cancel_all(_closed)
        self._dispatcher = None
        _close_all(self._started)

    @cached_property
    def _count_tokens(self) -> Callable[[str], int] | None:
        return token_counter(self._config)

    def _completed(self, request: SpeechRequest) -> SpeechRequest:
        merged = {**self._pronunciations, **(request.options.pronunciations or {})}
        return replace(request, options=request.options.model_copy(update={"pronunciations": merged or None}))

    def _voice_language(self, request: SpeechRequest) -> str | None:
        if request.options.ref_audio is None and not is_default(name := request.options.voice):
            with suppress(NanoTTSError):  # It is told when the voice is to speak.
                presets = [voice.name for voice in self._voices.list(saved=False)]
                return self._voices.find(name, saved=request.saved_voices, among=presets).language
        return None

    def _is_standing_in(self) -> bool:
        info = self.status.info
        return self._config.engine == "auto" and (info is None or info.name == "piper")

    def _load(self, *, warms_up: bool = True) -> Dispatcher:
        with self._loading:
            self._check_open()
            if (dispatcher := self._dispatcher) and not dispatcher.failure:
                return dispatcher
            self._report("Loading the model", None)
            self._dispatcher = dispatcher = None
            try:
                return self._install(load_engine(replace(self._config, warms_up=warms_up), self._voices, self._report))
            except BaseException as error:
                self._status = Status("failed", str(error))
                raise

    def _install(self, engine: Engine) -> Dispatcher:
        with self._loading:
            previous, dispatcher = self._dispatcher, Dispatcher(engine, self._config.threads)
            self._started.add(dispatcher)
            self._dispatcher, self._status = dispatcher, Status("ready", "Ready", info=engine.info)
            self.admission.seats = engine.info.max_streams
        if previous:
            previous.retire()
        if self._closed.is_set():  # Too late for `close` to have seen it.
            self.close()
            raise _closed()
        return dispatcher

    def _report(self, message: str, fraction: float | None) -> None:
        self._check_open()
        self._status = Status("loading", message, fraction)

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise _closed()


def _close_all(dispatchers: weakref.WeakSet[Dispatcher]) -> None:
    for dispatcher in list(dispatchers):
        dispatcher.close()


def _closed() -> ModelUnavailable:
    return ModelUnavailable("This NanoTTS has been closed. Make a new one.")
