"""Processor instructions that numba does not expose.

They are written in portable LLVM IR, and require contiguous arrays. Loops equivalent to the vector
instructions are several times slower.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.jit import INTERPRETED

LANES = 32
_INT32 = cgutils.int32_t
_VECTOR = ir.VectorType(_INT32, LANES)


def _define_word_operation(count: Callable[[Any, Any], Any]) -> Any:
    def define_intrinsic(_typing: Any, word: Any) -> Any:
        return numba.int64(word), lambda _context, builder, _signature, args: count(builder, *args)

    return define_intrinsic


def _get_element_address(
    context: Any, builder: Any, signature: Any, args: Any, element_type: Any
) -> Any:
    """Return a pointer to element `args[1]` of the array `args[0]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), element_type.as_pointer())


def _broadcast_value(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, _VECTOR(None))


def _define_prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _get_element_address(context, builder, signature, args, cgutils.int8_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        hint = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(hint, [address, _INT32(0), _INT32(3), _INT32(1)])  # read, keep, data cache
        return context.get_dummy_value()

    return numba.void(array, numba.int64), generate_code


def _define_count_at_most(_typing: Any, array: Any, start: Any, value: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _get_element_address(context, builder, signature, args, _VECTOR)
        lanes = builder.load(address, align=4)
        is_at_most = builder.icmp_signed("<=", lanes, _broadcast_value(builder, args[2]))
        count = builder.ctpop(builder.bitcast(is_at_most, ir.IntType(LANES)))
        return builder.zext(count, ir.IntType(64))

    return numba.int64(array, numba.int64, numba.int32), generate_code


def _define_add_after(_typing: Any, array: Any, start: Any, lane: Any, amount: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _get_element_address(context, builder, signature, args, _VECTOR)
        lane_indices = _VECTOR(list(range(LANES)))
        is_after = builder.icmp_signed(">", lane_indices, _broadcast_value(builder, args[2]))
        amounts = builder.select(is_after, _broadcast_value(builder, args[3]), _VECTOR(None))
        lanes = builder.add(builder.load(address, align=4), amounts)
        builder.store(lanes, address, align=4)
        return context.get_dummy_value()

    return numba.void(array, numba.int64, numba.int32, numba.int32), generate_code


def _use_intrinsic[Function: Callable[..., Any]](
    define_intrinsic: Callable[..., Any],
) -> Callable[[Function], Function]:
    """Replace a function by an intrinsic. The equivalent Python version runs without the JIT."""

    def select_implementation(python_function: Function) -> Function:
        return python_function if INTERPRETED else cast(Function, intrinsic(define_intrinsic))

    return select_implementation


@_use_intrinsic(_define_word_operation(lambda builder, word: builder.ctpop(word)))
def count_ones(word: Any) -> int:
    """Return the number of set bits in a 64-bit integer."""
    return int(word).bit_count()


@_use_intrinsic(_define_word_operation(lambda builder, word: builder.ctlz(word, cgutils.false_bit)))
def count_leading_zeros(word: Any) -> int:
    """Return the number of leading zero bits in a 64-bit integer."""
    return 64 - int(word).bit_length()


@_use_intrinsic(_define_prefetch)
def prefetch(array: Any, index: Any) -> None:
    """Prefetch `array[index]` into the cache. An out-of-bounds `index` is safe."""


@_use_intrinsic(_define_count_at_most)
def count_at_most(array: Ints, start: Any, value: Any) -> int:
    """Count the int32 elements of `array[start : start + LANES]` that are at most `value`."""
    return int((array[start : start + LANES] <= value).sum())


@_use_intrinsic(_define_add_after)
def add_after(array: Ints, start: Any, lane: Any, amount: Any) -> None:
    """Add `amount` to the int32 elements of `array[start + lane + 1 : start + LANES]`."""
    array[start + lane + 1 : start + LANES] += amount
