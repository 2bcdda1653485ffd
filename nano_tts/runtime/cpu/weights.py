"""Weights in the layout that the kernels read."""

import mmap
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from nano_tts.model.transformer import Linear, Norm
from nano_tts.runtime.cpu.matmul import BLOCK
from nano_tts.runtime.cpu.simd import LANES

SLAB_BYTES = 32 << 20
CACHE_LINE = 64


def padded(size: int) -> int:
    return size + -size % BLOCK


def aligned_zeros(size: int) -> NDArray[np.uint8]:
    """`size` bytes in a mapping of their own: resident only once touched, and given back to the system when dropped."""
    memory = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    if sys.platform == "linux" and size >= SLAB_BYTES:
        with suppress(OSError):  # The kernel may have no huge pages.
            memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.uint8)


@dataclass(frozen=True)
class Matrix:
    """`y = (weights @ (x * input_scale)) * scale + bias`, with `storage` bytes for each weight."""

    inputs: int
    outputs: int
    storage: int
    weights: NDArray[Any]
    scale: NDArray[Any]
    bias: NDArray[Any]
    input_scale: NDArray[Any] | None


@dataclass(frozen=True)
class NormWeights:
    weight: NDArray[Any]
    bias: NDArray[Any]
    epsilon: float


class Packer:
    """Lays weights end to end in large slabs, which get huge pages and so stream faster.

    `precision` is `float32`, which keeps each matrix as it is stored, `bfloat16` or `int8`.
    """

    def __init__(self, precision: str) -> None:
        self._precision = precision
        self._free = np.zeros(0, np.uint8)

    def linear(self, module: Linear) -> Matrix:
        """Pack `module` and take its weight from it, so that the model is never in memory twice."""
        matrix = self.matrix(module.weight, module.bias, module.scale)
        del module.weight
        return matrix

    def matrix(self, weight: Tensor, bias: Tensor | None = None, scale: Tensor | None = None) -> Matrix:
        outputs, inputs = weight.shape
        scale = torch.ones(outputs) if scale is None else scale.float()
        input_scale = None
        if self._precision == "int8":
            weight, row_steps, column_sizes = _quantize(weight)
            scale, input_scale = scale * row_steps, self._vector(column_sizes)
        elif self._precision == "bfloat16":
            weight = weight.bfloat16()
        weight = F.pad(weight, (0, 0, 0, padded(outputs) - outputs)) if outputs % BLOCK else weight
        if weight.dtype == torch.bfloat16:
            panels = weight.reshape(-1, 2, LANES // 2, inputs).permute(0, 3, 2, 1)
        else:
            panels = weight.reshape(-1, LANES, inputs).transpose(1, 2)
        bias = torch.zeros(outputs) if bias is None else bias
        weights, storage = self.keep(panels), weight.element_size()
        return Matrix(inputs, outputs, storage, weights, self._vector(scale), self._vector(bias), input_scale)

    def norm(self, module: Norm) -> NormWeights:
        return NormWeights(self._vector(module.weight), self._vector(module.bias), module.epsilon)

    def keep(self, tensor: Tensor) -> NDArray[np.uint8]:
        """A contiguous copy of `tensor`, as bytes."""
        size = tensor.numel() * tensor.element_size()
        if size > len(self._free):
            self._free = aligned_zeros(max(size, SLAB_BYTES))
        kept, self._free = self._free[:size], self._free[size + -size % CACHE_LINE :]
        torch.from_numpy(kept).view(tensor.dtype).view(tensor.shape).copy_(tensor)
        return kept

    def _vector(self, values: Tensor) -> NDArray[np.uint8]:
        return self.keep(F.pad(values.float(), (0, padded(len(values)) - len(values))))


def _quantize(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """int8 values, a step for each row and a size for each column, whose product is about `weight`.

    Trained weights have outlying rows and outlying columns. With both scaled away, neither coarsens the others.
    """
    weight = weight.to(torch.float32, copy=True)
    magnitude = weight.abs()
    columns = magnitude.div_(magnitude.mean(1, keepdim=True).clamp(min=1e-20)).mean(0).clamp(min=1e-6)
    steps = (torch.abs(weight.div_(columns), out=magnitude).amax(1) / 127).clamp(min=1e-20)
    return weight.div_(steps[:, None]).round_().to(torch.int8), steps, columns
