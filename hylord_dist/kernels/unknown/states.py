"""What the reference leads one to expect of a further cell type, site by site.

At each site a cell type is in a low or a high state. An unknown type takes the level of the known
types that share its state, or else the level that a lone type usually has in that state.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.unknown.sites import Excerpt

MAX_STATES = 300
# Without a reference only mixtures are seen, whose levels are less extreme than those of cells.
PURE_LOW, PURE_HIGH = 0.1, 0.85
# A known type begins to count as standing out at the first figure, and does so fully at the second:
# in standard errors, and as a share of the distance between the two usual levels.
CLEAR_ERRORS = (3.5, 5.5)
CLEAR_DISTANCE = (0.25, 0.65)
APART_ERRORS = 3.0
# Likewise, where the level of the known types that stand out begins to guide an unknown one.
GUIDING_DISTANCE = (0.6, 0.9)
# The scatter of a reference of about 15 reads.
SHALLOW_SCATTER = 0.13


@dataclass(frozen=True)
class Landscape:
    """The sites of an excerpt, ready to be fitted. Arrays are (column, site) or (site)."""

    usual: tuple[float, float]
    # The standard deviation of known types about their state's level, as an angle.
    scatter: float
    # Whether known types differ at most sites, as in a list of markers but not in a genome.
    of_markers: bool
    # How many known types guide the unknown ones, and how many are high in each pattern of states.
    guides: int
    pattern_highs: NDArray[np.intp]
    # The arrays from here on have an entry for each site.
    multiplicity: Floats
    # A constant and the known profiles; and a constant and their states, where those are clear.
    known: Floats
    instruments: Floats
    pattern: NDArray[np.intp]
    majority: Floats
    low: Floats
    gap: Floats
    levels: Floats
    # A measurement's weight is its site's precision times its own emphasis, which averages 1.
    emphasis: Floats
    precision: Floats
    variance: Floats

    @property
    def known_count(self) -> int:
        return len(self.known) - 1

    @property
    def span(self) -> float:
        return self.usual[1] - self.usual[0]

    def at(self, sites: NDArray[np.intp], multiplicity: Floats) -> Self:
        names = list(vars(self))
        by_site = names[names.index("multiplicity") + 1 :]
        arrays = {name: getattr(self, name)[..., sites] for name in by_site}
        return replace(self, multiplicity=multiplicity, **arrays)

    def filled(self, guess: Floats) -> Floats:
        """Levels that can all be weighted alike: a guess, corrected by as much as each is worth."""
        return guess + self.emphasis * (self.levels - guess)

    def unguided(self) -> Self:
        """For unknown types whose profiles owe nothing to the known ones."""
        zeros = np.zeros(len(self.low), np.intp)
        low, gap = np.full(len(zeros), self.usual[0]), np.full(len(zeros), self.span)
        return replace(self, guides=0, pattern_highs=zeros[:1], pattern=zeros, low=low, gap=gap)


def landscape_of(excerpt: Excerpt, multiplicity: Floats, hydroxy: bool) -> Landscape:
    reference, levels, weights = (
        array.astype(float) for array in (excerpt.reference, excerpt.levels, excerpt.weights)
    )
    mean = (weights * levels).sum(axis=0) / weights.sum(axis=0)
    known = np.vstack([np.ones(len(mean)), reference])
    if len(reference):
        usual = _two_levels(reference, multiplicity)
        noisy = _noise_share(reference, mean, levels, weights, multiplicity)
        scatter, states, clear, majority, low, high = _known_states(
            reference, excerpt.steps, multiplicity, usual, noisy
        )
        # A few samples' own noise must not decide how noisy they are taken to be.
        explained = np.linalg.lstsq(known @ known.T, known @ mean)[0] @ known
        mean = np.clip((len(levels) * mean + 3 * explained) / (len(levels) + 3), 0, 1)
    else:
        lower, upper = _two_levels(mean[None], multiplicity)
        usual = min(lower, PURE_LOW), upper if hydroxy else max(upper, PURE_HIGH)
        scatter, states, clear = 0.0, reference.astype(bool), reference
        majority, (low, high) = mean > sum(usual) / 2, np.outer(usual, known[0])
    packed = np.packbits(np.vstack([known[0] > 0, states]), axis=0).T.copy()
    _, first, pattern = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )

    emphasis = weights / (weights @ multiplicity)[:, None]
    precision = emphasis.mean(axis=0) * multiplicity.sum()
    emphasis /= precision
    emphasis /= np.average(emphasis, axis=1, weights=multiplicity * precision)[:, None]
    variance = (mean * (1 - mean) + 0.05) / precision
    return Landscape(
        usual=usual,
        scatter=scatter,
        of_markers=bool(np.average((states != majority).any(axis=0), weights=multiplicity) > 0.5),
        guides=len(reference),
        pattern_highs=states[:, first].sum(axis=0),
        multiplicity=multiplicity,
        known=known,
        instruments=np.vstack([known[0], clear]),
        pattern=pattern,
        majority=majority.astype(float),
        low=low,
        gap=high - low,
        levels=levels,
        emphasis=emphasis,
        precision=precision,
        variance=variance / np.median(variance),
    )


def _two_levels(levels: Floats, multiplicity: Floats) -> tuple[float, float]:
    """The means of the low and of the high levels."""
    weights = np.broadcast_to(multiplicity, levels.shape)
    counts, edges = np.histogram(levels, 200, (0, 1), weights=weights)
    centres = (edges[1:] + edges[:-1]) / 2
    low, high = centres[np.searchsorted(counts.cumsum(), np.multiply([0.02, 0.98], counts.sum()))]
    for _ in range(10):
        above = centres > (low + high) / 2
        low, high = (
            np.average(centres, weights=(counts + 1e-9) * side) for side in (~above, above)
        )
    return float(low), float(high)


def _noise_share(
    reference: Floats, mean: Floats, levels: Floats, weights: Floats, multiplicity: Floats
) -> float:
    """How much of the known types' scatter is noise: samples follow only what is real.

    Shares are fitted where the types differ little, and compared with those where they differ most.
    """
    centre = reference.mean(axis=0)
    contrasts = reference - centre
    reach = np.abs(contrasts).max(axis=0)
    bars = np.quantile(reach, [0.3, 0.8, 0.95], weights=multiplicity, method="inverted_cdf")
    filled = mean + weights / weights.mean(axis=1, keepdims=True) * (levels - mean)
    shares = []
    for chosen in ((reach >= bars[0]) & (reach <= bars[1]), reach >= bars[2]):
        columns = np.vstack([np.ones(len(centre)), centre, contrasts])[:, chosen]
        weighted = columns * multiplicity[chosen]
        fit = np.linalg.lstsq(weighted @ columns.T, weighted @ filled[:, chosen].T, rcond=1e-9)[0]
        shares.append(fit[2:].ravel())
    faint, strong = shares
    return float(np.clip(1.2 * (1 - faint @ strong / (strong @ strong + 1e-12)), 0.15, 1))


def _angle(levels: Floats) -> Floats:
    """On this scale, n reads have the variance 1 / 4n at any level."""
    return np.arcsin(np.sqrt(np.clip(levels, 0.02, 0.98)))


def _state_levels(reference: Floats, states: NDArray[np.bool_]) -> list[Floats]:
    return [(reference * s).sum(axis=0) / np.maximum(s.sum(axis=0), 1) for s in (~states, states)]


def _known_states(
    reference: Floats,
    steps: NDArray,
    multiplicity: Floats,
    usual: tuple[float, float],
    noisy: float,
) -> tuple[float, NDArray[np.bool_], Floats, NDArray[np.bool_], Floats, Floats]:
    """The scatter, the states, the clear states, the majority's state and the two levels."""
    count, span, middle = len(reference), usual[1] - usual[0], sum(usual) / 2
    mean, angles = reference.mean(axis=0), _angle(reference)
    above = reference > (reference.max(axis=0) + reference.min(axis=0)) / 2
    highs = above.sum(axis=0)
    low, high = _state_levels(reference, above)
    wide = (highs > 0) & (high - low > 0.4 * span)
    squares = (angles - _angle(np.where(wide, np.where(above, high, low), mean))) ** 2
    scatter = squares.sum(axis=0) @ multiplicity / max((count - 1 - wide) @ multiplicity, 1)

    scatter *= noisy
    noise = np.where(steps > 0, steps / 4, scatter)
    mostly_high = np.where(2 * highs == count, mean > middle, 2 * highs > count)
    base = np.where(mostly_high, high, low)
    shared_noise = noise.mean(axis=0) / np.maximum(highs, count - highs)
    unit = (above != mostly_high) / np.sqrt(noise + shared_noise + 1e-9)
    errors = np.abs(angles - _angle(base)) * unit
    clarity = np.interp(errors, CLEAR_ERRORS, (0, 1))
    clarity *= np.interp(np.abs(reference - base) / span, CLEAR_DISTANCE, (0, 1))
    if scatter > SHALLOW_SCATTER**2 and np.average(clarity.any(axis=0), weights=multiplicity) < 0.5:
        # In a shallow reference without depths, a lone 0 or 1 is as likely to be a single read.
        clarity *= (steps > 0) | ((reference > 0) & (reference < 1))
    split = clarity.any(axis=0)
    majority = np.where(split, mostly_high, mean > middle)
    states = majority ^ (split & (errors > APART_ERRORS))
    low, high = _state_levels(reference, states)

    def lone_level(levels: Floats, seen: NDArray[np.bool_], default: float) -> float:
        weights = multiplicity * (split & seen)
        return (weights @ levels + 5 * default) / (weights.sum() + 5)

    lone_low = lone_level(low, majority & (high > middle), usual[0])
    lone_high = lone_level(high, ~majority & (low < middle), usual[1])
    # Known types that differ only mildly say little of how far an unknown one would go.
    guided = split * np.interp((high - low) / span, GUIDING_DISTANCE, (0, 1))
    low, high = (
        np.where(majority, lone_low + guided * (low - lone_low), low),
        np.where(majority, high, lone_high + guided * (high - lone_high)),
    )
    clear = majority + (1 - 2.0 * majority) * clarity
    return float(np.sqrt(scatter)), states, clear, majority, low, high


