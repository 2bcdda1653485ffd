"""CUDA graphs. A step is captured the first time that it runs in a shape, and so on the thread that replays it."""

import logging
from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

from nano_tts.runtime.target import describe

log = logging.getLogger(__name__)

Step = Callable[..., tuple[Tensor, ...]]
Capture = Callable[[Step, Sequence[Tensor]], Step]
"""Given a step and inputs that it may keep, returns a step that takes inputs of those shapes from any device."""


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
            step(*inputs)  # Libraries set themselves up on first use, which a capture must not record.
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
    """Runs steps as graphs, or eagerly if there is no `new_capture` or once a graph has failed.

    Capturing runs a step, so it must be one that leaves the same state however often it is run.
    """

    def __init__(self, device: torch.device, new_capture: Callable[[], Capture] | None, notices: list[str]) -> None:
        self._device, self._new_capture, self._notices = device, new_capture, notices
        self._capture: Capture | None = None
        self._replays: dict[Hashable, Step] = {}

    def __len__(self) -> int:
        return len(self._replays)

    @property
    def are_used(self) -> bool:
        return self._new_capture is not None

    def run(self, key: Hashable, step: Step, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """`key` names the step and the shapes of its inputs."""
        if self._new_capture:
            try:
                if key not in self._replays:
                    self._capture = self._capture or self._new_capture()
                    self._replays[key] = self._capture(step, [each.to(self._device, copy=True) for each in inputs])
                return self._replays[key](*inputs)
            except Exception as error:
                self._give_up(error)
        return step(*(each.to(self._device) for each in inputs))

    def clear(self) -> None:
        """Drop every graph, and the capture too, since a pool cannot be used again once its last graph is gone."""
        self._replays, self._capture = {}, None

    def _give_up(self, error: Exception) -> None:
        notice = f"A CUDA graph failed ({describe(error)}), so the GPU is running without them, which is slower."
        log.warning("%s", notice)
        self._notices.append(notice)
        self._new_capture = None
        self.clear()
