"""Fixed-width vectors for Numba kernels.

Numba vectorises only simple loops, and never turns comparisons into bits. These few operations
are plain LLVM vector instructions, which LLVM splits to fit AVX2, AVX-512 or NEON registers.
Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


class Vector(types.Type):  # type: ignore[misc]
    """`lanes` values of one type, held in registers."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    """Where vector number `args[1]` of the array `args[0]` starts."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    first = builder.bitcast(array.data, context.get_value_type(vector).as_pointer())
    return builder.gep(first, [args[1]])


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array[index * lanes : (index + 1) * lanes]`, for a constant `lanes` that is a power of 2."""
    vector = Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, types.intp, lanes), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.void(array, types.intp, vector), generate


@intrinsic
def as_word(_: Any, truths: Any) -> Any:
    """The result of a comparison of up to 64 lanes, with lane i as bit i."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(truths.lanes)), ir.IntType(64))

    return types.uint64(truths), generate


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """The number of bits set in a 64-bit word."""
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


def _define(symbol: Any, instruction: Callable[..., Any], compares: bool = False) -> None:
    """Make `vector symbol other` work lane by lane. A number as `other` goes in every lane."""

    def result(vector: Any, other: Any) -> Vector | None:
        if not isinstance(vector, Vector):
            return None
        return Vector(types.boolean, vector.lanes) if compares else vector

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (vector, other), (left, right) = signature.args, args
        if not isinstance(other, Vector):
            number = context.cast(builder, right, other, vector.dtype)
            first_lane = ir.Constant(ir.VectorType(ir.IntType(32), vector.lanes), None)
            right = builder.insert_element(left, number, ir.IntType(32)(0))
            right = builder.shuffle_vector(right, right, first_lane)
        return instruction(builder, left, right)

    type_callable(symbol)(lambda _: result)
    lower_builtin(symbol, Vector, types.Any)(generate)


_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.xor, ir.IRBuilder.xor)
_define(operator.lshift, ir.IRBuilder.shl)
_define(operator.rshift, ir.IRBuilder.lshr)
_define(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), compares=True)
_define(operator.ge, lambda builder, a, b: builder.icmp_unsigned(">=", a, b), compares=True)
