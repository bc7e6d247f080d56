"""Machine operations that Numba does not expose. LLVM picks the instructions for each processor."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

# An intrinsic is called without its first parameter, which mypy cannot know.
intrinsic: Any = extending.intrinsic

_BYTE, _INDEX, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_LINE, _EIGHT_BYTES = ir.VectorType(_BYTE, 64), ir.VectorType(_BYTE, 8)
_EIGHT_INDICES = ir.VectorType(_INDEX, 8)


def address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, kind: Any) -> Any:
    """A pointer to a value of an LLVM type that starts at an item of an array."""
    array = context.make_array(array_type)(context, builder, array)
    last = (context.get_abi_sizeof(kind) - 1) * 8 // array_type.dtype.bitwidth
    if context.enable_boundscheck:
        for index in (at, builder.add(at, _WORD(last))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [at]), kind.as_pointer())


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    pointer = address(context, builder, signature.args[0], arguments[0], arguments[1], kind)
    return builder.load(pointer, align=1)


def repeat(builder: Any, value: Any, vector: Any) -> Any:
    one = builder.insert_element(vector(None), value, _WORD(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INDEX, vector.count)(None))


@intrinsic
def word_at(_: Any, text: Any, at: Any) -> Any:
    """The eight bytes from an item of an array, as a little-endian integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, signature, arguments, _WORD)

    return types.uint64(text, types.uint64), generate


def _comparison(operator: str) -> Any:
    @intrinsic
    def compare(_: Any, text: Any, at: Any, byte: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            line = _load(context, builder, signature, arguments, _LINE)
            every = repeat(builder, arguments[2], _LINE)
            return builder.bitcast(builder.icmp_unsigned(operator, line, every), _WORD)

        return types.uint64(text, types.uint64, types.uint8), generate

    return compare


# A bit for each of the 64 bytes from `at` that passes the test.
bytes_equal = _comparison("==")
bytes_at_most = _comparison("<=")


@intrinsic
def store_eight(_: Any, indices: Any, at: Any, steps: Any, base: Any) -> Any:
    """Write `base` plus each of the eight bytes of `steps`, from `indices[at]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = builder.zext(builder.bitcast(arguments[2], _EIGHT_BYTES), _EIGHT_INDICES)
        sums = builder.add(wide, repeat(builder, arguments[3], _EIGHT_INDICES))
        kind = signature.args[0]
        pointer = address(context, builder, kind, arguments[0], arguments[1], _EIGHT_INDICES)
        builder.store(sums, pointer, align=4)

    return types.void(indices, types.uint64, types.uint64, types.uint32), generate


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.uint64(types.uint64), generate
