"""What the default estimator needs of the reference at each site. docs/methods.md derives it.

An entry is one cell type at one site. It stands out when it differs from the site's typical level
by more than noise explains, and its contrast is that difference, shrunk toward zero.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.compiled import vectorised
from hylord_dist.kernels.keys import HYDROXY
from hylord_dist.kernels.noise import (
    HALF,
    MARKER_SCATTER,
    ONE,
    ZERO,
    Profiles,
    Singles,
    centres,
    site_weights,
    typical_reach,
)

Single = np.float32
Indices = NDArray[np.uint32]

# An entry stands out beyond this many variances of its noise.
THRESHOLD = 8.0
# Added to level × (1 − level), since a level of 0 or 1 is not free of noise.
BAR_FLOOR = np.float32(0.01)
# Noise of unknown origin has heavier tails than sampling noise, so it sets a higher bar.
HEAVY_TAILS = 2.25
# Without depths, a level of 0 or 1 may be one or two reads. As scatter grows, it counts for less.
TRUST_IN_EXTREMES = (0.05, 0.1), (1.0, 0.15)
EXTREME = np.float32(0.496)
# A private marker counts for as much as its contrast exceeds this.
STRONG_CONTRAST = np.float32(0.25)

STRIPES = 32
MAX_STRIPE_RUN = 2048
# Sites where nothing stands out say little, so a large reference keeps about this many of them.
PLAIN_SITES = 1 << 19
PLAIN_RUN = 16

# The columns that follow the centred profiles. The first three have coefficients.
MEAN, OTHER_MARK, HYDROXY_MARK, KNOWN_TILT, EXTRA_TILT = range(5)
LEVEL_COLUMNS = 3
# The last features of an entry: the size of its contrast, and what noise adds to its products. That
# comes from its own level and from the other levels at its site, and is known or extra.
SIZE, OWN_KNOWN, OWN_EXTRA, OTHERS_KNOWN, OTHERS_EXTRA = range(-14, -9)
# The same for a private marker, whose contrast is then multiplied by its own difference, by the
# typical level, by each mark and by itself.
PRIVATE_NOISE, AT_OWN, AT_TYPICAL, AT_OTHER, AT_HYDROXY, AT_ITSELF = -9, *range(-5, 0)


@dataclass(frozen=True)
class Scheme:
    """Choices that depend on row numbers alone, so that no answer depends on chunking."""

    stripe_run: int
    plain_step: int

    @classmethod
    def suited_to(cls, site_count: int, genomic: bool) -> "Scheme":
        run = min(site_count // (4 * STRIPES), MAX_STRIPE_RUN) if genomic else 1
        return cls(max(run, 1), max(round(site_count / PLAIN_SITES), 1))

    def stripes(self, rows: NDArray[np.int64]) -> NDArray[np.uint8]:
        return (rows // self.stripe_run % STRIPES).astype(np.uint8)

    def plain(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        # A remainder is slow to take, and division by a constant is not.
        runs = rows // PLAIN_RUN
        return runs // self.plain_step * self.plain_step == runs


class Design(NamedTuple):
    """The sites that enter the fit: first the plain ones, which need not stand out, then the rest.

    Each of the two is sorted by stripe, and `parts` holds where each stripe of each begins. Entries
    are sorted by cell type and then by site, and `entry_parts` holds the same for each type.
    `features` has, for each entry, its contrast times the site's columns and times the site's
    contrasts, and then the features named above.
    """

    complete: NDArray[np.bool_]
    sites: Indices
    parts: Indices
    columns: Singles
    noise: Singles
    weight: Singles
    shallowness: Singles
    reach: Singles
    entry_parts: Indices
    entry_sites: Indices
    contrasts: Singles
    private: Singles
    features: Singles

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)


def feature_count(cell_types: int) -> int:
    return 2 * cell_types + LEVEL_COLUMNS - SIZE


def design(
    profiles: Profiles,
    scatter: Singles,
    marks: NDArray[np.int8],
    rows: NDArray[np.int64],
    scheme: Scheme,
) -> Design:
    count = len(scatter)
    mean, typical = centres(profiles.levels)
    complete = ~np.isnan(mean)
    limit = np.float32(THRESHOLD * (1 - 0.75 / count))
    tail = np.minimum(HEAVY_TAILS * scatter, MARKER_SCATTER)
    noises = np.array([scatter, tail, np.interp(scatter, *TRUST_IN_EXTREMES)], np.float32)
    standing = np.empty(profiles.levels.shape, np.bool_)
    _find_standing(*profiles, noises, limit, typical, standing)

    plain = scheme.plain(rows) & complete
    sites = np.flatnonzero(plain | standing.any(axis=0))
    part = scheme.stripes(rows[sites]) + np.uint8(STRIPES) * ~plain[sites]
    order = np.argsort(part, kind="stable")
    sites, parts = sites[order], np.searchsorted(part[order], np.arange(2 * STRIPES + 1))
    standing = standing.take(sites, axis=1)
    entries = np.flatnonzero(standing)
    entry_parts = np.searchsorted(entries, parts + len(sites) * np.arange(count)[:, None])

    result = Design(
        complete=complete,
        sites=sites.astype(np.uint32),
        parts=parts.astype(np.uint32),
        columns=np.empty((len(sites), count + EXTRA_TILT + 1), np.float32),
        noise=np.empty((parts[STRIPES], 2 * count), np.float32),
        weight=site_weights(mean[sites], count),
        shallowness=np.empty((len(sites), count), np.float32),
        reach=np.empty(len(sites), np.float32),
        entry_parts=entry_parts.astype(np.uint32),
        entry_sites=np.empty(len(entries), np.uint32),
        contrasts=np.empty(len(entries), np.float32),
        private=np.empty(len(entries), np.float32),
        features=np.empty((len(entries), feature_count(count)), np.float32),
    )
    hydroxy = marks[sites] == HYDROXY
    result.columns[:, count + MEAN] = mean[sites]
    result.columns[:, count + OTHER_MARK] = ~hydroxy
    result.columns[:, count + HYDROXY_MARK] = hydroxy
    places, scratch = result.entry_parts[:, 0].copy(), np.empty((6, count), np.float32)
    _describe(
        *profiles, noises, limit, typical_reach(count), typical, standing, places, scratch, result
    )
    return result


@vectorised
def _bar(level: Single, typical: Single, noise: Single, spread: Single) -> Single:
    """The squared difference from the typical level that noise explains."""
    middle = HALF * (level + typical)
    return (abs(middle * (ONE - middle)) + BAR_FLOOR) * noise + (spread if spread > 0 else ZERO)


@vectorised
def _gap(level: Single, step: Single, scatter: Single) -> Single:
    """The step that one read makes. A level near 0 or 1 shows that there were many reads."""
    nearer = level if level < HALF else ONE - level
    most = nearer / (ONE - nearer) + np.float32(1e-3)
    return step if step > 0 else scatter if scatter < most else most


@vectorised
def _find_standing(
    levels: Singles,
    step: Singles,
    spread: Singles,
    noises: Singles,
    limit: Single,
    typical: Singles,
    standing: NDArray[np.bool_],
) -> None:
    """An entry has a contrast if it stands out with one read, modified or not, left out."""
    for k in range(len(levels)):
        scatter, tail = noises[0, k], noises[1, k]
        for i in range(len(typical)):
            level, centre, known = levels[k, i], typical[i], step[k, i]
            gap = _gap(level, known, scatter)
            noise, donors = limit * (known + tail), limit * spread[k, i]
            low, high = level - (ONE - level) * gap, level + level * gap
            below = (low - centre) * (low - centre) > _bar(low, centre, noise, donors)
            above = (high - centre) * (high - centre) > _bar(high, centre, noise, donors)
            standing[k, i] = (known <= ONE) & (below & (level > 0) | above & (level < 1))


@vectorised
def _contrast(
    level: Single, typical: Single, noise: Single, spread: Single, trust: Single
) -> tuple[Single, Single]:
    """The shrunken difference from the typical level, and its slope in the typical level."""
    difference, bar = level - typical, _bar(level, typical, noise, spread)
    if difference * difference <= bar:
        return ZERO, ZERO
    inverse = ONE / difference
    slope = -ONE - (bar * inverse + HALF * (ONE - level - typical) * noise) * inverse
    share = trust if abs(level - HALF) > EXTREME else ONE
    return share * (difference - bar * inverse), share * slope


@vectorised
def _describe(
    levels: Singles,
    step: Singles,
    spread: Singles,
    noises: Singles,
    limit: Single,
    nearby: Single,
    typicals: Singles,
    standing: NDArray[np.bool_],
    places: Indices,
    scratch: Singles,
    design: Design,
) -> None:
    """Fill in the design. By Stein's identity, noise adds its variance × a slope to a product."""
    count = len(levels)
    share, width = np.float32(1 / count), count + LEVEL_COLUMNS
    sites, columns, features, noise = design.sites, design.columns, design.features, design.noise
    weight, shallowness, reach = design.weight, design.shallowness, design.reach
    entry_sites, entry_contrasts, private = design.entry_sites, design.contrasts, design.private
    known, extra, pull, contrast = scratch[0], scratch[1], scratch[2], scratch[3]
    own_slope, typical_slope = scratch[4], scratch[5]
    for row in range(len(sites)):
        i, mean = sites[row], columns[row, count + MEAN]
        typical = typicals[i]
        # The slope of the site's log weight in any one level.
        tilt = (mean + mean - ONE) * weight[row] * share
        known_sum = extra_sum = squares = ZERO
        stands = False
        for k in range(count):
            level, gap = levels[k, i], step[k, i]
            shape = level * (ONE - level)
            known[k] = (shape * gap if gap <= ONE else typical * (ONE - typical)) + spread[k, i]
            extra[k] = shape * noises[0, k]
            columns[row, k] = level - mean
            known_sum += known[k]
            extra_sum += extra[k]
            shallowness[row, k] = min(gap, ONE)
            squares += (level - mean) * (level - mean)
            stands |= standing[k, row]
        columns[row, count + KNOWN_TILT] = tilt * known_sum * share
        columns[row, count + EXTRA_TILT] = tilt * extra_sum * share
        reach[row] = squares
        if row < len(noise):
            for k in range(count):
                noise[row, k], noise[row, count + k] = known[k], extra[k]
        if not stands:
            continue

        # Each level's pull on the typical level, directly and through the mean.
        total = drift = ZERO
        for k in range(count):
            offset = columns[row, k]
            nearness = ONE / (nearby + offset * offset)
            change = np.float32(-4) * offset * nearness * (offset + mean - typical)
            pull[k] = nearness * nearness * (ONE + change)
            total += nearness * nearness
            drift += nearness * nearness * change
        drift, total = drift * share, ONE / total
        typical_known = typical_extra = ZERO
        for k in range(count):
            pull[k], contrast[k] = (pull[k] - drift) * total, ZERO
            typical_known += pull[k] * known[k]
            typical_extra += pull[k] * extra[k]
            if standing[k, row]:
                # Leaving out one read makes the identity exact for counts.
                level = levels[k, i]
                gap = _gap(level, step[k, i], noises[0, k])
                bar, donors = limit * (step[k, i] + noises[1, k]), limit * spread[k, i]
                trust = ONE if step[k, i] > 0 else noises[2, k]
                down, up = (ONE - level) * gap, level * gap
                low, low_slope = _contrast(
                    level - down, typical - pull[k] * down, bar, donors, trust
                )
                high, high_slope = _contrast(level + up, typical + pull[k] * up, bar, donors, trust)
                contrast[k] = level * low + (ONE - level) * high
                own_slope[k] = (high - low) / gap
                typical_slope[k] = level * low_slope + (ONE - level) * high_slope

        for j in range(count):
            if not standing[j, row]:
                continue
            entry, value, slope = places[j], contrast[j], typical_slope[j]
            places[j] += 1
            entry_sites[entry], entry_contrasts[entry] = row, value
            difference, alike = levels[j, i] - typical, 0
            for k in range(width):
                features[entry, k] = value * columns[row, k]
            for k in range(count):
                features[entry, width + k] = value * contrast[k]
                alike += (columns[row, k] - columns[row, j] + HALF * difference) * difference > 0
            own = own_slope[j] + value * tilt
            features[entry, SIZE] = abs(value)
            features[entry, OWN_KNOWN], features[entry, OWN_EXTRA] = own * known[j], own * extra[j]
            others = slope * (typical_known - pull[j] * known[j])
            features[entry, OTHERS_KNOWN] = others + value * tilt * (known_sum - known[j])
            others = slope * (typical_extra - pull[j] * extra[j])
            features[entry, OTHERS_EXTRA] = others + value * tilt * (extra_sum - extra[j])

            is_private = ONE if alike == 1 and abs(value) > STRONG_CONTRAST else ZERO
            alone = is_private * (value - (STRONG_CONTRAST if value > 0 else -STRONG_CONTRAST))
            private[entry] = alone
            for k in range(4):
                features[entry, PRIVATE_NOISE + k] = is_private * features[entry, OWN_KNOWN + k]
            features[entry, AT_OWN] = alone * difference
            features[entry, AT_TYPICAL] = alone * typical
            features[entry, AT_OTHER] = alone * columns[row, count + OTHER_MARK]
            features[entry, AT_HYDROXY] = alone * columns[row, count + HYDROXY_MARK]
            features[entry, AT_ITSELF] = alone * alone
