"""One piece of text on its way to sound."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import Samples
from nano_tts.model.config import LMConfig
from nano_tts.model.prompt import Codes

MAX_CHUNK_FRAMES = 25
SILENCE_RMS = 10 ** (-55 / 20)
SILENT_FRAMES = 20
"""1.6 s: longer than any pause inside a sentence."""

Ending = Literal["stop", "silence", "cap"]


@dataclass(frozen=True)
class PieceSpec:
    """`is_followed` says that its last chunk must be marked as such, which holds each frame back by one step."""

    text_ids: Sequence[int]
    max_frames: int
    ends_on_silence: bool = False
    is_followed: bool = False


@dataclass(frozen=True)
class Output:
    """A chunk: `samples` `[n, 2]` and their `codes` `[frames, nq]`. A piece's last chunk has its `ending`."""

    samples: Samples
    codes: Codes
    ending: Ending | None


@dataclass(eq=False)
class Row:
    """All of a piece's state but its caches, which can be rebuilt from `codes`. So a row can give up its slot."""

    spec: PieceSpec
    generator: np.random.Generator
    uniforms: NDArray[np.float32]
    seen: NDArray[np.bool_]
    codes: Codes
    made: int = 0
    decoded: int = 0
    handed: int = 0
    ending: Ending | None = None
    is_done: bool = False
    setup: Iterator[None] | None = None
    next_row: NDArray[np.int64] | None = None
    steps_waited: int = 0
    silent_frames: int = 0
    pending: list[Samples] = field(default_factory=list)
    outputs: deque[Output] = field(default_factory=deque)

    @classmethod
    def new(cls, spec: PieceSpec, config: LMConfig, nq: int, seed: int, index: int) -> "Row":
        """The generator is the piece's own, so the sound does not depend on who else is served, or when."""
        generator = np.random.default_rng([seed, index])
        seen = np.zeros((config.codebooks, config.most_options), np.bool_)
        uniforms = generator.random(1 + config.codebooks, np.float32)
        return cls(spec, generator, uniforms, seen, np.zeros((spec.max_frames, nq), np.int64))

    @property
    def is_set_up(self) -> bool:
        return self.next_row is not None

    @property
    def decodable(self) -> int:
        held_back = self.spec.is_followed and not self.ending
        return max(self.made - self.decoded - held_back, 0)

    def do_setup_slice(self) -> None:
        assert self.setup is not None
        next(self.setup, None)

    def frames_to_decode(self, chunk_frames: int, most: int) -> int:
        """How many to decode in a pass that takes `most` a row, without letting the next chunk grow too long."""
        return min(self.decodable, most, max(chunk_frames, MAX_CHUNK_FRAMES) - len(self.pending))

    def is_due(self, chunk_frames: int, most: int) -> bool:
        """Whether decoding now would finish a chunk or the piece, or fill a pass."""
        return self.decodable >= (1 if self.ending else min(max(chunk_frames - len(self.pending), 1), most))

    def take_choices(self, choices: NDArray[np.int64]) -> None:
        """Record a frame's choices: go on or stop, then its codes."""
        if choices[0]:
            self.ending = "stop"
            return
        nq = self.codes.shape[1]
        self.codes[self.made] = choices[1 : 1 + nq]
        self.seen[np.arange(nq), self.codes[self.made]] = True
        self.uniforms = self.generator.random(len(self.uniforms), np.float32)
        self.made += 1
        if self.made == self.spec.max_frames:
            self.ending = "cap"

    def take_samples(self, samples: Samples, frame_samples: int) -> None:
        """Record decoded frames. Silence is judged frame by frame, so the cut does not depend on the chunking."""
        for frame in samples.reshape(-1, frame_samples, 2):
            self.pending.append(frame)
            self.decoded += 1
            self.silent_frames = self.silent_frames + 1 if frame.std() < SILENCE_RMS else 0
            if self.spec.ends_on_silence and self.silent_frames == SILENT_FRAMES:
                self.made, self.ending = self.decoded, "silence"
                return

    def take_chunk(self, frames: int) -> Output | None:
        """The next chunk, if `frames` frames are decoded or the piece is over."""
        is_over = self.ending is not None and self.decoded == self.made
        if len(self.pending) < frames and not is_over:
            return None
        parts, self.pending = self.pending, []
        samples = np.concatenate(parts) if parts else np.zeros((0, 2), np.float32)
        codes, self.handed = self.codes[self.handed : self.decoded], self.decoded
        self.is_done = is_over
        return Output(samples, codes, self.ending if is_over else None)
