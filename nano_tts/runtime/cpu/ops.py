"""The operations on rows of activations.

Each has a record of parameters and a kernel `(parameters, first, last, part, scratch)` that does one task: the rows
from `first` to `last`, and, where the work fans out, one `part` of them. Strides count elements.
"""

import math

import numpy as np

from nano_tts.runtime.cpu.matmul import BFLOAT16, BLOCK, multiply
from nano_tts.runtime.cpu.simd import (
    LANES,
    Vector,
    exp,
    flags,
    floats,
    fma,
    halves,
    inlined,
    integers,
    kernel,
    lane_sum,
    load,
    maximum,
    record_reader,
    store,
    variable,
    vector,
    where_less,
    widen,
)


def parameters(names: str, *float_names: str) -> np.dtype[np.void]:
    """A record of whole numbers and addresses, and of any floats."""
    return np.dtype([(name, np.int64) for name in names.split()] + [(name, np.float64) for name in float_names])


PLAIN, GELU_TANH, GELU_EXACT, RESIDUAL = range(4)
LINEAR_PARAMETERS = parameters("source source_stride target target_stride weights storage inputs scale bias finish")
NORM_PARAMETERS = parameters("source target stride width weight bias", "epsilon")
SCALE_PARAMETERS = parameters("target stride weight")
EMBED_PARAMETERS = parameters("ids count table storage width target target_stride")
PATCH_PARAMETERS = parameters("coarse coarse_stride fine fine_stride features size folds")
CHOOSE_PARAMETERS = parameters(
    "logits logits_stride options index choices sampling uniforms seen seen_stride forced out next_ids first_id"
)
_linear = record_reader(LINEAR_PARAMETERS)
_norm = record_reader(NORM_PARAMETERS)
_scale = record_reader(SCALE_PARAMETERS)
_embed = record_reader(EMBED_PARAMETERS)
_patch = record_reader(PATCH_PARAMETERS)
_choose = record_reader(CHOOSE_PARAMETERS)


@inlined
def _gelu_tanh(x: Vector) -> Vector:
    power = x * fma(x * x, -2 * 0.7978845608028654 * 0.044715, -2 * 0.7978845608028654)
    return x / (exp(where_less(power, 40.0, power, 40.0)) + 1.0)


@inlined
def _gelu_exact(x: Vector) -> Vector:
    """The normal distribution's tail is Abramowitz and Stegun's 7.1.26, good to 1e-7."""
    size = maximum(x, 0.0 - x)
    t = 1.0 / fma(size, 0.3275911 * 0.7071067811865476, 1.0)
    series = fma(fma(fma(fma(t, 1.061405429, -1.453152027), t, 1.421413741), t, -0.284496736), t, 0.254829592)
    return fma(size * -0.5, series * t * exp(x * x * -0.5), maximum(x, 0.0))


@kernel
def linear(address: int, first: int, last: int, block: int, scratch: int) -> None:
    op = _linear(address, 0)
    panel_bytes = op.inputs * LANES * op.storage
    source, weights = op.source + 4 * first * op.source_stride, op.weights + block * op.inputs * BLOCK * op.storage
    multiply(
        last - first,
        source,
        op.source_stride,
        weights,
        op.storage,
        panel_bytes,
        op.inputs,
        scratch,
        variable(BLOCK),
        variable(0),
    )
    gain, bias = floats(op.scale, block * BLOCK), floats(op.bias, block * BLOCK)
    for row in range(first, last):
        product = floats(scratch, (row - first) * BLOCK)
        target = floats(op.target, row * op.target_stride + block * BLOCK)
        for i in range(0, BLOCK, LANES):
            y = fma(load(product, i), load(gain, i), load(bias, i))
            if op.finish == GELU_TANH:
                y = _gelu_tanh(y)
            elif op.finish == GELU_EXACT:
                y = _gelu_exact(y)
            elif op.finish == RESIDUAL:
                y = y + load(target, i)
            store(target, i, y)


@kernel
def norm(address: int, first: int, last: int, part: int, scratch: int) -> None:
    """LayerNorm. The padding of the row, and of the weight and the bias, is zeros."""
    op = _norm(address, 0)
    weight, bias = floats(op.weight, 0), floats(op.bias, 0)
    whole = op.width - op.width % LANES
    for row in range(first, last):
        x, target = floats(op.source, row * op.stride), floats(op.target, row * op.stride)
        sums = vector(0.0)
        for i in range(0, op.width, LANES):
            sums = sums + load(x, i)
        mean = lane_sum(sums) / op.width
        sums = vector(0.0)
        for i in range(0, whole, LANES):
            sums = fma(load(x, i) - mean, load(x, i) - mean, sums)
        squares = np.float64(lane_sum(sums))
        for i in range(whole, op.width):
            squares += (x[i] - mean) * (x[i] - mean)
        gain = 1 / math.sqrt(squares / op.width + op.epsilon)
        for i in range(0, op.width, LANES):
            store(target, i, fma((load(x, i) - mean) * gain, load(weight, i), load(bias, i)))


@kernel
def scale(address: int, first: int, last: int, part: int, scratch: int) -> None:
    op = _scale(address, 0)
    for row in range(first, last):
        target = floats(op.target, row * op.stride)
        for i in range(0, op.stride, LANES):
            store(target, i, load(target, i) * load(floats(op.weight, 0), i))


@kernel
def embed(address: int, first: int, last: int, part: int, scratch: int) -> None:
    """Each row is the sum of the table's rows for its `count` ids."""
    op = _embed(address, 0)
    width = op.width
    for row in range(first, last):
        target, ids = floats(op.target, row * op.target_stride), integers(op.ids, row * op.count)
        for i in range(op.target_stride):
            target[i] = 0
        for column in range(op.count):
            narrow, wide = halves(op.table, ids[column] * width), floats(op.table, ids[column] * width)
            if op.storage == BFLOAT16:
                for i in range(width):
                    target[i] += widen(narrow[i])
            else:
                for i in range(width):
                    target[i] += wide[i]


@kernel
def patch(address: int, first: int, last: int, part: int, scratch: int) -> None:
    """Fold `size` fine steps into each coarse row, or unfold them."""
    op = _patch(address, 0)
    for row in range(first, last):
        for step in range(op.size):
            coarse = floats(op.coarse, row * op.coarse_stride + step)
            fine = floats(op.fine, (row * op.size + step) * op.fine_stride)
            for feature in range(op.features):
                if op.folds:
                    coarse[feature * op.size] = fine[feature]
                else:
                    fine[feature] = coarse[feature * op.size]


@kernel
def choose(address: int, row: int, last: int, part: int, scratch: int) -> None:
    """`model.sampling.choose` for one row. It also writes the table id of what the local stack is fed next."""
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
