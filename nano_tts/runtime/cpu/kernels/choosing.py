"""The operations that turn a row of scores into a code."""

import math

from nano_tts.runtime.cpu.kernels.simd import flags, floats, integers, kernel, record_reader
from nano_tts.runtime.cpu.layout import CHOOSE, NEAREST, PARAMETERS

_choose, _nearest = record_reader(PARAMETERS[CHOOSE]), record_reader(PARAMETERS[NEAREST])


@kernel
def choose(address: int, row: int, last: int, part: int, scratch: int) -> None:
    """`model.lm.choose` for one row. It also writes the table id of what the local stack is fed next."""
    op = _choose(address, 0)
    place = row * op.choices + op.index
    logits = floats(op.logits, row * op.logits_stride)
    sampling = floats(op.sampling, 8 * row + (4 if op.index else 0))
    temperature, top_k, top_p, penalty = sampling[0], int(sampling[1]), sampling[2], sampling[3]
    seen = flags(op.seen, (row * (op.choices - 1) + op.index - 1) * op.seen_stride)
    keep = 1 if temperature <= 0 else top_k if 0 < top_k < op.options else op.options

    # An insertion sort of the best `keep`: nearly every logit is turned away by one comparison.
    order, ranked = integers(scratch, 0), floats(scratch, 2 * op.options)
    finite = True
    for code in range(op.options):
        value = logits[code]
        finite &= math.isfinite(value)
        if op.index and seen[code]:
            value = value / penalty if value > 0 else value * penalty
        if code < keep or value > ranked[keep - 1]:
            rank = code if code < keep else keep - 1
            while rank and ranked[rank - 1] < value:
                order[rank], ranked[rank] = order[rank - 1], ranked[rank - 1]
                rank -= 1
            order[rank], ranked[rank] = code, value

    best, total = ranked[0], 1.0
    ranked[0] = total
    for rank in range(1, keep):
        total += math.exp((ranked[rank] - best) / temperature)
        ranked[rank] = total
    last_kept = drawn = 0
    while last_kept < keep - 1 and ranked[last_kept] < top_p * ranked[keep - 1]:
        last_kept += 1
    while drawn < last_kept and ranked[drawn] <= floats(op.uniforms, place)[0] * ranked[last_kept]:
        drawn += 1

    forced = integers(op.forced, place)[0]
    choice = forced if forced >= 0 else order[drawn] if finite else -1
    integers(op.out, place)[0] = choice
    integers(op.next_ids, row)[0] = op.first_id + (choice if op.index and choice > 0 else 0)


@kernel
def nearest(address: int, row: int, last: int, part: int, scratch: int) -> None:
    """The entry of a codebook with the highest score."""
    op = _nearest(address, 0)
    scores, best = floats(op.scores, row * op.stride), 0
    for code in range(op.options):
        if scores[code] > scores[best]:
            best = code
    integers(op.out, row)[0] = best
