"""What the scheduler needs from whatever does the arithmetic."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import Samples
from nano_tts.model.config import CodecConfig, LMConfig
from nano_tts.model.prompt import Codes, PromptRows

SNAPSHOT_BYTES = 128 << 20
"""The snapshots that a backend leaves room for. A voice's is 10 to 35 MB."""

LONE_FRAMES = 13
"""Half of the longest chunk. A longer pass costs no less a frame, and keeps a newcomer waiting."""


@dataclass(frozen=True)
class FrameBatch:
    """One frame's inputs for each of `slots`: its newest row, and the arguments of `LanguageModel.frame`."""

    slots: list[int]
    rows: PromptRows
    sampling: NDArray[np.float32]
    uniforms: NDArray[np.float32]
    seen: NDArray[np.bool_]
    forced: NDArray[np.int64]


class Snapshot(Protocol):
    """A slot's state, from which any number of slots can go on."""

    @property
    def nbytes(self) -> int: ...


class Backend(Protocol):
    """The language model and the codec, with `slots` sequences, each with its own cache and codec state.

    A call that raises leaves every slot as it was, so that the others in its batch can try again without the one at
    fault. Only one thread calls a backend at a time.
    """

    lm_config: LMConfig
    codec_config: CodecConfig
    slots: int
    spare_slots: int
    """More, for pieces that are made ahead of their turn. A backend has them if it does as well to decode one slot at a
    time, so that such a piece needs no codec state until its end. The language model's cache is the smaller by far."""
    precision: str
    notices: list[str]
    """For the user, if this is slower than what the machine should have given: why, and the cure."""
    prefill_rows: int
    """The most rows for one `prefill`: few enough that live streams are not kept waiting."""
    decode_frames: int
    """The most frames of each slot for one `decode`. With `spare_slots`, a slot by itself can have `LONE_FRAMES`."""

    def live_streams(self) -> int:
        """How many of its slots it could keep up with in real time, going by the work that it has done so far."""

    def encode(self, samples: Samples) -> Generator[None, None, Codes]:
        """Return the codes of a clip's whole frames, yielding between slices of the work."""

    def reset(self, slot: int, snapshot: Snapshot | None = None) -> None:
        """Empty a slot, or start it from one of this backend's snapshots."""

    def snapshot(self, slot: int) -> Snapshot: ...

    def prefill(self, slot: int, rows: PromptRows) -> None: ...

    def restore(self, slot: int, rows: PromptRows) -> None:
        """`prefill` for rows that `frame` once added, which leaves the very state that it did."""

    def frame(self, batch: FrameBatch) -> NDArray[np.int64]:
        """Add a row to each slot, and return the next frame's choices, `[batch, choices]`."""

    def logits(self) -> NDArray[np.float32]:
        """The logits of the last `frame`, before any penalty: `[batch, choices, largest codebook]`."""

    def decode(self, codes: Mapping[int, Codes]) -> dict[int, Samples]:
        """Each slot's next sound. Codes that cover only the first codebooks leave the rest out of the sum."""

    def close(self) -> None: ...


def pad_codebooks(codes: Codes, config: CodecConfig) -> Codes:
    """`codes` with the codec's pad for each codebook that they leave out."""
    padded = np.full((len(codes), config.quantizer.codebooks), config.quantizer.codebook_size, np.int64)
    padded[:, : codes.shape[1]] = codes
    return padded


def frame_slices(samples: Samples, config: CodecConfig, frames: int) -> list[Samples]:
    """A clip's whole frames, `frames` at a time. The codec is causal, so a last part of a frame changes none."""
    whole, size = samples[: len(samples) - len(samples) % config.frame_samples], frames * config.frame_samples
    return [whole[start : start + size] for start in range(0, len(whole), size)]
