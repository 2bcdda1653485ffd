"""What the MOSS engine needs from a `Scheduler`, so that on ZeroGPU the scheduler can be in another process."""

from collections.abc import Iterator
from typing import Protocol

from nano_tts.model.config import CodecConfig, LMConfig
from nano_tts.model.prompt import Prompt
from nano_tts.runtime.job import JobSpec
from nano_tts.runtime.row import Output, PieceSpec


class Sizes(Protocol):
    lm_config: LMConfig
    codec_config: CodecConfig
    slots: int


class RunningJob(Protocol):
    queue_seconds: float
    prefill_seconds: float

    def add(self, piece: PieceSpec) -> None: ...

    def read(self) -> Iterator[Output]: ...

    def close(self) -> None: ...


class Runner(Protocol):
    prompt: Prompt

    @property
    def backend(self) -> Sizes: ...

    def submit(self, spec: JobSpec) -> RunningJob: ...

    def counts(self) -> tuple[int, int]: ...

    def close(self) -> None: ...
