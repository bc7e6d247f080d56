"""Machine operations that Numba does not expose. LLVM picks the instructions for each processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)
_LINE = ir.VectorType(_BYTE, 64)


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any, size: int) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    at = context.cast(builder, arguments[1], signature.args[1], types.int64)
    if context.enable_boundscheck:
        for index in (at, builder.add(at, _WORD(size - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    pointer = builder.bitcast(builder.gep(array.data, [at]), kind.as_pointer())
    return builder.load(pointer, align=1)


@intrinsic
def word_at(_: Any, text: Any, at: Any) -> Any:
    """Eight bytes as a little-endian integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, signature, arguments, _WORD, 8)

    return types.uint64(text, at), generate


def _comparison(operator: str) -> Any:
    @intrinsic
    def compare(_: Any, text: Any, at: Any, byte: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            line = _load(context, builder, signature, arguments, _LINE, 64)
            one = builder.insert_element(_LINE(None), arguments[2], _WORD(0))
            every = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), 64)(None))
            return builder.bitcast(builder.icmp_unsigned(operator, line, every), _WORD)

        return types.uint64(text, at, types.uint8), generate

    return compare


# A bit for each of the 64 bytes from `at` that passes the test.
bytes_equal = _comparison("==")
bytes_at_most = _comparison("<=")


@intrinsic
def trailing_zeros(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.uint64(types.uint64), generate


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.uint64(types.uint64), generate
