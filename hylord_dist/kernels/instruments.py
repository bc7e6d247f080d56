"""What the default estimator needs of the reference at each site. docs/methods.md derives it.

An entry is one cell type at one site. It stands out when it differs from the site's typical level
by more than noise explains, and its contrast is that difference, shrunk toward zero.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hylord_dist.kernels.keys import HYDROXY
from hylord_dist.kernels.values import Values

Singles = NDArray[np.float32]
Indices = NDArray[np.int32]

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
# An entry stands out beyond this many variances of its noise.
THRESHOLD = np.float32(7.0)
# Levels this far from a site's mean count a quarter toward its typical level.
TYPICAL_REACH = np.float32(0.2)
# Keeps a site whose level is near 0 or 1 from taking all the weight.
WEIGHT_FLOOR = np.float32(0.05)
NOISE_FLOOR = np.float32(0.01)
MAX_SCATTER = 0.125
MIN_SCATTER = 1e-5

STRIPES = 32
MAX_STRIPE_RUN = 2048
# Sites where nothing stands out say little, so a large reference keeps about this many of them.
PLAIN_SITES = 1 << 19
PLAIN_RUN = 16

# The columns that follow the centred profiles.
MEAN, OTHER_MARK, HYDROXY_MARK, TYPICAL, KNOWN_TILT, EXTRA_TILT = range(6)
LEVEL_COLUMNS = 4

compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@dataclass(frozen=True)
class Scheme:
    """Choices that depend on row numbers alone, so that no answer depends on chunking."""

    stripe_run: int
    plain_step: int

    @classmethod
    def suited_to(cls, site_count: int, genomic: bool) -> "Scheme":
        run = min(site_count // (4 * STRIPES), MAX_STRIPE_RUN) if genomic else 1
        return cls(max(run, 1), max(round(site_count / PLAIN_SITES), 1))

    def stripes(self, rows: NDArray[np.int64]) -> Indices:
        return (rows // self.stripe_run % STRIPES).astype(np.int32)

    def plain(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        return rows // PLAIN_RUN % self.plain_step == 0


class Profiles(NamedTuple):
    """A reference shaped (type, site). `step` is 1 / (reads − 1), or 0 where that is not known."""

    levels: Singles
    step: Singles
    spread: Singles


class Design(NamedTuple):
    """The sites that enter the fit. The first `plain` are used whether or not they stand out.

    Entries are grouped by cell type, those at plain sites first. `features` holds, for each entry,
    its contrast times the site's columns and times the site's contrasts, what known and extra
    noise add to those products, and the size of the contrast.
    """

    complete: NDArray[np.bool_]
    sites: Indices
    plain: int
    stripes: Indices
    columns: Singles
    noise: Singles
    weight: Singles
    shallowness: Singles
    reach: Singles
    group_starts: Indices
    entry_sites: Indices
    contrasts: Singles
    features: Singles

    @property
    def nbytes(self) -> int:
        return self.columns.nbytes + self.noise.nbytes + self.features.nbytes


def profiles_of(reference: Values, depth: float | None = None) -> Profiles:
    """`depth` stands in for the depths of a reference that has none."""
    shape = reference.signal.shape
    spread = np.zeros(shape, np.float32) if reference.spread is None else reference.spread
    if reference.depth is None:
        levels = reference.signal
        step = np.full(shape, 1 / max(depth - 1, 1) if depth else 0, np.float32)
    else:
        levels, reads = reference.signal.astype(np.float32), reference.depth.astype(np.float32)
        step = reads
        _divide(levels, reads)
    return Profiles(*(np.ascontiguousarray(part, np.float32) for part in (levels, step, spread)))


@compiled
def _divide(calls: Singles, reads: Singles) -> None:
    """Turn calls into levels and reads into steps. A single read gets a step of 2."""
    for k in range(len(calls)):
        for i in range(calls.shape[1]):
            calls[k, i] = calls[k, i] / reads[k, i] if reads[k, i] > 0 else np.float32(np.nan)
            reads[k, i] = ONE / max(reads[k, i] - ONE, HALF)


def site_weights(mean: Singles) -> Singles:
    """The inverse of the variance of one read at a site with this mean level, nearly."""
    return ONE / (mean * (ONE - mean) + WEIGHT_FLOOR)


def extra_scatter(profiles: Profiles) -> Singles:
    """For each type, its usual variance about the typical level, beyond the known noise.

    It is a share of level × (1 − level), and holds both unknown noise and small true differences.
    """
    mean, typical = _centres(profiles.levels)
    complete = ~np.isnan(mean)
    levels, step, spread = (part[:, complete] for part in profiles)
    count, typical = len(levels), typical[complete]
    scatter = np.full((count, 1), MAX_SCATTER)
    squares = (levels - typical) ** 2 / np.float32(max(1 - 1 / count, 0.5))
    shape = levels * (1 - levels)
    known = shape * np.minimum(step, 1) + spread
    middle = (levels + typical) / 2
    unit = middle * (1 - middle) + NOISE_FLOOR
    for _ in range(8):
        usual = squares < 9 * (unit * (step + scatter.astype(np.float32)) + spread.clip(0))
        excess = ((squares - known) / unit).sum(axis=1, where=usual, dtype=np.float64)
        total = (shape / unit).sum(axis=1, where=usual, dtype=np.float64)
        scatter = np.clip(excess / np.maximum(total, 1e-9), MIN_SCATTER, MAX_SCATTER)[:, None]
    # The typical level carries the other types' noise, so no type is known to have none.
    return np.maximum(scatter, scatter.mean() / 4).ravel().astype(np.float32)


def design(
    profiles: Profiles,
    scatter: Singles,
    marks: NDArray[np.int8],
    rows: NDArray[np.int64],
    scheme: Scheme,
) -> Design:
    count = len(profiles.levels)
    mean, typical = _centres(profiles.levels)
    complete = ~np.isnan(mean)
    standing = np.empty(profiles.levels.shape, np.bool_)
    _find_standing(*profiles, scatter, typical, standing)
    plain = scheme.plain(rows) & complete
    parts = np.flatnonzero(plain), np.flatnonzero(standing.any(axis=0) & ~plain)
    sites, plain_count = np.concatenate(parts).astype(np.int32), len(parts[0])

    standing = standing.take(sites, axis=1)
    sizes = [np.count_nonzero(part) for row in standing for part in np.split(row, [plain_count])]
    group_starts = np.cumsum([0, *sizes], dtype=np.int32)
    entries = group_starts[-1]
    result = Design(
        complete=complete,
        sites=sites,
        plain=plain_count,
        stripes=scheme.stripes(rows[sites]),
        columns=np.empty((len(sites), count + EXTRA_TILT + 1), np.float32),
        noise=np.empty((plain_count, 2 * count), np.float32),
        weight=site_weights(mean[sites]),
        shallowness=np.empty(len(sites), np.float32),
        reach=np.empty(len(sites), np.float32),
        group_starts=group_starts,
        entry_sites=np.empty(entries, np.int32),
        contrasts=np.empty(entries, np.float32),
        features=np.empty((entries, 4 * count + LEVEL_COLUMNS + 1), np.float32),
    )
    hydroxy = marks[sites] == HYDROXY
    result.columns[:, count + MEAN] = mean[sites]
    result.columns[:, count + OTHER_MARK] = ~hydroxy
    result.columns[:, count + HYDROXY_MARK] = hydroxy
    result.columns[:, count + TYPICAL] = (typical - mean)[sites]
    _describe(
        *profiles,
        scatter,
        standing,
        group_starts[:-1:2].copy(),
        np.empty((7, count), np.float32),
        result,
    )
    return result


def _centres(levels: Singles) -> tuple[Singles, Singles]:
    """Each site's mean, and its typical level: a mean that gives little weight to the odd types."""
    mean = levels.mean(axis=0)
    typical, total = np.zeros((2, len(mean)), np.float32)
    _weigh_levels(levels, mean, typical, total)
    return mean, typical / total


