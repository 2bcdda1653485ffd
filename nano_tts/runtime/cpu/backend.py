"""The default backend on a CPU: float32 arithmetic over weights as narrow as they can be without loss."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from nano_tts.audio import Samples
from nano_tts.model.codec import Codec
from nano_tts.model.lm import LanguageModel
from nano_tts.model.prompt import Codes, PromptRows
from nano_tts.model.transformer import Linear
from nano_tts.runtime.backend import FrameBatch, Snapshot, frame_slices, pad_codebooks
from nano_tts.runtime.cpu.codec import CompiledTower, State
from nano_tts.runtime.cpu.lm import CompiledLM
from nano_tts.runtime.cpu.stack import PagedCache
from nano_tts.runtime.cpu.workers import Workers

ENCODE_FRAMES = 8


@dataclass(frozen=True)
class Slot:
    lm: PagedCache
    codec: State

    @property
    def nbytes(self) -> int:
        return sum(cache.nbytes for cache in (self.lm, *self.codec))

    def fork(self) -> "Slot":
        return Slot(self.lm.fork(), [cache.fork() for cache in self.codec])


class CpuBackend:
    """It takes the weights out of `lm` and `codec`, which cannot be used afterwards."""

    notice: str | None = None
    # Each of these is about one frame's worth of time for four streams.
    prefill_rows = 36
    decode_frames = 4

    def __init__(self, lm: LanguageModel, codec: Codec, *, slots: int, precision: str, threads: int) -> None:
        self.lm_config, self.codec_config, self.slots = lm.config, codec.config, slots
        self._threads = Workers(threads)
        self._lm = CompiledLM(lm, precision, self._threads, slots, self.prefill_rows)
        self._quantizer = quantizer = codec.quantizer
        self._encoder = CompiledTower(codec.encoder, self._threads, ENCODE_FRAMES, 1, 2 * codec.config.frame_samples)
        self._decoder = CompiledTower(
            codec.decoder,
            self._threads,
            slots * self.decode_frames,
            features=quantizer.widen.weight.shape[1],
            rate=1,
            before=[Linear(quantizer.widen.weight), quantizer.output],
        )
        self._slots = [self._empty_slot() for _ in range(slots)]

    def encode(self, samples: Samples) -> Generator[None, None, Codes]:
        state, latents = self._encoder.new_state(), []
        for part in frame_slices(samples, self.codec_config, ENCODE_FRAMES):
            latents.append(
                self._encoder.run([(state, len(part) // self.codec_config.frame_samples)], part.reshape(-1, 1))
            )
            yield
        return self._quantizer.encode(torch.from_numpy(np.concatenate(latents))).numpy()

    def reset(self, slot: int, snapshot: Snapshot | None = None) -> None:
        self._slots[slot] = snapshot.fork() if isinstance(snapshot, Slot) else self._empty_slot()

    def snapshot(self, slot: int) -> Slot:
        return self._slots[slot].fork()

    def prefill(self, slot: int, rows: PromptRows) -> None:
        self._lm.prefill(self._slots[slot].lm, rows)

    def frame(self, batch: FrameBatch) -> NDArray[np.int64]:
        return self._lm.frame([self._slots[slot].lm for slot in batch.slots], batch)

    def logits(self) -> NDArray[np.float32]:
        return self._lm.logits()

    def decode(self, codes: Mapping[int, Codes]) -> dict[int, Samples]:
        config = self.codec_config
        frames = np.concatenate([pad_codebooks(part, config) for part in codes.values()])
        entries = self._quantizer.lookup(torch.from_numpy(frames)).numpy()
        samples = self._decoder.run([(self._slots[slot].codec, len(part)) for slot, part in codes.items()], entries)
        ends = np.cumsum([len(part) * config.frame_samples for part in codes.values()])
        return dict(zip(codes, np.split(samples.reshape(-1, config.channels), ends[:-1]), strict=True))

    def close(self) -> None:
        self._threads.close()

    def _empty_slot(self) -> Slot:
        return Slot(self._lm.new_cache(), self._decoder.new_state())
