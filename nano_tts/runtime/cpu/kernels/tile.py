"""The inner loop of the matrix product, as LLVM IR in the processor's own registers.

A tile multiplies a few rows by a few panels, and keeps every sum in a register. Each shape is a function of its own,
so the code that `nano-tts bench --only apple-silicon` rates is the code that runs.
"""

from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from nano_tts.runtime.cpu import layout
from nano_tts.runtime.cpu.kernels.simd import BYTE, FLOAT, INT16, INT32, INT64, multiply_add, shuffle, splat
from nano_tts.runtime.cpu.layout import LANES, PANELS
from nano_tts.runtime.cpu.machine_code import Processor

LINE_BYTES = 64
STEP_BYTES = {layout.FLOAT32: 64, layout.BFLOAT16: 32, layout.INT16: 64, layout.INT8: 32}
SIGNATURE = ir.FunctionType(ir.VoidType(), [INT64] * 10)
"""x, x_bytes, weights, panel_bytes, depth, out, out_bytes, adds, ahead, ahead_bytes"""

_UNROLLED_STEPS = 4
# Each row takes a register for its address, and x86 has few. Weights that need no widening gain more by a wide tile.
_MOST_ROWS = {layout.FLOAT32: 6, layout.BFLOAT16: 8, layout.INT16: 6, layout.INT8: 8}
_SPARE_REGISTERS = 2  # For a row's value, and for a mask or a product.
_PAIR_PRODUCTS = {16: "avx512.pmaddw.d.512", 8: "avx2.pmadd.wd", 4: "sse2.pmadd.wd"}


