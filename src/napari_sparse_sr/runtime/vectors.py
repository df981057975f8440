"""Explicit float32 SIMD for kernels, sized for the processor that numba compiles for.

A vector holds `WIDTH` consecutive values in three registers, and supports `+`, `-` and `*` with
vectors and scalars. `load` and `store` take flat indices into C-contiguous float32 arrays and
check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # callers don't pass its `typing` argument

_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
#: Values in one register.
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES.split(",") else 4
_REGISTERS = 32 if LANES == 16 or _TRIPLE.startswith(("aarch64", "arm64")) else 16
_PARTS = 3

#: Values in a vector. It divides 48 on every processor.
WIDTH = _PARTS * LANES
#: How many vectors of running sums fit in the registers beside their operands.
SUMS = _REGISTERS // 4

_REGISTER = ir.VectorType(ir.FloatType(), LANES)
_STORAGE = ir.ArrayType(_REGISTER, _PARTS)
_FLAGS = ("contract", "nsz")


class Vector(types.Type):
    """numba's type for a vector."""


_VECTOR = Vector("float32_vector")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _STORAGE)


def _registers(context: Any, builder: Any, value: Any, kind: Any) -> list[Any]:
    """The registers of a vector, or of a scalar repeated in every lane."""
    if kind == _VECTOR:
        return cgutils.unpack_tuple(builder, value, _PARTS)
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_REGISTER(ir.Undefined), scalar, ir.IntType(32)(0))
    lane_zero = ir.VectorType(ir.IntType(32), LANES)(None)
    return [builder.shuffle_vector(first, first, lane_zero)] * _PARTS


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    start = builder.bitcast(builder.gep(data, [arguments[1]]), _REGISTER.as_pointer())
    return [builder.gep(start, [ir.IntType(32)(part)]) for part in range(_PARTS)]


def _is_float32_buffer(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The vector at flat `index` of `array`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments)
        return cgutils.pack_array(builder, [builder.load(at, align=4) for at in addresses])

    return (_VECTOR(array, types.intp), generate) if _is_float32_buffer(array) else None


@intrinsic
def element(typing: Any, array: Any, index: Any) -> Any:
    """The scalar at flat `index` of `array`, without the cost of allowing negative indices."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.load(builder.gep(data, [arguments[1]]))

    return (array.dtype(array, types.intp), generate) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector, or a repeated scalar, at flat `index` of `array`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments)
        registers = _registers(context, builder, arguments[2], value)
        for register, at in zip(registers, addresses, strict=True):
            builder.store(register, at, align=4)

    return (types.void(array, types.intp, value), generate) if _is_float32_buffer(array) else None


def _lanewise(operation: Callable[..., Any]) -> Any:
    """An intrinsic that applies `operation(builder, *registers)` to a tuple of operands."""

    @intrinsic
    def apply(typing: Any, operands: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = zip(cgutils.unpack_tuple(builder, arguments[0]), operands, strict=True)
            registers = [_registers(context, builder, value, kind) for value, kind in values]
            parts = [operation(builder, *part) for part in zip(*registers, strict=True)]
            return cgutils.pack_array(builder, parts)

        return _VECTOR(operands), generate

    return apply


def _choose(builder: Any, first: Any, second: Any, if_greater: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), if_greater, otherwise)


def _magnitude(builder: Any, value: Any) -> Any:
    kind = ir.FunctionType(_REGISTER, [_REGISTER])
    fabs = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fabs.v{LANES}f32")
    return builder.call(fabs, [value])


#: `vector((x,))`: the scalar `x` in every lane.
vector = _lanewise(lambda builder, x: x)
#: `magnitude((x,))`: `|x|`.
magnitude = _lanewise(_magnitude)
#: `larger((a, b))` and `smaller((a, b))`.
larger = _lanewise(lambda builder, a, b: _choose(builder, a, b, a, b))
smaller = _lanewise(lambda builder, a, b: _choose(builder, b, a, a, b))
#: `if_greater((a, b, x, y))`: `x` where `a > b`, and `y` elsewhere.
if_greater = _lanewise(_choose)


def _define_operator(symbols: tuple[Any, ...], instruction: str) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FLAGS))

    def implement(a: Any, b: Any) -> Any:
        return (lambda a, b: apply((a, b))) if _VECTOR in (a, b) else None

    for symbol in symbols:
        overload(symbol, strict=False)(implement)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv, operator.itruediv), "fdiv")


def _lane_sum(builder: Any, register: Any) -> Any:
    kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _REGISTER])
    name = f"llvm.vector.reduce.fadd.v{LANES}f32"
    reduce = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(reduce, [ir.FloatType()(0), register], fastmath=("reassoc", "nsz"))


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of a vector's values."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second, third = _registers(context, builder, arguments[0], value)
        return _lane_sum(builder, builder.fadd(builder.fadd(first, second), third))

    return types.float32(value), generate


@intrinsic
def three_totals(typing: Any, value: Any) -> Any:
    """The sum within each of a vector's three registers."""
    triple = types.UniTuple(types.float32, _PARTS)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        registers = _registers(context, builder, arguments[0], value)
        return context.make_tuple(builder, triple, [_lane_sum(builder, one) for one in registers])

    return triple(value), generate


# Matrix products keep a tuple of vectors as running sums, one for each row of the result.


@intrinsic
def zero_sums(typing: Any, count: Any) -> Any:
    """A tuple of `count` zero vectors; `count` is a constant."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    sums = types.UniTuple(_VECTOR, count.literal_value)
    return sums(count), lambda context, *_: context.get_constant_null(sums)


def _multiply_add(whole_register: bool) -> Any:
    @intrinsic
    def apply(typing: Any, sums: Any, array: Any, index: Any, step: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(array)(context, builder, arguments[1]).data
            at, rows = builder.gep(data, [arguments[2]]), []
            for row in cgutils.unpack_tuple(builder, arguments[0]):
                if whole_register:
                    factor = builder.load(builder.bitcast(at, _REGISTER.as_pointer()), align=4)
                else:
                    factor = _registers(context, builder, builder.load(at), types.float32)[0]
                pairs = (cgutils.unpack_tuple(builder, both) for both in (row, arguments[4]))
                parts = [
                    builder.fadd(old, builder.fmul(factor, new, flags=_FLAGS), flags=_FLAGS)
                    for old, new in zip(*pairs, strict=True)
                ]
                rows.append(cgutils.pack_array(builder, parts))
                at = builder.gep(at, [arguments[3]])
            return context.make_tuple(builder, sums, rows)

        return sums(sums, array, types.intp, types.intp, value), generate

    return apply


#: `add_scaled(sums, array, index, step, value)`: row `r` gains `array[index + r step] * value`.
add_scaled = _multiply_add(whole_register=False)
#: The same with the `LANES` values from there on, multiplied into each register of `value`.
add_products = _multiply_add(whole_register=True)


@intrinsic
def load_three(typing: Any, array: Any, indices: Any) -> Any:
    """A vector whose three registers come from three flat `indices`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        starts = [
            _addresses(context, builder, signature, (arguments[0], index))[0]
            for index in cgutils.unpack_tuple(builder, arguments[1])
        ]
        return cgutils.pack_array(builder, [builder.load(at, align=4) for at in starts])

    return _VECTOR(array, types.UniTuple(types.intp, _PARTS)), generate
