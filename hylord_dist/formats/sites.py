"""The sites of a block of rows, as keys."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hylord_dist.formats import words
from hylord_dist.formats.blocks import Block
from hylord_dist.formats.compiled import Indices, i64, kernel
from hylord_dist.formats.layouts import Layout
from hylord_dist.kernels.keys import (
    CONTIG_SHIFT,
    MAX_POSITION,
    POSITION_SHIFT,
    STRAND_SHIFT,
    TOTAL,
    UNLABELLED,
    Keys,
)

MAX_CONTIG_NAME = 255

# Every key of a row that is set aside is negative, whatever other bits it gets.
_ASIDE = -(1 << 63)


@dataclass(frozen=True)
class Sites:
    """A key for every row of a block. Those of rows that were set aside are negative."""

    keys: Keys
    contigs: list[str]


@kernel
def _add_meanings(numbered: Indices, meanings: Keys, keys: Keys) -> int:
    """Returns how many more rows are now set aside."""
    aside = 0
    for row in range(len(keys)):
        meaning = meanings[numbered[row]]
        aside += (meaning & ~keys[row]) < 0
        keys[row] |= meaning
    return aside


@kernel
def _place(
    numbers: NDArray[np.float64],
    has_end: bool,
    base: int,
    least: int,
    most: int,
    mark: int,
    narrow: int,
    keys: Keys,
) -> int:
    """Start each key from the row's first numbers. Returns 2 × row + column if bad, or -1."""
    for row in range(len(keys)):
        start = numbers[0, row]
        if not base <= start < MAX_POSITION or start != i64(start):
            return 2 * row
        span = numbers[1, row] - start if has_end else least
        if not least <= span <= most:
            return 2 * row + 1
        keys[row] = (i64(start) - base) << POSITION_SHIFT | mark | (narrow if span < 2 else 0)
    return -1


def place_columns(layout: Layout) -> list[int]:
    return [layout.start] if layout.end is None else [layout.start, layout.end]


def read_sites(block: Block, layout: Layout, numbers: NDArray[np.float64]) -> Sites:
    """`numbers` opens with the layout's `place_columns`."""
    keys = block.array("keys", len(block.rows), np.int64)
    mark = TOTAL if layout.code is None else 0
    narrow = UNLABELLED << STRAND_SHIFT if layout.unlabelled else 0
    bad = _place(numbers, layout.end is not None, layout.base, *layout.span, mark, narrow, keys)
    if bad >= 0:
        row, is_end = divmod(bad, 2)
        problem = (
            f"is not the end of a site in the {layout.name} layout. Mend the row, or name the "
            "right layout with --layout."
            if is_end
            else f"is not a position: the {layout.name} layout has whole numbers from "
            f"{layout.base} to {MAX_POSITION - 1:,}. Mend the row, or name the right layout with "
            "--layout."
        )
        raise block.fault(block.rows[row] + place_columns(layout)[is_end], problem)

    contigs: dict[str, int] = {}

    def contig_meaning(name: str) -> int:
        if not (0 < len(name) <= MAX_CONTIG_NAME and name.isprintable()) or name == "NA":
            raise ValueError("is not the name of a chromosome. Mend or remove the row.")
        return contigs.setdefault(name, len(contigs)) << CONTIG_SHIFT

    _add_column(block, layout.contig, contig_meaning, keys)
    for column, meaning in (
        (layout.context, words.context_meaning),
        (layout.strand, words.strand_meaning),
        (layout.code, words.code_meaning),
    ):
        if column is not None:
            _add_column(block, column, meaning, keys)
    return Sites(keys, list(contigs))


def _add_column(block: Block, column: int, meaning: Callable[[str], int | str], keys: Keys) -> None:
    numbered = block.array("words", len(keys), np.uint32)
    examples = block.words(column, numbered)
    meanings = []
    for example, word in zip(examples, block.cells(examples), strict=True):
        try:
            meanings.append(meaning(word))
        except ValueError as error:
            raise block.fault(example, str(error)) from None
    bits = [0 if isinstance(each, str) else each for each in meanings]
    if any(bits):
        _add_meanings(numbered, np.array(bits, np.int64), keys)
    for reason in sorted({each for each in meanings if isinstance(each, str)}):
        flags = np.array([_ASIDE * (each == reason) for each in meanings], np.int64)
        block.set_aside[reason] += _add_meanings(numbered, flags, keys)
