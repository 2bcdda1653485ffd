"""Attention over keys and values that are kept in pages.

A page holds 64 positions, `[layers, heads, keys then values]`, each laid out as the panels that `multiply` reads.
Pages let every request for a voice share its prefix, and let the codec drop what has left its window. The work is
divided by segment, a run of up to 32 steps of one sequence, and by head.

With `INT16` storage, each query, key, value and row of weights is rounded to integers with a scale of its own.
"""

import math

import numpy as np

from nano_tts.runtime.cpu.kernels.matmul import multiply
from nano_tts.runtime.cpu.kernels.ops import round_row
from nano_tts.runtime.cpu.kernels.simd import (
    LOG2_E,
    Record,
    exp2,
    first_lanes,
    floats,
    fma,
    halves,
    inlined,
    integers,
    kernel,
    lane_max,
    lane_sum,
    load,
    maximum,
    record_reader,
    store,
    store_rounded,
    swap_pairs,
    variable,
    vector,
    words,
)
from nano_tts.runtime.cpu.layout import ATTEND, BLOCK, INT16, LANES, PAGE, PARAMETERS, SEGMENT, SEGMENT_STEPS

# A page's weights times its values must fit 32 bits.
LARGEST_VALUE, LARGEST_WEIGHT, WEIGHT_SUM = 4_095, 32_767, 520_000

_segment, _attention = record_reader(SEGMENT), record_reader(PARAMETERS[ATTEND])


@inlined
def _keys(op: Record, segment: Record, page: int, head: int) -> int:
    """The address of a head's keys in a page. Its values follow them."""
    start: int = integers(segment.pages, page)[0] + (op.layer * op.heads + head) * op.head_bytes
    return start


@inlined
def _scales(op: Record, segment: Record, page: int, head: int) -> int:
    """The address of the scales of a page's integer keys. Those of its values follow them."""
    start: int = _keys(op, segment, page, head) + 4 * op.padded_head * PAGE
    return start


