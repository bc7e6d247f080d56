"""The compiled field scanner: where fields start, which words they hold, and their numbers.

Field i is `text[starts[i] : starts[i + 1] - 1]`, perhaps with blanks or quotes around it, and a
row is the index of its first field. The text is followed by `PADDING` bytes that may be loaded.
Indices are unsigned, which spares Numba's test for negative ones.
"""

import numpy as np
from numpy.typing import NDArray

from hylord_dist.formats.compiled import Indices, Text, helper, i64, kernel, u64
from hylord_dist.formats.decimals import LANES, plain_numbers
from hylord_dist.formats.head import MISSING_WORDS
from hylord_dist.formats.simd import bytes_at_most, bytes_equal, count_ones, store_eight, word_at

PADDING = 128
SPACE, QUOTE = ord(" "), ord('"')

_ONE, _EIGHT = u64(1), u64(8)
_LOW_HALF = u64(0xFFFFFFFF)
_HASH = u64(0x9E3779B97F4A7C15)
# The places of the set bits of each byte, one to a byte.
_PLACES = np.array(
    [int.from_bytes(bytes(i for i in range(8) if bits >> i & 1), "little") for bits in range(256)],
    np.uint64,
)
_POWERS = np.array([float(10**power) for power in range(301)])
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
            gaps = bytes_at_most(text, at, SPACE) & ~(quotes | bytes_equal(text, at, 0)) | ends
            inside &= ~gaps
        else:
            gaps = bytes_equal(text, at, separator) & ~quotes | ends
        firsts = (gaps << _ONE | carried) & inside
        carried = gaps >> u64(63)
        # Writing a fixed number of entries, some of them junk, beats a branch on each.
        place = count + _ONE
        count += count_ones(ends)
        while True:
            for step in range(3):
                lines[place + u64(step)] = fields + count_ones(firsts & (ends ^ (ends - _ONE)))
                ends &= ends - _ONE
            place += u64(3)
            if not ends:
                break
        for step in range(0, 64, 8):
            bits = firsts >> u64(step) & u64(255)
            store_eight(starts, fields, _PLACES[bits], at + step)
            fields += count_ones(bits)
    starts[fields] = size
    return i64(count)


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
    """Skip blank lines and comments. Returns rows, comments and the first ragged line or -1."""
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
        elif fewest <= i64(last - first) <= most:
            rows[u64(count)] = first
            count += 1
        else:
            return count, comments, line
    return count, comments, -1


@helper
def _leading(text: Text, at: int, length: int) -> int:
    """One to eight bytes, moved to the top of a word."""
    return word_at(text, at) << (u64(64) - _EIGHT * min(length, _EIGHT) & u64(63))


@helper
def _same(text: Text, starts: Indices, one: int, other: int) -> bool:
    length = u64(starts[one + _ONE]) - u64(starts[one])
    differs = (u64(starts[other + _ONE]) - u64(starts[other])) ^ length
    done = u64(0)
    while done < length and not differs:
        differs = _leading(text, starts[one] + done, length - done)
        differs ^= _leading(text, starts[other] + done, length - done)
        done += _EIGHT
    return not differs


@kernel
def find_words(
    text: Text,
    starts: Indices,
    rows: Indices,
    column: int,
    table: Indices,
    codes: NDArray[np.uint64],
    examples: Indices,
    words: Indices,
) -> int:
    """Number the distinct texts of a column, and return how many there are.

    `table` is a zeroed hash table: a power of two long, with room to spare for every row. Word
    i has its code and its first field at place i + 1 of `codes` and `examples`.
    """
    count, mask = u64(0), u64(len(table) - 1)
    codes[0] = previous = word = u64(0)
    for row in range(len(rows)):
        field = u64(rows[row] + column)
        at = u64(starts[field])
        length = u64(starts[field + _ONE]) - at
        # A short text is its own code, which holds its length. A long one has a hash.
        code = _leading(text, at, length) | length
        if length < _EIGHT and code == previous:
            words[row] = word
            continue
        if length >= _EIGHT:
            for step in range(_EIGHT, length, _EIGHT):
                code = (code ^ code >> u64(32)) * _HASH + _leading(text, at + step, length - step)
            code = (code ^ code >> u64(32)) << _EIGHT | _EIGHT
        slot = (code ^ code >> u64(32)) * _HASH >> u64(40) & mask
        while codes[table[slot]] != code or (
            length >= _EIGHT and not _same(text, starts, field, u64(examples[table[slot]]))
        ):
            if table[slot]:
                slot = slot + _ONE & mask
            else:
                count += _ONE
                table[slot], codes[count], examples[count] = count, code, field
        previous, word = code, table[slot] - _ONE
        words[row] = word
    return i64(count)


@helper
def _trimmed(text: Text, bound: int) -> int:
    """The bounds of a field without the blanks and quotes around it."""
    at, end = bound & _LOW_HALF, (bound >> u64(32)) - _ONE
    while at < end and (0 < text[at] <= SPACE or text[at] == QUOTE):
        at += _ONE
    while at < end and (0 < text[end - _ONE] <= SPACE or text[end - _ONE] == QUOTE):
        end -= _ONE
    return (end + _ONE) << u64(32) | at


@helper
def _any_number(text: Text, at: int, end: int, point: int) -> float:
    """A number in any spelling, NaN for a missing one and infinity for anything else."""
    first = at
    negative = at < end and text[at] == 45  # "-"
    at += u64(negative or (at < end and text[at] == 43))  # "+"
    mantissa = exponent = digits = points = 0
    while at < end:
        digit = i64(text[at]) - 48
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
            power = min(power * 10 + i64(text[at]) - 48, 10**7)
            at += _ONE
        exponent += sign * power
    if digits and at == end:
        factor = _POWERS[u64(min(abs(exponent), 300))]
        size = mantissa / factor if exponent < 0 else mantissa * factor
        return np.inf if size > 3e38 else -size if negative else size
    word = 0
    for index in range(first, min(end, first + u64(5))):
        word = word << 8 | i64(text[index]) | 32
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
    bounds: NDArray[np.uint64],
    numbers: NDArray[np.float64],
) -> int:
    """Fill `numbers` (column, row). Returns the place of the first text that is no number, or -1.

    Rows are taken `len(bounds)` at a time, so that their text stays in the cache from column to
    column. That length and the width of `numbers` are multiples of `LANES`.
    """
    for first in range(0, len(rows), len(bounds)):
        batch, bad = rows[first : first + len(bounds)], len(text)
        for index in range(len(columns)):
            fields, done = starts[columns[index] :], numbers[index, first:]
            for row in range(len(batch)):
                bounds[row] = word_at(fields, batch[row])
            for row in range(len(batch), min(len(bounds), numbers.shape[1] - first)):
                bounds[u64(row)] = bounds[0]
            for lanes in range(0, len(batch), LANES):
                for attempt in range(2):
                    others = plain_numbers(text, bounds, lanes, point, done)
                    if attempt or not others:
                        break
                    for lane in range(lanes, lanes + LANES):
                        bounds[u64(lane)] = _trimmed(text, bounds[u64(lane)])
                while others:
                    place = u64(lanes) + count_ones((others - _ONE) & ~others)
                    others &= others - _ONE
                    at, end = bounds[place] & _LOW_HALF, (bounds[place] >> u64(32)) - _ONE
                    done[place] = _any_number(text, at, end, point)
                    if done[place] == np.inf:
                        bad = min(bad, i64(at))
        if bad < len(text):
            return bad
    return -1
