"""Machine operations that Numba does not expose. LLVM picks the instructions for each processor."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 8

# An intrinsic is called without its first parameter, which mypy cannot know.
intrinsic: Any = extending.intrinsic

_BYTE, _INDEX, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_LINE, _EIGHT_BYTES = ir.VectorType(_BYTE, 64), ir.VectorType(_BYTE, 8)
_EIGHT_INDICES = ir.VectorType(_INDEX, 8)
_WORDS, _FLOATS = ir.VectorType(_WORD, LANES), ir.VectorType(ir.DoubleType(), LANES)
_EACH = 0x0101010101010101


def _pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: int) -> Any:
    """The address of `count` items of an array. `kind` holds the types of the array and of `at`."""
    array = context.make_array(kind.args[0])(context, builder, array)
    at = context.cast(builder, at, kind.args[1], types.int64)
    if context.enable_boundscheck:
        for index in (at, builder.add(at, _WORD(count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [at])


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any, size: int) -> Any:
    pointer = _pointer(context, builder, signature, arguments[0], arguments[1], size)
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


def _repeat(builder: Any, value: Any, vector: Any) -> Any:
    one = builder.insert_element(vector(None), value, _WORD(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INDEX, vector.count)(None))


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
            every = _repeat(builder, arguments[2], _LINE)
            return builder.bitcast(builder.icmp_unsigned(operator, line, every), _WORD)

        return types.uint64(text, at, types.uint8), generate

    return compare


# A bit for each of the 64 bytes from `at` that passes the test.
bytes_equal = _comparison("==")
bytes_at_most = _comparison("<=")


@intrinsic
def store_eight(_: Any, indices: Any, at: Any, steps: Any, base: Any) -> Any:
    """Write `base` plus each of the eight bytes of `steps`, from `indices[at]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = builder.zext(builder.bitcast(arguments[2], _EIGHT_BYTES), _EIGHT_INDICES)
        sums = builder.add(wide, _repeat(builder, arguments[3], _EIGHT_INDICES))
        pointer = _pointer(context, builder, signature, arguments[0], arguments[1], 8)
        builder.store(sums, builder.bitcast(pointer, _EIGHT_INDICES.as_pointer()), align=4)

    return types.void(indices, at, types.uint64, types.uint32), generate


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.uint64(types.uint64), generate


class _Lanes:
    """Eight words in vector registers, with the operators of unsigned integers."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _like(self, other: "_Lanes | int") -> Any:
        return other.value if isinstance(other, _Lanes) else self.value.type(other)

    def _operator(instruction: Any) -> Any:
        def apply(self: "_Lanes", other: "_Lanes | int") -> "_Lanes":
            operation = getattr(self.builder, instruction)
            return _Lanes(self.builder, operation(self.value, self._like(other)))

        return apply

    __add__, __sub__, __mul__ = _operator("add"), _operator("sub"), _operator("mul")
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")

    def is_zero(self) -> Any:
        return self.builder.icmp_unsigned("==", self.value, self._like(0))

    def cut(self, bits: int) -> "_Lanes":
        """The same bytes, as lanes of another width."""
        kind = ir.VectorType(ir.IntType(bits), LANES * 64 // bits)
        return _Lanes(self.builder, self.builder.bitcast(self.value, kind))

    def decimal(self) -> Any:
        """The float whose eight digits are a word's bytes: joined in pairs, fours and eights."""
        pairs = self.cut(16) * (10 << 8 | 1) >> 8
        fours = (pairs.cut(32) * (100 << 16 | 1) >> 16).cut(64)
        whole = (fours & 0xFFFF) * 10_000 + (fours >> 32)
        # A whole number in the mantissa of 2⁵² converts without a scalar instruction.
        shifted = self.builder.bitcast((whole | 0x4330 << 48).value, _FLOATS)
        return self.builder.fsub(shifted, _FLOATS(2.0**52))


@intrinsic
def short_numbers(_: Any, words: Any, at: Any, lengths: Any, point: Any, numbers: Any) -> Any:
    """Convert `LANES` fields from place `at`, given their first eight bytes and their lengths.

    A field of up to eight digits, with one decimal point or none, gives its value. Any other gives
    -1, and then the result is true.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def pointer(index: int, kind: Any) -> Any:
            pair = types.void(signature.args[index], signature.args[1])
            address = _pointer(context, builder, pair, arguments[index], arguments[1], LANES)
            return builder.bitcast(address, kind.as_pointer())

        word, length = (_Lanes(builder, builder.load(pointer(i, _WORDS), align=8)) for i in (0, 2))
        points = _Lanes(builder, _repeat(builder, arguments[3], _LINE)).cut(64) ^ _EACH * 0x30
        digits = (word ^ _EACH * 0x30) << (((length ^ -1) + 1) << 3 & 63)
        mark = (digits + _EACH * 0x76 | digits) >> 7 & _EACH
        before, marked = mark - 1, (mark << 8) - mark
        joined = (digits & before) << 8 | digits & ((before | marked) ^ -1)
        # A point with no digit is the top byte of a field of length 1.
        lone_point = ((length ^ 1) - 1 >> 63) & mark >> 56
        faults = length - 1 >> 3 | mark & before | (digits ^ points) & marked | lone_point
        whole = mark.is_zero()
        mantissa = _Lanes(builder, builder.select(whole, digits.value, joined.value))
        # Read as a digit 1, the mark is the power of ten to divide by.
        divisor = builder.select(whole, _FLOATS(1.0), mark.decimal())
        value = builder.fdiv(mantissa.decimal(), divisor)
        plain = faults.is_zero()
        builder.store(builder.select(plain, value, _FLOATS(-1.0)), pointer(4, _FLOATS), align=8)
        return builder.icmp_unsigned("!=", builder.bitcast(plain, _BYTE), _BYTE(-1))

    return types.boolean(words, at, lengths, types.uint8, numbers), generate
