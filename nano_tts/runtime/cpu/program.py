"""Builds the list of operations that `Workers` runs. It is built once; only the counts of rows change."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nano_tts.runtime.cpu import ops, workers
from nano_tts.runtime.cpu.matmul import BLOCK
from nano_tts.runtime.cpu.simd import LANES
from nano_tts.runtime.cpu.weights import Matrix, NormWeights, aligned_zeros, padded

# Enough rows to make reading a block of weights worth while, and few enough that they stay in the L2 cache.
LINEAR_ROWS = 96
SMALL_ROWS = 8


@dataclass(frozen=True)
class Activations:
    """Room for `rate` rows of `width` features for each unit that a program is run on: a row, or a frame."""

    memory: NDArray[np.float32]
    width: int
    rate: int

    @classmethod
    def new(cls, units: int, width: int, rate: int = 1) -> "Activations":
        # Interleaved samples, the one feature of the codec's outermost steps, are not padded.
        stride, rows = padded(width) if width > 1 else 1, units * rate
        # Kernels read whole vectors, which may run past the last row.
        memory = aligned_zeros(4 * (rows * stride + LANES)).view(np.float32)
        return cls(memory[: rows * stride].reshape(rows, stride), width, rate)

    @property
    def stride(self) -> int:
        return int(self.memory.shape[1])

    def rows(self, units: int) -> NDArray[np.float32]:
        return self.memory[: units * self.rate, : self.width]


class Program:
    def __init__(self) -> None:
        self._operations: list[tuple[int, ...]] = []
        self._counted: list[Hashable] = [None]
        self._alive: list[Any] = []
        self._scratch_floats = LINEAR_ROWS * BLOCK

    def __len__(self) -> int:
        return len(self._operations)

    def add(
        self,
        kind: int,
        dtype: np.dtype[np.void],
        values: Mapping[str, Any],
        *,
        counted_by: Hashable = None,
        rate: int = 1,
        grain: int = 1,
        parts: int = 1,
        scratch_floats: int = 0,
    ) -> None:
        """Add an operation. An array among its `values` stands for its address, and is kept alive."""
        fields = [values[name] for name in dtype.names or ()]
        record = np.array(tuple(x.ctypes.data if isinstance(x, np.ndarray) else x for x in fields), dtype)
        if counted_by not in self._counted:
            self._counted.append(counted_by)
        self._alive += [record, fields]
        self._operations.append((kind, record.ctypes.data, self._counted.index(counted_by), rate, grain, parts))
        self._scratch_floats = max(self._scratch_floats, padded(scratch_floats))

    def linear(self, matrix: Matrix, source: Activations, target: Activations, finish: int = ops.PLAIN) -> None:
        """A matrix with an `input_scale` applies it to `source` in place."""
        assert (source.width, source.rate, target.width) == (matrix.inputs, target.rate, matrix.outputs)
        if matrix.input_scale is not None:
            scaling = {"target": source.memory, "stride": source.stride, "weight": matrix.input_scale}
            self.add(workers.SCALE, ops.SCALE_PARAMETERS, scaling, rate=source.rate, grain=SMALL_ROWS)
        values = vars(matrix) | _place("source", source) | _place("target", target) | {"finish": finish}
        self.add(
            workers.LINEAR,
            ops.LINEAR_PARAMETERS,
            values,
            rate=source.rate,
            grain=LINEAR_ROWS,
            parts=target.stride // BLOCK,
        )

    def norm(self, weights: NormWeights, source: Activations, target: Activations) -> None:
        values = {"source": source.memory, "target": target.memory, "stride": source.stride, "width": source.width}
        self.add(workers.NORM, ops.NORM_PARAMETERS, vars(weights) | values, rate=source.rate, grain=SMALL_ROWS)

    def embed(self, table: NDArray[Any], storage: int, ids: NDArray[np.int64], target: Activations) -> None:
        """Each row of `target` becomes the sum of the rows of `table` that its row of `ids` names."""
        values = {"table": table, "storage": storage, "ids": ids, "count": ids.shape[1], "width": target.width}
        self.add(workers.EMBED, ops.EMBED_PARAMETERS, values | _place("target", target))

    def patch(self, source: Activations, target: Activations) -> None:
        folds = source.rate > target.rate
        fine, coarse = (source, target) if folds else (target, source)
        values = {"features": fine.width, "size": fine.rate // coarse.rate, "folds": folds}
        values_and_places = values | _place("fine", fine) | _place("coarse", coarse)
        self.add(workers.PATCH, ops.PATCH_PARAMETERS, values_and_places, rate=coarse.rate, grain=SMALL_ROWS)

    def run(self, threads: workers.Workers, units: int, counts: Mapping[Any, int], stop: int | None = None) -> None:
        """Run the operations before `stop` on `units` rows or frames, or on `counts` where they are counted apart."""
        sizes = np.array([units, *(counts.get(key, 0) for key in self._counted[1:])])
        threads.run(self._table[:stop], sizes, self._scratch_floats)

    @cached_property
    def _table(self) -> NDArray[np.void]:
        return np.array(self._operations, workers.OPERATION)


def _place(name: str, activations: Activations) -> dict[str, Any]:
    return {name: activations.memory, f"{name}_stride": activations.stride}
