"""Graphs that estimate the proportions of known cell types, a batch of samples at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from hylord_dist.engine.align import Alignment, align
from hylord_dist.engine.compute import one_blas_thread
from hylord_dist.engine.reduce import map_tiles, sum_tiles
from hylord_dist.engine.tiles import Block, Tile
from hylord_dist.errors import InputError
from hylord_dist.kernels.answers import VARIABLES, Answers, corrected_answers, plain_answers
from hylord_dist.kernels.corrected import Fit
from hylord_dist.kernels.equations import Equations
from hylord_dist.kernels.instruments import STRIPES, Design, Scheme, design
from hylord_dist.kernels.least_squares import (
    Floats,
    Squares,
    Sums,
    add_squares,
    distances,
    tangled_types,
)
from hylord_dist.kernels.moments import Guess, Moments, add_moments
from hylord_dist.kernels.noise import Singles, extra_scatter, profiles_of
from hylord_dist.kernels.values import Values, join_sites

METHODS = ("corrected", "hylord")

# A batch's sums stay within BATCH_BYTES. Its designs are kept between groups while they fit.
MAX_BATCH = 256
BATCH_BYTES = 48 << 20
KEPT_DESIGN_BYTES = 64 << 20
SLAB_ENTRIES = 400_000
# Samples are read and reduced this many at a time, or twice as many from a small tile.
GROUP = 32
SMALL_TILE = 1 << 17

# The pilot has about this many sites, in short runs spread over two stretches of the reference.
PILOT_SITES = 1 << 14
PILOT_STRETCH = 1 << 16
PILOT_RUN = 16


@dataclass(frozen=True)
class Plan:
    """What every task needs to know of the run."""

    cell_types: tuple[str, ...]
    reference_name: str
    site_count: int
    scheme: Scheme
    # The noise that the user states for a reference without depths, or zero.
    stated_noise: float
    bulk_has_depth: bool

    def stated_share(self, scatter: Singles) -> float:
        return self.stated_noise / float(scatter.mean())


@dataclass
class Tally(Sums):
    """A batch's sums, and the unweighted products of the reference's centred profiles.

    `gram` and `noise` are sums over a fair sample of `sites` sites, and `markers` over the rest.
    """

    sums: Any
    gram: Floats
    markers: Floats
    noise: Floats
    sites: Floats

    @classmethod
    def zeros(cls, kind: type[Squares | Moments], samples: slice, cell_types: int) -> "Tally":
        sums = kind.zeros(samples.stop - samples.start, cell_types)
        gram, markers = np.zeros((2, cell_types, cell_types))
        return cls(sums, gram, markers, np.zeros(cell_types), np.zeros(()))

    def separation(self) -> Floats:
        """The root mean square difference of each pair of types, less known noise."""
        return distances(self.gram, self.noise) / np.sqrt(self.sites.clip(1))


@dataclass(frozen=True)
class Excerpt:
    reference: Values
    bulk: Values
    marks: NDArray[np.int8]
    rows: NDArray[np.int64]


def estimate(
    alignment: Alignment,
    *,
    method: str,
    reference_depth: float | None = None,
    samples: range | None = None,
) -> list[tuple[slice, Delayed]]:
    """For each batch of consecutive samples, a task that gives their `VARIABLES`.

    It also gives the reference's `separation`, shaped (cell type, cell type).
    """
    count, name = len(alignment.cell_types), alignment.reference.name
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose {' or '.join(METHODS)}.")
    if reference_depth is not None and not reference_depth > 1:
        raise InputError(f"The reference depth is {reference_depth:g}, but must be more than 1.")
    if count < 2:
        raise InputError(f"{name} has {count} cell type. Proportions need at least two.")
    if alignment.site_count < count - 1:
        raise InputError(
            f"Too few sites to decide: {alignment.site_count} for the {count} cell types of "
            f"{name}. Use more sites or fewer cell types."
        )
    # One depth is an average, so its noise is treated as uneven and not as known at each site.
    stated = reference_depth is not None and not alignment.reference_has_depth
    stated_noise = 1 / max(reference_depth - 1, 1) if reference_depth and stated else 0
    scheme = Scheme.suited_to(alignment.site_count, alignment.genomic)
    settings = Plan(
        alignment.cell_types,
        name,
        alignment.site_count,
        scheme,
        stated_noise,
        alignment.bulk_has_depth,
    )
    plan = dask.delayed(settings, traverse=False)
    samples = range(len(alignment.samples)) if samples is None else samples
    batches = list(_slices(samples.start, samples.stop, _batch_size(count)))
    if method == "hylord":
        return [
            (batch, dask.delayed(_solve_plain)(sum_tiles(alignment, _sum_squares, batch), plan))
            for batch in batches
        ]

    # The noise is judged from the reference alone, as tiles leave out sites that no sample has.
    alone = align(alignment.reference, alignment.reference)
    parts = map_tiles(alone, _excerpt, slice(0), alone.site_count, blocks=_pilot_blocks(alone))
    scatter = dask.delayed(_scatter)(parts, plan)
    blocks = _pilot_blocks(alignment)
    tasks = []
    for batch in batches:
        parts = map_tiles(alignment, _excerpt, batch, alignment.site_count, blocks=blocks)
        guess = dask.delayed(_pilot)(parts, scatter, plan)
        tally = sum_tiles(alignment, _sum_moments, batch, guess, scatter, plan)
        tasks.append((batch, dask.delayed(_solve_corrected)(tally, guess, scatter, plan)))
    return tasks


def _slices(start: int, stop: int, size: int) -> Iterator[slice]:
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))


def _batch_size(cell_types: int) -> int:
    sample_bytes = 8 * (cell_types + 4) * (5 * cell_types + 4 * STRIPES)
    return min(max(BATCH_BYTES // sample_bytes // GROUP, 1) * GROUP, MAX_BATCH)


def _groups(tile: Tile) -> Iterator[tuple[slice, Values]]:
    """The tile's samples a few at a time, with their places in the batch."""
    first, size = tile.samples.start, GROUP if len(tile.rows) > SMALL_TILE else 2 * GROUP
    for group in _slices(first, tile.samples.stop, size):
        yield slice(group.start - first, group.stop - first), tile.bulk(group)


