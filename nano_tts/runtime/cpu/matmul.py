"""The one matrix product behind every linear map and both halves of attention.

A matrix is stored as panels `[outputs / 16, inputs, 16]`, so that a product reads it straight through. Each output
is one chain of float32 multiply-adds in the order of the inputs, however many rows are multiplied together. That is
why a row's result is the same to the bit alone or in any batch.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nano_tts.runtime.cpu.simd import FLOAT, FLOATS, INT32, INT64, INTS, LANES, kernel, multiply_add, splat

PANELS = 4
BLOCK = PANELS * LANES
"""The outputs that one call makes. Matrices and activations are padded to a multiple of it."""

# How a weight is stored, as its size in bytes.
INT8, BFLOAT16, FLOAT32 = 1, 2, 4

TILE_ROWS = 6
PREFETCH_BYTES = 1024
BYTE = ir.IntType(8)


def _load_weights(builder: Any, address: Any, storage: int) -> Any:
    """The next sixteen weights of a panel, as float32."""

    def read(kind: Any) -> Any:
        return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)

    if storage == FLOAT32:
        return read(FLOATS)
    if storage == INT8:
        return builder.sitofp(read(ir.VectorType(BYTE, LANES)), FLOATS)
    # Word i holds outputs i and i + 8, so one shift and one mask widen all sixteen.
    words = ir.VectorType(INT32, LANES // 2)
    pairs = read(words)
    low, high = builder.shl(pairs, words([16] * words.count)), builder.and_(pairs, words([-65536] * words.count))
    return builder.bitcast(builder.shuffle_vector(low, high, INTS(list(range(LANES)))), FLOATS)


def _emit_tile(builder: Any, rows: int, panels: int, storage: int, arguments: list[Any]) -> None:
    """Multiply `rows` rows by a block, `panels` panels at a time, with every sum in a register."""
    x, x_stride, weights, panel_bytes, depth, out, out_stride, accumulate = arguments
    prefetch_kind = ir.FunctionType(ir.VoidType(), [BYTE.as_pointer(), INT32, INT32, INT32])
    prefetch = cgutils.get_or_insert_function(builder.module, prefetch_kind, "llvm.prefetch.p0")
    x, out = builder.inttoptr(x, FLOAT.as_pointer()), builder.inttoptr(out, FLOAT.as_pointer())
    x_rows = [builder.gep(x, [builder.mul(x_stride, INT64(row))]) for row in range(rows)]

    with cgutils.for_range(builder, INT64(PANELS // panels)) as group:
        numbers = [builder.add(builder.mul(group.index, INT64(panels)), INT64(panel)) for panel in range(panels)]
        starts = [
            builder.inttoptr(builder.add(weights, builder.mul(n, panel_bytes)), BYTE.as_pointer()) for n in numbers
        ]
        targets, sums = {}, {}
        for row in range(rows):
            for panel, number in enumerate(numbers):
                offset = builder.add(builder.mul(out_stride, INT64(row)), builder.mul(number, INT64(LANES)))
                targets[row, panel] = builder.bitcast(builder.gep(out, [offset]), FLOATS.as_pointer())
                sums[row, panel] = cgutils.alloca_once_value(builder, FLOATS(None))
        with builder.if_then(builder.icmp_signed("!=", accumulate, INT64(0))):
            for cell, target in targets.items():
                builder.store(builder.load(target, align=4), sums[cell])

        with cgutils.for_range(builder, depth) as step:
            columns = []
            for start in starts:
                address = builder.gep(start, [builder.mul(step.index, INT64(LANES * storage))])
                builder.call(prefetch, [builder.gep(address, [INT64(PREFETCH_BYTES)]), INT32(0), INT32(3), INT32(1)])
                columns.append(_load_weights(builder, address, storage))
            for row, x_row in enumerate(x_rows):
                value = splat(builder, builder.load(builder.gep(x_row, [step.index])))
                for panel, column in enumerate(columns):
                    total = sums[row, panel]
                    builder.store(multiply_add(builder, value, column, builder.load(total)), total)

        for cell, target in targets.items():
            builder.store(builder.load(sums[cell]), target, align=4)


@intrinsic
def _tile(typing_context: Any, *arguments: Any) -> Any:
    """Jump to the tile that was unrolled for this number of rows and this storage."""

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        rows, storage, *rest = cgutils.unpack_tuple(builder, packed[0])
        # AVX-512 has registers for 24 sums of sixteen lanes. AVX2 and NEON have enough for six.
        has_room = "+avx512f" in context.codegen().magic_tuple()[2]
        done = builder.append_basic_block()
        switch = builder.switch(builder.add(builder.mul(rows, INT64(8)), storage), done)
        for count in range(1, TILE_ROWS + 1):
            for size in (INT8, BFLOAT16, FLOAT32):
                block = builder.append_basic_block()
                switch.add_case(INT64(count * 8 + size), block)
                builder.position_at_end(block)
                _emit_tile(builder, count, PANELS if has_room else max(PANELS // count, 1), size, rest)
                builder.branch(done)
        builder.position_at_end(done)
        return context.get_dummy_value()

    return types.void(types.StarArgTuple.from_types(arguments)), generate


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
    out_stride: int,
    accumulate: int,
) -> None:
    """Set `out` `[rows, 64]`, or add to it, `x` `[rows, depth]` times the four panels at `weights`.

    `x`, `weights` and `out` are addresses, and strides count floats.
    """
    # Tiles of even height: a last one of a single row would run at a fraction of the speed.
    for tiles_left in range((rows + TILE_ROWS - 1) // TILE_ROWS, 0, -1):
        height = (rows + tiles_left - 1) // tiles_left
        _tile(height, storage, x, x_stride, weights, panel_bytes, depth, out, out_stride, accumulate)
        x += 4 * height * x_stride
        out += 4 * height * out_stride
        rows -= height
