"""Which rows of one table add up to each row of another: strands, marks and regions."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels import keys as k
from hylord_dist.kernels.compiled import compiled
from hylord_dist.kernels.keys import (
    FORWARD,
    ONE_BASE,
    POSITION_BITS,
    REVERSE,
    STRAND_BITS,
    STRAND_SHIFT,
    Keys,
)
from hylord_dist.kernels.values import Values

Rows = NDArray[np.int64]

# A row's site lies at most this far before the last one matched: two bases of three marks.
SITES_NEARBY = 6


class Pairs(NamedTuple):
    """Row `source[i]` adds to row `target[i]`.

    The 5hmC and 5mC rows of a cytosine share their reads, so in a total only one brings its depth.
    """

    source: Rows
    target: Rows
    brings_depth: NDArray[np.bool_]

    @classmethod
    def of(cls, source: Rows, target: Rows) -> "Pairs":
        return cls(source, target, np.ones(len(source), bool))

    def one_each(self, size: int) -> bool:
        """Whether each of `size` target rows gets exactly one row, in order."""
        return len(self.target) == size and _ascending(self.target)

    def where(self, kept: NDArray[np.bool_]) -> "Pairs":
        if kept.all():
            return self
        return Pairs(self.source[kept], self.target[kept], self.brings_depth[kept])

    def onto(self, first: int, stop: int) -> "Pairs":
        """The pairs of some target rows, which are numbered anew from zero."""
        kept = self.where((self.target >= first) & (self.target < stop))
        return kept._replace(target=kept.target - first) if first else kept


@compiled
def _match(source: Keys, target: Keys, merge_strands: bool, rows: Rows, partners: Rows) -> int:
    count = start = following = 0
    for row in range(len(source)):
        key = source[row]
        if following < len(target) and target[following] == key:
            rows[count], partners[count] = row, following
            count, following = count + 1, following + 1
            continue
        start = max(start, following - SITES_NEARBY)
        strand = (key & STRAND_BITS) >> STRAND_SHIFT
        position = key & POSITION_BITS
        wanted = key & ~STRAND_BITS
        while start < len(target) and target[start] < position - ONE_BASE:
            start += 1
        if merge_strands and strand != FORWARD and start < len(target) and target[start] < position:
            here = start
            while here < len(target) and target[here] < position:
                here += 1
            if strand == REVERSE or here == len(target) or target[here] >= position + ONE_BASE:
                wanted -= ONE_BASE
        found = start
        while found < len(target) and target[found] < wanted:
            found += 1
        if found < len(target) and target[found] == wanted:
            rows[count], partners[count] = row, found
            count, following = count + 1, found + 1
    return count


def _parts_of_totals(keys: Keys) -> tuple[Rows, NDArray[np.bool_]]:
    """The rows that make up each cytosine's total, and which of them bring the depth."""
    marks = k.mark_of(keys)
    ends_cytosine = np.append(np.diff(keys >> STRAND_SHIFT) != 0, True)[: len(keys)]
    brings_depth = ends_cytosine & (marks != k.HYDROXY)
    precedes_methyl = np.append((brings_depth & (marks == k.METHYL))[1:], False)[: len(keys)]
    rows = np.flatnonzero(brings_depth | (precedes_methyl & ~ends_cytosine))
    return rows, brings_depth[rows]


def total_keys(keys: Keys) -> Keys:
    """One key with the mark TOTAL for each cytosine that has a total."""
    rows, brings_depth = _parts_of_totals(keys)
    return keys[rows[brings_depth]] & ~k.MARK_BITS | k.TOTAL


def pair_sites(source: Keys, target: Keys, *, merge_strands: bool, totals: bool) -> Pairs:
    """Pair sorted, distinct keys. With `totals`, the target's marks are all TOTAL.

    With `merge_strands`, a reverse row joins the site one base before it. An unlabelled row does
    so only if there is no site at its own position.
    """
    if totals:
        parts, brings_depth = _parts_of_totals(source)
        source = source[parts] & ~k.MARK_BITS | k.TOTAL
    rows, partners = np.empty((2, len(source)), np.int64)
    count = _match(source, target, merge_strands, rows, partners)
    rows, partners = rows[:count], partners[:count]
    return Pairs(parts[rows], partners, brings_depth[rows]) if totals else Pairs.of(rows, partners)


def pair_intervals(source: Keys, starts: Keys, stops: Keys) -> Pairs:
    """Pair the totals of sorted, distinct keys with each interval [start, stop) that holds them."""
    parts, brings_depth = _parts_of_totals(source)
    positions = k.on_forward_strand(source[parts])
    order = np.argsort(positions, kind="stable")
    first, stop = np.searchsorted(positions[order], [starts, stops])
    lengths = stop - first
    target = np.repeat(np.arange(len(starts)), lengths)
    members = order[np.arange(len(target)) + (stop - lengths.cumsum())[target]]
    return Pairs(parts[members], target, brings_depth[members])


@compiled
def _add(values: NDArray, source: Rows, target: Rows, sums: NDArray) -> None:
    for column in range(len(values)):
        for pair in range(len(source)):
            sums[column, target[pair]] += values[column, source[pair]]


def pool(parts: Iterable[tuple[Values, Pairs]], size: int) -> Values:
    """Add paired rows up: counts are summed, and levels without depths are averaged."""
    parts = iter(parts)
    (values, pairs), second = next(parts), next(parts, None)
    if second is None and pairs.one_each(size):
        return values.at(as_run(pairs.source))
    counted = values.depth is not None
    sums: list[NDArray] = []
    for part, paired in chain([(values, pairs)], [second] if second else [], parts):
        arrays = part.arrays()
        if not counted:
            covered = part.covered()
            arrays = [np.where(covered, array, np.float32(0)) for array in arrays]
            arrays.insert(1, covered.astype(np.float32))
        sums = sums or [np.zeros((len(array), size), array.dtype) for array in arrays]
        for place, (array, total) in enumerate(zip(arrays, sums, strict=True)):
            source, target, _ = paired.where(paired.brings_depth) if place == 1 else paired
            _add(np.ascontiguousarray(array), source, target, total)
    signal, weight, *spread = sums
    if counted:
        return Values(np.minimum(signal, weight, out=signal, casting="unsafe"), weight, *spread)
    weight[weight == 0] = np.nan
    return Values(signal / weight, None, *(array / weight for array in spread))


def _ascending(rows: Rows) -> bool:
    return bool((rows[1:] > rows[:-1]).all())


def as_run(rows: Rows) -> slice | Rows:
    """Consecutive rows as a slice, which is read without a copy."""
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1 and _ascending(rows):
        return slice(int(rows[0]), int(rows[-1]) + 1)
    return rows
