"""Plain decimal numbers, converted eight at a time with vector instructions."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hylord_dist.formats.simd import address, intrinsic, repeat

LANES = 8
_MAX_WORDS = 3

_BYTE, _WORD, _MASK = ir.IntType(8), ir.IntType(64), ir.IntType(LANES)
_WORDS, _FLOATS = ir.VectorType(_WORD, LANES), ir.VectorType(ir.DoubleType(), LANES)
_EACH_BYTE = 0x0101010101010101
_ZEROS = _EACH_BYTE * ord("0")


def _operator(instruction: str) -> Any:
    def apply(self: "_Lanes", other: "_Lanes | float") -> "_Lanes":
        return _Lanes(
            self.builder, getattr(self.builder, instruction)(self.value, self.like(other))
        )

    return apply


class _Lanes:
    """A vector with the operators of unsigned integers, and three methods for floats."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def like(self, other: "_Lanes | float") -> Any:
        return other.value if isinstance(other, _Lanes) else self.value.type(other)

    __add__, __sub__, __mul__ = _operator("add"), _operator("sub"), _operator("mul")
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    plus, times, over = _operator("fadd"), _operator("fmul"), _operator("fdiv")

    def test(self, operator: str, other: int) -> Any:
        return self.builder.icmp_signed(operator, self.value, self.like(other))

    def unless(self, condition: Any, other: "_Lanes | float") -> "_Lanes":
        return _Lanes(self.builder, self.builder.select(condition, self.like(other), self.value))

    def cut(self, kind: Any) -> "_Lanes":
        """The same bytes, as lanes of another type."""
        count = LANES * 64 // getattr(kind, "width", 64)
        return _Lanes(self.builder, self.builder.bitcast(self.value, ir.VectorType(kind, count)))

    def not_digits(self) -> "_Lanes":
        """A 1 in each byte that is above 9."""
        return (self + _EACH_BYTE * 0x76 | self) >> 7 & _EACH_BYTE

    def decimal(self) -> "_Lanes":
        """The float whose eight digits are a word's bytes: joined in pairs, fours and eights."""
        pairs = self.cut(ir.IntType(16)) * (10 << 8 | 1) >> 8
        fours = (pairs.cut(ir.IntType(32)) * (100 << 16 | 1) >> 16).cut(_WORD)
        whole = (fours & 0xFFFF) * 10_000 + (fours >> 32)
        # A whole number in the mantissa of 2⁵² converts without a scalar instruction.
        return (whole | 0x4330 << 48).cut(ir.DoubleType()).plus(-(2.0**52))


@intrinsic
def plain_numbers(_: Any, text: Any, bounds: Any, at: Any, point: Any, numbers: Any) -> Any:
    """Convert the fields `bounds[at : at + LANES]` into the same places of `numbers`.

    A bound is a field's start in its low half and the next field's in its high half. Up to 24
    digits, with a decimal point among the first eight bytes or none, give their value. The
    result has a bit set for each field that is anything else.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def pointer(argument: int, index: Any, kind: Any) -> Any:
            array_type, array = signature.args[argument], arguments[argument]
            return address(context, builder, array_type, array, index, kind)

        def any_lane(condition: Any) -> Any:
            return builder.icmp_unsigned("!=", builder.bitcast(condition, _MASK), _MASK(0))

        def digits_from(offset: int) -> tuple[_Lanes, _Lanes]:
            """The next bytes of each field, moved to the top of a word, and how far they moved."""
            words = _WORDS(None)
            for lane in range(LANES):
                bound = pointer(1, builder.add(arguments[2], _WORD(lane)), ir.IntType(32))
                start = builder.add(builder.zext(builder.load(bound), _WORD), _WORD(offset))
                word = builder.load(pointer(0, start, _WORD), align=1)
                words = builder.insert_element(words, word, _WORD(lane))
            shift = ((length ^ -1) + (offset + 9) << 3 & 63).unless(length.test(">", offset + 8), 0)
            digits = (_Lanes(builder, words) ^ _ZEROS) << shift
            return digits.unless(length.test("<=", offset), 0), shift

        both = _Lanes(builder, builder.load(pointer(1, arguments[2], _WORDS), align=8))
        length = (both >> 32) - (both & 0xFFFFFFFF) - 1
        points = repeat(builder, arguments[3], ir.VectorType(_BYTE, 8 * LANES))
        digits, _ = digits_from(0)
        mark = digits.not_digits()
        whole = mark.test("==", 0)
        empty_or_long = (length - 1) >> 63 | (length + (63 - 8 * _MAX_WORDS)) >> 6
        state = [cgutils.alloca_once(builder, kind) for kind in (_FLOATS, _FLOATS, _WORDS)]

        def keep(mantissa: _Lanes, divisor: _Lanes, faults: _Lanes) -> None:
            for lanes, slot in zip((mantissa, divisor, faults), state, strict=True):
                builder.store(lanes.value, slot)

        with builder.if_else(any_lane(builder.not_(whole))) as (some_points, no_points):
            with some_points:
                before, marked = mark - 1, (mark << 8) - mark
                joined = (digits & before) << 8 | digits & ((before | marked) ^ -1)
                wrong_point = (digits ^ _ZEROS ^ _Lanes(builder, points).cut(_WORD)) & marked
                lone_point = (length - 1 - (mark >> 56)) >> 63
                # Read as a digit 1, the mark is the power of ten to divide by.
                keep(
                    joined.unless(whole, digits).decimal(),
                    mark.decimal().unless(whole, 1.0),
                    mark & before | wrong_point | lone_point | empty_or_long,
                )
            with no_points:
                keep(digits.decimal(), _Lanes(builder, _FLOATS(1.0)), empty_or_long)
        for offset in range(8, 8 * _MAX_WORDS, 8):
            with builder.if_then(any_lane(length.test(">", offset))):
                mantissa, divisor, faults = (_Lanes(builder, builder.load(slot)) for slot in state)
                digits, shift = digits_from(offset)
                power = (_Lanes(builder, _WORDS(1)) << shift).decimal().times(10.0)
                power = power.unless(length.test("<=", offset), 1.0)
                keep(
                    mantissa.times(power).plus(digits.decimal()),
                    divisor.times(power).unless(whole, 1.0),
                    faults | digits.not_digits(),
                )
        mantissa, divisor, faults = (_Lanes(builder, builder.load(slot)) for slot in state)
        other = faults.test("!=", 0)
        values = mantissa.over(divisor)
        builder.store(values.value, pointer(4, arguments[2], _FLOATS), align=8)
        return builder.zext(builder.bitcast(other, _MASK), _WORD)

    return types.uint64(text, bounds, types.uint64, types.uint8, numbers), generate
