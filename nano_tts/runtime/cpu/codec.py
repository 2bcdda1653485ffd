"""The codec's encoder or decoder as one program, which keeps its state between calls."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nano_tts.model.codec import Stage, Tower
from nano_tts.model.transformer import Linear
from nano_tts.runtime.cpu.program import Activations, Program
from nano_tts.runtime.cpu.stack import PagedCache, Stack
from nano_tts.runtime.cpu.weights import Packer
from nano_tts.runtime.cpu.workers import Workers

State = list[PagedCache]


class CompiledTower:
    """Takes the weights out of `tower`, and out of the linear maps that come `before` it.

    It runs up to `frames` frames a call, each being `rate` steps of `features` features.
    """

    def __init__(
        self, tower: Tower, threads: Workers, frames: int, features: int, rate: int, before: Sequence[Linear] = ()
    ) -> None:
        self._threads = threads
        self._program = program = Program()
        self._stacks: list[Stack] = []
        packer = Packer("float32")

        def project(module: Linear, source: Activations) -> Activations:
            matrix = packer.linear(module)
            target = Activations.new(frames, matrix.outputs, source.rate)
            program.linear(matrix, source, target)
            return target

        self._input = x = Activations.new(frames, features, rate)
        for module in before:
            x = project(module, x)
        for part in tower.parts:
            if isinstance(part, Stage):
                stack = Stack(part.stack, packer, frames, x.rate)
                self._stacks.append(stack)
                program.linear(packer.linear(part.input), x, stack.x)
                stack.emit(program)
                x = project(part.output, stack.x)
            else:
                width, rate = (x.width * part, x.rate // part) if tower.folds else (x.width // part, x.rate * part)
                source, x = x, Activations.new(frames, width, rate)
                program.patch(source, x)
        self._output = x

    def new_state(self) -> State:
        return [PagedCache(stack.shape) for stack in self._stacks]

    def run(self, sequences: Sequence[tuple[State, int]], x: NDArray[np.float32]) -> NDArray[np.float32]:
        """`x` `[steps, features]` holds the sequences' next frames, one sequence after another, as does the result."""
        total = sum(frames for _, frames in sequences)
        self._input.rows(total)[:] = x
        steps = {
            stack: [(state[index], frames * stack.x.rate) for state, frames in sequences]
            for index, stack in enumerate(self._stacks)
        }
        self._program.run(self._threads, total, {stack: stack.bind(steps[stack]) for stack in steps})
        result = self._output.rows(total).copy()
        for caches in steps.values():
            for cache, count in caches:
                cache.advance(count)
        return result
