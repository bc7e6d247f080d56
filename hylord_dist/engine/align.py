"""Plans the blocks in which a cohort meets a reference, from their labels alone."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed

from hylord_dist.engine.arrays import ArrayTable
from hylord_dist.engine.matching import check_overlap, match_features
from hylord_dist.engine.tiles import Block, FeatureBlock, GenomicBlock, Rules
from hylord_dist.errors import InputError
from hylord_dist.kernels import keys as k
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.overlap import Overlap, measure_overlap
from hylord_dist.kernels.pairing import Rows, total_keys
from hylord_dist.kernels.sites import MERGED, SITES_PER_CHUNK
from hylord_dist.store.table import RowSource, Table

log = logging.getLogger(__name__)

ONLY_MARKS = {"5mC": k.METHYL, "5hmC": k.HYDROXY}
SIGNALS = ("both", *ONLY_MARKS, "sum")


@dataclass(frozen=True, eq=False)
class Alignment:
    bulk: Table
    reference: Table
    rules: Rules
    blocks: Sequence[Block]
    # The rows of the reference, or of the CpG list if there is one.
    site_count: int
    contigs: tuple[str, ...] | None

    @property
    def samples(self) -> tuple[str, ...]:
        return self.bulk.columns

    @property
    def cell_types(self) -> tuple[str, ...]:
        return self.reference.columns

    @property
    def genomic(self) -> bool:
        return self.contigs is not None

    @property
    def bulk_has_depth(self) -> bool:
        return self.bulk.has_depth

    @property
    def reference_has_depth(self) -> bool:
        return self.reference.has_depth

    def blocks_holding(self, first_row: int, last_row: int) -> list[Block]:
        """The blocks whose tiles may have `rows` from `first_row` to `last_row`."""
        return [b for b in self.blocks if b.numbered[0] <= last_row and first_row <= b.numbered[1]]

    def task_inputs(self, block: Block, samples: slice) -> tuple[Delayed, ...]:
        """The arguments of `block.load`. Each is in the graph once, however many tasks use it."""
        bulk, reference = self.bulk, self.reference
        if block not in self._reference_windows:
            every_type = slice(0, len(self.cell_types))
            window = self._window(reference, block.reference_rows, every_type)
            self._reference_windows[block] = window
        return (
            self._shared(block),
            self._window(bulk, block.bulk_rows, samples),
            self._reference_windows[block],
            self._shared(self.rules),
        )

    def _window(self, table: Table, rows: slice, columns: slice) -> Delayed:
        return table.window(rows, columns) if isinstance(table, ArrayTable) else self._shared(table)

    def _shared(self, thing: object) -> Delayed:
        if thing not in self._literals:
            self._literals[thing] = dask.delayed(thing, traverse=False)
        return self._literals[thing]

    @cached_property
    def _literals(self) -> dict[object, Delayed]:
        return {}

    @cached_property
    def _reference_windows(self) -> dict[Block, Delayed]:
        return {}


def align(
    bulk: Table,
    reference: Table | None = None,
    *,
    cpg_list: RowSource | None = None,
    signal: str = "both",
    min_depth: int = 0,
    max_depth: int | None = None,
) -> Alignment:
    """Match the tables by key or by name. Both depth bounds are exclusive.

    `cpg_list` holds sites for genomic tables and names for others. Without a reference, the
    cohort's own sites stand in for one that has no cell types.
    """
    reference = bulk.select([]) if reference is None else reference
    if bulk.sites.genomic != reference.sites.genomic:
        check_overlap(bulk, reference, matched=0)
    totals = signal == "sum" or k.TOTAL in bulk.sites.marks + reference.sites.marks
    for table in (bulk, reference) if signal in ONLY_MARKS else ():
        if ONLY_MARKS[signal] not in table.sites.marks:
            held = (
                "5mC and 5hmC only as their sum" if k.TOTAL in table.sites.marks else "no such rows"
            )
            raise InputError(f"{signal} alone was asked for, but {table.name} holds {held}.")

    lists = [t.contigs or () for t in (reference, bulk, cpg_list) if t]
    contigs = k.ordered_contigs(*lists)
    rules = Rules(
        k.contig_numbers(lists[1], contigs),
        k.contig_numbers(lists[0], contigs),
        totals,
        ONLY_MARKS.get(signal),
        min_depth,
        max_depth,
    )
    blocks: list[Any]
    if not bulk.sites.genomic:
        blocks, site_count = _feature_blocks(bulk, reference, cpg_list)
        return Alignment(bulk, reference, rules, blocks, site_count, None)

    listed = _listed_keys(cpg_list, contigs, totals) if cpg_list else None
    spans = pairwise(_cuts(bulk, reference, rules).tolist())
    blocks = [GenomicBlock(low, high, bulk, reference, rules, listed) for low, high in spans]
    blocks = [block for block in blocks if not block.empty]
    if listed is not None or bulk.sites.digest != reference.sites.digest:
        _survey(blocks, bulk, reference, rules, cpg_list)
    site_count = reference.sites.count if listed is None else len(listed)
    return Alignment(bulk, reference, rules, blocks, site_count, contigs)


def _cuts(bulk: Table, reference: Table, rules: Rules) -> Keys:
    """Cut where the cohort's chunks begin, so that each is read once, and where a block is long."""
    cuts = k.renumber(bulk.cuts(), rules.bulk_numbers)
    others = k.renumber(reference.cuts(), rules.reference_numbers)
    block = np.searchsorted(cuts, others, side="right")
    place_in_block = np.arange(len(others)) - np.searchsorted(block, block)
    stride = max(1, SITES_PER_CHUNK // reference.sites.chunk)
    cuts = np.concatenate([cuts, others[(place_in_block > 0) & (place_in_block % stride == 0)]])
    if rules.totals or bulk.sites.strands != MERGED:
        cuts &= k.POSITION_BITS
    return np.concatenate([[0], np.unique(cuts[1:]), [k.LAST_KEY]])


def _listed_keys(cpg_list: RowSource, contigs: tuple[str, ...], totals: bool) -> Keys:
    if cpg_list.contigs is None:
        raise InputError(
            f"{cpg_list.name} has {cpg_list.describe_rows()}, where BED rows are needed."
        )
    keys, _ = cpg_list.between(0, k.LAST_KEY, slice(0))
    keys = k.renumber(keys & ~k.STRAND_BITS, k.contig_numbers(cpg_list.contigs, contigs))
    if totals:
        return np.unique(keys & k.POSITION_BITS | k.TOTAL)
    whole = keys[k.mark_of(keys) == k.TOTAL] & k.POSITION_BITS
    parts = [keys[k.mark_of(keys) != k.TOTAL], whole | k.HYDROXY, whole | k.METHYL]
    return np.unique(np.concatenate(parts))


def _survey(
    blocks: list[GenomicBlock],
    bulk: Table,
    reference: Table,
    rules: Rules,
    cpg_list: RowSource | None,
) -> None:
    """Count the shared sites, and refuse an overlap that points to wrong coordinates."""
    overlap, matched = Overlap(), 0
    for block in blocks:
        _, bulk_keys = block.bulk_keys(bulk, rules)
        _, keys = block.reference_keys(reference, rules)
        overlap += measure_overlap(bulk_keys, keys)
        *_, pairs = block.match(bulk_keys, total_keys(keys) if rules.totals else keys, rules)
        matched += len(pairs.source)
    if cpg_list and not matched and not overlap.fault():
        raise InputError(
            f"No site of {cpg_list.name} is in both the samples and the reference. The list has "
            f"{cpg_list.describe_rows()}; {reference.name} has {reference.describe_rows()}."
        )
    check_overlap(bulk, reference, matched, overlap)
    _report(bulk, matched, cpg_list)


def _feature_blocks(
    bulk: Table, reference: Table, cpg_list: RowSource | None
) -> tuple[list[FeatureBlock], int]:
    rows = np.arange(reference.sites.count)
    if cpg_list is not None:
        rows = _listed_features(cpg_list, reference)
        if not len(rows):
            raise InputError(
                f"{cpg_list.name} lists no feature of {reference.name}. It has "
                f"{cpg_list.describe_rows()}; the reference has {reference.describe_rows()}."
            )
    numbers, bulk_rows = np.arange(len(rows)), rows
    if bulk.sites.digest != reference.sites.digest:
        numbers, bulk_rows, _ = match_features(reference.features()[rows], bulk.features())
        check_overlap(bulk, reference, len(numbers))
        _report(bulk, len(numbers), cpg_list)
    chunks = bulk_rows // bulk.sites.chunk
    order = np.argsort(chunks, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(chunks[order])) + 1)
    return [FeatureBlock(bulk_rows[m], rows[numbers[m]], numbers[m]) for m in members], len(rows)


def _listed_features(cpg_list: RowSource, reference: Table) -> Rows:
    if cpg_list.contigs is not None:
        return np.empty(0, np.int64)
    return np.unique(match_features(cpg_list.features(), reference.features()).target)


def _report(bulk: Table, matched: int, cpg_list: RowSource | None) -> None:
    log.info(
        f"{bulk.name}: {bulk.row_count:,} sites, {matched:,} matched, "
        f"{bulk.row_count - matched:,} set aside as not in the reference"
        + ("" if cpg_list is None else " or the list")
    )
