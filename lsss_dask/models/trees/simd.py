"""Fixed-width vectors for Numba kernels.

Numba vectorises only simple loops, and never turns comparisons into bits. These few operations
are plain LLVM vector instructions, which LLVM splits to fit AVX2, AVX-512 or NEON registers.
Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

LINE = 16  # float32 values in a cache line

# Loosely typed, since an intrinsic's first argument comes from Numba and not from its caller.
intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic


class Vector(types.Type):
    """`lanes` values of one type, kept in registers."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        layout = ir.VectorType(lane, vector.lanes)
        super().__init__(manager, vector, layout)  # type: ignore[no-untyped-call]


def _address(context: Any, builder: Any, array: Any, value: Any, start: Any, vector: Any) -> Any:
    first = context.make_array(array)(context, builder, value).data
    return builder.bitcast(builder.gep(first, [start]), context.get_value_type(vector).as_pointer())


@intrinsic(prefer_literal=True)
def load_from(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """`array.flat[start : start + lanes]`, for a constant number of `lanes`."""
    vector = Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], vector), align=1)

    return vector(array, types.intp, lanes), generate


@intrinsic
def store_at(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """`array.flat[start : start + lanes] = vector`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], vector), align=1)

    return types.void(array, types.intp, vector), generate


@intrinsic
def transpose_square(_: Any, array: Any, start: Any, stride: Any, into: Any, column: Any) -> Any:
    """`into[j, column + i] = array.flat[start + i * stride + j]`, for i and j below `LINE`."""
    vector = Vector(array.dtype, LINE)
    zipped = [lane + side for lane in range(LINE) for side in (0, LINE)]
    lanes = ir.VectorType(ir.IntType(32), LINE)
    halves = [ir.Constant(lanes, zipped[:LINE]), ir.Constant(lanes, zipped[LINE:])]

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        def rows(kind: Any, value: Any, start: Any, stride: Any) -> list[Any]:
            starts = (builder.add(start, builder.mul(stride, stride.type(i))) for i in range(LINE))
            return [_address(context, builder, kind, value, each, vector) for each in starts]

        square = [builder.load(address, align=1) for address in rows(array, *args[:3])]
        for _ in range(LINE.bit_length() - 1):  # so many perfect shuffles swap rows and columns
            pairs = zip(square[: LINE // 2], square[LINE // 2 :], strict=True)
            square = [builder.shuffle_vector(a, b, half) for a, b in pairs for half in halves]
        width = builder.extract_value(context.make_array(into)(context, builder, args[3]).shape, 1)
        for values, address in zip(square, rows(into, args[3], args[4], width), strict=True):
            builder.store(values, address, align=1)

    return types.void(array, types.intp, types.intp, into, types.intp), generate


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
# Only what the kernels need: `+`, `*` and `<` are for floats, and `>=` for unsigned integers.
_define(operator.add, ir.IRBuilder.fadd)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), compares=True)
_define(operator.ge, lambda builder, a, b: builder.icmp_unsigned(">=", a, b), compares=True)
