"""One block of sites as a worker sees it: the reference, and the samples on the same rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels import keys as k
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.pairing import Pairs, Rows, as_run, pair_sites, pool, total_keys
from hylord_dist.kernels.sites import APART, MERGED
from hylord_dist.kernels.values import Values
from hylord_dist.store.table import Table


@dataclass(frozen=True, eq=False)
class Rules:
    """How the rows of the two tables meet. Contigs are renumbered to one shared list."""

    bulk_numbers: Keys
    reference_numbers: Keys
    totals: bool
    only_mark: int | None
    min_depth: int
    max_depth: int | None


@dataclass(frozen=True, eq=False)
class Tile:
    reference: Values
    marks: NDArray[np.int8]
    # Ascending row numbers in the reference, or in the CpG list if there is one.
    rows: Rows
    # Keys on the alignment's contigs; for named features, row numbers in the reference.
    keys: Keys
    samples: slice
    _table: Table
    _table_rows: slice | Rows
    _pairs: Pairs | None
    _rules: Rules

    def bulk(self, samples: slice) -> Values:
        """Some of `self.samples`, numbered as in the alignment, on the reference's rows."""
        values = self._table.read(self._table_rows, samples)
        if self._pairs is not None:
            values = pool([(values, self._pairs)], len(self.rows))
        low, high = self._rules.min_depth, self._rules.max_depth
        if values.depth is None or (not low and high is None):
            return values
        # Counts are read into new arrays. A sample at a time stays in the processor's cache.
        for signal, depth in zip(values.signal, values.depth, strict=True):
            kept = depth > low if high is None else (depth > low) & (depth < high)
            signal *= kept
            depth *= kept
        return values


class Block:
    """Rows of the two tables that a task may need."""

    bulk_rows: slice
    reference_rows: slice
    # The least and the greatest of the numbers that `Tile.rows` may hold.
    numbered: tuple[int, int]

    def load(self, bulk: Table, reference: Table, rules: Rules, samples: slice) -> Tile:
        raise NotImplementedError


class FeatureBlock(Block):
    """Named features, matched beforehand."""

    def __init__(self, bulk: Rows, reference: Rows, numbers: Rows) -> None:
        self.bulk, self.reference, self.numbers = map(as_run, (bulk, reference, numbers))
        self.bulk_rows = slice(int(bulk.min()), int(bulk.max()) + 1)
        self.reference_rows = slice(int(reference[0]), int(reference[-1]) + 1)
        self.numbered = int(numbers[0]), int(numbers[-1])

    def load(self, bulk: Table, reference: Table, rules: Rules, samples: slice) -> Tile:
        rows = np.r_[self.numbers]
        marks = np.full(len(rows), k.TOTAL, np.int8)
        values = reference.read(self.reference)
        keys = np.r_[self.reference]
        return Tile(values, marks, rows, keys, samples, bulk, self.bulk, None, rules)


class GenomicBlock(Block):
    """The reference sites with keys in [low, high), or those of them that are `listed`."""

    def __init__(
        self,
        low: int,
        high: int,
        bulk: Table,
        reference: Table,
        rules: Rules,
        cpg_list: Keys | None,
    ) -> None:
        self.low, self.high = low, high
        self.merge_strands = bulk.sites.strands != MERGED and reference.sites.strands != APART
        # A reverse row lies one base after its site, and where it goes depends on its neighbours.
        reach = k.ONE_BASE * self.merge_strands
        self.bulk_span = k.span_before_renumbering(low, high + reach, rules.bulk_numbers)
        self.reference_span = k.span_before_renumbering(low, high + reach, rules.reference_numbers)
        self.bulk_rows = bulk.sites.rows_around(*self.bulk_span)
        self.reference_rows = reference.sites.rows_around(*self.reference_span)
        self.listed = None
        self.numbered = self.reference_rows.start, self.reference_rows.stop - 1
        if cpg_list is not None:
            first, stop = np.searchsorted(cpg_list, [low, high]).tolist()
            self.listed = cpg_list[first:stop]
            self.numbered = first, stop - 1

    @property
    def empty(self) -> bool:
        return self.bulk_rows.start == self.bulk_rows.stop or self.numbered[0] > self.numbered[1]

    def bulk_keys(self, bulk: Table, rules: Rules) -> tuple[slice, Keys]:
        rows, keys = bulk.locate(*self.bulk_span)
        return rows, bulk.with_strands(k.renumber(keys, rules.bulk_numbers))

    def reference_keys(self, reference: Table, rules: Rules) -> tuple[slice, Keys]:
        rows, keys = reference.locate(*self.reference_span)
        return rows, k.renumber(keys, rules.reference_numbers)

    def match(self, bulk_keys: Keys, keys: Keys, rules: Rules) -> tuple[Rows, Rows | None, Pairs]:
        """The wanted rows of `keys`, their numbers in the CpG list, and the pairs onto them."""
        wanted = keys < self.high
        if rules.only_mark is not None:
            wanted &= k.mark_of(keys) == rules.only_mark
        places = None
        if self.listed is not None:
            places = np.searchsorted(self.listed, keys).clip(max=len(self.listed) - 1)
            wanted &= self.listed[places] == keys
            places = places[wanted] + self.numbered[0]
        pairs = pair_sites(bulk_keys, keys, merge_strands=self.merge_strands, totals=rules.totals)
        if not wanted.all():
            pairs = pairs.where(wanted[pairs.target])
            pairs = pairs._replace(target=(wanted.cumsum() - 1)[pairs.target])
        return np.flatnonzero(wanted), places, pairs

    def load(self, bulk: Table, reference: Table, rules: Rules, samples: slice) -> Tile:
        span, stored_keys = self.reference_keys(reference, rules)
        summed = rules.totals and reference.sites.marks != (k.TOTAL,)
        keys = total_keys(stored_keys) if summed else stored_keys
        bulk_span, bulk_keys = self.bulk_keys(bulk, rules)
        wanted, places, pairs = self.match(bulk_keys, keys, rules)
        if self.merge_strands or rules.totals or len(pairs.target) < len(wanted):
            # Sites that no sample can cover are left out, as a sparse cohort has few of them.
            used = np.zeros(len(wanted), bool)
            used[pairs.target] = True
            pairs = pairs._replace(target=(used.cumsum() - 1)[pairs.target])
            wanted, places = wanted[used], None if places is None else places[used]
        keys = keys[wanted]

        if summed:
            parts = pair_sites(stored_keys, keys, merge_strands=False, totals=True)
            values = pool([(reference.read(span), parts)], len(keys))
            rows = span.start + parts.source[parts.brings_depth]
        else:
            rows = span.start + wanted
            values = reference.read(as_run(rows))
        return Tile(
            values,
            k.mark_of(keys),
            rows if places is None else places,
            keys,
            samples,
            bulk,
            as_run(bulk_span.start + pairs.source),
            None
            if pairs.one_each(len(keys))
            else pairs._replace(source=np.arange(len(pairs.source))),
            rules,
        )
