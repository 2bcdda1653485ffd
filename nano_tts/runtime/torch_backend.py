"""The plain PyTorch modules as a backend: the GPU path, and the reference on a CPU.

A pass covers the first few slots, whichever of them are live, so that its shapes are static. A slot that sits a pass
out gets a dummy step at its next position, which its next real step overwrites before anything can attend to it.
"""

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
from nano_tts.model.sampling import Sampling
from nano_tts.runtime.backend import FrameBatch, Snapshot, frame_slices, pad_codebooks
from nano_tts.runtime.graphs import Capture, Graphs, Step

# A graph's shapes are fixed, so a step takes the least of these that holds it.
SPANS = (256, 512, 1024, MAX_ROWS)
CODEBOOK_STEP = 4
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
        self._lm_cache = lm.global_stack.new_cache(slots, MAX_ROWS)
        self._codec_caches = codec.decoder.new_caches(slots, self.decode_frames)
        self.slots, self.precision = slots, str(dtype).removeprefix("torch.")
        self._buckets = sorted({min(1 << power, slots) for power in range(slots.bit_length() + 1)})
        books = lm.config.codebooks
        self._choice_counts = [1 + count for count in (*range(CODEBOOK_STEP, books, CODEBOOK_STEP), books)]
        self._rows = np.zeros(slots, np.int64)
        self._frames = np.zeros(slots, np.int64)
        self._last_logits: tuple[Tensor, list[int], int] = (torch.zeros(0), [], 0)

    def capture(self, capture: Callable[[], Capture]) -> None:
        """For each batch bucket, capture each span of the global stack, count of choices, and length of chunk."""
        books, options = self.lm_config.codebooks, self.lm_config.most_options
        steps: dict[Hashable, tuple[Step, Sequence[Tensor]]] = {}
        for size in reversed(self._buckets):  # The largest goes first, so that the others fit in its memory.

            def zeros(dtype: torch.dtype, *shape: int, size: int = size) -> Tensor:
                return torch.zeros(size, *shape, dtype=dtype, device=self._device)

            whole, real = partial(zeros, torch.int64), partial(zeros, torch.float32)
            hidden, seen = zeros(self._lm_cache.dtype, self.lm_config.stack.width), zeros(torch.bool, books, options)
            for span in reversed(SPANS):
                steps["global", size, span] = (partial(self._global_step, span), (whole(), whole(1 + books)))
            for count in reversed(self._choice_counts):
                steps["local", size, count] = (self._lm.frame, (hidden, real(2, 4), real(count), seen, whole(count)))
            for length in reversed(DECODE_LENGTHS):
                codes = whole(length, self.codec_config.quantizer.codebooks)
                steps["decode", size, length] = (self._decode_step, (whole(), codes))
        self.graphs.capture(capture, steps)

    def live_streams(self) -> int:
        return self.slots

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
        span, count = int(self._rows[:size].max()) + 1, choices
        if self.graphs:
            span, count = _least(SPANS, span), _least(self._choice_counts, choices)
        spare = ((0, 0), (0, count - choices))
        arrays = batch.rows, batch.sampling, np.pad(batch.uniforms, spare), batch.seen, np.pad(batch.forced, spare)
        rows, *choosing = (_spread(array, batch.slots, size) for array in arrays)
        [hidden] = self._run(("global", size, span), partial(self._global_step, span), [self._rows[:size], rows])
        chosen, logits = self._run(("local", size, count), self._lm.frame, [hidden, *choosing])
        result: NDArray[np.int64] = chosen.cpu().numpy()[batch.slots, :choices]
        self._last_logits = (logits, batch.slots, choices)
        self._rows[batch.slots] += 1
        return result

    def logits(self) -> NDArray[np.float32]:
        logits, slots, choices = self._last_logits
        return logits[slots, :choices].cpu().numpy()

    def decode(self, codes: Mapping[int, Codes]) -> dict[int, Samples]:
        config, size = self.codec_config, self._bucket(list(codes))
        length = _least(DECODE_LENGTHS, max(map(len, codes.values())))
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

    def rehearse(self) -> None:
        """Run each kind of work at its largest, with a clip being encoded meanwhile, and leave the slots empty."""
        config, slots = self.lm_config, list(range(self.slots))
        encoding = self.encode(np.zeros((2 * ENCODE_FRAMES * self.codec_config.frame_samples, 2), np.float32))
        next(encoding)
        self._rows[:] = MAX_ROWS - self.prefill_rows - 1
        self.prefill(0, np.zeros((self.prefill_rows, 1 + config.codebooks), np.int64))
        choices = np.zeros((self.slots, 1 + config.codebooks), np.int64)
        seen = np.zeros((self.slots, config.codebooks, config.most_options), np.bool_)
        greedy = np.array([[Sampling()] * 2] * self.slots, np.float32)
        self.frame(FrameBatch(slots, choices, greedy, choices.astype(np.float32), seen, choices))
        self.decode(dict.fromkeys(slots, np.zeros((self.decode_frames, 1), np.int64)))
        next(encoding)
        for slot in slots:
            self.reset(slot)

    def _global_step(self, span: int, start: Tensor, rows: Tensor) -> tuple[Tensor, ...]:
        """It attends to the first `span` positions only."""
        return (self._lm(rows[:, None], start, self._lm_cache[:, :, : len(rows), :, :span]),)

    def _decode_step(self, start: Tensor, codes: Tensor) -> tuple[Tensor, ...]:
        return (self._codec.decode(codes, start, [cache[:, :, : len(codes)] for cache in self._codec_caches]),)

    def _run(self, key: Hashable, step: Step, inputs: list[Tensor | NDArray[Any]]) -> tuple[Tensor, ...]:
        tensors = [value if isinstance(value, Tensor) else torch.tensor(value) for value in inputs]
        return self.graphs.replay(key, tensors) or step(*(tensor.to(self._device) for tensor in tensors))

    def _bucket(self, slots: list[int]) -> int:
        return _least(self._buckets, max(slots) + 1)

    def _tensor(self, values: NDArray[Any] | list[int]) -> Tensor:
        return torch.tensor(values, device=self._device)


def _least(sizes: Sequence[int], needed: int) -> int:
    return next(size for size in sizes if size >= needed)


def _spread(array: NDArray[Any], slots: list[int], size: int) -> NDArray[Any]:
    """A row for each of the first `size` slots: those of `array` at `slots`, and zeros elsewhere."""
    spread = np.zeros((size, *array.shape[1:]), array.dtype)
    spread[slots] = array
    return spread
