"""The compiled field scanner: where fields start, which words they hold, and their numbers.

Field i is `text[starts[i] : starts[i + 1] - 1]`, perhaps with blanks or quotes around it, and a
row is the index of its first field. The text is followed by `PADDING` bytes that may be loaded.
Indices are unsigned, which spares Numba's test for negative ones.
"""

import numpy as np
from numba import njit
from numba import uint64 as u64
from numpy.typing import NDArray

from hylord_dist.formats.head import MISSING_WORDS
from hylord_dist.formats.simd import (
    bytes_at_most,
    bytes_equal,
    count_ones,
    trailing_zeros,
    word_at,
)

PADDING = 128
SPACE, QUOTE = ord(" "), ord('"')

Text = NDArray[np.uint8]
Indices = NDArray[np.uint32]

# No kernel allocates, so none needs reference counts on its arrays.
kernel = njit(cache=True, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
helper = njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)

_ONE, _EIGHT = u64(1), u64(8)
_ZEROS = u64(0x3030303030303030)
_HASH = u64(0x9E3779B97F4A7C15)
_TENTHS = 10.0 ** -np.arange(8)
_POWERS = 10.0 ** np.arange(-300, 301)
_MISSING = np.array([int.from_bytes(word.encode(), "big") for word in MISSING_WORDS])


@kernel
def find_fields(
    text: Text, size: int, separator: int, newline: int, starts: Indices, lines: Indices
) -> int:
    """Fill `starts`, and `lines` with each line's first field. Returns the number of lines.

    A space as the separator stands for any run of blanks. The text ends with a newline.
    """
    fields, count, carried, quoted = u64(0), u64(0), _ONE, u64(0)
    lines[0] = 0
    for at in range(0, size, 64):
        inside = ~u64(0) >> u64(max(0, at + 64 - size))
        ends = bytes_equal(text, at, newline) & inside
        quotes = bytes_equal(text, at, QUOTE)
        if quotes | quoted:
            for shift in range(6):
                quotes ^= quotes << u64(1 << shift)
            quotes ^= quoted
            quoted = u64(0) - (quotes >> u64(63))
        if separator == SPACE:
            gaps = bytes_at_most(text, at, SPACE) & ~quotes | ends
            inside &= ~gaps
        else:
            gaps = bytes_equal(text, at, separator) & ~quotes | ends
        firsts = (gaps << _ONE | carried) & inside
        carried = gaps >> u64(63)
        while ends:
            count += _ONE
            lines[count] = fields + count_ones(firsts & (ends ^ (ends - _ONE)))
            ends &= ends - _ONE
        # Writing a fixed number of starts, some of them junk, beats a branch on each.
        place = fields
        fields += count_ones(firsts)
        while place < fields:
            for step in range(10):
                starts[place + u64(step)] = u64(at) + trailing_zeros(firsts)
                firsts &= firsts - _ONE
            place += u64(10)
    starts[fields] = size
    return np.int64(count)


@kernel
def find_rows(
    text: Text,
    starts: Indices,
    lines: Indices,
    separator: int,
    fewest: int,
    most: int,
    rows: Indices,
) -> tuple[int, int, int]:
    """Pass over blank lines and comments. Returns rows, comments and the first ragged line or -1."""
    count = comments = 0
    for line in range(len(lines) - 1):
        first, last = lines[u64(line)], lines[u64(line + 1)]
        at, end = u64(starts[first]), u64(starts[last])
        while at < end and (text[at] <= SPACE or text[at] == QUOTE or text[at] == separator):
            if text[at] == 0:
                return count, comments, line
            at += _ONE
        if at == end:
            continue
        if text[at] == 35 or text[at] == 33:  # "#" or "!"
            comments += 1
        elif fewest <= np.int64(last - first) <= most:
            rows[u64(count)] = first
            count += 1
        else:
            return count, comments, line
    return count, comments, -1


@helper
def _leading(text: Text, at: np.uint64, length: np.uint64) -> np.uint64:
    """One to eight bytes, moved to the top of a word."""
    return word_at(text, at) << (u64(64) - _EIGHT * min(length, _EIGHT) & u64(63))


