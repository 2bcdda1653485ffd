"""`NanoTTS`: the one way from text to speech, behind the page, the API and the command line alike."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from nano_tts.cores import default_threads
from nano_tts.documents import Document
from nano_tts.engines import ENGINES, PRECISIONS, EngineConfig, EngineLoader, load_engine
from nano_tts.engines.base import MAX_QUEUE
from nano_tts.errors import InvalidRequest
from nano_tts.narration import Narration, NarrationOptions, Progress, Source, Split, kept_work
from nano_tts.options import SpeechOptions, takes_options
from nano_tts.serving import Host, Load, Status
from nano_tts.speech import Speech
from nano_tts.streaming import AsyncSpeechStream, Pipeline, SpeechRequest, SpeechStream
from nano_tts.streaming.asynchronous import AnyText, in_daemon_thread
from nano_tts.streaming.feeding import checked_text
from nano_tts.text import Flush, Notice, Piece, warm_up
from nano_tts.voices import Voice, VoiceLibrary


class NanoTTS:
    """A speech engine and its voices. Weights load on first use or on `warmup()`. Safe to share between threads.

    Args:
        model, codec: Hugging Face repository ids or folders. The published MOSS checkpoints by default.
        engine: `moss`, `piper`, `remote`, or `auto`: MOSS, unless its default weights cannot be fetched.
            Or a function that loads an engine of your own.
        device: `cpu`, `cuda`, `cuda:1`, or `auto`: CUDA when there is one.
        precision: `float32`, `bfloat16`, `int8`, or `auto`: `float32` on a CPU, `bfloat16` on a GPU that has it.
        threads: CPU threads. By default, the cores that this process may use, up to 8.
        max_streams: Requests served at once. By default, what a CPU carries, from 4 to 16, and 16 on a GPU.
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
        engine: str | EngineLoader = "auto",
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        max_streams: int | None = None,
        max_queue: int = MAX_QUEUE,
        cuda_graphs: bool = True,
        api_base: str | None = None,
        pronunciations: Mapping[str, str] | None = None,
    ) -> None:
        loader, engine = (engine, "auto") if callable(engine) else (load_engine, engine)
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
        self.host = Host(loader, self.config, self.voices)
        self.pipeline = Pipeline(self.host, pronunciations or {})

    @property
    def status(self) -> Status:
        """How loading is going."""
        return self.host.status

    def warmup(self) -> None:
        """Load all that a request needs, so that the first one is as quick as the rest."""
        if self.config.engine != "remote":
            warm_up()
        self.host.engine()

    @takes_options
    def synthesize(self, text: str, **options: Any) -> Speech:
        """Speak `text` and return all of it. The pieces of a long text are made side by side."""
        return self.start(text, SpeechOptions.parse(options), realtime=False).join()

    @takes_options
    async def asynthesize(self, text: str, **options: Any) -> Speech:
        """`synthesize` for an event loop, which it does not block. Cancelling it cancels the work."""
        return await AsyncSpeechStream(
            self.pipeline, SpeechRequest(SpeechOptions.parse(options), realtime=False), text
        ).join()

    @takes_options
    def stream(self, text: str | Iterable[str | Flush], **options: Any) -> SpeechStream:
        """Speak `text`, which may be an iterable that is still being written, and yield sound as it is made.

        An iterable's sentence is spoken once the next begins, or no more comes for a moment, or it yields `FLUSH`.
        """
        return self.start(text, SpeechOptions.parse(options))

    @takes_options
    def astream(self, text: AnyText, **options: Any) -> AsyncSpeechStream:
        """`stream` for `async for`. It also takes an async iterable of text."""
        return AsyncSpeechStream(self.pipeline, SpeechRequest(SpeechOptions.parse(options)), text)

    def narrate(
        self,
        source: Source | Document,
        output: str | os.PathLike[str],
        *,
        split: Split | None = None,
        chapters: str | int | None = None,
        encoding: str | None = None,
        format: str | None = None,
        sample_rate: int | None = None,
        channels: int | None = None,
        bitrate: int | None = None,
        master: bool = False,
        subtitles: str | os.PathLike[str] | None = None,
        retake: str | Sequence[str] = (),
        fresh: bool = False,
        restore: int | bool = False,
        book: str | None = None,
        cache: str | os.PathLike[str] | None = None,
        on_progress: Callable[[Progress], None] | None = None,
        should_stop: Callable[[], bool] | None = None,
        **options: Any,
    ) -> Narration:
        """Speak a document, given as its path, as its bytes or parsed, into a file. Subtitles become a voice-over.

        What is spoken is kept for that book, so another call, for any output, speaks only what is missing or edited.

        Args:
            split: `chapters` or `lines` makes `output` a folder, with a file for each.
            chapters: Only these, as in "2-5" or "1,7-".
            encoding: The text's, where it cannot be detected.
            format, sample_rate, channels: By default, those that the extension names, and in a folder, WAV's.
            bitrate: Of a lossy format, in bits a second.
            master: Write MP3s that meet ACX's requirements, one a chapter. The result has their `figures`.
            subtitles: An .srt or .vtt file to write, or just "srt" or "vtt" for one beside the audio. A .json
                file, or "json", has each word's times.
            retake: Words, or several sets of them. The piece that holds them is spoken anew, with another seed.
            fresh: Make new takes of everything.
            restore: Have back what `fresh` or `retake` replaced: that result's `restore`, or True for the last.
            book: A name to keep its takes under. By default a book is known by its path, or else by its content.
            cache: A file for all that is kept of this work, in place of those that all works share.
            on_progress: Is told how far it has got. What it raises ends the work, and what is finished stays kept.
            should_stop: Is asked often, from another thread. True ends the work at once, with `SynthesisFailed`.
        """
        how = NarrationOptions(
            split=split,
            chapters=None if chapters is None else str(chapters),
            encoding=encoding,
            format=format,
            sample_rate=sample_rate,
            channels=channels,
            bitrate=bitrate,
            master=master,
            subtitles=subtitles,
            retake=[retake] if isinstance(retake, str) else retake,
            fresh=fresh,
            restore=restore,
            book=book,
            cache=Path(cache) if cache else None,
        )
        with kept_work(self.pipeline, source, Path(output), SpeechOptions.parse(options), how, on_progress) as work:
            return work.speak(should_stop)

    @takes_options
    def prepare(self, text: str | Iterable[str | Flush], **options: Any) -> list[str]:
        """Exactly the pieces that would be spoken. It loads no weights, and logs any notice about the text."""
        checked = checked_text(text)
        planned = list(self.pipeline.planner(SpeechRequest(SpeechOptions.parse(options)), checked).plan(checked))
        for item in planned:
            if isinstance(item, Notice):
                logging.getLogger(__name__).warning(item.message)
        return [item.text for item in planned if isinstance(item, Piece)]

    def start(
        self,
        text: str | Iterable[str | Flush],
        options: SpeechOptions,
        *,
        realtime: bool = True,
        is_visitor: bool = False,
        pack: bool = True,
    ) -> SpeechStream:
        """The call beneath `stream` and `synthesize`, for servers and tools.

        `realtime=False` gives way to listeners and makes pieces side by side, with the same take.
        `is_visitor` hides the saved voices, and `pack=False` keeps each sentence a piece of its own.
        """
        return SpeechStream(self.pipeline, SpeechRequest(options, realtime, is_visitor, pack), text)

    def speakable_voices(self, *, saved: bool = True) -> list[Voice]:
        """The voices that the engine can speak with now, the default first. It loads the engine."""
        return self.host.engine().voices(saved=saved)

    @property
    def load(self) -> Load:
        """The counts of `active` and `queued` requests."""
        return self.host.admission.load

    def close(self) -> None:
        """Cancel all requests, end the engine's threads and free its memory."""
        self.pipeline.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await in_daemon_thread(self.close)  # It waits for the engine's step.
