"""`NanoTTS`: the one way from text to speech, behind the page, the API and the command line alike."""

import itertools
import os
import secrets
import threading
import time
import weakref
from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, Unpack

from nano_tts.cores import default_threads
from nano_tts.engines import (
    ENGINES,
    PRECISIONS,
    Engine,
    EngineConfig,
    EngineInfo,
    Load,
    Request,
    load_engine,
    token_counter,
)
from nano_tts.errors import InvalidRequest, ModelUnavailable
from nano_tts.options import Options, SpeechOptions
from nano_tts.speech import Speech
from nano_tts.stream import AsyncSpeechStream, SpeechStream, Writing
from nano_tts.text import Pause, Piece, plan, plan_as_typed, warm_up
from nano_tts.voices import Voice, VoiceLibrary


@dataclass(frozen=True)
class Status:
    """How loading is going. `message` is for people, and `info` is there once the state is `ready`."""

    state: Literal["idle", "loading", "ready", "failed", "closed"]
    message: str
    fraction: float | None = None
    info: EngineInfo | None = None


class NanoTTS:
    """A speech engine and its voices. Weights load on first use or on `warmup()`. Safe to share between threads.

    Args:
        model, codec: Hugging Face repository ids or folders. The published MOSS checkpoints by default.
        engine: `moss`, `piper`, `remote`, or `auto`: MOSS, unless its default weights cannot be fetched.
        device: `cpu`, `cuda`, `cuda:1`, or `auto`: CUDA when there is one.
        precision: `float32`, `bfloat16`, `int8`, or `auto`: `float32` on a CPU, `bfloat16` on a GPU that has it.
        threads: CPU threads. By default, the cores that this process may use, up to 8.
        max_streams: Requests served at once. By default, 4 on a CPU and 16 on a GPU.
        max_queue: Requests that may wait for a turn before `Overloaded` is raised.
        cuda_graphs: False runs a GPU eagerly.
        api_base: The address of another server that speaks `/v1/audio/speech`, to use in place of a local model.
        pronunciations: Words and what to say for them, in every request.
    """

    def __init__(
        self,
        *,
        model: str | os.PathLike[str] | None = None,
        codec: str | os.PathLike[str] | None = None,
        engine: str = "auto",
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        max_streams: int | None = None,
        max_queue: int = 32,
        cuda_graphs: bool = True,
        api_base: str | None = None,
        pronunciations: Mapping[str, str] | None = None,
    ) -> None:
        for name, choice, choices in (("engine", engine, ENGINES), ("precision", precision, PRECISIONS)):
            if choice not in choices:
                raise InvalidRequest(f"{name} should be one of {', '.join(choices)}, not {choice!r}.", param=name)
        for name, count, least in (
            ("threads", threads, 1),
            ("max_streams", max_streams, 1),
            ("max_queue", max_queue, 0),
        ):
            if count is not None and (not isinstance(count, int) or count < least):
                raise InvalidRequest(f"{name} should be a whole number, {least} or more, not {count!r}.", param=name)
        if engine == "auto" and api_base:
            engine = "remote"
        if (engine == "remote") != bool(api_base):
            raise InvalidRequest("api_base and the remote engine go together: give both or neither.", param="api_base")

        self.config = EngineConfig(
            engine=engine,
            model=os.fspath(model) if model else None,
            codec=os.fspath(codec) if codec else None,
            device=str(device),
            precision=precision,
            threads=threads or default_threads(),
            max_streams=max_streams,
            max_queue=max_queue,
            cuda_graphs=cuda_graphs,
            api_base=api_base,
        )
        self.voices = VoiceLibrary()
        self.status = Status("idle", "Not loaded yet")
        self._pronunciations = dict(pronunciations or {})
        self._engine: Engine | None = None
        self._loading = threading.Lock()
        self._streams: weakref.WeakSet[SpeechStream] = weakref.WeakSet()
        self._listing = threading.Lock()

    def warmup(self) -> None:
        """Load all that a request needs, so that the first one is as quick as the rest."""
        if self.config.engine != "remote":
            warm_up()
        self._load()

    def synthesize(self, text: str, **options: Unpack[Options]) -> Speech:
        """Speak `text` and return all of it. The pieces of a long text are made side by side."""
        return self.start(text, SpeechOptions.parse(options), realtime=False).join()

    def stream(self, text: str | Iterable[str], **options: Unpack[Options]) -> SpeechStream:
        """Speak `text`, which may be an iterable that is still being written, and yield sound as it is made."""
        return self.start(text, SpeechOptions.parse(options))

    def astream(self, text: str | Iterable[str] | AsyncIterable[str], **options: Unpack[Options]) -> AsyncSpeechStream:
        """`stream` for `async for`. It also takes an async iterable of text."""
        parsed = SpeechOptions.parse(options)
        parts = Writing(text) if isinstance(text, AsyncIterable) else text
        return AsyncSpeechStream(lambda: self.start(parts, parsed))

    def prepare(self, text: str | Iterable[str], **options: Unpack[Options]) -> list[str]:
        """Exactly the pieces that would be spoken. It loads no weights."""
        parts = text if isinstance(text, str) else Writing(text)
        segments = self._plan(parts, self._with_pronunciations(SpeechOptions.parse(options)), pack=True)
        return [segment.text for segment in segments if isinstance(segment, Piece)]

    def start(
        self,
        text: str | Iterable[str],
        options: SpeechOptions,
        *,
        realtime: bool = True,
        saved_voices: bool = True,
        pack: bool = True,
    ) -> SpeechStream:
        """The call beneath `stream` and `synthesize`, for servers and tools.

        `realtime=False` gives way to listeners and makes pieces side by side, with the same sound.
        `saved_voices=False` hides the saved voices, and `pack=False` keeps each sentence a piece of its own.
        """
        started_at = time.perf_counter()
        options = self._with_pronunciations(options)
        writing = None if isinstance(text, str) else text if isinstance(text, Writing) else Writing(text)
        segments = self._plan(writing or text, options, pack=pack)
        if not writing:
            # Text with nothing to say is refused here, before any model is loaded.
            segments = itertools.chain([next(segments)], segments)
        seed = secrets.randbits(31) if options.seed is None else options.seed
        request = Request(options, seed, realtime, saved_voices)
        stream = SpeechStream(request, self._load().start(request), segments, writing, started_at)
        with self._listing:
            self._streams.add(stream)
        if self.status.state == "closed":
            stream.close(_closed())
        return stream

    def speakable_voices(self, *, saved: bool = True) -> list[Voice]:
        """The voices that the engine can speak with now, the default first. It loads the engine."""
        return self._load().voices(saved=saved)

    @property
    def load(self) -> Load:
        """The counts of `active` and `queued` requests."""
        engine = self._engine
        return engine.load() if engine else Load()

    def close(self) -> None:
        """Cancel all requests, end the engine's threads and free its memory."""
        self.status = Status("closed", "Closed")
        with self._listing:
            streams = list(self._streams)
        for stream in streams:
            stream.close(_closed())
        engine, self._engine = self._engine, None
        if engine:
            engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _count_tokens(self) -> Callable[[str], int] | None:
        return token_counter(self.config)

    def _with_pronunciations(self, options: SpeechOptions) -> SpeechOptions:
        merged = self._pronunciations | (options.pronunciations or {})
        return options.model_copy(update={"pronunciations": merged or None})

    def _plan(self, text: str | Iterable[str], options: SpeechOptions, *, pack: bool) -> Iterator[Piece | Pause]:
        engine = self._engine
        count_tokens = engine.count_tokens if engine else self._count_tokens
        if count_tokens is None:
            return plan_as_typed(text, pack=pack)
        return plan(
            text,
            count_tokens=count_tokens,
            language=options.language,
            pronunciations=options.pronunciations,
            normalize=options.normalize_text,
            pack=pack,
        )

    def _load(self) -> Engine:
        with self._loading:
            if engine := self._engine:
                return engine
            self._report(Status("loading", "Loading the model"))
            try:
                engine = load_engine(self.config, self.voices, lambda *step: self._report(Status("loading", *step)))
                self._report(Status("ready", "Ready", info=engine.info))
            except BaseException as error:
                if engine:
                    engine.close()
                if self.status.state != "closed":
                    self.status = Status("failed", str(error))
                raise
            self._engine = engine
            return engine

    def _report(self, status: Status) -> None:
        if self.status.state == "closed":
            raise _closed()
        self.status = status


def _closed() -> ModelUnavailable:
    return ModelUnavailable("This NanoTTS has been closed. Make a new one.")