@kernel
def find_words(
    text: Text,
    starts: Indices,
    rows: Indices,
    column: int,
    table: Indices,
    examples: Indices,
    words: Indices,
) -> int:
    """Number the distinct texts of a column, noting a field that holds each. Returns how many.

    `table` is a zeroed hash table: a power of two long, with room to spare for every row.
    """
    count, mask = u64(0), u64(len(table) - 1)
    for row in range(len(rows)):
        field = u64(rows[row] + column)
        at = u64(starts[field])
        length = u64(starts[field + _ONE]) - at
        code = _leading(text, at, length) ^ length
        for step in range(_EIGHT, length, _EIGHT):
            code = (code ^ code >> u64(32)) * _HASH + _leading(text, at + step, length - step)
        slot = (code ^ code >> u64(32)) * _HASH >> u64(40)
        while True:
            slot &= mask
            if table[slot] == 0:
                examples[count] = field
                count += _ONE
                table[slot] = count
            word = u64(table[slot]) - _ONE
            other = u64(starts[examples[word]])
            differs = (u64(starts[examples[word] + _ONE]) - other) ^ length
            done = u64(0)
            while done < length and not differs:
                left = length - done
                differs = _leading(text, at + done, left) ^ _leading(text, other + done, left)
                done += _EIGHT
            if not differs:
                break
            slot += _ONE
        words[row] = word
    return np.int64(count)


@helper
def _not_digits(digits: np.uint64) -> np.uint64:
    return (digits + u64(0x7676767676767676) | digits) & u64(0x8080808080808080)


@helper
def _value(digits: np.uint64) -> int:
    """Eight digits, one to a byte, in three multiplications."""
    pairs = digits * u64(2561) >> _EIGHT & u64(0x00FF00FF00FF00FF)
    fours = pairs * u64(6553601) >> u64(16) & u64(0x0000FFFF0000FFFF)
    return np.int64(fours * u64(42949672960001) >> u64(32))


@helper
def _any_number(text: Text, at: np.uint64, end: np.uint64, point: int) -> float:
    """A number in any spelling, NaN for a missing one and infinity for anything else."""
    while at < end and (0 < text[at] <= SPACE or text[at] == QUOTE):
        at += _ONE
    while at < end and (0 < text[end - _ONE] <= SPACE or text[end - _ONE] == QUOTE):
        end -= _ONE
    first = at
    negative = at < end and text[at] == 45  # "-"
    at += u64(negative or (at < end and text[at] == 43))  # "+"
    mantissa = exponent = digits = points = 0
    while at < end:
        digit = np.int64(text[at]) - 48
        if u64(digit) <= u64(9):
            digits += 1
            if mantissa < 10**17:
                mantissa = mantissa * 10 + digit
                exponent -= points
            else:
                exponent += 1 - points
        elif text[at] == point and not points:
            points = 1
        else:
            break
        at += _ONE
    if digits and at + _ONE < end and text[at] | 32 == 101:  # "e"
        at += _ONE
        sign = -1 if text[at] == 45 else 1
        at += u64((text[at] == 45 or text[at] == 43) and at + _ONE < end)
        power = 0
        while at < end and 48 <= text[at] <= 57:
            power = min(power * 10 + np.int64(text[at]) - 48, 10**7)
            at += _ONE
        exponent += sign * power
    if digits and at == end:
        size = mantissa * _POWERS[u64(min(max(exponent, -300), 300) + 300)]
        return np.inf if size > 3e38 else -size if negative else size
    word = 0
    for index in range(first, min(end, first + u64(5))):
        word = word << 8 | np.int64(text[index]) | 32
    for index in range(len(_MISSING)):
        if word == _MISSING[index]:
            return np.nan
    return np.inf


@kernel
def parse_numbers(
    text: Text,
    starts: Indices,
    rows: Indices,
    columns: Indices,
    point: int,
    numbers: NDArray[np.float64],
) -> int:
    """Fill `numbers`, row after row. Returns the first field that is not a number, or -1."""
    place = u64(0)
    for row in range(len(rows)):
        for index in range(len(columns)):
            field = u64(rows[row]) + u64(columns[index])
            at = u64(starts[field])
            length = u64(starts[field + _ONE]) - at - _ONE
            digits = (word_at(text, at) ^ _ZEROS) << (u64(64) - _EIGHT * length & u64(63))
            others = _not_digits(digits)
            number = -1.0
            if length - _ONE < _EIGHT:
                shift = trailing_zeros(others) & u64(56)
                if not others:
                    number = _value(digits)
                elif (
                    others & (others - _ONE) == u64(0)
                    and digits >> shift & u64(255) == u64(point ^ 48)
                    and length > _ONE
                ):
                    before = (others >> u64(7)) - _ONE
                    joined = (digits & before) << _EIGHT | digits & ~before << _EIGHT
                    number = _value(joined) * _TENTHS[u64(7) - (shift >> u64(3))]
            elif length - _ONE < u64(15):
                last = word_at(text, at + length - _EIGHT) ^ _ZEROS
                if not others | _not_digits(last):
                    number = _value(digits) * 10**8 + _value(last)
            if number < 0:
                number = _any_number(text, at, at + length, point)
                if number == np.inf:
                    return np.int64(field)
            numbers[place] = number
            place += _ONE
    return -1