def most_rows(processor: Processor, storage: int) -> int:
    """The taller a tile, the more rows share the cost of widening each weight."""
    return min((processor.registers - _SPARE_REGISTERS) * processor.lanes // LANES - 1, _MOST_ROWS[storage])


def most_panels(processor: Processor, rows: int) -> int:
    """As many as leave room for their sums, and for a step of their weights."""
    room = processor.registers - _SPARE_REGISTERS * (rows > 1)
    return max(count for count in (1, 2, PANELS) if count * (rows + 1) * LANES <= room * processor.lanes)


def every_tile(processor: Processor) -> "list[Tile]":
    """Where rows do not divide evenly into tiles, the shorter ones are as narrow as the taller."""
    tiles = []
    for storage in STEP_BYTES:
        most = most_rows(processor, storage)
        shapes = {(rows, most_panels(processor, rows)) for rows in range(1, most + 1)}
        shapes |= {(rows, most_panels(processor, rows + 1)) for rows in range((most + 1) // 2, most)}
        tiles += [Tile(processor, storage, *shape) for shape in sorted(shapes)]
    return tiles


@dataclass(frozen=True)
class Tile:
    processor: Processor
    storage: int
    rows: int
    panels: int

    @property
    def is_whole(self) -> bool:
        return self.storage in (layout.INT16, layout.INT8)

    def define(self, module: ir.Module) -> ir.Function:
        function = ir.Function(module, SIGNATURE, f"tile_{self.storage}_{self.rows}x{self.panels}")
        function.attributes.add("noinline")
        builder = ir.IRBuilder(function.append_basic_block())
        x, x_bytes, weights, panel_bytes, depth, out, out_bytes, adds, ahead, ahead_bytes = function.args
        x, weights, out, ahead = (builder.inttoptr(address, BYTE.as_pointer()) for address in (x, weights, out, ahead))
        lanes, size = self.processor.lanes, STEP_BYTES[self.storage]
        zeros = ir.VectorType(INT32 if self.is_whole else FLOAT, lanes)(None)
        sums = [
            [cgutils.alloca_once_value(builder, zeros) for _ in range(self.panels * LANES // lanes)]
            for _ in range(self.rows)
        ]
        x_rows = [_opaque(builder, _at(builder, x, row, x_bytes)) for row in range(self.rows)]
        panels = [_at(builder, weights, panel, panel_bytes) for panel in range(self.panels)]

        def emit_step(step: Any) -> None:
            lazy = (each for panel in panels for each in self._weights(builder, _at(builder, panel, step, size)))
            columns = lazy if self.rows == 1 else list(lazy)  # A lone row need not hold them all at once.
            for x_row, totals in zip(x_rows, sums, strict=True):
                value = self._value(builder, _at(builder, x_row, step, 4))
                for column, total in zip(columns, totals, strict=True):
                    builder.store(self._multiply_add(builder, value, column, builder.load(total)), total)

        # On x86, LLVM would reorder the integer sums of a longer round, and run out of registers.
        line_steps = LINE_BYTES // size
        unrolled = line_steps if self.is_whole and self.processor.is_x86 else _UNROLLED_STEPS
        rounds = builder.udiv(depth, INT64(unrolled))
        with cgutils.for_range(builder, rounds) as loop:
            for step in range(unrolled):
                if step % line_steps == 0:
                    line = builder.mul(loop.index, INT64(unrolled // line_steps))
                    next_line = _at(builder, ahead, builder.add(line, INT64(step // line_steps)), ahead_bytes)
                    for panel in range(self.panels):
                        _prefetch(builder, _at(builder, next_line, panel, panel_bytes))
                emit_step(builder.add(builder.mul(loop.index, INT64(unrolled)), INT64(step)))
        with cgutils.for_range(builder, depth, start=builder.mul(rounds, INT64(unrolled))) as loop:
            emit_step(loop.index)

        with builder.if_else(builder.icmp_signed("!=", adds, INT64(0))) as branches:
            for is_added, branch in zip((True, False), branches, strict=True):
                with branch:
                    self._store(builder, sums, out, out_bytes, adds=is_added)
        builder.ret_void()
        return function

    def _weights(self, builder: Any, address: Any) -> list[Any]:
        """A step of a panel, for each register of outputs: floats, pairs of int16, or off x86, a pair's two halves."""
        lanes = self.processor.lanes

        def read(element: Any, count: int) -> list[Any]:
            size = count * (4 if element == FLOAT else element.width // 8)
            places = (_at(builder, address, 1, start) for start in range(0, STEP_BYTES[self.storage], size))
            return [_read(builder, place, ir.VectorType(element, count)) for place in places]

        if self.storage == layout.FLOAT32:
            return read(FLOAT, lanes)
        if self.storage == layout.BFLOAT16:
            floats = _widened(builder, read(INT32, min(lanes, LANES // 2)), lanes)
            return [self._pinned(builder, builder.bitcast(each, ir.VectorType(FLOAT, lanes))) for each in floats]
        if self.processor.is_x86:
            narrow = read(BYTE if self.storage == layout.INT8 else INT16, 2 * lanes)
            return [builder.sext(pairs, ir.VectorType(INT16, 2 * lanes)) for pairs in narrow]
        shorts = read(INT16, 2 * lanes)
        if self.storage == layout.INT8:
            byte = shorts[0].type([8] * 2 * lanes)
            split = [(builder.ashr(builder.shl(pairs, byte), byte), builder.ashr(pairs, byte)) for pairs in shorts]
        else:
            neighbours = zip(shorts[::2], shorts[1::2], strict=True)
            split = [tuple(shuffle(builder, *two, range(n, 4 * lanes, 2)) for n in (0, 1)) for two in neighbours]
        split = [tuple(self._pinned(builder, half) for half in halves) for halves in split]
        return [
            [shuffle(builder, half, half, range(start, start + lanes)) for half in halves]
            for halves in split
            for start in (0, lanes)
        ]

    def _value(self, builder: Any, address: Any) -> Any:
        """A step of a row, spread over a register in the form that `_weights` has."""
        lanes = self.processor.lanes
        if not self.is_whole:
            return splat(builder, self._pinned(builder, _read(builder, address, FLOAT)), lanes)
        if self.processor.is_x86:
            pairs = splat(builder, _read(builder, address, INT32), lanes)
            return builder.bitcast(pairs, ir.VectorType(INT16, 2 * lanes))
        pair = builder.insert_element(ir.VectorType(FLOAT, 2)(ir.Undefined), _read(builder, address, FLOAT), INT32(0))
        pair = self._pinned(builder, builder.bitcast(pair, ir.VectorType(INT16, 4)))
        return [shuffle(builder, pair, pair, [half] * lanes) for half in (0, 1)]

    def _multiply_add(self, builder: Any, value: Any, column: Any, total: Any) -> Any:
        if not self.is_whole:
            return self._pinned(builder, multiply_add(builder, value, column, total))
        if self.processor.is_x86:  # With VNNI, LLVM makes one instruction of these two.
            return builder.add(total, self._pair_products(builder, value, column))
        for a, b in zip(value, column, strict=True):
            product = builder.mul(builder.sext(b, total.type), builder.sext(a, total.type))
            total = self._pinned(builder, builder.add(total, product))
        return total

    def _pair_products(self, builder: Any, a: Any, b: Any) -> Any:
        lanes = self.processor.lanes if self.processor.has("avx2") else 4  # AVX is wide for floats alone.
        kind = ir.FunctionType(ir.VectorType(INT32, lanes), [ir.VectorType(INT16, 2 * lanes)] * 2)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{_PAIR_PRODUCTS[lanes]}")
        parts = [
            builder.call(function, [shuffle(builder, pairs, pairs, range(at, at + 2 * lanes)) for pairs in (a, b)])
            for at in range(0, a.type.count, 2 * lanes)
        ]
        return shuffle(builder, parts[0], parts[-1], range(self.processor.lanes))

    def _pinned(self, builder: Any, value: Any) -> Any:
        """On ARM, keep the work in the order in which it is written. LLVM would load far ahead, and spill the sums."""
        if not self.processor.is_arm:
            return value
        return builder.asm(ir.FunctionType(value.type, [value.type]), "", "=w,0,~{memory}", [value], side_effect=True)

    def _store(self, builder: Any, sums: list[list[Any]], out: Any, out_bytes: Any, *, adds: bool) -> None:
        floats = ir.VectorType(FLOAT, self.processor.lanes)
        for row, totals in enumerate(sums):
            start = builder.bitcast(_at(builder, out, row, out_bytes), floats.as_pointer())
            for number, total in enumerate(totals):
                target = builder.gep(start, [INT64(number)])
                result = builder.sitofp(builder.load(total), floats) if self.is_whole else builder.load(total)
                result = builder.fadd(result, builder.load(target, align=4)) if adds else result
                builder.store(result, target, align=4)


def _widened(builder: Any, registers: list[Any], lanes: int) -> list[Any]:
    """Sixteen bfloat16 as float32's bits. Word i holds outputs i and i + 8, so a shift and a mask part them."""
    words = registers[0].type
    if lanes < LANES:
        low = [builder.shl(pairs, words([16] * lanes)) for pairs in registers]
        return low + [builder.and_(pairs, words([-65536] * lanes)) for pairs in registers]
    # AVX-512 loads the words into both halves of a register for nothing, and one shuffle of bytes does the rest.
    twice, zero = shuffle(builder, registers[0], registers[0], [*range(words.count)] * 2), -1
    twice = builder.asm(ir.FunctionType(twice.type, [twice.type]), "", "=v,0", [twice], side_effect=False)
    octets = ir.VectorType(BYTE, 4 * LANES)
    order = [n for half in (0, 2) for at in [0, 4, 8, 12] * 2 for n in (zero, zero, at + half, at + half + 1)]
    kind = ir.FunctionType(octets, [octets] * 2)
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512.pshuf.b.512")
    return [builder.call(function, [builder.bitcast(twice, octets), octets(order)])]


def _at(builder: Any, pointer: Any, count: Any, stride: Any) -> Any:
    return builder.gep(pointer, [builder.mul(*(INT64(n) if isinstance(n, int) else n for n in (count, stride)))])


def _read(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def _opaque(builder: Any, pointer: Any) -> Any:
    """A pointer that LLVM keeps in a register, where it would work it out again from its neighbour at each step."""
    return builder.asm(ir.FunctionType(pointer.type, [pointer.type]), "", "=r,0", [pointer], side_effect=False)


def _prefetch(builder: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [BYTE.as_pointer(), INT32, INT32, INT32])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(prefetch, [address, INT32(0), INT32(3), INT32(1)])