@compiled
def _weigh_levels(levels: Singles, mean: Singles, weighted: Singles, total: Singles) -> None:
    for k in range(len(levels)):
        for i in range(len(mean)):
            offset = levels[k, i] - mean[i]
            nearness = ONE / (TYPICAL_REACH * TYPICAL_REACH + offset * offset)
            weighted[i] += nearness * nearness * levels[k, i]
            total[i] += nearness * nearness


@compiled
def _bar(level: float, typical: float, noise: float, spread: float) -> float:
    """The squared difference from the typical level that noise explains."""
    middle = HALF * (level + typical)
    return (abs(middle * (ONE - middle)) + NOISE_FLOOR) * noise + max(spread, ZERO)


@compiled
def _find_standing(
    levels: Singles,
    step: Singles,
    spread: Singles,
    scatter: Singles,
    typical: Singles,
    standing: NDArray[np.bool_],
) -> None:
    limit = THRESHOLD * np.float32(max(1 - 1 / len(levels), 0.5))
    for k in range(len(levels)):
        extra = scatter[k]
        for i in range(len(typical)):
            level, centre, known = levels[k, i], typical[i], step[k, i]
            gap = known if known > 0 else extra
            noise, donors = limit * (known + extra), limit * spread[k, i]
            low, high = level - (ONE - level) * gap, level + level * gap
            standing[k, i] = (known <= ONE) & (
                (level > 0) & ((low - centre) * (low - centre) > _bar(low, centre, noise, donors))
                | (level < 1)
                & ((high - centre) * (high - centre) > _bar(high, centre, noise, donors))
            )


