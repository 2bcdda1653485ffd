"""What every engine is given, and what it must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from nano_tts.engines.job import Job
from nano_tts.engines.piece import PreparedVoice
from nano_tts.errors import ModelUnavailable
from nano_tts.options import SpeechOptions
from nano_tts.voices import Voice

MAX_QUEUE = 32
IDLE_SEED = "The seed does nothing on this engine, which speaks a text the same way every time."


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
    warms_up: bool = True
    """False when a request is already waiting, which a warm-up would only delay."""


@dataclass(frozen=True)
class EngineInfo:
    """What is speaking.

    `unsupported` maps each option that the engine cannot honour to the reason, and `notice` says why it stands in
    for another engine or backend, if it does. `languages` has the codes of those that it speaks, or is None for any.
    """

    name: str
    device: str
    precision: str
    max_streams: int
    unsupported: dict[str, str] = field(default_factory=dict)
    notice: str | None = None
    languages: tuple[str, ...] | None = None


@dataclass(frozen=True)
class EngineHealth:
    """What can change under a loaded engine: why it cannot speak now, and another server's voices and limits."""

    problem: str | None = None
    voices: tuple[Voice, ...] = ()
    unsupported: dict[str, str] = field(default_factory=dict)


class EngineBroken(ModelUnavailable):
    """Raised by `step` when the engine will never speak again, as after a CUDA error."""


class Engine(ABC):
    """Turns pieces into sound. Queueing, order, pauses and speed are above it."""

    info: EngineInfo
    count_tokens: Callable[[str], int] | None = None
    """The measure by which text is split into pieces, or None if the engine takes text as typed."""
    width = 0
    """How many pieces it makes side by side, if it gains by being given later ones where slots are empty."""
    runs_on = False
    """Whether it is apt to keep talking after a very short text, so that such a sentence never goes alone."""
    lookahead = 3
    """How many of a stream's pieces it wants to know of."""

    @abstractmethod
    def voices(self, *, saved: bool) -> list[Voice]:
        """The voices that it can speak with now, the default first."""

    @abstractmethod
    def prepare_voice(self, options: SpeechOptions, *, language: str, saved: bool) -> PreparedVoice:
        """The voice that `options` ask for, or the default for `language`. It refuses options that it cannot honour.

        Any thread may call it, and it may take a download's time.
        """

    @abstractmethod
    def step(self, jobs: Sequence[Job]) -> bool:
        """Do a little of the work for `jobs`, which have the slots now, and let go of any that were cancelled.

        The thread that loaded the engine calls it, over and over.
        It returns False if there is nothing to do until something changes.
        """

    def takes_whole(self, text: str) -> bool:
        """False has a text go a sentence at a time."""
        return True

    def health(self, *, saved: bool) -> EngineHealth:
        """As of a few seconds ago. It is cheap enough to poll, and waits a moment at most."""
        return EngineHealth()

    def close(self) -> None:  # noqa: B027 - not every engine holds anything.
        """End its threads and free its memory."""
