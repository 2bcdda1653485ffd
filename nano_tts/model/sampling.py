"""How a code is chosen from its logits.

The caller brings the randomness, as one uniform number for each choice. A seed therefore means the same on every
device and in every batch.
"""

from typing import NamedTuple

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