@kernel
def turn(address: int, number: int, last: int, part: int, scratch: int) -> None:
    """Work out each step's rotary cosines and sines, once for all the layers."""
    op = _attention(address, 0)
    segment = _segment(op.segments, number)
    for row in range(segment.row, segment.row + segment.steps):
        cosines, sines = floats(op.turns, 2 * row * op.padded_head), floats(op.turns, (2 * row + 1) * op.padded_head)
        position = np.float32(segment.position + op.offset + row - segment.row)
        for even in range(0, op.head_size, 2):
            angle = position * floats(op.frequencies, even // 2)[0]
            cos, sin = math.cos(angle), math.sin(angle)
            cosines[even], cosines[even + 1], sines[even], sines[even + 1] = cos, cos, -sin, sin


@inlined
def _rotate(op: Record, row: int, column: int, gain: float, target: int) -> None:
    """Write a query or a key, rotated, with zeros after it to the end of a vector."""
    x = floats(op.qkv, row * op.qkv_stride + column)
    cosines, sines = floats(op.turns, 2 * row * op.padded_head), floats(op.turns, (2 * row + 1) * op.padded_head)
    for i in range(0, op.head_size, LANES):
        pairs = load(x, i)
        store(floats(target, 0), i, fma(pairs, load(cosines, i), swap_pairs(pairs) * load(sines, i)) * gain)


@kernel
def remember(address: int, number: int, last: int, head: int, scratch: int) -> None:
    """Write the rotated keys and the values to their pages."""
    op = _attention(address, 0)
    segment = _segment(op.segments, number)
    size, width, padded = op.head_size, op.heads * op.head_size, op.padded_head
    for row in range(segment.row, segment.row + segment.steps):
        page, place = divmod(segment.position + op.offset + row - segment.row, PAGE)
        start, value = _keys(op, segment, page, head), floats(op.qkv, row * op.qkv_stride + 2 * width + head * size)
        _rotate(op, row, width + head * size, 1.0, scratch)
        depth = size // 2 if op.storage == INT16 else size
        if op.storage == INT16:
            scales, rounded = floats(_scales(op, segment, page, head), place), scratch + 4 * padded
            scales[0] = round_row(scratch, size, scratch)
            top = vector(1e-18)
            for i in range(0, size, LANES):
                lanes = first_lanes(load(value, i), size - i)
                top = maximum(top, maximum(lanes, 0.0 - lanes))
            scales[PAGE] = lane_max(top) / LARGEST_VALUE
            # A step of the values' panels is two neighbouring positions.
            values = halves(start, padded * PAGE + place // 2 * 2 * LANES + place % 2)
            for i in range(0, size, LANES):
                store_rounded(halves(rounded, 0), 0, load(value, i) * (1 / scales[PAGE]))
                for lane in range(LANES):
                    values[i * PAGE + 2 * lane] = halves(rounded, lane)[0]
        else:
            for i in range(0, size, LANES):
                store(floats(start, padded * PAGE + place * LANES), i * PAGE, load(value, i))
        keys = words(start, place // LANES * depth * LANES + place % LANES)
        for step in range(depth):
            keys[step * LANES] = words(scratch, step)[0]


@inlined
def _mask(scores: int, page_stride: int, pages: int, first: int, last: int) -> None:
    """Leave one query only its scores for the places `first` to `last`."""
    for page in range(first // PAGE + 1):
        for place in range(min(first - page * PAGE, PAGE)):
            floats(scores, page * page_stride)[place] = -np.inf
    for page in range(last // PAGE, pages):
        for place in range(max(last + 1 - page * PAGE, 0), PAGE):
            floats(scores, page * page_stride)[place] = -np.inf


@inlined
def _softmax(scores: int, page_stride: int, pages: int) -> float:
    """Turn one query's scores into weights, and return what their mix of the values is to be multiplied by."""
    top, total = vector(-np.inf), vector(0.0)
    for page in range(pages):
        row = floats(scores, page * page_stride)
        top = maximum(top, maximum(maximum(load(row, 0), load(row, 16)), maximum(load(row, 32), load(row, 48))))
    best = vector(lane_max(top))
    for page in range(pages):
        row = floats(scores, page * page_stride)
        for i in range(0, PAGE, LANES):
            weights = exp2(load(row, i) - best)
            store(row, i, weights)
            total = total + weights
    gain: float = 1 / lane_sum(total)
    return gain


@inlined
def _rounded_softmax(scores: int, page_stride: int, pages: int, scales: int, query_scale: float) -> float:
    """The same for integers. The weights take on their values' scales, and are rounded in place."""
    top = vector(-np.inf)
    for page in range(pages):
        row, scale = floats(scores, page * page_stride), floats(scales, 2 * page * PAGE)
        left = maximum(load(row, 0) * load(scale, 0), load(row, 16) * load(scale, 16))
        top = maximum(top, maximum(left, maximum(load(row, 32) * load(scale, 32), load(row, 48) * load(scale, 48))))
    best, top, total, sums = vector(lane_max(top)), vector(0.0), vector(0.0), vector(0.0)
    for page in range(pages):
        row, scale = floats(scores, page * page_stride), floats(scales, 2 * page * PAGE)
        for i in range(0, PAGE, LANES):
            weights = exp2((load(row, i) * load(scale, i) - best) * query_scale)
            scaled = weights * load(scale, PAGE + i)
            store(row, i, scaled)
            top, total, sums = maximum(top, scaled), total + weights, sums + scaled
    largest = lane_max(top)
    step = max(largest / LARGEST_WEIGHT, min(lane_sum(sums), PAGE * largest) / WEIGHT_SUM)
    gain = vector(1 / step)
    for page in range(pages):
        start = scores + 4 * page * page_stride
        for i in range(0, PAGE, LANES):
            store_rounded(halves(start, 0), i, load(floats(start, 0), i) * gain)
    factor: float = step / lane_sum(total)
    return factor


@kernel
def attend(address: int, number: int, last: int, head: int, scratch: int) -> None:
    op = _attention(address, 0)
    segment = _segment(op.segments, number)
    steps, size, padded, start = segment.steps, op.head_size, op.padded_head, segment.position + op.offset
    first, end = max(start - op.window + 1, 0) // PAGE, (start + steps - 1) // PAGE + 1
    storage, is_whole = op.storage, op.storage == INT16
    number_bytes, depth = (2, size // 2) if is_whole else (4, size)
    key_panel, value_panel, values_offset = 4 * LANES * depth, number_bytes * LANES * PAGE, number_bytes * padded * PAGE
    # A spare row between pages keeps one query's scores from all falling in the same sets of the cache.
    pages, page_stride, stride = end - first, (steps + 1) * PAGE, variable(PAGE)
    gains, queries = floats(scratch, 0), scratch + 4 * SEGMENT_STEPS
    mixed = queries + 4 * SEGMENT_STEPS * padded
    scales = mixed + 4 * SEGMENT_STEPS * BLOCK
    scores = scales + 4 * 2 * pages * PAGE

    for step in range(steps):
        query = queries + 4 * step * padded
        _rotate(op, segment.row + step, head * size, LOG2_E / math.sqrt(size), query)
        gains[step] = round_row(query, size, query) if is_whole else 1.0
    for page in range(first, end):
        keys, filled = _keys(op, segment, page, head), start + steps - page * PAGE
        following = _keys(op, segment, page + 1, head) if page + 1 < end else _keys(op, segment, first, head)
        following += 0 if page + 1 < end else values_offset
        # Where only the first panel is filled, as in the local stack, reading it again is quicker than reading on.
        panel_bytes, out = key_panel if filled > LANES else 0, scores + 4 * (page - first) * page_stride
        multiply(steps, queries, padded, keys, storage, panel_bytes, depth, out, stride, variable(0), following)
        for i in range(0, PAGE if is_whole else 0, LANES):
            kept, copy = floats(_scales(op, segment, page, head), i), floats(scales, 2 * (page - first) * PAGE + i)
            # A place that is not filled may hold anything, and its masked score must stay infinite.
            store(copy, 0, maximum(first_lanes(load(kept, 0), filled - i), 1e-30))
            store(copy, PAGE, first_lanes(load(kept, PAGE), filled - i))

    for step in range(steps):
        row, place = scores + 4 * step * PAGE, start + step - first * PAGE
        _mask(row, page_stride, pages, max(place - op.window + 1, 0), place)
        if is_whole:
            gains[step] = _rounded_softmax(row, page_stride, pages, scales, gains[step])
        else:
            gains[step] = _softmax(row, page_stride, pages)

    for feature in range(0, size, BLOCK):
        offset = values_offset + number_bytes * feature * PAGE
        for page in range(first, end):
            values, weights = _keys(op, segment, page, head) + offset, scores + 4 * (page - first) * page_stride
            following = _keys(op, segment, min(page + 1, end - 1), head) + offset
            filled = min(start + steps - page * PAGE, PAGE)
            filled = (filled + 1) // 2 if is_whole else filled
            multiply(
                steps, weights, stride, values, storage, value_panel, filled, mixed, stride, page - first, following
            )
        for step in range(steps):
            source, gain = floats(mixed, step * BLOCK), gains[step]
            target = floats(op.target, (segment.row + step) * op.target_stride + head * size + feature)
            for i in range(min(size - feature, BLOCK)):
                target[i] = source[i] * gain