def _sum_squares(tile: Tile) -> Tally:
    tally = Tally.zeros(Squares, tile.samples, len(tile.reference.signal))
    for places, bulk in _groups(tile):
        tally.gram, tally.sites[...] = add_squares(tally.sums.of(places), tile.reference, bulk)
    return tally


def _pilot_stretches(site_count: int) -> list[tuple[int, int]]:
    if site_count <= 4 * PILOT_STRETCH:
        return [(0, site_count)]
    starts = (site_count * quarter // 4 // PILOT_STRETCH * PILOT_STRETCH for quarter in (1, 3))
    return [(start, start + PILOT_STRETCH) for start in starts]


def _pilot_blocks(alignment: Alignment) -> list[Block]:
    stretches = _pilot_stretches(alignment.site_count)
    found = [block for low, high in stretches for block in alignment.blocks_holding(low, high - 1)]
    return list(dict.fromkeys(found)) or [alignment.blocks[0]]


def _excerpt(tile: Tile, site_count: int) -> Excerpt:
    stretches = _pilot_stretches(site_count)
    step = -(-sum(high - low for low, high in stretches) // PILOT_SITES)
    inside = np.any([(low <= tile.rows) & (tile.rows < high) for low, high in stretches], axis=0)
    sites = np.flatnonzero(inside & (tile.rows // PILOT_RUN % step == 0))
    reference = tile.reference.at(sites)
    groups = [bulk.at(sites) for _, bulk in _groups(tile)] or [reference]
    arrays = zip(*(group.arrays() for group in groups), strict=True)
    bulk = groups[0].apply(lambda _: np.concatenate(next(arrays)))
    return Excerpt(reference, bulk, tile.marks[sites], tile.rows[sites])


def _scatter(parts: list[Excerpt], plan: Plan) -> Singles:
    reference = join_sites([part.reference for part in parts])
    return np.maximum(extra_scatter(profiles_of(reference)), plan.stated_noise)


def _pilot(parts: list[Excerpt], scatter: Singles, plan: Plan) -> Guess:
    """Fit the excerpt, and refit it with the weights that each fit implies."""
    bulk = join_sites([part.bulk for part in parts])
    profiles = profiles_of(join_sites([part.reference for part in parts]))
    marks = np.concatenate([part.marks for part in parts])
    rows = np.concatenate([part.rows for part in parts])
    sites = design(profiles, scatter, marks, rows, Scheme(stripe_run=plan.site_count, plain_step=1))
    guess = Guess.neutral(len(bulk.signal), len(scatter))
    with one_blas_thread():
        for group in _slices(0, len(bulk.signal), 2 * GROUP):
            values, latest = bulk.apply(itemgetter(group)), guess.of(group)
            for _ in range(2 if plan.bulk_has_depth else 5):
                moments = Moments.zeros(len(values.signal), len(scatter))
                add_moments(moments, sites, values, 0, latest)
                latest = Fit(Equations(moments, latest), 2, plan.stated_share(scatter)).next_guess()
            for whole, part in zip(guess, latest, strict=True):
                whole[group] = part
    return guess


def _sum_moments(tile: Tile, guess: Guess, scatter: Singles, plan: Plan) -> Tally:
    count = len(scatter)
    tally = Tally.zeros(Moments, tile.samples, count)
    kept: dict[int, Design] = {}
    room = KEPT_DESIGN_BYTES
    for places, bulk in _groups(tile):
        for slab in _slices(0, len(tile.rows), max(SLAB_ENTRIES // count, 6000)):
            sites = kept.get(slab.start)
            if sites is None:
                profiles = profiles_of(tile.reference.at(slab))
                sites = design(profiles, scatter, tile.marks[slab], tile.rows[slab], plan.scheme)
                if places.stop < len(guess.excess) and (room := room - sites.nbytes) > 0:
                    kept[slab.start] = sites
            if places.start == 0:
                centred = sites.columns[:, :count].astype(np.float64)
                plain, markers = centred[: len(sites.noise)], centred[len(sites.noise) :]
                tally.gram += plain.T @ plain
                tally.markers += markers.T @ markers
                tally.noise += np.ones(len(plain), np.float32) @ sites.noise[:, :count]
                tally.sites += len(plain)
            add_moments(tally.sums.of(places), sites, bulk, slab.start, guess.of(places))
    return tally


def _check_reference(tally: Tally, plan: Plan) -> None:
    """With few sites anything is tangled, and each sample's status says so."""
    tangled = tangled_types(tally.gram + tally.markers)
    if tangled.any() and tally.sites >= 2 * len(tangled):
        names = ", ".join(np.array(plan.cell_types)[tangled])
        raise InputError(
            f"{plan.reference_name} cannot tell these cell types apart: {names}. At the sites in "
            "use, one is a copy or a mixture of the others. Leave one out, or merge them."
        )


def _solve_plain(tally: Tally, plan: Plan) -> Answers:
    with one_blas_thread():
        _check_reference(tally, plan)
        answers = plain_answers(tally.sums, plan.cell_types, plan.bulk_has_depth)
    return answers | {"separation": tally.separation()}


def _solve_corrected(tally: Tally, guess: Guess, scatter: Singles, plan: Plan) -> Answers:
    with one_blas_thread():
        _check_reference(tally, plan)
        parts = [
            corrected_answers(
                tally.sums.of(group),
                guess.of(group),
                plan.stated_share(scatter),
                plan.cell_types,
                plan.bulk_has_depth,
            )
            for group in _slices(0, len(guess.excess), GROUP)
        ]
    answers = {name: np.concatenate([part[name] for part in parts]) for name in VARIABLES}
    return answers | {"separation": tally.separation()}
