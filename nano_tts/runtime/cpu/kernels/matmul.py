"""The one matrix product behind every linear map and both halves of attention.

A matrix is stored as panels of 16 outputs, so that a product reads it straight through. A step of a panel is one
input's floats, or two inputs' integers, and meets four bytes of each row. Each output is one chain of multiply-adds
in the order of the steps, however many rows are multiplied together. That is why a row's result is the same to the
bit alone or in any batch.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from nano_tts.runtime.cpu import layout
from nano_tts.runtime.cpu.kernels.simd import (
    BYTE,
    FLOAT,
    FLOATS,
    INT16,
    INT32,
    INT64,
    INTS,
    inlined,
    kernel,
    multiply_add,
    shuffle,
    splat,
)
from nano_tts.runtime.cpu.layout import BLOCK, LANES, PANELS
from nano_tts.runtime.cpu.machine_code import Processor

TILE_ROWS = 6
UNROLLED_STEPS = 4
LINE_BYTES = 64
NEAR_BYTES = 1024
STEP_BYTES = {layout.FLOAT32: 64, layout.BFLOAT16: 32, layout.INT16: 64, layout.INT8: 32}
SHORTS = ir.VectorType(INT16, 2 * LANES)

PROCESSOR = Processor.host()
HAS_ROOM = PROCESSOR.has("avx512f")


@register_jitable
def _tile_panels(rows: int) -> int:
    """AVX-512 has registers for 24 sums of sixteen lanes. AVX2 and NEON have enough for six."""
    return PANELS if HAS_ROOM or rows == 1 else 2 if rows == 2 else 1


def _read(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def _opaque(builder: Any, pointer: Any) -> Any:
    """A pointer that LLVM keeps in a register, where it would work it out again from its neighbour at each step."""
    return builder.asm(ir.FunctionType(pointer.type, [pointer.type]), "", "=r,0", [pointer], side_effect=False)


def _load_weights(builder: Any, address: Any, storage: int) -> Any:
    """A step of a panel, as float32 or as pairs of int16."""
    if storage == layout.FLOAT32:
        return _read(builder, address, FLOATS)
    if storage == layout.INT16:
        return _read(builder, address, SHORTS)
    if storage == layout.INT8:
        return builder.sext(_read(builder, address, ir.VectorType(BYTE, 2 * LANES)), SHORTS)
    # Word i holds outputs i and i + 8, so one shift and one mask widen all sixteen.
    words = ir.VectorType(INT32, LANES // 2)
    pairs = _read(builder, address, words)
    low, high = builder.shl(pairs, words([16] * words.count)), builder.and_(pairs, words([-65536] * words.count))
    return builder.bitcast(shuffle(builder, low, high, range(LANES)), FLOATS)


def _pair_multiply_add(builder: Any, a: Any, b: Any, total: Any) -> Any:
    """`total` plus each pair of `a` times that of `b`. With VNNI, LLVM makes that one instruction."""
    a = builder.bitcast(a, SHORTS)
    if not PROCESSOR.is_x86:
        for first in (0, 1):
            x, y = (builder.sext(shuffle(builder, v, v, range(first, 2 * LANES, 2)), INTS) for v in (a, b))
            total = builder.add(total, builder.mul(x, y))
        return total
    name, width = (
        ("avx512.pmaddw.d.512", 32)
        if PROCESSOR.has("avx512bw")
        else ("avx2.pmadd.wd", 16)
        if PROCESSOR.has("avx2")
        else ("sse2.pmadd.wd", 8)
    )
    kind = ir.FunctionType(ir.VectorType(INT32, width // 2), [ir.VectorType(INT16, width)] * 2)
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{name}")
    parts = [
        builder.call(function, [shuffle(builder, v, v, range(start, start + width)) for v in (a, b)])
        for start in range(0, 2 * LANES, width)
    ]
    while len(parts) > 1:
        parts = [shuffle(builder, x, y, range(2 * x.type.count)) for x, y in zip(parts[::2], parts[1::2], strict=True)]
    return builder.add(total, parts[0])


def _emit_tile(builder: Any, rows: int, storage: int, arguments: list[Any]) -> None:
    """Multiply `rows` rows by as many panels as leave every sum in a register."""
    x, x_bytes, weights, panel_bytes, depth, out, accumulate, ahead, ahead_bytes = arguments
    is_whole, size, panels = storage in (layout.INT16, layout.INT8), STEP_BYTES[storage], range(_tile_panels(rows))
    prefetch_kind = ir.FunctionType(ir.VoidType(), [BYTE.as_pointer(), INT32, INT32, INT32])
    prefetch = cgutils.get_or_insert_function(builder.module, prefetch_kind, "llvm.prefetch.p0")

    def at(pointer: Any, count: Any, stride: Any) -> Any:
        return builder.gep(pointer, [builder.mul(*(INT64(n) if isinstance(n, int) else n for n in (count, stride)))])

    x, weights, out, ahead = (builder.inttoptr(address, BYTE.as_pointer()) for address in (x, weights, out, ahead))
    x_rows = [_opaque(builder, at(x, row, x_bytes)) for row in range(rows)]

    def emit_step(step: Any) -> None:
        columns = [_load_weights(builder, at(at(weights, n, panel_bytes), step, size), storage) for n in panels]
        for row, x_row in enumerate(x_rows):
            value = splat(builder, _read(builder, at(x_row, step, 4), INT32 if is_whole else FLOAT))
            for panel, column in enumerate(columns):
                add = _pair_multiply_add if is_whole else multiply_add
                builder.store(add(builder, value, column, builder.load(sums[row, panel])), sums[row, panel])

    zeros = (INTS if is_whole else FLOATS)(None)
    sums = {(row, panel): cgutils.alloca_once_value(builder, zeros) for row in range(rows) for panel in panels}
    # LLVM would reorder the integer sums of a longer round, and run out of registers.
    line_steps = LINE_BYTES // size
    unrolled = line_steps if is_whole else UNROLLED_STEPS
    rounds = builder.udiv(depth, INT64(unrolled))
    with cgutils.for_range(builder, rounds) as loop:
        for step in range(unrolled):
            number = builder.add(builder.mul(loop.index, INT64(unrolled)), INT64(step))
            if step % line_steps == 0:
                line = builder.add(builder.mul(loop.index, INT64(unrolled // line_steps)), INT64(step // line_steps))
                for panel in panels:
                    address = at(at(ahead, panel, panel_bytes), line, ahead_bytes)
                    builder.call(prefetch, [address, INT32(0), INT32(3), INT32(1)])
            emit_step(number)
    with cgutils.for_range(builder, depth, start=builder.mul(rounds, INT64(unrolled))) as loop:
        emit_step(loop.index)

    with builder.if_else(builder.icmp_signed("!=", accumulate, INT64(0))) as branches:
        for adds, branch in zip((True, False), branches, strict=True):
            with branch:
                for (row, panel), total in sums.items():
                    target = builder.bitcast(at(out, row * BLOCK + panel * LANES, 4), FLOATS.as_pointer())
                    result = builder.sitofp(builder.load(total), FLOATS) if is_whole else builder.load(total)
                    result = builder.fadd(result, builder.load(target, align=4)) if adds else result
                    builder.store(result, target, align=4)


@intrinsic
def _tile(typing_context: Any, *arguments: Any) -> Any:
    """Jump to the tile that was unrolled for this number of rows and this storage."""

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        rows, storage, *rest = cgutils.unpack_tuple(builder, packed[0])
        done = builder.append_basic_block()
        switch = builder.switch(builder.add(builder.mul(storage, INT64(8)), rows), done)
        for kind in STEP_BYTES:
            for count in range(1, TILE_ROWS + 1):
                block = builder.append_basic_block()
                switch.add_case(INT64(kind * 8 + count), block)
                builder.position_at_end(block)
                _emit_tile(builder, count, kind, rest)
                builder.branch(done)
        builder.position_at_end(done)
        return context.get_dummy_value()

    return types.void(types.StarArgTuple.from_types(arguments)), generate


@inlined
def step_bytes(storage: int) -> int:
    return 64 if storage in (layout.FLOAT32, layout.INT16) else 32


@kernel
def multiply(
    rows: int,
    x: int,
    x_stride: int,
    weights: int,
    storage: int,
    panel_bytes: int,
    depth: int,
    out: int,
    accumulate: int,
    following: int,
) -> None:
    """Set `out` `[rows, 64]`, or add to it, `depth` steps of `x` times the four panels at `weights`.

    `following` is the weights that will be wanted next. The tiles that share a panel each fetch a part of the next
    one, so that memory is read all through the arithmetic and not only under the first tile.
    """
    # Tiles of even height: a last one of a single row would run at a fraction of the speed.
    tiles = (rows + TILE_ROWS - 1) // TILE_ROWS
    least, taller = rows // tiles, rows % tiles
    panels, share, pace = _tile_panels(least), panel_bytes // tiles, (LINE_BYTES + tiles - 1) // tiles
    for group in range(PANELS // panels):
        panel = group * panels
        start = weights + panel * panel_bytes
        ahead = start + panels * panel_bytes if panel + panels < PANELS else following
        if tiles == 1 and panel_bytes > 4 * NEAR_BYTES:
            ahead = start + NEAR_BYTES
        source, target = x, out + 4 * panel * LANES
        for tile in range(tiles):
            height = least + (tile < taller)
            _tile(height, storage, source, 4 * x_stride, start, panel_bytes, depth, target, accumulate, ahead, pace)
            source += 4 * height * x_stride
            target += 4 * height * BLOCK
            ahead += share
