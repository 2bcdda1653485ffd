"""Builds the list of operations that `KernelWorkers` runs. It is built once; only the counts of rows change."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nano_tts.runtime.cpu import layout
from nano_tts.runtime.cpu.layout import BLOCK, LANES, LINEAR_ROWS, padded
from nano_tts.runtime.cpu.memory import Bytes, aligned_zeros
from nano_tts.runtime.cpu.weights import Weights
from nano_tts.runtime.cpu.workers import KernelWorkers

SMALL_ROWS = 8


@dataclass(frozen=True)
class Activations:
    """Room for `rate` rows of `width` features for each unit that a program is run on: a row, or a frame."""

    memory: NDArray[np.float32]
    width: int
    rate: int

    @classmethod
    def new(cls, units: int, width: int, rate: int = 1) -> "Activations":
        # Interleaved samples, the one feature of the codec's outermost steps, are not padded. Other rows get a spare
        # vector, without which a power-of-two stride would put them all in the same sets of the cache.
        stride, rows = padded(width) + LANES if width > 1 else 1, units * rate
        # Kernels read whole vectors, which may run past the last row.
        memory = aligned_zeros(4 * (rows * stride + LANES)).view(np.float32)
        return cls(memory[: rows * stride].reshape(rows, stride), width, rate)

    @property
    def stride(self) -> int:
        return int(self.memory.shape[1])

    @cached_property
    def rounded(self) -> tuple["Activations", NDArray[np.float32]]:
        """Room for the same rows as integers, and for the scale of each."""
        units = len(self.memory) // self.rate
        return Activations.new(units, self.width, self.rate), np.zeros(len(self.memory), np.float32)

    def rows(self, units: int) -> NDArray[np.float32]:
        return self.memory[: units * self.rate, : self.width]


class Program:
    def __init__(self, weights: Weights, workers: KernelWorkers) -> None:
        self.weights = weights
        self._workers = workers
        self._operations: list[tuple[int, ...]] = []
        self._counted: list[Hashable] = [None]
        self._alive: list[Any] = []
        self._scratch_floats = LINEAR_ROWS * BLOCK

    def __len__(self) -> int:
        return len(self._operations)

    def add(
        self,
        kind: int,
        values: Mapping[str, Any],
        *,
        counted_by: Hashable = None,
        rate: int = 1,
        grain: int = 1,
        parts: int = 1,
        scratch_floats: int = 0,
    ) -> None:
        """Add an operation. An array among its `values` stands for its address, and is kept alive."""
        dtype = layout.PARAMETERS[kind]
        fields = [values[name] for name in dtype.names or ()]
        record = np.array(tuple(x.ctypes.data if isinstance(x, np.ndarray) else x for x in fields), dtype)
        if counted_by not in self._counted:
            self._counted.append(counted_by)
        self._alive += [record, fields]
        self._operations.append((kind, record.ctypes.data, self._counted.index(counted_by), rate, grain, parts))
        self._scratch_floats = max(self._scratch_floats, padded(scratch_floats))

    def linear(self, name: str, source: Activations, target: Activations, finish: int = layout.PLAIN) -> None:
        matrix, rate = self.weights.matrix(name), source.rate
        assert (source.width, rate, target.width) == (matrix.inputs, target.rate, matrix.outputs)
        values = vars(matrix) | {"finish": finish, "depth": matrix.inputs, "row_scales": 0}
        if matrix.input_scale is not None:
            rounded, values["row_scales"] = source.rounded
            rounding = values | _rows(source, rounded)
            self.add(layout.QUANTIZE, rounding, rate=rate, grain=SMALL_ROWS, scratch_floats=source.stride)
            source, values["depth"] = rounded, (matrix.inputs + 1) // 2
        values |= _place("source", source) | _place("target", target)
        self.add(layout.LINEAR, values, rate=rate, grain=LINEAR_ROWS, parts=padded(target.width) // BLOCK)

    def project(self, name: str, source: Activations) -> Activations:
        """A linear map into activations of its own."""
        target = Activations.new(len(source.memory) // source.rate, self.weights.matrix(name).outputs, source.rate)
        self.linear(name, source, target)
        return target

    def norm(self, name: str, epsilon: float, source: Activations, target: Activations) -> None:
        values = {"weight": self.weights[f"{name}.weight"], "bias": self.weights[f"{name}.bias"], "epsilon": epsilon}
        self.add(layout.NORM, values | _rows(source, target), rate=source.rate, grain=SMALL_ROWS)

    def embed(self, table: Bytes, entries: int, ids: NDArray[np.int64], target: Activations) -> None:
        """Each row of `target` becomes the sum of the rows of `table` that its row of `ids` names."""
        storage = layout.BFLOAT16 if len(table) == 2 * entries * target.width else layout.FLOAT32
        values = {"table": table, "storage": storage, "ids": ids, "count": ids.shape[1], "width": target.width}
        self.add(layout.EMBED, values | _place("target", target))

    def patch(self, source: Activations, target: Activations) -> None:
        folds = source.rate > target.rate
        fine, coarse = (source, target) if folds else (target, source)
        values = {"features": fine.width, "size": fine.rate // coarse.rate, "folds": folds}
        values_and_places = values | _place("fine", fine) | _place("coarse", coarse)
        self.add(layout.PATCH, values_and_places, rate=coarse.rate, grain=SMALL_ROWS)

    def run(self, units: int, counts: Mapping[Any, int], stop: int | None = None) -> None:
        """Run the operations before `stop` on `units` rows or frames, or on `counts` where they are counted apart."""
        sizes = np.array([units, *(counts.get(key, 0) for key in self._counted[1:])], np.int64)
        self._workers.run(self._table[:stop], sizes, self._scratch_floats)

    @cached_property
    def _table(self) -> NDArray[np.void]:
        return np.array(self._operations, layout.OPERATION)


def _place(name: str, activations: Activations) -> dict[str, Any]:
    return {name: activations.memory, f"{name}_stride": activations.stride}


def _rows(source: Activations, target: Activations) -> dict[str, Any]:
    return {"source": source.memory, "target": target.memory, "stride": source.stride, "width": source.width}
