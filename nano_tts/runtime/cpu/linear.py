"""Linear maps on the integer kernel, for a network that is otherwise NumPy."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nano_tts.runtime.cpu import layout
from nano_tts.runtime.cpu.layout import LANES, WEIGHT_LENGTH, padded
from nano_tts.runtime.cpu.machine_code import load_work
from nano_tts.runtime.cpu.memory import Bytes, aligned_zeros
from nano_tts.runtime.cpu.program import Activations, Program
from nano_tts.runtime.cpu.weights import Weights, join
from nano_tts.runtime.cpu.workers import KernelWorkers

Floats = NDArray[np.float32]


class IntegerMaps:
    """Each of `maps` is a name, a weight and a bias. Raises `KernelsUnavailable` before it takes any."""

    def __init__(self, maps: Iterable[tuple[str, Floats, Floats]]) -> None:
        self._work = load_work()
        arrays = {f"{name}.{part}": array for name, *each in maps for part, array in _packed(*each).items()}
        self._weights = Weights(join(arrays).data)

    def __call__(self, name: str, x: Floats, *, gelu: bool = False) -> Floats:
        """`x @ weight.T + bias` in 16-bit integers, on the caller's thread."""
        outputs = self._weights.matrix(name).outputs
        y = np.empty((len(x), padded(outputs) + LANES), np.float32)[:, :outputs]
        is_in_rows = x.strides[1] == x.itemsize and x.strides[0] >= x[0].nbytes
        source = _Fleeting(x if is_in_rows else x.copy(), x.shape[1], 1)
        program = Program(self._weights, KernelWorkers(self._work, 1))
        program.linear(name, source, Activations(y, outputs, 1), layout.GELU_TANH if gelu else layout.PLAIN)
        program.run(len(x), {})
        return y


class _Fleeting(Activations):
    """For one call, so its memory is the allocator's: the system would have to clear any of its own each time."""

    @cached_property
    def rounded(self) -> tuple[Activations, Floats]:
        rows = len(self.memory)
        return Activations(np.empty((rows, self.stride), np.float32), self.width, 1), np.empty(rows, np.float32)


def _packed(weight: Floats, bias: Floats) -> dict[str, Bytes]:
    outputs, inputs = weight.shape
    if inputs % LANES:  # The kernels read whole vectors, and these rows have no padding.
        raise ValueError(f"A linear map has {inputs} inputs, which is no multiple of {LANES}.")
    peaks, lengths = np.maximum(weight.max(axis=1), -weight.min(axis=1)), np.sqrt(np.vecdot(weight, weight))
    steps = np.maximum(peaks / np.iinfo(np.int16).max, lengths / WEIGHT_LENGTH).clip(1e-20)
    packed = aligned_zeros(2 * padded(outputs) * inputs)
    panels = packed.view(np.int32).reshape(-1, inputs // 2, LANES)  # A word is two neighbouring inputs.
    for first in range(0, outputs, LANES):
        rows = np.rint(weight[first : first + LANES] / steps[first : first + LANES, None]).astype(np.int16)
        panels[first // LANES, :, : len(rows)] = rows.view(np.int32).T
    arrays: dict[str, NDArray[np.generic]] = {
        "sizes": np.array([inputs, outputs, layout.INT16], np.int64),
        "input_scale": np.ones(inputs, np.float32),
        "scale": np.pad(steps, (0, padded(outputs) - outputs)),
        "bias": np.pad(bias, (0, padded(outputs) - outputs)),
        "weights": packed,
    }
    return {part: array.view(np.uint8) for part, array in arrays.items()}
