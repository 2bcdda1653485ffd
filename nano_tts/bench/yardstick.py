"""The unit of speed: one frame's matrix-vector products in plain float32 PyTorch, with no other work.

A ratio to it, taken moments apart, holds on a machine whose speed drifts.
"""

import statistics
import time

import torch

WIDTH, INNER, GLOBAL_LAYERS, CODEBOOKS, CODEBOOK_SIZE = 768, 3072, 12, 16, 1024


class Yardstick:
    def __init__(self, threads: int) -> None:
        torch.set_num_threads(threads)
        local = _block()
        self._weights = [weight for _ in range(GLOBAL_LAYERS) for weight in _block()] + local
        for _ in range(CODEBOOKS):
            self._weights += [*local, torch.randn(CODEBOOK_SIZE, WIDTH)]
        self._inputs = {size: torch.randn(1, size) for size in (WIDTH, INNER)}

    def seconds(self, repeats: int = 9) -> float:
        return statistics.median(self._once() for _ in range(repeats))

    def _once(self) -> float:
        started_at = time.perf_counter()
        for weight in self._weights:
            torch.nn.functional.linear(self._inputs[weight.shape[1]], weight)
        return time.perf_counter() - started_at


def _block() -> list[torch.Tensor]:
    return [torch.randn(shape) for shape in ((3 * WIDTH, WIDTH), (WIDTH, WIDTH), (INNER, WIDTH), (WIDTH, INNER))]
