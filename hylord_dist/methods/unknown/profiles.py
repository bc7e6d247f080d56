"""Learned profiles over all sites: as a reference, and beside an atlas."""

import copy
import io
from collections.abc import Iterator, Sequence
from typing import Self

import dask
import numpy as np
from numpy.typing import NDArray

from hylord_dist.engine.align import Alignment
from hylord_dist.engine.compute import compute, require_shared
from hylord_dist.engine.reduce import map_tiles, sum_tiles
from hylord_dist.engine.tiles import Tile
from hylord_dist.errors import DamagedStoreError
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.sites import SITES_PER_CHUNK, summarise_features, summarise_keys
from hylord_dist.kernels.unknown.profiles import (
    learn_profiles,
    likeness,
    likeness_sums,
    standing_out,
)
from hylord_dist.kernels.values import Values, join_sites
from hylord_dist.methods.unknown.passes import GROUP, slices
from hylord_dist.store.folder import Folder
from hylord_dist.store.table import EVERY, Table

# The profile kernel holds a matrix for each site, so it takes a tile in parts of this many values.
SLAB_VALUES = 1 << 23
# Where no type is this far from the middle one, a learned level is mostly the noise of the known
# types and of the samples, which would mislead a fit that trusted it.
TELLING_DISTANCE = 0.4


class LearnedReference(Table):
    """The known and the learned profiles, which workers leave in a folder, a block at a time."""

    def __init__(
        self, alignment: Alignment, proportions: Floats, names: Sequence[str], folder: Folder
    ) -> None:
        require_shared(folder)
        shared = (dask.delayed(part, traverse=False) for part in (proportions, folder))
        tasks = map_tiles(alignment, _write_block, slice(None), *shared)
        blocks = [block for block in compute(*tasks, label="Learning profiles") if block[1]]
        self.folder, self.blocks = folder, [name for name, _ in blocks]
        self.starts = np.cumsum([0, *(size for _, size in blocks)])
        self.chosen = list(range(len(names)))
        self.first_masked = len(names)
        reference, self.row_count = alignment.reference, int(self.starts[-1])
        self.has_depth, self.has_spread = reference.has_depth, reference.has_spread
        if alignment.contigs is None:
            self.names = reference.features()[self.keys(EVERY)]
            sites = summarise_features(self.names, SITES_PER_CHUNK)
        else:
            chunks = map(self.keys, slices(0, self.row_count, SITES_PER_CHUNK))
            sites = summarise_keys(chunks, alignment.contigs, reference.sites.strands)
        super().__init__("the learned profiles", names, sites)

    def _load(self, name: str, part: str) -> NDArray:
        content = self.folder.get(f"{name}.{part}")
        if content is None:
            raise DamagedStoreError(f"{self.folder} has lost {name}.{part}. Run again.")
        return np.load(io.BytesIO(content))

    def _parts(self, rows: slice) -> Iterator[tuple[str, slice]]:
        first, stop, _ = rows.indices(self.row_count)
        for name, start, end in zip(self.blocks, self.starts, self.starts[1:], strict=False):
            if start < max(stop, 1) and min(first, self.row_count - 1) < end:
                yield name, slice(max(first - start, 0), stop - start)

    def keys(self, rows: slice) -> Keys:
        parts = [self._load(name, "keys")[part] for name, part in self._parts(rows)]
        return np.concatenate([np.empty(0, np.int64), *parts])

    def features(self) -> NDArray:
        return self.names

    def read(self, rows: slice | NDArray[np.int64] = EVERY, columns: slice = EVERY) -> Values:
        if not isinstance(rows, slice):
            first = int(rows.min(initial=self.row_count - 1))
            return self.read(slice(first, int(rows.max(initial=first)) + 1), columns).at(
                rows - first
            )

        def values(name: str, part: slice) -> Values:
            def lines(array: str, dtype: type) -> NDArray:
                loaded = [self._load(name, f"{array}.{c}")[part] for c in self.chosen[columns]]
                return np.array(loaded, dtype).reshape(
                    len(loaded), len(self._load(name, "keys")[part])
                )

            depth = lines("depth", np.uint32) if self.has_depth else None
            spread = lines("spread", np.float32) if self.has_spread else None
            signal = lines("signal", np.float32)
            masked = np.array(self.chosen[columns]) >= self.first_masked
            missing = np.outer(masked, ~self._load(name, "telling")[part])
            signal[missing] = np.nan if depth is None else 0
            return Values(signal, None if depth is None else depth * ~missing, spread)

        parts = list(self._parts(rows)) or [(self.blocks[0], slice(0))]
        return join_sites([values(*part) for part in parts])

    def select(self, columns: Sequence[int], names: Sequence[str] | None = None) -> Self:
        table = copy.copy(self)
        table.columns = tuple(names or [self.columns[column] for column in columns])
        table.chosen = [self.chosen[column] for column in columns]
        return table

    def at_telling_sites(self, known: int) -> Self:
        """The same, with the learned profiles missing where the cell types are much alike."""
        table = copy.copy(self)
        table.first_masked = known
        return table

    def fingerprints(self) -> None:
        return None


def _write_block(tile: Tile, proportions: Floats, folder: Folder) -> tuple[str, int]:
    if not len(tile.rows):
        return "", 0
    known, name = tile.reference, str(tile.rows[0])
    count = proportions.shape[1] - len(known.signal)
    reference = known.levels()

    def slab(sites: slice) -> NDArray:
        groups = slices(0, len(proportions), GROUP)
        parts = ((proportions[group], tile.bulk(group).at(sites)) for group in groups)
        return np.array(learn_profiles(reference[:, sites], parts, count))

    slabs = slices(0, len(tile.rows), SLAB_VALUES // count**2) if count else ()
    levels, reads = np.concatenate([np.empty((2, count, 0), np.float32), *map(slab, slabs)], axis=2)
    arrays = {"signal": [*known.signal, *levels]}
    if known.depth is not None:
        reads = np.ceil(reads)
        arrays["signal"] = [*known.signal, *(np.nan_to_num(levels) * reads)]
        arrays["depth"] = [*known.depth, *reads.astype(np.uint32)]
    if known.spread is not None:
        arrays["spread"] = [*known.spread, *np.zeros_like(levels)]
    files = {f"{array}.{c}": line for array in arrays for c, line in enumerate(arrays[array])}
    telling = standing_out(np.vstack([reference, levels])).max(axis=0) > TELLING_DISTANCE
    for part, line in (files | {"keys": tile.keys, "telling": telling}).items():
        np.save(buffer := io.BytesIO(), line)
        folder.put(f"{name}.{part}", buffer.getvalue())
    return name, len(tile.rows)


def rank_against(alignment: Alignment) -> tuple[Floats, int]:
    """How like each atlas type each profile is, and over how many sites."""
    (sums,) = compute(sum_tiles(alignment, _likeness_sums, slice(None)), label="Ranking")
    sites = int(sums[-1, -1])
    sums[-1, -1] = max(sites, 1)
    return likeness(sums, len(alignment.samples)), sites


def _likeness_sums(tile: Tile) -> Floats:
    return likeness_sums(tile.bulk(tile.samples).levels(), tile.reference.levels())
