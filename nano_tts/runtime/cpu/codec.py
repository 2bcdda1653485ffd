"""The codec's encoder and its decoder, each as one program that keeps its state between calls."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import Samples
from nano_tts.model.config import CodecConfig, StageConfig
from nano_tts.model.prompt import Codes
from nano_tts.runtime.cpu import layout
from nano_tts.runtime.cpu.memory import BlockPool
from nano_tts.runtime.cpu.program import Activations, Program
from nano_tts.runtime.cpu.stack import PagedCache, Stack

State = list[PagedCache]


class CompiledTower:
    """Adds the stages and patches of one side to `program`, which take `x` to `output`."""

    def __init__(self, program: Program, config: CodecConfig, side: Literal["encoder", "decoder"], x: Activations):
        self._program = program
        self._stacks: list[Stack] = []
        frames, folds = len(x.memory) // x.rate, side == "encoder"
        for part in config.encoder if folds else config.decoder:
            if isinstance(part, StageConfig):
                name = f"{side}.{len(self._stacks)}"
                stack = Stack(program, f"{name}.stack", config.stage_shape(part, x.rate), frames, x.rate)
                self._stacks.append(stack)
                program.linear(f"{name}.input", x, stack.x)
                stack.emit()
                x = program.project(f"{name}.output", stack.x)
            else:
                size = part.size
                width, rate = (x.width * size, x.rate // size) if folds else (x.width // size, x.rate * size)
                source, x = x, Activations.new(frames, width, rate)
                program.patch(source, x)
        self.output = x

    def new_state(self, pool: BlockPool) -> State:
        return [stack.new_cache(pool) for stack in self._stacks]

    def run(self, sequences: Sequence[tuple[State, int]]) -> None:
        """Run the whole program on so many frames of each sequence, one after another. The caller advances them."""
        steps = {
            stack: [(state[index], frames * stack.x.rate) for state, frames in sequences]
            for index, stack in enumerate(self._stacks)
        }
        self._program.run(sum(frames for _, frames in sequences), {stack: stack.bind(steps[stack]) for stack in steps})

    def advance(self, state: State, frames: int) -> None:
        for stack, cache in zip(self._stacks, state, strict=True):
            cache.advance(frames * stack.x.rate)


class CompiledEncoder:
    """Takes up to `frames` frames of one clip a call."""

    def __init__(self, program: Program, config: CodecConfig, frames: int) -> None:
        sizes = config.quantizer
        self._samples = Activations.new(frames, 1, config.channels * config.frame_samples)
        self._tower = CompiledTower(program, config, "encoder", self._samples)
        self.new_state = self._tower.new_state
        self._codes = np.zeros((sizes.codebooks, frames, 1), np.int64)

        residual = program.project("quantizer.input", self._tower.output)
        narrow, entry = Activations.new(frames, sizes.entry_size), Activations.new(frames, sizes.entry_size + 1)
        scores = Activations.new(frames, sizes.codebook_size)
        for book, entries in enumerate(program.weights["quantizer.entries"].reshape(sizes.codebooks, -1)):
            program.linear(f"quantizer.narrow.{book}", residual, narrow)
            program.linear(f"quantizer.directions.{book}", narrow, scores)
            codes = self._codes[book]
            values = {"scores": scores.memory, "stride": scores.stride, "options": scores.width, "out": codes}
            program.add(layout.NEAREST, values)
            program.embed(entries, sizes.codebook_size + 1, codes, entry)
            program.linear(f"quantizer.subtract.{book}", entry, residual, layout.RESIDUAL)

    def run(self, state: State, samples: Samples) -> Codes:
        frames = samples.size // self._samples.rate
        self._samples.rows(frames)[:] = samples.reshape(-1, 1)
        self._tower.run([(state, frames)])
        self._tower.advance(state, frames)
        return self._codes[:, :frames, 0].T.copy()


class CompiledDecoder:
    """Takes any number of sequences, of up to `frames` frames. That many go through the program at a time."""

    def __init__(self, program: Program, config: CodecConfig, frames: int) -> None:
        sizes = config.quantizer
        entries = program.weights["quantizer.entries"].view(np.float32)
        self._entries = entries.reshape(sizes.codebooks, sizes.codebook_size + 1, -1)
        self._input = Activations.new(frames, sizes.codebooks * (sizes.entry_size + 1))
        latent = program.project("quantizer.output", program.project("quantizer.widen", self._input))
        self._tower = CompiledTower(program, config, "decoder", latent)
        self.new_state = self._tower.new_state

    def run(self, sequences: Sequence[tuple[State, Codes]]) -> list[NDArray[np.float32]]:
        """The interleaved samples of each one's codes."""
        books, size, _ = self._entries.shape
        sounds: list[NDArray[np.float32]] = []
        together = len(self._input.memory) // max(len(codes) for _, codes in sequences)
        for start in range(0, len(sequences), together):
            group = [(state, len(codes)) for state, codes in sequences[start : start + together]]
            codes = np.concatenate([codes for _, codes in sequences[start : start + together]])
            entries = self._entries[np.arange(books), np.minimum(codes, size - 1)]
            self._input.rows(len(codes))[:] = entries.reshape(len(codes), -1)
            self._tower.run(group)
            ends = np.cumsum([frames for _, frames in group]) * self._tower.output.rate
            sounds += np.split(self._tower.output.rows(len(codes)).copy(), ends[:-1])
        for state, codes in sequences:  # Last, so that a failure leaves them all as they were.
            self._tower.advance(state, len(codes))
        return sounds
