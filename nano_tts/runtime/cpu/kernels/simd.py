"""What Numba lacks: explicit vectors, raw addresses and atomics.

All but `pause` is target-neutral LLVM IR, which LLVM turns into AVX-512, AVX2, SSE or NEON as the CPU allows.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from nano_tts.runtime.cpu.layout import LANES
from nano_tts.runtime.cpu.machine_code import Processor

LOG2_E = 1.4426950408889634
ROUNDER = 1.5 * 2**23
"""Adding it rounds a float to a whole number, and leaves that in the low bits."""

FLOAT, BYTE, INT16, INT32, INT64 = ir.FloatType(), *(ir.IntType(bits) for bits in (8, 16, 32, 64))
FLOATS, INTS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT32, LANES)

Vector: TypeAlias = Any
"""Sixteen float32 lanes. It has `+`, `-`, `*` and `/`, with another vector or a number."""

Record: TypeAlias = Any
"""A NumPy record, with its fields as attributes."""

# ARM's own `yield` does nothing on a core with one hardware thread, where `isb` waits about as long as `pause` does.
_ISB = ("llvm.aarch64.isb", INT32(15))
_PAUSES: dict[str, tuple[Any, ...]] = {"x86_64": ("llvm.x86.sse2.pause",), "aarch64": _ISB, "arm64": _ISB}

_F = TypeVar("_F", bound=Callable[..., Any])
_Emitter = Callable[..., Any]


def kernel(function: _F, *, inline: bool = False) -> _F:
    """Compile `function` for other kernels to call. Kernels allocate nothing, count no references and never raise."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(_F, numba.njit(function, error_model="numpy", forceinline=inline, **options))


def inlined(function: _F) -> _F:
    """A kernel that is always compiled into its caller, so that its vectors stay in registers."""
    return kernel(function, inline=True)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x16")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, FLOATS)  # type: ignore[no-untyped-call]


VECTOR = VectorType()
POINTER = types.CPointer(types.float32)


def primitive(returns: Any, *parameters: Any) -> Callable[[_Emitter], Callable[..., Any]]:
    """Make `emit(builder, *arguments)`, which writes IR, callable from kernels. A number may stand for a vector."""

    def define(emit: _Emitter) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = []
            for value, given, wanted in zip(
                cgutils.unpack_tuple(builder, packed[0]), signature.args[0], parameters, strict=True
            ):
                if wanted == VECTOR and given != VECTOR:
                    values.append(splat(builder, context.cast(builder, value, given, types.float32)))
                else:
                    values.append(context.cast(builder, value, given, wanted))
            result = emit(builder, *values)
            return context.get_dummy_value() if returns == types.void else result

        def resolve(typing_context: Any, *arguments: Any) -> Any:
            return returns(types.StarArgTuple.from_types(arguments)), generate

        resolve.__name__ = emit.__name__
        return cast(Callable[..., Any], intrinsic(resolve))

    return define


def splat(builder: Any, value: Any, lanes: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, INT32(0))
    return shuffle(builder, first, first, [0] * lanes)


