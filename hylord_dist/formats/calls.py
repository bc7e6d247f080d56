"""One sample's per-site calls, in any caller's layout."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hylord_dist.formats.blocks import Block, scan
from hylord_dist.formats.compiled import Indices, helper, i64, kernel, u64
from hylord_dist.formats.groups import split_groups
from hylord_dist.formats.head import Body
from hylord_dist.formats.layouts import Layout
from hylord_dist.formats.sites import place_columns, read_sites
from hylord_dist.formats.source import Piece, Reading
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.values import Values

NO_COVERAGE = "no coverage"
MAX_DEPTH = 2**31 - 1

_LEVEL, _MODIFIED, _OTHER, _ANOTHER, _DEPTH, _USABLE = range(6)
_FINE, _NOT_A_COUNT, _NOT_A_LEVEL, _TOO_MANY, _DISAGREES = range(5)
# Some callers truncate the level to a whole percentage.
_LEVEL_TOLERANCE = 0.0101


@helper
def _column(numbers: NDArray[np.float64], row: int, slot: int) -> float:
    """Zero where the layout has no such column."""
    return numbers[u64(slot), row] if slot >= 0 else 0.0


@kernel
def _gather(
    numbers: NDArray[np.float64],
    slots: tuple[int, int, int, int, int, int],
    full: float,
    keys: Keys,
    counts: Indices,
    depths: Indices,
) -> tuple[int, int, int, int]:
    """Check each row, and move the covered ones to the front.

    Returns the rows kept, the rows without coverage, a fault and its row.
    """
    kept, uncovered = u64(0), 0
    for index in range(len(keys)):
        row = u64(index)
        level = _column(numbers, row, slots[_LEVEL])
        modified = _column(numbers, row, slots[_MODIFIED])
        other = _column(numbers, row, slots[_OTHER])
        another = _column(numbers, row, slots[_ANOTHER])
        total = modified + other + another
        depth = numbers[u64(slots[_DEPTH]), row] if slots[_DEPTH] >= 0 else total
        # Zero only where every count is a whole number that is not negative. NaN is not zero.
        excess = abs(modified) - np.floor(modified) + abs(other) - np.floor(other)
        if excess + abs(another) - np.floor(another) + abs(depth) - np.floor(depth) != 0:
            if np.isnan(level):
                uncovered += keys[row] >= 0
                continue
            return 0, 0, _NOT_A_COUNT, index
        if level < 0 or level > full:
            return 0, 0, _NOT_A_LEVEL, index
        if total > depth or depth > MAX_DEPTH:
            return 0, 0, _TOO_MANY, index
        if slots[_USABLE] >= 0:
            usable = numbers[u64(slots[_USABLE]), row]
            if not 0 <= usable <= 1000:
                return 0, 0, _TOO_MANY, index
            # The share was rounded down.
            depth = np.ceil(depth * usable / 1000)
        if slots[_MODIFIED] < 0:
            modified = np.rint(level / full * depth) if level > 0 else 0.0
        elif slots[_LEVEL] >= 0 and (
            abs(level * depth - modified * full) > _LEVEL_TOLERANCE * full * depth
        ):
            return 0, 0, _DISAGREES, index
        key, covered = keys[row], depth > 0 and not np.isnan(level)
        keys[kept], counts[kept], depths[kept] = key, i64(modified), i64(depth)
        kept += u64(covered & (key >= 0))
        uncovered += (not covered) & (key >= 0)
    return i64(kept), uncovered, _FINE, 0


@dataclass(frozen=True)
class Calls:
    body: Body
    described: Layout
    separate_marks: bool

    genomic = True
    has_depth = True
    columns = (None,)

    @property
    def url(self) -> str:
        return self.body.url

    @property
    def layout(self) -> str:
        return self.described.name

    def read(self, receive: Callable[[Piece], None], threads: int = 1) -> Reading:
        fewest = self.described.width + 1 if self.described.loose else None
        found = scan(self.body, lambda block: receive(self._piece(block)), threads, fewest)
        return Reading(found.rows, dict(found.set_aside))

    def _piece(self, block: Block) -> Piece:
        layout = self.described
        other, another = (*layout.others, None, None)[:2]
        wanted = (layout.level, layout.modified, other, another, layout.depth, layout.usable)
        described = (*place_columns(layout), layout.group, *wanted)
        columns = [column for column in described if column is not None]
        slots = tuple(-1 if column is None else columns.index(column) for column in wanted)
        numbers = block.numbers(columns)
        sites = read_sites(block, layout, numbers)
        keys, rows = sites.keys, block.rows
        if layout.group is not None:
            sources, keys = split_groups(block, layout, numbers, keys)
            for slot in (slots[_MODIFIED], slots[_DEPTH]):
                numbers[slot] /= numbers[columns.index(layout.group)]
            numbers, rows = numbers.take(sources, axis=1), rows.take(sources)
        size = len(keys)
        counts = block.array("counts", size, np.uint32)
        depths = block.array("depths", size, np.uint32)
        kept, uncovered, fault, row = _gather(numbers, slots, layout.full, keys, counts, depths)
        if fault:
            column, problem = self._explain(fault, dict(zip(columns, numbers[:, row], strict=True)))
            raise block.fault(rows[row] + column, problem)
        block.set_aside[NO_COVERAGE] += uncovered
        values = Values(counts[None, :kept], depths[None, :kept])
        return Piece(block.order, values, keys[:kept], sites.contigs)

    def _explain(self, fault: int, row: dict[int, float]) -> tuple[int, str]:
        layout = self.described
        remedy = (
            f"Call the site again, or name the layout with --layout if it is not {layout.name}."
        )
        parts = [column for column in (layout.modified, *layout.others) if column is not None]
        totals = [column for column in (layout.depth, layout.usable) if column is not None]
        if fault == _NOT_A_COUNT:
            for column in parts + totals:
                if not (0 <= row[column] <= MAX_DEPTH and row[column].is_integer()):
                    return column, f"is not a count of reads. {remedy}"
        calls = " + ".join(f"{row[column]:.0f}" for column in parts)
        if fault == _TOO_MANY:
            beside = f" beside {calls} calls" if parts else ""
            return (parts + totals)[-1], f"is an impossible count{beside}. {remedy}"
        assert layout.level is not None
        if fault == _NOT_A_LEVEL:
            return layout.level, f"is not a level between 0 and {layout.full:g}. {remedy}"
        depth = row[layout.depth] if layout.depth else sum(row[column] for column in parts)
        counted = f"{row[parts[0]]:.0f} modified calls of {depth:.0f}"
        return layout.level, f"disagrees with the row's {counted}. {remedy}"
