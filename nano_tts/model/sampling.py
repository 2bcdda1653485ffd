"""Choosing a code from its logits.

The caller brings the randomness, as one uniform number for each choice. A seed therefore means the same on every
device and in every batch.
"""

from typing import NamedTuple

import torch
from torch import Tensor

NOT_FINITE = -1
"""The choice made from logits that hold a NaN or an infinity."""

FREE = -1
"""In place of a forced choice."""


class Sampling(NamedTuple):
    """A temperature of 0 is greedy, and a `top_k` of 0 keeps every code."""

    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    repetition_penalty: float = 1.0


def choose(logits: Tensor, sampling: Tensor, uniform: Tensor, seen: Tensor | None = None) -> Tensor:
    """`[batch]` choices from float32 `logits` `[batch, codes]`, with no host sync.

    `sampling` is `[batch, 4]`, the fields of `Sampling`. `uniform` is `[batch]`, in [0, 1). `seen` is
    `[batch, codes]`, true for the codes that the penalty covers.
    """
    temperature, top_k, top_p, penalty = sampling[:, :, None].unbind(1)
    finite = logits.isfinite().all(-1)
    if seen is not None:
        logits = torch.where(seen, torch.where(logits > 0, logits / penalty, logits * penalty), logits)
    ranked, order = logits.sort(dim=-1, descending=True, stable=True)
    rank = torch.arange(logits.shape[-1], device=logits.device)
    top_k = torch.where(temperature > 0, top_k, 1)
    weight = ((ranked - ranked[:, :1]) / temperature.clamp(min=1e-20)).exp() * ((rank < top_k) | (top_k == 0))
    reached = weight.cumsum(-1)
    last_kept = (reached < top_p * reached[:, -1:]).sum(-1, keepdim=True)
    drawn = (reached <= uniform[:, None] * reached.gather(-1, last_kept)).sum(-1, keepdim=True)
    return torch.where(finite, order.gather(-1, drawn.minimum(last_kept))[:, 0], NOT_FINITE)
