"""Finds how many streams a GPU's memory holds, by trying."""

import gc
from collections.abc import Callable
from contextlib import suppress

import torch

from nano_tts.errors import ModelUnavailable
from nano_tts.runtime.backend import SNAPSHOT_BYTES
from nano_tts.runtime.graphs import Capture
from nano_tts.runtime.torch_backend import TorchBackend

Make = Callable[..., TorchBackend]


def fit(make: Make, device: torch.device, slots: int, capture: Callable[[], Capture] | None) -> TorchBackend:
    """Halve the slots until their caches, the graphs, the kept voices and the work itself all fit.

    The graphs are given up last, since they are worth more than any number of slots.
    """
    plans = [(slots >> halvings, capture) for halvings in range(slots.bit_length())]
    for count, graphs in plans + [(1, None)] * bool(capture):
        with suppress(torch.OutOfMemoryError):
            backend = _try(make, device, count, graphs)
            if (count, graphs) != plans[0]:
                eagerly = "" if graphs is capture else ", without CUDA graphs"
                backend.notice = f"GPU memory is short. Streams served at once: {count}{eagerly}. Free some for more."
            return backend
        gc.collect()  # A backend and its graphs refer to each other.
        torch.cuda.empty_cache()
    raise ModelUnavailable(f"{device} has too little free memory. Free some, or use device cpu.")


def _try(make: Make, device: torch.device, slots: int, capture: Callable[[], Capture] | None) -> TorchBackend:
    backend = make(slots=slots)
    if capture:
        backend.capture(capture)
    voices = torch.empty(SNAPSHOT_BYTES, dtype=torch.uint8, device=device)
    backend.rehearse()
    del voices
    return backend
