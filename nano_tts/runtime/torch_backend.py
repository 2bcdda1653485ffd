"""The plain PyTorch modules as a backend: the GPU path, and the reference on a CPU.

A pass covers the first few slots, whichever of them are live, so that its shapes are static. A slot that sits a pass
out gets a dummy step at its next position, which its next real step overwrites before anything can attend to it.
"""

import logging
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nano_tts.audio import Samples
from nano_tts.model.codec import Codec
from nano_tts.model.config import MAX_ROWS
from nano_tts.model.lm import LanguageModel
from nano_tts.model.prompt import Codes, PromptRows
from nano_tts.runtime.backend import FrameBatch, Snapshot, frame_slices, pad_codebooks
from nano_tts.runtime.graphs import Capture, Graphs, Step

log = logging.getLogger(__name__)

DECODE_LENGTHS = (1, 4, 8)
ENCODE_FRAMES = 50


@dataclass(frozen=True)
class SlotCopy:
    lm: Tensor
    frames: int
    codec: list[Tensor]

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in (self.lm, *self.codec))


class TorchBackend:
    """`dtype` is the language model's. The codec is a small part of the work, and stays in float32."""

    notice: str | None = None
    prefill_rows = 256
    decode_frames = DECODE_LENGTHS[-1]

    def __init__(self, lm: LanguageModel, codec: Codec, *, slots: int, device: torch.device, dtype: torch.dtype):
        self.lm_config, self.codec_config = lm.config, codec.config
        self.graphs = Graphs()
        self._lm, self._codec = lm.to(device, dtype), codec.to(device, torch.float32)
        self._device = device
        while True:
            try:
                self._lm_cache, self._codec_caches = (
                    lm.global_stack.new_cache(slots, MAX_ROWS),
                    codec.decoder.new_caches(slots, self.decode_frames),
                )
                break
            except torch.OutOfMemoryError:
                if slots == 1:
                    raise
                slots //= 2
                log.warning("GPU memory is short, so only %d streams will be served at once.", slots)
        self.slots = slots
        self._buckets = sorted({min(1 << power, slots) for power in range(slots.bit_length() + 1)})
        self._rows = np.zeros(slots, np.int64)
        self._frames = np.zeros(slots, np.int64)
        self._last_logits: tuple[Tensor, list[int], int] = (torch.zeros(0), [], 0)

    def capture(self, capture: Callable[[], Capture]) -> None:
        """Capture the frame step for each batch bucket, and the codec for each bucket and chunk length."""
        books, options = self.lm_config.codebooks, self.lm_config.most_options
        steps: dict[Hashable, tuple[Step, Sequence[Tensor]]] = {}
        for size in reversed(self._buckets):  # The largest goes first, so that the others fit in its memory.

            def zeros(dtype: torch.dtype, *shape: int, size: int = size) -> Tensor:
                return torch.zeros(size, *shape, dtype=dtype, device=self._device)

            whole, real = partial(zeros, torch.int64), partial(zeros, torch.float32)
            inputs = whole(), whole(1 + books), real(2, 4), real(1 + books), zeros(torch.bool, books, options)
            steps["frame", size] = (self._frame_step, (*inputs, whole(1 + books)))
            for length in reversed(DECODE_LENGTHS):
                codes = whole(length, self.codec_config.quantizer.codebooks)
                steps["decode", size, length] = (self._decode_step, (whole(), codes))
        self.graphs.capture(capture, steps)

    def encode(self, samples: Samples) -> Generator[None, None, Codes]:
        caches, codes = self._codec.encoder.new_caches(1, ENCODE_FRAMES), []
        for number, part in enumerate(frame_slices(samples, self.codec_config, ENCODE_FRAMES)):
            start = self._tensor([number * ENCODE_FRAMES])
            codes.append(self._codec.encode(self._tensor(part), start, caches).cpu().numpy())
            yield
        return np.concatenate(codes)

    def reset(self, slot: int, snapshot: Snapshot | None = None) -> None:
        # A NaN left by the slot's last user would get through the attention mask, since NaN * 0 is NaN.
        for cache in (self._lm_cache, *self._codec_caches):
            cache[:, :, slot].zero_()
        self._rows[slot] = self._frames[slot] = 0
        if isinstance(snapshot, SlotCopy):
            self._rows[slot], self._frames[slot] = snapshot.lm.shape[-2], snapshot.frames
            self._lm_cache[:, :, slot, :, : self._rows[slot]] = snapshot.lm
            for cache, kept in zip(self._codec_caches, snapshot.codec, strict=False):
                cache[:, :, slot] = kept

    def snapshot(self, slot: int) -> SlotCopy:
        frames = int(self._frames[slot])
        codec = [cache[:, :, slot].clone() for cache in self._codec_caches] if frames else []
        return SlotCopy(self._lm_cache[:, :, slot, :, : self._rows[slot]].clone(), frames, codec)

    def prefill(self, slot: int, rows: PromptRows) -> None:
        start = int(self._rows[slot])
        cache = self._lm_cache[:, :, slot : slot + 1, :, : start + len(rows)]
        self._lm(self._tensor(rows[None]), self._tensor([start]), cache)
        self._rows[slot] += len(rows)

    def frame(self, batch: FrameBatch) -> NDArray[np.int64]:
        size, choices = self._bucket(batch.slots), batch.uniforms.shape[1]
        # A graph always runs every codebook.
        spare = ((0, 0), (0, 1 + self.lm_config.codebooks - choices if self.graphs else 0))
        arrays = batch.rows, batch.sampling, np.pad(batch.uniforms, spare), batch.seen, np.pad(batch.forced, spare)
        inputs = [self._rows[:size], *(_spread(array, batch.slots, size) for array in arrays)]
        span = int(self._rows[:size].max()) + 1
        chosen, logits = self._run(("frame", size), partial(self._frame_step, span=span), inputs)
        result: NDArray[np.int64] = chosen.cpu().numpy()[batch.slots, :choices]
        self._last_logits = (logits, batch.slots, choices)
        self._rows[batch.slots] += 1
        return result

    def logits(self) -> NDArray[np.float32]:
        logits, slots, choices = self._last_logits
        return logits[slots, :choices].cpu().numpy()

    def decode(self, codes: Mapping[int, Codes]) -> dict[int, Samples]:
        config, size = self.codec_config, self._bucket(list(codes))
        length = next(length for length in DECODE_LENGTHS if length >= max(map(len, codes.values())))
        padded = np.zeros((size, length, config.quantizer.codebooks), np.int64)
        for slot, part in codes.items():
            padded[slot, : len(part)] = pad_codebooks(part, config)
        samples = self._run(("decode", size, length), self._decode_step, [self._frames[:size], padded])[0].cpu().numpy()
        sounds = {slot: samples[slot, : len(part) * config.frame_samples].copy() for slot, part in codes.items()}
        for slot, part in codes.items():
            self._frames[slot] += len(part)
        return sounds

    def close(self) -> None:
        self.graphs = Graphs()

    def _frame_step(self, start: Tensor, rows: Tensor, *choosing: Tensor, span: int = MAX_ROWS) -> tuple[Tensor, ...]:
        """Run eagerly, it attends to the `span` positions in use. Captured, it attends to all, through a mask."""
        hidden = self._lm(rows[:, None], start, self._lm_cache[:, :, : len(rows), :, :span])
        return self._lm.frame(hidden, *choosing)

    def _decode_step(self, start: Tensor, codes: Tensor) -> tuple[Tensor, ...]:
        return (self._codec.decode(codes, start, [cache[:, :, : len(codes)] for cache in self._codec_caches]),)

    def _run(self, key: Hashable, step: Step, inputs: list[NDArray[Any]]) -> tuple[Tensor, ...]:
        tensors = [torch.tensor(array) for array in inputs]
        return self.graphs.replay(key, tensors) or step(*(tensor.to(self._device) for tensor in tensors))

    def _bucket(self, slots: list[int]) -> int:
        return next(size for size in self._buckets if size > max(slots))

    def _tensor(self, values: NDArray[Any] | list[int]) -> Tensor:
        return torch.tensor(values, device=self._device)


def _spread(array: NDArray[Any], slots: list[int], size: int) -> NDArray[Any]:
    """A row for each of the first `size` slots: those of `array` at `slots`, and zeros elsewhere."""
    spread = np.zeros((size, *array.shape[1:]), array.dtype)
    spread[slots] = array
    return spread
