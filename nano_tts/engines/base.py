"""What every engine is given, and what it must provide."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import Samples
from nano_tts.options import SpeechOptions
from nano_tts.text import Piece
from nano_tts.voices import Voice


@dataclass(frozen=True)
class EngineConfig:
    """The arguments of `NanoTTS` that choose and size an engine."""

    engine: str
    model: str | None
    codec: str | None
    device: str
    precision: str
    threads: int
    max_streams: int | None
    max_queue: int
    cuda_graphs: bool
    api_base: str | None


@dataclass(frozen=True)
class EngineInfo:
    """What is speaking.

    `unsupported` maps each option that the engine cannot honour to the reason, and `notice` says why it stands in
    for another engine, if it does.
    """

    name: str
    device: str
    precision: str
    max_streams: int
    unsupported: dict[str, str] = field(default_factory=dict)
    notice: str | None = None


@dataclass(frozen=True)
class Request:
    """One request, but for its text.

    `realtime` says that someone is listening as it is made, and `saved_voices` that they may use the saved voices.
    """

    options: SpeechOptions
    seed: int
    realtime: bool = True
    saved_voices: bool = True


@dataclass(frozen=True)
class Load:
    """How many requests are being served, and how many wait for a turn."""

    active: int = 0
    queued: int = 0


@dataclass(frozen=True)
class Sound:
    """Part of a piece: writable float32 `samples` `[n, 2]` at 48 kHz, and the `codes` `[frames, nq]` behind them.

    `is_end` marks the piece's last part. That part holds the piece's last samples, so that they can be faded into
    what follows; only for a piece that `is_last` may it be empty.
    """

    samples: Samples
    is_end: bool = False
    truncated: bool = False
    fell_silent: bool = False
    codes: NDArray[np.int64] | None = None


class Job(Protocol):
    """One request's work inside an engine. One thread adds pieces, one reads them, and any may close it."""

    @property
    def voice(self) -> str | None:
        """The name of the voice that speaks, or None for a clip."""

    @property
    def notices(self) -> tuple[str, ...]: ...

    @property
    def queue_seconds(self) -> float: ...

    @property
    def prefill_seconds(self) -> float: ...

    def add(self, piece: Piece) -> None:
        """Queue a piece, without blocking."""

    def read(self) -> Iterator[Sound]:
        """The sound of the oldest unread piece, as it is made. It ends early if the job is closed."""

    def close(self) -> None:
        """Cancel what is left and free the job's place, without blocking. It may be called twice."""


class Engine(Protocol):
    """Turns pieces of text into sound, for many threads at once."""

    @property
    def info(self) -> EngineInfo: ...

    @property
    def count_tokens(self) -> Callable[[str], int] | None:
        """The measure by which text is split into pieces, or None if the engine takes text whole and as typed."""

    def voices(self, *, saved: bool) -> list[Voice]:
        """The voices that it can speak with now, the default first."""

    def start(self, request: Request) -> Job:
        """Take a request, or raise `InvalidRequest`, `ModelUnavailable` or `Overloaded`."""

    def load(self) -> Load: ...

    def close(self) -> None: ...
