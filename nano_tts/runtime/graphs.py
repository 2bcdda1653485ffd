"""CUDA graphs: each step is captured once for each shape at warm-up, and replayed while serving."""

import logging
from collections.abc import Callable, Hashable, Mapping, Sequence

import torch
from torch import Tensor

log = logging.getLogger(__name__)

Step = Callable[..., tuple[Tensor, ...]]
Capture = Callable[[Step, Sequence[Tensor]], Step]
"""Given a step and example inputs on its device, returns a step that takes inputs of those shapes from anywhere."""


class CudaCapture:
    """A `Capture` whose graphs share one memory pool: a replay's outputs last only until the next replay."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(device)  # A pool's memory is reused only within one stream.

    def __call__(self, step: Step, inputs: Sequence[Tensor]) -> Step:
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream(self._device))
        # Entered here as well, since `torch.cuda.graph` does not put the stream back when a capture fails.
        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            # Libraries set themselves up on first use, which a capture must not record.
            for _ in range(2):
                step(*inputs)
            with torch.cuda.graph(graph, pool=self._pool, stream=self._stream, capture_error_mode="thread_local"):
                outputs = step(*inputs)
        torch.cuda.current_stream(self._device).wait_stream(self._stream)

        def replay(*values: Tensor) -> tuple[Tensor, ...]:
            with torch.cuda.device(self._device):
                for static, value in zip(inputs, values, strict=True):
                    static.copy_(value, non_blocking=True)
                graph.replay()
            return outputs

        return replay


class Graphs:
    """Replays the graphs that it has. If capturing or replaying one fails, it logs why and gives them all up."""

    def __init__(self) -> None:
        self._replays: dict[Hashable, Step] = {}

    def __len__(self) -> int:
        return len(self._replays)

    def capture(self, capture: Callable[[], Capture], steps: Mapping[Hashable, tuple[Step, Sequence[Tensor]]]) -> None:
        """Running out of memory is left to the caller, who can try again with fewer slots."""
        try:
            record = capture()
            self._replays = {key: record(step, inputs) for key, (step, inputs) in steps.items()}
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            self._give_up("capturing", error)

    def replay(self, key: Hashable, inputs: Sequence[Tensor]) -> tuple[Tensor, ...] | None:
        """The outputs, or None if the caller must run the step itself."""
        try:
            return self._replays[key](*inputs) if key in self._replays else None
        except Exception as error:
            self._give_up("replaying", error)
            return None

    def _give_up(self, doing: str, error: Exception) -> None:
        log.warning("Running without CUDA graphs, since %s one failed: %s: %s", doing, type(error).__name__, error)
        self._replays = {}
