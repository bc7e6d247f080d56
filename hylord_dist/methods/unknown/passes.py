"""The two passes over the cohort: one picks informative sites, one brings every sample to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from hylord_dist.engine.align import Alignment
from hylord_dist.engine.compute import compute
from hylord_dist.engine.reduce import map_tiles, sum_tiles
from hylord_dist.engine.tiles import Tile
from hylord_dist.kernels.keys import HYDROXY
from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.noise import Singles, profiles_of
from hylord_dist.kernels.unknown.sites import (
    Excerpt,
    highest_priorities,
    levels_and_weights,
    site_sizes,
)

GROUP = 16
# The types are learned from at most this many samples, taken in runs from all over the cohort.
TEACHERS = 128
# The sites kept for each of the two sizes: as many as make these values, between the limits.
HELD_VALUES = 2_000_000
HELD_SITES = (15_000, 100_000)


@dataclass(frozen=True)
class Selection:
    groups: tuple[slice, ...]
    limit: int
    # 5hmC has no high state to speak of, so it is used only where there is nothing else.
    hydroxy: bool

    @property
    def samples(self) -> NDArray[np.intp]:
        return np.r_[self.groups]

    def usable(self, tile: Tile) -> NDArray[np.intp]:
        wanted = (tile.marks == HYDROXY) == self.hydroxy
        return np.flatnonzero(wanted & tile.reference.covered().all(axis=0))


class Gathered(NamedTuple):
    """Samples at some of the held sites, and their covered sites and reads over all sites."""

    places: NDArray[np.intp]
    levels: Singles
    weights: Singles
    totals: Floats


def slices(start: int, stop: int, size: int) -> Iterator[slice]:
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))


def plan_selection(alignment: Alignment, widest: int) -> Selection:
    """`widest` is the most numbers that the fit keeps for a site, apart from the samples."""
    count = len(alignment.samples)
    groups = list(slices(0, count, GROUP))
    if count > TEACHERS:
        starts = np.linspace(0, count - GROUP, TEACHERS // GROUP).astype(int).tolist()
        groups = [slice(start, start + GROUP) for start in starts]
    width = max(min(count, TEACHERS), len(alignment.cell_types), widest)
    limit = int(np.clip(HELD_VALUES // width, *HELD_SITES))
    only_hydroxy = (HYDROXY,) in (
        (alignment.rules.only_mark,),
        alignment.reference.sites.marks,
        alignment.bulk.sites.marks,
    )
    return Selection(tuple(groups), limit, only_hydroxy)


def select_sites(alignment: Alignment, selection: Selection) -> Excerpt:
    shared = dask.delayed(selection, traverse=False)
    task = sum_tiles(alignment, _excerpt, slice(None), shared)
    excerpt: Excerpt = compute(task, label="Choosing sites")[0]
    return excerpt.at(np.argsort(excerpt.rows))


def _excerpt(tile: Tile, selection: Selection) -> Excerpt:
    """The samples are read twice, so that only a few are ever held at all of the tile's sites."""
    sites = selection.usable(tile)
    reference = profiles_of(tile.reference.at(sites))
    sizes = site_sizes(reference.levels, (tile.bulk(g).at(sites) for g in selection.groups))
    kept = np.flatnonzero(sizes[0])
    kept = kept[highest_priorities(sizes[:, kept], tile.rows[sites[kept]], selection.limit + 1)[0]]
    sites = sites[kept]
    parts = [levels_and_weights(tile.bulk(group).at(sites)) for group in selection.groups]
    return Excerpt(
        selection.limit,
        tile.rows[sites],
        tile.keys[sites],
        sizes[:, kept],
        reference.levels[:, kept],
        (reference.step / (1 + reference.step))[:, kept],
        *map(np.concatenate, zip(*parts, strict=True)),
    )


def gather(alignment: Alignment, selection: Selection, rows: Delayed, samples: slice) -> Delayed:
    """A batch of samples at the held `rows`, which are ascending."""
    parts = map_tiles(alignment, _gather, samples, rows, dask.delayed(selection, traverse=False))
    return dask.delayed(_join)(parts, rows)


def _gather(tile: Tile, rows: NDArray[np.int64], selection: Selection) -> Gathered:
    usable = np.zeros(len(tile.rows), bool)
    usable[selection.usable(tile)] = True
    places = np.searchsorted(rows, tile.rows).clip(max=len(rows) - 1)
    sites = np.flatnonzero(rows[places] == tile.rows)
    parts = []
    for group in slices(tile.samples.start, tile.samples.stop, GROUP):
        bulk = tile.bulk(group)
        covered = np.count_nonzero(bulk.covered() & usable, axis=1)
        reads = covered * np.nan if bulk.depth is None else (bulk.depth * usable).sum(axis=1)
        parts.append((*levels_and_weights(bulk.at(sites)), np.column_stack([covered, reads])))
    return Gathered(places[sites], *map(np.concatenate, zip(*parts, strict=True)))


def _join(parts: Sequence[Gathered], rows: NDArray[np.int64]) -> Gathered:
    levels, weights = np.zeros((2, len(parts[0].levels), len(rows)), np.float32)
    for part in parts:
        levels[:, part.places], weights[:, part.places] = part.levels, part.weights
    totals = np.sum([part.totals for part in parts], axis=0)
    return Gathered(np.arange(len(rows)), levels, weights, totals)
