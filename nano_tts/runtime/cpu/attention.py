"""Attention over keys and values that are kept in pages.

A page holds 64 positions, `[layers, heads, keys then values]`, each laid out as the panels that `multiply` reads.
Pages let every request for a voice share its prefix, and let the codec drop what has left its window. The work is
divided by segment, a run of up to 32 steps of one sequence, and by head.
"""

import math

import numpy as np

from nano_tts.runtime.cpu.matmul import BLOCK, FLOAT32, multiply
from nano_tts.runtime.cpu.ops import parameters
from nano_tts.runtime.cpu.simd import (
    LANES,
    Record,
    exp,
    floats,
    inlined,
    integers,
    kernel,
    lane_max,
    lane_sum,
    load,
    maximum,
    record_reader,
    store,
    variable,
    vector,
)

PAGE = BLOCK
SEGMENT_STEPS = 32
# `row` is where its steps are in the activations, and `pages` is the address of its sequence's page addresses.
SEGMENT = parameters("row steps position pages")
PARAMETERS = parameters(
    "segments offset frequencies turns qkv qkv_stride target target_stride layer heads head_size padded_head window"
)
_segment, _attention = record_reader(SEGMENT), record_reader(PARAMETERS)


@inlined
def _keys(op: Record, segment: Record, page: int, head: int) -> int:
    """The address of a head's keys in a page. Its values follow them."""
    start: int = integers(segment.pages, page)[0] + 4 * (op.layer * op.heads + head) * 2 * op.padded_head * PAGE
    return start


@kernel
def turn(address: int, number: int, last: int, part: int, scratch: int) -> None:
    """Work out each step's rotary cosines and sines, once for all the layers."""
    op = _attention(address, 0)
    segment = _segment(op.segments, number)
    for step in range(segment.steps):
        turns = floats(op.turns, (segment.row + step) * op.head_size)
        for pair in range(op.head_size // 2):
            angle = np.float32(segment.position + op.offset + step) * floats(op.frequencies, pair)[0]
            turns[2 * pair], turns[2 * pair + 1] = math.cos(angle), math.sin(angle)


@kernel
def remember(address: int, number: int, last: int, head: int, scratch: int) -> None:
    """Rotate and scale the queries where they are, and write the rotated keys and the values to their pages."""
    op = _attention(address, 0)
    segment = _segment(op.segments, number)
    size, width = op.head_size, op.heads * op.head_size
    scale = np.float32(1 / math.sqrt(size))
    for step in range(segment.steps):
        position, start = segment.position + op.offset + step, (segment.row + step) * op.qkv_stride + head * size
        query, key, value = floats(op.qkv, start), floats(op.qkv, start + width), floats(op.qkv, start + 2 * width)
        turns = floats(op.turns, (segment.row + step) * size)
        page, place = _keys(op, segment, position // PAGE, head), position % PAGE
        keys = floats(page, place // LANES * size * LANES + place % LANES)
        for even in range(0, size, 2):
            cos, sin, odd = turns[even], turns[even + 1], even + 1
            a, b = query[even], query[odd]
            query[even], query[odd] = (a * cos - b * sin) * scale, (a * sin + b * cos) * scale
            a, b = key[even], key[odd]
            keys[even * LANES], keys[odd * LANES] = a * cos - b * sin, a * sin + b * cos
        values = floats(page, op.padded_head * PAGE + place * LANES)
        for i in range(0, size, LANES):
            store(values, i * PAGE, load(value, i))


@kernel
def _exponentiate(scores: int, page_stride: int, pages: int, first: int, last: int) -> float:
    """Turn one query's scores for the places `first` to `last` into weights, and the rest into 0. Return the sum."""
    for place in range(first):
        floats(scores, place // PAGE * page_stride + place % PAGE)[0] = -np.inf
    for place in range(last + 1, pages * PAGE):
        floats(scores, place // PAGE * page_stride + place % PAGE)[0] = -np.inf
    top = vector(-np.inf)
    for page in range(pages):
        row = floats(scores, page * page_stride)
        top = maximum(top, maximum(maximum(load(row, 0), load(row, 16)), maximum(load(row, 32), load(row, 48))))
    best, sums = vector(lane_max(top)), vector(0.0)
    for page in range(pages):
        row = floats(scores, page * page_stride)
        for i in range(0, PAGE, LANES):
            weights = exp(load(row, i) - best)
            store(row, i, weights)
            sums = sums + weights
    total: float = lane_sum(sums)
    return total


@kernel
def attend(address: int, number: int, last: int, head: int, scratch: int) -> None:
    op = _attention(address, 0)
    segment = _segment(op.segments, number)
    steps, size, start = segment.steps, op.head_size, segment.position + op.offset
    first_page = max(start - op.window + 1, 0) // PAGE
    pages = (start + steps - 1) // PAGE + 1 - first_page
    origin, page_stride, storage, stride = first_page * PAGE, steps * PAGE, variable(FLOAT32), variable(PAGE)
    totals, mixed = floats(scratch, 0), scratch + 4 * SEGMENT_STEPS
    scores = mixed + 4 * SEGMENT_STEPS * BLOCK

    queries = op.qkv + 4 * (segment.row * op.qkv_stride + head * size)
    for page in range(pages):
        keys, out = _keys(op, segment, first_page + page, head), scores + 4 * page * page_stride
        multiply(steps, queries, op.qkv_stride, keys, storage, 4 * size * LANES, size, out, stride, variable(0))
    for step in range(steps):
        oldest = max(start + step - op.window + 1, 0)
        totals[step] = _exponentiate(
            scores + 4 * step * PAGE, page_stride, pages, oldest - origin, start + step - origin
        )

    for feature in range(0, size, BLOCK):
        for page in range(pages):
            values = _keys(op, segment, first_page + page, head) + 4 * (op.padded_head + feature) * PAGE
            weights, filled = scores + 4 * page * page_stride, min(start + steps - origin - page * PAGE, PAGE)
            multiply(steps, weights, stride, values, storage, 4 * stride * LANES, filled, mixed, stride, page)
        for step in range(steps):
            source = floats(mixed, step * BLOCK)
            target = floats(op.target, (segment.row + step) * op.target_stride + head * size + feature)
            total = totals[step]
            for i in range(min(size - feature, BLOCK)):
                target[i] = source[i] / total


def scratch_floats(window: int) -> int:
    """What `attend` needs to work in."""
    return SEGMENT_STEPS * (1 + BLOCK + window + SEGMENT_STEPS + 2 * PAGE)
