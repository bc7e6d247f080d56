"""nanopolish calls close CpGs together. Each CpG of such a group gets the group's reads."""

import numpy as np
from numpy.typing import NDArray

from hylord_dist.formats.blocks import Block
from hylord_dist.formats.compiled import Indices, Text, i64, kernel
from hylord_dist.formats.layouts import Layout
from hylord_dist.kernels.keys import ONE_BASE, Keys

# The bases that a group's sequence shows before its first C.
_FLANK = 5
_C, _G = b"CG"
_START, _END, _GROUP = range(3)


@kernel
def _spread(
    text: Text,
    starts: Indices,
    rows: Indices,
    sequence: int,
    numbers: NDArray[np.float64],
    keys: Keys,
    sources: Indices,
    spread: Keys,
) -> tuple[int, int]:
    """Returns the number of CpGs, and the first row whose sequence does not show its own, or -1."""
    count = 0
    for row in range(len(rows)):
        span, before = i64(numbers[_END, row] - numbers[_START, row]), count
        sources[count], spread[count] = row, keys[row]
        count += 1
        if span:
            at, end = starts[rows[row] + sequence] + _FLANK, starts[rows[row] + sequence + 1]
            at += text[at - _FLANK] == 34  # A quote.
            if at + span + 2 >= end or text[at + span] != _C or text[at + span + 1] != _G:
                return count, row
            for step in range(2, span + 1):
                sources[count], spread[count] = row, keys[row] + step * ONE_BASE
                count += (text[at + step] == _C) & (text[at + step + 1] == _G)
        if count - before != numbers[_GROUP, row]:
            return count, row
    return count, -1


def split_groups(
    block: Block, layout: Layout, numbers: NDArray[np.float64], keys: Keys
) -> tuple[Indices, Keys]:
    """The row and the key of every CpG. `numbers` opens with the start, the end and the group."""
    assert layout.sequence is not None
    sources = block.array("sources", block.size // 2, np.uint32)
    spread = block.array("spread", block.size // 2, np.int64)
    count, bad = _spread(
        block.text, block.starts, block.rows, layout.sequence, numbers, keys, sources, spread
    )
    if bad >= 0:
        raise block.fault(
            block.rows[bad] + layout.sequence,
            "does not show the CpGs that the row counts. Work out the frequencies again with "
            "groups split.",
        )
    return sources[:count], spread[:count]
