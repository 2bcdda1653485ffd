"""How many streams a GPU's free memory holds.

It is worked out, not tried: where memory runs out, Windows' driver raises no error, and spills into system memory.
"""

import math

import torch

from nano_tts.model.codec import Codec
from nano_tts.model.config import MAX_ROWS
from nano_tts.model.lm import LanguageModel
from nano_tts.runtime.backend import SNAPSHOT_BYTES
from nano_tts.runtime.torch_backend import TorchBackend

WORK_BYTES = 600 << 20
"""Room for a clip's encoding, the graphs' pool, and CUDA's own libraries."""
CACHES_PER_SLOT = 2
"""Its own, and as much again for paused streams, or for the old caches while they are copied into larger ones."""


def fit(lm: LanguageModel, codec: Codec, device: torch.device, dtype: torch.dtype, most_slots: int) -> int:
    """The slots that there is room for, once the weights, which are still on the CPU, have been moved."""
    weights = dtype.itemsize * _numbers(lm) + torch.float32.itemsize * _numbers(codec)
    slot = dtype.itemsize * _slot_numbers(lm.global_stack.new_cache(0, MAX_ROWS))
    slot += torch.float32.itemsize * _slot_numbers(*codec.decoder.new_caches(0, TorchBackend.decode_frames))
    shared, each = weights + SNAPSHOT_BYTES + WORK_BYTES, CACHES_PER_SLOT * slot

    torch.cuda.empty_cache()  # What an earlier engine of this process let go of would count as used.
    free, _ = torch.cuda.mem_get_info(device)
    if free < shared + each:
        raise MemoryError(f"{free / 1e9:.1f} GB of its memory is free, and {(shared + each) / 1e9:.1f} GB is needed")
    return min((free - shared) // each, most_slots)


def _numbers(module: torch.nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _slot_numbers(*empty_caches: torch.Tensor) -> int:
    return sum(math.prod(filter(None, cache.shape)) for cache in empty_caches)
