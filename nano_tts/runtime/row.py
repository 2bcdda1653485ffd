"""One piece inside the scheduler: its codes so far, and the sound that is ready."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import Samples
from nano_tts.model.config import LMConfig
from nano_tts.model.prompt import Codes
from nano_tts.model.sampling import Sampling
from nano_tts.runtime.backend import Snapshot
from nano_tts.voices.derived import Derived

MAX_CHUNK_FRAMES = 25
SILENCE_RMS = 10 ** (-55 / 20)
# Speech can resume after a long silence. So what passes 0.8 s is left out, and only 8 s of it end the piece.
KEPT_SILENT_FRAMES = 10
MAX_SILENT_FRAMES = 100

Ending = Literal["stop", "silence", "cap"]


@dataclass(frozen=True)
class VoiceSpec:
    """A clip and the hash of its `samples`. With `continues`, its frames follow the text and are not before it."""

    key: str
    samples: Samples = field(repr=False)
    continues: bool = False
    derived: Derived | None = None


@dataclass(frozen=True)
class RowSpec:
    """All that decides a piece's sound.

    `is_followed` says that its last chunk must hold its last samples, which holds each frame back by one step.
    """

    text_ids: Sequence[int]
    voice: VoiceSpec | None
    seed: int
    nq: int
    max_frames: int
    stop_sampling: Sampling = field(default_factory=Sampling)
    code_sampling: Sampling = field(default_factory=Sampling)
    guards_silence: bool = False
    is_followed: bool = False


@dataclass(frozen=True)
class Frames:
    """A chunk: `samples` `[n, 2]` and the `codes` `[frames, nq]` behind them. The last chunk has the `ending`."""

    samples: Samples
    codes: Codes
    ending: Ending | None


class Row:
    """All of a piece's state but its caches, which can be rebuilt from `codes`. So a row can give up its slot.

    Before each step, its owner sets `buffered_seconds`, how long the listener can play on, `opening_frames`, the size
    of the chunk that a listener who has heard nothing yet is waiting for, and `is_early`, if its request's earlier
    pieces are still being made. After it, the owner takes `ready`.
    """

    def __init__(self, spec: RowSpec, config: LMConfig) -> None:
        self.spec = spec
        self.buffered_seconds = math.inf
        self.opening_frames: int | None = None
        self.is_early = False
        self.ready: deque[Frames] = deque()
        self.error: Exception | None = None
        self.prefill_seconds = 0.0
        # Its own, so the sound does not depend on who else is served, or when.
        self._generator = np.random.default_rng(spec.seed)
        self.uniforms = self._generator.random(1 + config.codebooks, np.float32)
        self.seen = np.zeros((config.codebooks, config.most_options), np.bool_)
        self.codes = np.zeros((spec.max_frames, spec.nq), np.int64)
        self.made = self.decoded = self._handed = 0
        self.ending: Ending | None = None
        self.is_done = False
        self.setup: Iterator[None] | None = None
        self.voice_state: Snapshot | None = None
        self.next_row: NDArray[np.int64] | None = None
        self.steps_waited = 0
        self._silent_frames = 0
        self._pending: list[Samples] = []

    @property
    def is_set_up(self) -> bool:
        return self.next_row is not None

    @property
    def is_heard(self) -> bool:
        return self.buffered_seconds < math.inf

    @property
    def is_over(self) -> bool:
        return self.is_done or self.error is not None

    @property
    def decodable(self) -> int:
        held_back = self.spec.is_followed and not self.ending
        return max(self.made - self.decoded - held_back, 0)

    def chunk_frames(self, frame_seconds: float) -> int:
        """How many frames to gather: half the buffer, so that the next chunk is there in time even at half speed."""
        return self.opening_frames or max(int(min(self.buffered_seconds / 2 / frame_seconds, MAX_CHUNK_FRAMES)), 1)

    def frames_to_decode(self, chunk_frames: int, most: int) -> int:
        """How many to decode in a pass that takes `most` a row, without letting the next chunk grow too long."""
        return max(min(self.decodable, most, max(chunk_frames, MAX_CHUNK_FRAMES) - len(self._pending)), 0)

    def is_due(self, chunk_frames: int, most: int) -> bool:
        """Whether decoding now would finish a chunk or the piece, or fill a pass."""
        return self.decodable >= (1 if self.ending else min(max(chunk_frames - len(self._pending), 1), most))

    def take_choices(self, choices: NDArray[np.int64]) -> None:
        """Record a frame's choices: go on or stop, then its codes."""
        if choices[0]:
            self.ending = "stop"
            return
        nq = self.spec.nq
        self.codes[self.made] = choices[1 : 1 + nq]
        self.seen[np.arange(nq), self.codes[self.made]] = True
        self.uniforms = self._generator.random(len(self.uniforms), np.float32)
        self.made += 1
        if self.made == self.spec.max_frames:
            self.ending = "cap"

    def take_samples(self, samples: Samples, frame_samples: int) -> None:
        """Record decoded frames. Silence is judged frame by frame, so no cut depends on the chunking."""
        for frame in samples.reshape(-1, frame_samples, 2):
            self.decoded += 1
            is_silent = self.spec.guards_silence and frame.std() < SILENCE_RMS
            self._silent_frames = self._silent_frames + 1 if is_silent else 0
            if self._silent_frames == MAX_SILENT_FRAMES:
                self.made, self.ending = self.decoded, "silence"
            is_last = self.ending is not None and self.decoded == self.made
            if self._silent_frames <= KEPT_SILENT_FRAMES or (is_last and self.spec.is_followed):
                self._pending.append(frame)
            if is_last:
                return

    def hand_out(self, frames: int) -> None:
        """Make the next chunk ready, if `frames` frames are decoded or the piece is over."""
        self.is_done = self.ending is not None and self.decoded == self.made
        if len(self._pending) >= frames or self.is_done:
            parts, self._pending = self._pending, []
            samples = np.concatenate(parts) if parts else np.zeros((0, 2), np.float32)
            codes, self._handed = self.codes[self._handed : self.decoded], self.decoded
            self.ready.append(Frames(samples, codes, self.ending if self.is_done else None))
