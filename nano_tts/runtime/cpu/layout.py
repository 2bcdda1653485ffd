"""What the kernels and the Python that drives them agree on: sizes, and the record of each operation.

Fields that name an array hold its address. Strides count floats.
"""

import numpy as np

LANES = 16
PANELS = 4
BLOCK = PANELS * LANES
"""The outputs that one product makes. Matrices and activations are padded to a multiple of it."""

PAGE = BLOCK
"""The positions in a page of keys and values."""

SEGMENT_STEPS = 32
"""The most steps of one sequence that attend together."""

# How weights are stored. Integers come in pairs, for two neighbouring inputs, and meet 16-bit activations.
FLOAT32, BFLOAT16, INT16, INT8 = range(4)
PLAIN, GELU_TANH, GELU_EXACT, RESIDUAL = range(4)

ROW_LENGTH = 32_767
WEIGHT_LENGTH = 60_000
"""The Euclidean lengths of a row of integer activations and, at most, of weights. A dot product is no more than the
two multiplied, so it fits 32 bits whatever the values, with room for their rounding."""


def padded(size: int) -> int:
    return size + -size % BLOCK


def record(names: str, *float_names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.int64) for name in names.split()] + [(name, np.float64) for name in float_names])


LINEAR, NORM, QUANTIZE, EMBED, PATCH, CHOOSE, NEAREST, TURN, REMEMBER, ATTEND = range(10)
_ATTENTION = record(
    "segments offset frequencies turns qkv qkv_stride target target_stride "
    "layer heads head_size padded_head head_bytes window storage"
)
PARAMETERS = {
    LINEAR: record("source source_stride row_scales target target_stride weights storage depth scale bias finish"),
    NORM: record("source target stride width weight bias", "epsilon"),
    QUANTIZE: record("source target stride width input_scale row_scales"),
    EMBED: record("ids count table storage width target target_stride"),
    PATCH: record("coarse coarse_stride fine fine_stride features size folds"),
    CHOOSE: record(
        "logits logits_stride options index choices sampling uniforms seen seen_stride forced out next_ids first_id"
    ),
    NEAREST: record("scores stride options out"),
    TURN: _ATTENTION,
    REMEMBER: _ATTENTION,
    ATTEND: _ATTENTION,
}

SEGMENT = record("row steps position pages")
"""`row` is where its steps are in the activations, and `pages` is the address of its sequence's page addresses."""

OPERATION = record("kind parameters count rate grain parts")
"""It covers `counts[count] * rate` units: rows, or for attention, segments. They are split into even groups of up to
`grain`, and each group fans out into `parts` tasks."""

LINEAR_ROWS = 72
"""Enough to make reading a block of weights worth while, and few enough that they stay in the L2 cache."""

COUNTERS = 8
"""A counter has a cache line to itself. Each operation has one of finished tasks, and one of claims for each thread."""


def head_bytes(head_size: int, storage: int) -> int:
    """One head's share of a page: keys, then values, and for integers the scale of each key and each value."""
    numbers = 2 * padded(head_size) * PAGE
    return 4 * numbers if storage == FLOAT32 else 2 * numbers + 2 * 4 * PAGE


def attention_floats(head_size: int, window: int) -> int:
    """What attention needs to work in."""
    pages = (window + SEGMENT_STEPS) // PAGE + 2
    return SEGMENT_STEPS * (1 + padded(head_size) + BLOCK) + pages * (SEGMENT_STEPS + 3) * PAGE
