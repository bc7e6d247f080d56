"""Carries the rows of any source onto a fixed list of sites, one chunk at a time."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from hylord_dist.engine.matching import Manifest, check_overlap, locate_features, match_features
from hylord_dist.errors import InputError
from hylord_dist.kernels import keys as k
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.overlap import Overlap, measure_overlap
from hylord_dist.kernels.pairing import Pairs, as_run, pair_intervals, pair_sites, pool, total_keys
from hylord_dist.kernels.sites import APART, MERGED, UNKNOWN, Sites
from hylord_dist.kernels.values import Values
from hylord_dist.store.folder import Folder
from hylord_dist.store.staging import stage_features, stage_keys
from hylord_dist.store.table import RowSource, Table

# A chunk's rows are read in one go unless they span more of the source's windows than this.
WINDOWS_AT_ONCE = 2


class Projection:
    """One source on its way to `axis`. It counts rows while the first columns pass."""

    def __init__(self, source: RowSource, axis: Table, manifest: Manifest | None) -> None:
        self.source, self.axis = source, axis
        self.counts: Counter[str] = Counter()
        self.overlap = Overlap()
        self._lock = threading.Lock()
        if source.contigs is None:
            if axis.contigs is not None:
                check_overlap(source, axis, matched=0)
            self._named = match_features(source.features(), axis.features())
            self.counts["matched"] = len(self._named.source)
            return
        if axis.contigs is None:
            self._intervals = locate_features(axis, manifest)
        axis_contigs = self._intervals.contigs if axis.contigs is None else axis.contigs
        self._contigs = contigs = k.ordered_contigs(axis_contigs, source.contigs)
        self._axis_numbers = k.contig_numbers(axis_contigs, contigs)
        self._numbers = k.contig_numbers(source.contigs, contigs)
        self._cuts = k.renumber(source.cuts(), self._numbers) & k.POSITION_BITS

    def parts(self, chunk: int, columns: slice) -> Iterator[tuple[Values, Pairs]]:
        """What adds to one chunk of the axis."""
        rows = self.axis.sites.chunk_rows(chunk)
        if self.source.contigs is None:
            pairs = self._named.onto(rows.start, rows.stop)
            values = self.source.read(as_run(pairs.source), columns)
            yield values, pairs._replace(source=np.arange(len(pairs.source)))
        elif self.axis.contigs is None:
            yield from self._onto_intervals(rows, columns)
        else:
            yield from self._onto_sites(chunk, rows, columns)

    def check(self) -> None:
        check_overlap(self.source, self.axis, self.counts["matched"], self.overlap)

    def _onto_sites(
        self, chunk: int, rows: slice, columns: slice
    ) -> Iterator[tuple[Values, Pairs]]:
        sites = self.axis.sites
        # Where a reverse row goes depends on the sites next to it, which other chunks may hold.
        first, last = (sites.edges[chunk] & k.POSITION_BITS).tolist()
        around, target = self.axis.locate(first - k.ONE_BASE, last + 2 * k.ONE_BASE)
        target = k.renumber(target, self._axis_numbers)
        starts = k.renumber(sites.edges[chunk : chunk + 2, 0], self._axis_numbers) & k.POSITION_BITS
        low = int(starts[0]) if chunk else 0
        high = int(starts[1]) if len(starts) > 1 else k.LAST_KEY
        merge_strands, totals = sites.strands != APART, k.TOTAL in sites.marks
        for keys, values, repeats in self._windows(low, high + 2 * k.ONE_BASE, columns):
            pairs = pair_sites(keys, target, merge_strands=merge_strands, totals=totals)
            pairs = pairs.onto(rows.start - around.start, rows.stop - around.start)
            if not columns.start:
                self._count(len(pairs.source), len(repeats[repeats < high]), keys, target)
            yield values, pairs

    def _onto_intervals(self, rows: slice, columns: slice) -> Iterator[tuple[Values, Pairs]]:
        features, _, starts, stops = self._intervals
        inside = (features >= rows.start) & (features < rows.stop)
        starts, stops = (k.renumber(ends[inside], self._axis_numbers) for ends in (starts, stops))
        probes = np.sort(starts[stops - starts == 2 * k.ONE_BASE])
        for keys, values, repeats in self._windows(0, k.LAST_KEY, columns):
            pairs = pair_intervals(keys, starts, stops)
            if not columns.start:
                self._count(
                    len(np.unique(pairs.source)), 0 if rows.start else len(repeats), keys, probes
                )
            yield values, pairs._replace(target=features[inside][pairs.target] - rows.start)

    def _count(self, matched: int, repeated: int, keys: Keys, target: Keys) -> None:
        if len(keys):
            reach = keys[[0, -1]] + np.array([-k.ONE_BASE, 2 * k.ONE_BASE])
            target = target[slice(*np.searchsorted(target, reach))]
        overlap = measure_overlap(keys, target)
        with self._lock:
            self.counts.update(matched=matched, repeated=repeated)
            self.overlap += overlap

    def _windows(self, low: int, high: int, columns: slice) -> Iterator[tuple[Keys, Values, Keys]]:
        """Distinct keys and their values, with the keys of the repeated rows that were dropped."""
        cuts = self._cuts[(self._cuts > low) & (self._cuts < high)].tolist()
        for span in pairwise([low, *(cuts if len(cuts) > WINDOWS_AT_ONCE else []), high]):
            keys, values = _between(self.source, self._numbers, *span, columns)
            repeats = np.flatnonzero(keys[1:] == keys[:-1]) + 1
            dropped = keys[repeats]
            if len(repeats):
                self._refuse_conflicts(keys, values, repeats)
                kept = np.delete(np.arange(len(keys)), repeats)
                keys, values = keys[kept], values.at(kept)
            yield keys, values, dropped

    def _refuse_conflicts(self, keys: Keys, values: Values, repeats: Keys) -> None:
        for array in values.arrays():
            same = np.isclose(array[:, repeats], array[:, repeats - 1], rtol=0, equal_nan=True)
            if not same.all():
                key = int(keys[repeats[~same.all(axis=0)][0]])
                site = k.describe(key, self._contigs)
                raise InputError(
                    f"{self.source.name} has several rows for the zero-based site {site}, with "
                    "different values. To add up runs or haplotypes, keep them in separate files "
                    "and give those one name in a sample sheet."
                )


def project_chunk(projections: Sequence[Projection], chunk: int, columns: slice) -> Values:
    """One chunk of the axis, summed over the sources."""
    rows = projections[0].axis.sites.chunk_rows(chunk)
    parts = chain.from_iterable(projection.parts(chunk, columns) for projection in projections)
    return pool(parts, rows.stop - rows.start)


def stage_union(sources: Sequence[RowSource], folder: Folder, chunk: int, totals: bool) -> Sites:
    """Write the sites that any source has. With `totals`, both marks become one site."""
    if sources[0].contigs is None:
        names = chain.from_iterable(map(str, source.features()) for source in sources)
        return stage_features(folder, list(dict.fromkeys(names)), chunk)
    contigs = k.ordered_contigs(*(source.contigs or () for source in sources))
    numbers = [k.contig_numbers(source.contigs or (), contigs) for source in sources]
    cuts = np.sort(np.concatenate(list(map(k.renumber, (s.cuts() for s in sources), numbers))))
    cuts = np.unique(cuts[len(sources) :: len(sources)] & k.POSITION_BITS)

    def united(low: int, high: int) -> Keys:
        union = np.empty(0, np.int64)
        for source, own_numbers in zip(sources, numbers, strict=True):
            keys, _ = _between(source, own_numbers, low, high + k.ONE_BASE, slice(0))
            keys = total_keys(keys) if totals else keys
            if (keys & k.STRAND_BITS).any():
                keys = k.on_forward_strand(keys)
            if not np.array_equal(keys, union):
                union = _distinct(np.concatenate([union, keys]))
        union = union[slice(*np.searchsorted(union, [low, high]))]
        # A reverse row at a contig's first base has no base before it.
        return union if strands is None else union[k.position_of(union) <= k.MAX_POSITION]

    kinds = {source.strands for source in sources}
    strands = kinds.pop() if len(kinds) == 1 else UNKNOWN if kinds & {APART, UNKNOWN} else MERGED
    stream = (united(low, high) for low, high in pairwise([0, *cuts.tolist(), k.LAST_KEY]))
    return stage_keys(folder, stream, contigs, strands, chunk)


def _between(
    source: RowSource, numbers: Keys, low: int, high: int, columns: slice
) -> tuple[Keys, Values]:
    keys, values = source.between(*k.span_before_renumbering(low, high, numbers), columns)
    return k.renumber(keys, numbers), values


def _distinct(keys: Keys) -> Keys:
    if (keys[1:] > keys[:-1]).all():
        return keys
    # Unlike np.unique, a stable sort only has to merge the sorted runs.
    keys = np.sort(keys, kind="stable")
    return keys[np.append(True, keys[1:] != keys[:-1])]