def joint_states(count: int) -> Floats:
    """The ways in which `count` types can be low or high, without the most divided if too many."""
    most = count
    while 2**count > MAX_STATES and 2 * sum(comb(count, k) for k in range(most + 1)) > MAX_STATES:
        most -= 1
    few = [chosen for k in range(max(most, 1) + 1) for chosen in combinations(range(count), k)]
    states = np.array([np.isin(np.arange(count), chosen) for chosen in few])
    return np.unique(np.vstack([states, ~states]), axis=0).astype(float)


def urn_chances(known: int, states: Floats) -> Floats:
    """The chance of each joint state before any sample is seen, by the number of high known types.

    Each type copies one drawn from those before it, but seldom a known type that stands alone.
    """
    highs = np.arange(known + 1.0)
    lows, novelty = known - highs, 0.1 if known else 0.5
    if known >= 3:
        highs[1] = lows[-2] = 0.1
        novelty = 0.02
    draws = np.arange(states.shape[1])

    def run_of(seen: Floats) -> Floats:
        return np.cumprod(np.column_stack([np.ones(known + 1), seen[:, None] + novelty + draws]), 1)

    drawn = states.sum(axis=1).astype(int)
    chances = run_of(highs)[:, drawn] * run_of(lows)[:, len(draws) - drawn]
    return chances / chances.sum(axis=1, keepdims=True)
