"""The plain PyTorch modules as a backend: the GPU path, and the reference on a CPU.

A pass covers the first few slots, whichever of them are live, so that its shapes are static. A slot that sits a pass
out gets a dummy step at its next position, which its next real step overwrites before anything can attend to it.

A library picks its kernels, and with them its rounding, by the shapes that it is given, and in bfloat16 another
rounding soon means another code. So the language model's passes always have the same number of rows. Only their
attention follows the batch, and that works on each sequence apart.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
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
from nano_tts.runtime.graphs import Capture, Graphs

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
    """Caches are allocated, and graphs captured, as they come to be needed.

    Args:
        dtype: The language model's. The codec is a small part of the work, and stays in float32.
        least_rows: The rows of the language model's passes, if there are fewer slots.
    """

    spare_slots = 0
    prefill_rows = 256
    decode_frames = DECODE_LENGTHS[-1]

    def __init__(
        self,
        lm: LanguageModel,
        codec: Codec,
        *,
        slots: int,
        device: torch.device,
        dtype: torch.dtype,
        least_rows: int = 1,
        new_capture: Callable[[], Capture] | None = None,
    ) -> None:
        self.lm_config, self.codec_config = lm.config, codec.config
        self.slots, self.precision = slots, str(dtype).removeprefix("torch.")
        self.notices: list[str] = []
        self.graphs = Graphs(device, new_capture, self.notices)
        self._lm, self._codec = lm.to(device, dtype), codec.to(device, torch.float32)
        self._device, self._pass_rows = device, max(slots, least_rows)
        self._lm_cache, *self._codec_caches = self._new_caches(0)
        self._buckets = sorted({min(1 << power, slots) for power in range(slots.bit_length() + 1)})
        books = lm.config.codebooks
        self._choice_counts = [1 + count for count in (*range(CODEBOOK_STEP, books, CODEBOOK_STEP), books)]
        self._rows = np.zeros(slots, np.int64)
        self._frames = np.zeros(slots, np.int64)
        self._last_logits: tuple[Tensor, list[int], int] = (torch.zeros(0), [], 0)

    def capture_all(self) -> None:
        """Allocate every slot and capture every shape, so that no request waits for either. The slots must be empty."""
        config, rows = self.lm_config, np.zeros((1, 1 + self.lm_config.codebooks), np.int64)
        sampling, seen = np.zeros((1, 2, 4), np.float32), np.zeros((1, config.codebooks, config.most_options), np.bool_)
        for size in reversed(self._buckets):  # The largest goes first, so that the others fit in its memory.
            if not self.graphs.are_used:
                break
            for length in reversed(DECODE_LENGTHS):
                self.decode({size - 1: np.zeros((length, 1), np.int64)})
            for span, count in zip_longest(reversed(SPANS), reversed(self._choice_counts)):
                self._rows[size - 1], forced = (span or 1) - 1, rows[:, :count]
                self.frame(FrameBatch([size - 1], rows, sampling, forced.astype(np.float32), seen, forced))
        for slot in range(self.slots):
            self.reset(slot)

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
        self._cover([slot])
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

    def restore(self, slot: int, rows: PromptRows) -> None:
        for row in rows:
            self._add_rows([slot], row[None])
            self._rows[slot] += 1

    def frame(self, batch: FrameBatch) -> NDArray[np.int64]:
        choices = batch.uniforms.shape[1]
        count = _least(self._choice_counts, choices) if self.graphs.are_used else choices
        spare = ((0, 0), (0, count - choices))
        choosing = batch.sampling, np.pad(batch.uniforms, spare), batch.seen, np.pad(batch.forced, spare)
        inputs = [self._add_rows(batch.slots, batch.rows), *(self._spread(each, batch.slots) for each in choosing)]
        chosen, logits = self.graphs.run(("local", count), self._lm.frame, inputs)
        result: NDArray[np.int64] = chosen.cpu().numpy()[batch.slots, :choices]
        self._last_logits = (logits, batch.slots, choices)
        self._rows[batch.slots] += 1
        return result

    def logits(self) -> NDArray[np.float32]:
        logits, slots, choices = self._last_logits
        return logits[slots, :choices].cpu().numpy()

    def decode(self, codes: Mapping[int, Codes]) -> dict[int, Samples]:
        config, size = self.codec_config, self._cover(list(codes))
        length = _least(DECODE_LENGTHS, max(map(len, codes.values())))
        padded = np.zeros((size, length, config.quantizer.codebooks), np.int64)
        for slot, part in codes.items():
            padded[slot, : len(part)] = pad_codebooks(part, config)
        inputs = torch.tensor(self._frames[:size]), torch.tensor(padded)
        samples = self.graphs.run(("decode", size, length), self._decode_step, inputs)[0].cpu().numpy()
        sounds = {slot: samples[slot, : len(part) * config.frame_samples].copy() for slot, part in codes.items()}
        for slot, part in codes.items():
            self._frames[slot] += len(part)
        return sounds

    def close(self) -> None:
        self.graphs.clear()

    def _add_rows(self, slots: list[int], rows: PromptRows) -> Tensor:
        """Run the global stack on the next row of each of `slots`. Its output has a row for every slot."""
        size = self._cover(slots)
        span = _least(SPANS, int(self._rows[:size].max()) + 1)
        inputs = torch.tensor(self._rows[:size]), self._spread(rows, slots)
        return self.graphs.run(("global", size, span), partial(self._global_step, span), inputs)[0]

    def _global_step(self, span: int, start: Tensor, rows: Tensor) -> tuple[Tensor, ...]:
        """It attends to the first `span` positions only."""
        return (self._lm(rows[:, None], start, self._lm_cache[:, :, : len(start), :, :span]),)

    def _decode_step(self, start: Tensor, codes: Tensor) -> tuple[Tensor, ...]:
        return (self._codec.decode(codes, start, [cache[:, :, : len(codes)] for cache in self._codec_caches]),)

    def _cover(self, slots: list[int]) -> int:
        """The least bucket that holds `slots`. The caches grow to it if they are smaller."""
        size, allocated = _least(self._buckets, max(slots) + 1), self._lm_cache.shape[2]
        if size > allocated:
            self.graphs.clear()  # They hold the old caches' addresses.
            caches = self._new_caches(size)
            for cache, old in zip(caches, (self._lm_cache, *self._codec_caches), strict=True):
                cache[:, :, :allocated] = old
            self._lm_cache, *self._codec_caches = caches
        return size

    def _new_caches(self, slots: int) -> list[Tensor]:
        lm_cache = self._lm.global_stack.new_cache(slots, MAX_ROWS)
        return [lm_cache, *self._codec.decoder.new_caches(slots, self.decode_frames)]

    def _spread(self, array: NDArray[Any], slots: list[int]) -> Tensor:
        """The rows of a pass: those of `array` at `slots`, and zeros elsewhere."""
        spread = np.zeros((self._pass_rows, *array.shape[1:]), array.dtype)
        spread[slots] = array
        return torch.from_numpy(spread)

    def _tensor(self, values: NDArray[Any] | list[int]) -> Tensor:
        return torch.tensor(values, device=self._device)


def _least(sizes: Sequence[int], needed: int) -> int:
    return next(size for size in sizes if size >= needed)