def shuffle(builder: Any, a: Any, b: Any, lanes: Iterable[int]) -> Any:
    """The `lanes` of `a` and `b` laid end to end."""
    mask = list(lanes)
    return builder.shuffle_vector(a, b, ir.VectorType(INT32, len(mask))(mask))


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, fused where the CPU can."""
    kind, name = ir.FunctionType(c.type, [c.type] * 3), f"llvm.fmuladd.v{c.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a, b, c])


def _lanes_at(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), FLOATS.as_pointer())


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)


def _reduce(builder: Any, value: Any, combine: _Emitter) -> Any:
    half = LANES
    while half := half // 2:
        value = combine(builder, value, shuffle(builder, value, value, [i ^ half for i in range(LANES)]))
    return builder.extract_element(value, INT32(0))


fma = primitive(VECTOR, VECTOR, VECTOR, VECTOR)(multiply_add)
maximum = primitive(VECTOR, VECTOR, VECTOR)(_larger)


@primitive(VECTOR, VECTOR)
def vector(builder: Any, value: Any) -> Any:
    return value


@primitive(types.int64, types.int64)
def variable(builder: Any, constant: Any) -> Any:
    """Hide a constant argument from Numba, which would compile the callee again for it."""
    return constant


@primitive(VECTOR, POINTER, types.int64)
def load(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(_lanes_at(builder, pointer, index), align=4)


@primitive(types.void, POINTER, types.int64, VECTOR)
def store(builder: Any, pointer: Any, index: Any, value: Any) -> None:
    builder.store(value, _lanes_at(builder, pointer, index), align=4)


@primitive(types.void, types.CPointer(types.uint16), types.int64, VECTOR)
def store_rounded(builder: Any, pointer: Any, index: Any, value: Any) -> None:
    """Store the lanes as 16-bit integers, which they must fit."""
    shorts = ir.VectorType(INT16, LANES)
    rounded = builder.trunc(builder.bitcast(builder.fadd(value, FLOATS([ROUNDER] * LANES)), INTS), shorts)
    builder.store(rounded, builder.bitcast(builder.gep(pointer, [index]), shorts.as_pointer()), align=2)


@primitive(VECTOR, VECTOR, types.int32)
def first_lanes(builder: Any, value: Any, count: Any) -> Any:
    """`value` with zeros from lane `count` on."""
    kept = builder.icmp_signed("<", INTS(list(range(LANES))), splat(builder, count))
    return builder.select(kept, value, FLOATS(None))


@primitive(VECTOR, VECTOR)
def swap_pairs(builder: Any, value: Any) -> Any:
    return shuffle(builder, value, value, [i ^ 1 for i in range(LANES)])


@primitive(VECTOR, VECTOR, VECTOR, VECTOR, VECTOR)
def where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@primitive(VECTOR, VECTOR)
def low_bits_as_exponent(builder: Any, value: Any) -> Any:
    return builder.bitcast(builder.shl(builder.bitcast(value, INTS), INTS([23] * LANES)), FLOATS)


@primitive(types.float32, VECTOR)
def lane_sum(builder: Any, value: Any) -> Any:
    return _reduce(builder, value, ir.IRBuilder.fadd)


@primitive(types.float32, VECTOR)
def lane_max(builder: Any, value: Any) -> Any:
    return _reduce(builder, value, _larger)


def _define_operator(function: Any, emit: _Emitter) -> None:
    operation = primitive(VECTOR, VECTOR, VECTOR)(emit)
    overload(function, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: operation(a, b)) if VECTOR in (a, b) else None
    )


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


def _pointer_to(kind: Any, element: Any) -> Callable[..., Any]:
    """A function from an address and a count of elements to a pointer that many elements on."""

    def pointer(builder: Any, address: Any, offset: Any) -> Any:
        return builder.gep(builder.inttoptr(address, element.as_pointer()), [offset])

    return primitive(types.CPointer(kind), types.int64, types.int64)(pointer)


floats = _pointer_to(types.float32, FLOAT)
integers = _pointer_to(types.int64, INT64)
words = _pointer_to(types.uint32, INT32)
halves = _pointer_to(types.uint16, INT16)
flags = _pointer_to(types.uint8, BYTE)


def record_reader(dtype: np.dtype[Any]) -> Callable[..., Record]:
    """A function from an address and an index to that record of an array of `dtype`."""

    def record(builder: Any, address: Any, index: Any) -> Any:
        return builder.gep(builder.inttoptr(address, ir.ArrayType(BYTE, dtype.itemsize).as_pointer()), [index])

    return primitive(numba.from_dtype(dtype), types.int64, types.int64)(record)


@primitive(types.float32, types.uint16)
def widen(builder: Any, bfloat16: Any) -> Any:
    return builder.bitcast(builder.shl(builder.zext(bfloat16, INT32), INT32(16)), FLOAT)


@primitive(types.int64, types.CPointer(types.int64), types.int64)
def atomic_add(builder: Any, pointer: Any, amount: Any) -> Any:
    return builder.atomic_rmw("add", pointer, amount, "acq_rel")


@primitive(types.int64, types.CPointer(types.int64))
def atomic_load(builder: Any, pointer: Any) -> Any:
    return builder.load_atomic(pointer, "acquire", 8)


@primitive(types.void, types.int64)
def call(builder: Any, address: Any) -> None:
    """Call the C function at `address`, which takes no arguments."""
    builder.call(builder.inttoptr(address, ir.FunctionType(INT32, []).as_pointer()), [])


@primitive(types.void)
def pause(builder: Any) -> None:
    """Tell the core that this is a spin-wait, so that it saves power and leaves more to its other hardware thread."""
    if intrinsic_call := _PAUSES.get(Processor.host().triple.partition("-")[0]):
        name, *arguments = intrinsic_call
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@inlined
def exp2(x: Vector) -> Vector:
    """To within 2e-7, for `x` up to 120. Below -86 it is exactly 0, so that no denormal is ever made."""
    shifted = x + (ROUNDER + 127)
    r = x - (shifted - (ROUNDER + 127))
    series = fma(fma(fma(fma(r, 0.00132647274, 0.00967151297), r, 0.0555073375), r, 0.240222421), r, 0.693146978)
    return where_less(x, -86.0, 0.0, fma(series, r, 1.0) * low_bits_as_exponent(shifted))
