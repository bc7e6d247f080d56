"""Seeded cohorts with known proportions, made in memory, for the demo, tests and benchmarks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.keys import METHYL, Keys, pack
from hylord_dist.kernels.values import Values

Levels = NDArray[np.float32]

CONTIGS = tuple(f"chr{number}" for number in range(1, 23))
# The shape of the gamma distribution of local coverage: smaller is more uneven.
COVERAGE_SHAPE = 6.0


@dataclass(frozen=True)
class Assay:
    """How a methylome is measured.

    `depth` is the mean number of reads at a site, and None gives levels without sampling noise.
    `false_calls` and `missed_calls` are the shares of unmodified and of modified bases that are
    called wrongly. `overdispersion` is the variance that a level gains at each site, as a share
    of level × (1 − level). `outliers` is the share of sites whose level is replaced at random.
    `read_span` is the number of neighbouring sites that each read covers.
    """

    depth: float | None = 30.0
    false_calls: float = 0.0
    missed_calls: float = 0.0
    overdispersion: float = 0.0
    outliers: float = 0.0
    read_span: int = 1


@dataclass(frozen=True)
class Cohort:
    """Samples, their reference and the truth. `proportions` has the hidden types last."""

    reference: Values
    bulk: Values
    proportions: NDArray[np.float64]
    profiles: Levels
    keys: Keys
    cell_types: tuple[str, ...]
    samples: tuple[str, ...]
    contigs: tuple[str, ...] = CONTIGS


def simulate(
    sites: int = 20_000,
    cell_types: int = 6,
    samples: int = 4,
    *,
    bulk: Assay | None = None,
    reference: Assay | None = None,
    donor_spread: float = 0.0,
    hidden: int = 0,
    profiles: NDArray[np.floating] | None = None,
    proportions: NDArray[np.floating] | None = None,
    seed: int = 0,
) -> Cohort:
    """Mix and measure methylomes, at 30× unless an assay says otherwise.

    `profiles` (cell type, site) and `proportions` (sample, cell type) replace the random ones and
    their sizes. The last `hidden` cell types are in the samples but not in the reference.
    `donor_spread` is the standard deviation, in logits, of each person's own profiles.
    """
    rng = np.random.default_rng(seed)
    levels = _profiles(rng, cell_types, sites) if profiles is None else profiles.astype(np.float32)
    cell_types, sites = levels.shape
    if proportions is None:
        proportions = rng.dirichlet(np.full(cell_types, 0.8), samples)
    known = cell_types - hidden
    sorted_cells = [
        _measure(rng, _donor(rng, profile[None], donor_spread), np.ones(1), reference or Assay())
        for profile in levels[:known]
    ]
    mixtures = [
        _measure(rng, _donor(rng, levels, donor_spread), shares, bulk or Assay())
        for shares in proportions
    ]
    return Cohort(
        reference=_stack(sorted_cells),
        bulk=_stack(mixtures),
        proportions=np.asarray(proportions, np.float64),
        profiles=levels,
        keys=_site_keys(rng, sites),
        cell_types=tuple(f"type_{number + 1}" for number in range(known)),
        samples=tuple(f"sample_{number + 1}" for number in range(len(proportions))),
    )


def _logistic(logits: NDArray[np.floating]) -> Levels:
    return (1 / (1 + np.exp(-logits))).astype(np.float32)


def _profiles(rng: np.random.Generator, cell_types: int, sites: int) -> Levels:
    """Cell types are the leaves of a random tree, and each branch switches a few short regions."""
    region = np.cumsum(rng.random(sites) < 1 / 3)
    regions = region[-1] + 1
    root = np.where(rng.random(regions) < 0.7, 1.9, -2.7) + rng.normal(0, 0.5, regions)
    leaves = np.empty((cell_types, sites), np.float32)
    branches = [(np.arange(cell_types), root[region] + rng.normal(0, 0.4, sites))]
    while branches:
        members, logits = branches.pop()
        if len(members) == 1:
            leaves[members[0]] = _logistic(logits)
            continue
        for side in np.split(members, [rng.integers(1, len(members))]):
            switched = rng.random(regions) < rng.uniform(0.004, 0.016)
            step = (switched * rng.uniform(1.5, 5.5, regions))[region]
            branches.append((side, logits - np.sign(logits) * step + rng.normal(0, 0.1, sites)))
    return leaves


def _donor(rng: np.random.Generator, levels: Levels, spread: float) -> Levels:
    if not spread:
        return levels
    inside = np.clip(levels, 1e-3, 1 - 1e-3)
    noise = spread * rng.standard_normal(levels.shape, np.float32)
    return _logistic(np.log(inside / (1 - inside)) + noise)


def _measure(
    rng: np.random.Generator, levels: Levels, shares: NDArray[np.floating], assay: Assay
) -> Values:
    """One column: the mixture of `levels` in `shares`, as the assay reports it."""
    sites = levels.shape[1]
    level = shares @ levels
    if assay.depth is not None:
        stretch = np.arange(sites) // assay.read_span
        coverage = rng.gamma(COVERAGE_SHAPE, assay.depth / COVERAGE_SHAPE, stretch[-1] + 1)
        reads = rng.poisson(coverage)
        depth = reads[stretch]
        if assay.read_span > 1:
            # A read comes from one cell, so all its sites share the luck of which cell that was.
            drawn = rng.multinomial(reads, shares / shares.sum()).T[:, stretch]
            level = (drawn * levels).sum(axis=0) / np.maximum(depth, 1)
    if assay.overdispersion:
        inside, strength = np.clip(level, 1e-4, 1 - 1e-4), 1 / assay.overdispersion - 1
        level = rng.beta(inside * strength, (1 - inside) * strength)
    if assay.outliers:
        level = np.where(rng.random(sites) < assay.outliers, rng.random(sites), level)
    level = np.clip(assay.false_calls * (1 - level) + (1 - assay.missed_calls) * level, 0, 1)
    if assay.depth is None:
        return Values(level.astype(np.float32))
    if assay.read_span > 1:
        # Given each read's cell, calls vary less than binomial draws from the mean level would.
        change = level - (drawn * levels).sum(axis=0) / np.maximum(depth, 1)
        modified = rng.binomial(drawn, np.clip(levels + change, 0, 1)).sum(axis=0)
    else:
        modified = rng.binomial(depth, level)
    return Values(modified.astype(np.uint32), depth.astype(np.uint32))


def _stack(columns: list[Values]) -> Values:
    arrays = zip(*(column.arrays() for column in columns), strict=True)
    return columns[0].apply(lambda _: np.stack(next(arrays)))


def _site_keys(rng: np.random.Generator, sites: int) -> Keys:
    """Sorted 5mC sites, shared evenly among the contigs."""
    contig = np.arange(sites) * len(CONTIGS) // sites
    travelled = np.cumsum(rng.integers(2, 200, sites))
    position = travelled - travelled[np.searchsorted(contig, contig)] + 1000
    return pack(contig, position, METHYL)
