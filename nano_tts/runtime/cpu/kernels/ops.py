"""The operations on rows of activations.

Each has a record of parameters and a kernel `(parameters, first, last, part, scratch)` that does one task: the rows
from `first` to `last`, and, where the work fans out, one `part` of them.
"""

import math

import numpy as np

from nano_tts.runtime.cpu import layout
from nano_tts.runtime.cpu.kernels.matmul import multiply, step_bytes
from nano_tts.runtime.cpu.kernels.simd import (
    LOG2_E,
    Vector,
    exp2,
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
    store_rounded,
    variable,
    vector,
    where_less,
    widen,
)
from nano_tts.runtime.cpu.layout import BLOCK, LANES, ROW_LENGTH

_linear, _norm, _quantize, _embed, _patch = (
    record_reader(layout.PARAMETERS[kind])
    for kind in (layout.LINEAR, layout.NORM, layout.QUANTIZE, layout.EMBED, layout.PATCH)
)


@inlined
def _gelu_tanh(x: Vector) -> Vector:
    slope = -2 * 0.7978845608028654 * LOG2_E
    power = x * fma(x * x, slope * 0.044715, slope)
    return x / (exp2(where_less(power, 60.0, power, 60.0)) + 1.0)


@inlined
def _gelu_exact(x: Vector) -> Vector:
    """The normal distribution's tail is Abramowitz and Stegun's 7.1.26, good to 1e-7."""
    size = maximum(x, 0.0 - x)
    t = 1.0 / fma(size, 0.3275911 * 0.7071067811865476, 1.0)
    series = fma(fma(fma(fma(t, 1.061405429, -1.453152027), t, 1.421413741), t, -0.284496736), t, 0.254829592)
    return fma(size * -0.5, series * t * exp2(x * x * (-0.5 * LOG2_E)), maximum(x, 0.0))


@kernel
def linear(address: int, first: int, last: int, block: int, scratch: int) -> None:
    op = _linear(address, 0)
    rows, stride, storage, depth = last - first, op.source_stride, op.storage, op.depth
    panel_bytes = depth * step_bytes(storage)
    source, weights = op.source + 4 * first * stride, op.weights + block * layout.PANELS * panel_bytes
    following = weights + layout.PANELS * panel_bytes
    gain, bias, finish = floats(op.scale, block * BLOCK), floats(op.bias, block * BLOCK), op.finish
    # Products go straight to the target where they can, so that its memory is fetched behind the arithmetic.
    out, out_stride = op.target + 4 * (first * op.target_stride + block * BLOCK), op.target_stride
    if finish == layout.RESIDUAL:
        out, out_stride = scratch, BLOCK
    multiply(rows, source, stride, weights, storage, panel_bytes, depth, out, out_stride, variable(0), following)
    for row in range(first, last):
        product = floats(out, (row - first) * out_stride)
        target = floats(op.target, row * op.target_stride + block * BLOCK)
        row_scale = floats(op.row_scales, row)[0] if op.row_scales else np.float32(1)
        for i in range(0, BLOCK, LANES):
            y = fma(load(product, i) * row_scale, load(gain, i), load(bias, i))
            if finish == layout.GELU_TANH:
                y = _gelu_tanh(y)
            elif finish == layout.GELU_EXACT:
                y = _gelu_exact(y)
            elif finish == layout.RESIDUAL:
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
def round_row(source: int, width: int, target: int) -> float:
    """Write a row as 16-bit integers, `ROW_LENGTH` long, and return what a 1 stands for. A NaN shows in that."""
    x, squares = floats(source, 0), vector(0.0)
    for i in range(0, width, LANES):
        squares = fma(load(x, i), load(x, i), squares)
    step: float = (math.sqrt(lane_sum(squares)) + 1e-18) / ROW_LENGTH
    gain = vector(1 / step)
    for i in range(0, width, LANES):
        store_rounded(halves(target, 0), i, load(x, i) * gain)
    return step


@kernel
def quantize(address: int, first: int, last: int, part: int, scratch: int) -> None:
    """The activations for a matrix of integers."""
    op = _quantize(address, 0)
    width, scale, scaled = op.width, floats(op.input_scale, 0), floats(scratch, 0)
    for row in range(first, last):
        x = floats(op.source, row * op.stride)
        for i in range(0, width, LANES):
            store(scaled, i, load(x, i) * load(scale, i))
        floats(op.row_scales, row)[0] = round_row(scratch, width, op.target + 4 * row * op.stride)


@kernel
def embed(address: int, first: int, last: int, part: int, scratch: int) -> None:
    """Each row is the sum of the table's rows for its `count` ids."""
    op = _embed(address, 0)
    width = op.width
    for row in range(first, last):
        target, ids = floats(op.target, row * op.target_stride), integers(op.ids, row * op.count)
        for i in range(width):
            target[i] = 0
        for column in range(op.count):
            narrow, wide = halves(op.table, ids[column] * width), floats(op.table, ids[column] * width)
            if op.storage == layout.BFLOAT16:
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
