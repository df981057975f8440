"""Intrinsics that look at floats as bits, to search them a whole register at a time."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.cpython.unsafe import numbers

from napari_sparse_sr.runtime.vectors import WIDTH

# numba supplies the first argument, which its annotations don't say.
intrinsic: Any = extending.intrinsic
trailing_zeros: Any = numbers.trailing_zeros


@intrinsic
def magnitude_rank(typing: Any, value: Any) -> Any:
    """An integer that grows with `|value|`. Unlike a float maximum, an integer one vectorises."""
    integer = ir.IntType(value.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        all_but_sign = integer((1 << value.bitwidth - 1) - 1)
        return builder.and_(builder.bitcast(arguments[0], integer), all_but_sign)

    return types.Integer.from_bitwidth(value.bitwidth)(value), generate


@intrinsic
def nonzero_lanes(typing: Any, array: Any, index: Any) -> Any:
    """An integer whose bit `i` is set if lane `i` of `vectors.load(array, index)` is not zero."""
    lanes = ir.VectorType(ir.FloatType(), WIDTH)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), lanes.as_pointer())
        flags = builder.fcmp_unordered("!=", builder.load(address, align=4), lanes(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64))

    is_buffer = array.dtype == types.float32 and array.layout == "C"
    return (types.int64(array, types.intp), generate) if is_buffer else None
