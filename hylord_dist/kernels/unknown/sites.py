"""A bounded sample of the sites that say most about unknown cell types.

It is a priority sample: a site is kept with a chance in proportion to its size, and then counts
for the inverse of that chance. Sums over the sample are thus unbiased, although noise has a say in
the sizes. There are two sizes, so that the many sites where the reference differs cannot crowd out
the few where only the samples do.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.noise import Singles
from hylord_dist.kernels.values import Values

# No measurement is better than this many reads, and a level without a depth is taken to be as good.
BEST_READS = 100
LARGEST_SIZE = 300


def levels_and_weights(bulk: Values) -> tuple[Singles, Singles]:
    """Both are zero where there is no measurement. A weight is an effective number of reads."""
    if bulk.depth is None:
        covered = bulk.covered()
        return np.where(covered, bulk.signal, 0), covered * np.float32(BEST_READS)
    reads = bulk.depth.astype(np.float32)
    levels = np.divide(bulk.signal, np.maximum(reads, 1), dtype=np.float32)
    return levels, np.divide(reads, 1 + reads / BEST_READS, dtype=np.float32)


def site_sizes(reference: Singles, groups: Iterable[Values]) -> Singles:
    """How much the reference differs at each site, and how much the samples add to that.

    The sizes are 0 where no sample has the site.
    """
    total, first, second, count = np.zeros((4, reference.shape[1]), np.float32)
    for bulk in groups:
        levels, weights = levels_and_weights(bulk)
        total += weights.sum(axis=0)
        count += np.count_nonzero(weights, axis=0)
        weights *= levels
        first += weights.sum(axis=0)
        second += np.einsum("si,si->i", weights, levels)
    total = np.maximum(total, 1e-6)
    mean = first / total
    centre = reference.mean(axis=0) if len(reference) else mean
    variance = ((reference - centre) ** 2).sum(axis=0) / max(len(reference), 1)
    farthest = np.abs(reference - centre).max(axis=0, initial=0)
    middle = (mean + centre) / 2
    one_read = middle * (1 - middle) + 0.02
    freedom = np.maximum(count - 1, 1)
    scatter = (second - first * mean) / (one_read + 0.1 * variance * total / freedom)
    between = np.maximum(scatter - freedom, 0) ** 2 / (2 * freedom)
    shift = (mean - centre) ** 2 / (one_read / total + variance / 4 + 5e-4)
    sizes = np.array([(farthest / 0.2) ** 4, between + (shift / 2) ** 2])
    return np.minimum(1 + sizes, LARGEST_SIZE) * (count > 0)


def luck_of(rows: NDArray[np.int64]) -> Floats:
    """A number in (0, 1] that looks random, but depends on the row alone."""
    bits = rows.astype(np.uint64) + np.uint64(1)
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits *= np.uint64(multiplier)
        bits ^= bits >> np.uint64(30)
    return ((bits >> np.uint64(11)) + 1.0) / 2**53


def highest_priorities(
    sizes: Singles, rows: NDArray[np.int64], limit: int
) -> tuple[NDArray[np.intp], Floats]:
    """The `limit` best sites by each size, and how many sites each of them stands for."""
    if len(rows) <= limit:
        return np.arange(len(rows)), np.ones(len(rows))
    priorities = sizes / luck_of(rows)
    bars = np.partition(priorities, -limit - 1, axis=1)[:, -limit - 1, None]
    kept = np.flatnonzero((priorities > bars).any(axis=0))
    return kept, np.maximum((bars / sizes[:, kept]).min(axis=0), 1)


@dataclass(frozen=True)
class Excerpt:
    """Sites, along the last axis of each array. Adding two keeps the best of both."""

    limit: int
    rows: NDArray[np.int64]
    keys: NDArray[np.int64]
    sizes: Singles
    reference: Singles
    # The inverse of each entry's reads, or 0 where they are not known.
    steps: Singles
    levels: Singles
    weights: Singles

    def _arrays(self) -> list[NDArray]:
        return [getattr(self, field.name) for field in fields(self)[1:]]

    def at(self, sites: NDArray[np.intp]) -> Self:
        return type(self)(self.limit, *(array.take(sites, axis=-1) for array in self._arrays()))

    def __add__(self, other: Self) -> Self:
        pairs = zip(self._arrays(), other._arrays(), strict=True)
        both = type(self)(self.limit, *(np.concatenate(pair, axis=-1) for pair in pairs))
        # The one site beyond the limit sets the bar, from which the weights follow.
        return both.at(highest_priorities(both.sizes, both.rows, self.limit + 1)[0])