@compiled
def _contrast(level: float, typical: float, noise: float, spread: float) -> tuple[float, float]:
    """The shrunken difference from the typical level, and its slope in the typical level."""
    difference, bar = level - typical, _bar(level, typical, noise, spread)
    if difference * difference <= bar:
        return ZERO, ZERO
    inverse = ONE / difference
    slope = -ONE - (bar * inverse + HALF * (ONE - level - typical) * noise) * inverse
    return difference - bar * inverse, slope


@compiled
def _describe(
    levels: Singles,
    step: Singles,
    spread: Singles,
    scatter: Singles,
    standing: NDArray[np.bool_],
    places: Indices,
    scratch: Singles,
    design: Design,
) -> None:
    """Fill in the design. By Stein's identity, noise adds variance × slope to each product."""
    count = len(levels)
    share = np.float32(1 / count)
    limit = THRESHOLD * max(ONE - share, HALF)
    width = count + LEVEL_COLUMNS
    sites, columns, features, noise = design.sites, design.columns, design.features, design.noise
    weight, shallowness, reach = design.weight, design.shallowness, design.reach
    entry_sites, entry_contrasts = design.entry_sites, design.contrasts
    known, extra, pull, contrast = scratch[0], scratch[1], scratch[2], scratch[3]
    own_slope, typical_slope = scratch[4], scratch[5]
    for row in range(len(sites)):
        i, mean = sites[row], columns[row, count + MEAN]
        typical = mean + columns[row, count + TYPICAL]
        tilt = (mean + mean - ONE) * weight[row] * share
        known_sum = extra_sum = steps = squares = ZERO
        stands = False
        for k in range(count):
            level, gap = levels[k, i], step[k, i]
            shape = level * (ONE - level)
            known[k] = (shape * gap if gap <= ONE else typical * (ONE - typical)) + spread[k, i]
            extra[k] = shape * scatter[k]
            columns[row, k] = level - mean
            known_sum += known[k]
            extra_sum += extra[k]
            steps += gap / (ONE + gap)
            squares += (level - mean) * (level - mean)
            stands |= standing[k, row]
        columns[row, count + KNOWN_TILT] = tilt * known_sum * share
        columns[row, count + EXTRA_TILT] = tilt * extra_sum * share
        shallowness[row], reach[row] = steps * share, squares
        if row < len(noise):
            for k in range(count):
                noise[row, k], noise[row, count + k] = known[k], extra[k]
        if not stands:
            continue

        total = drift = ZERO
        for k in range(count):
            offset = columns[row, k]
            nearness = ONE / (TYPICAL_REACH * TYPICAL_REACH + offset * offset)
            change = np.float32(-4) * offset * nearness * (offset + mean - typical)
            pull[k] = nearness * nearness * (ONE + change)
            total += nearness * nearness
            drift += nearness * nearness * change
            contrast[k] = ZERO
        for k in range(count):
            pull[k] = (pull[k] - drift * share) / total
        for k in range(count):
            if standing[k, row]:
                # Leaving out one read, modified or not, makes the identity exact for counts.
                level = levels[k, i]
                gap = step[k, i] if step[k, i] > 0 else scatter[k]
                bar, donors = limit * (step[k, i] + scatter[k]), limit * spread[k, i]
                low, low_slope = _contrast(level - (ONE - level) * gap, typical, bar, donors)
                high, high_slope = _contrast(level + level * gap, typical, bar, donors)
                contrast[k] = level * low + (ONE - level) * high
                own_slope[k] = (high - low) / gap
                typical_slope[k] = level * low_slope + (ONE - level) * high_slope
        for j in range(count):
            if not standing[j, row]:
                continue
            entry, value, slope = places[j], contrast[j], typical_slope[j]
            places[j] += 1
            entry_sites[entry], entry_contrasts[entry] = row, value
            for k in range(width):
                features[entry, k] = value * columns[row, k]
            for k in range(count):
                through_site = slope * pull[k] + value * tilt
                features[entry, width + k] = value * contrast[k]
                features[entry, width + count + k] = through_site * known[k]
                features[entry, width + 2 * count + k] = through_site * extra[k]
            features[entry, width + count + j] += own_slope[j] * known[j]
            features[entry, width + 2 * count + j] += own_slope[j] * extra[j]
            features[entry, width + 3 * count] = abs(value)
