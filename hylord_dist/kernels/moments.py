"""The sums over sites from which the default estimator is solved."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.instruments import (
    EXTRA_TILT,
    HALF,
    LEVEL_COLUMNS,
    ONE,
    STRIPES,
    ZERO,
    Design,
    Indices,
    Singles,
    compiled,
)
from hylord_dist.kernels.least_squares import Floats, Sums, weighted_grams
from hylord_dist.kernels.values import Values

# A residual loses weight beyond these many variances. Sampling noise is skewed at low depth, so
# cutting into it would bias the fit. Noise of unknown origin has heavy tails, and is cut early.
SAMPLING_CUTOFF = np.float32(9.0)
EXCESS_CUTOFF = np.float32(2.0)

# The totals over plain sites.
COUNT, SQUARES, WHOLE_SQUARES, SAMPLING, UNCUT, UNITS = range(6)


@dataclass
class Guess(Sums):
    """A rough fit, from which residuals are measured and sites are weighted.

    `coefficients` multiply the design's columns. `excess` is the variance beyond sampling noise and
    `purity` the sum of squared shares. `doubt` is the variance of the least certain share.
    """

    coefficients: Floats
    excess: Floats
    purity: Floats
    doubt: Floats

    @classmethod
    def neutral(cls, samples: int, cell_types: int) -> Self:
        coefficients = np.zeros((samples, cell_types + LEVEL_COLUMNS))
        coefficients[:, : cell_types + 1] = [1 / cell_types] * cell_types + [1]
        excess, purity, doubt = np.tile([[0.01], [1 / cell_types], [np.inf]], samples)
        return cls(coefficients, excess, purity, doubt)


@dataclass
class Moments(Sums):
    """Weighted sums. Scores are sums of an instrument times the residual, kept by stripe."""

    features: Floats  # (sample, type, plain or not, feature)
    gram: Floats  # (sample, column, column), over plain sites
    noise: Floats  # (sample, known then extra for each type), over plain sites
    contrast_scores: Floats  # (sample, stripe, score or information, type)
    plain_scores: Floats  # (sample, stripe, column), with the total weight last
    totals: Floats
    sites: Floats
    depth: Floats

    @classmethod
    def zeros(cls, samples: int, cell_types: int) -> Self:
        width = cell_types + LEVEL_COLUMNS
        shapes = [
            (cell_types, 2, width + 3 * cell_types + 1),
            (cell_types + EXTRA_TILT + 1,) * 2,
            (2 * cell_types,),
            (STRIPES, 2, cell_types),
            (STRIPES, width + 1),
            (UNITS + 1,),
            (),
            (),
        ]
        return cls(*(np.zeros((samples, *shape)) for shape in shapes))


def add_moments(sums: Moments, design: Design, bulk: Values, start: int, guess: Guess) -> None:
    """Add the sites of `design`, which begin at column `start` of `bulk`."""
    samples, width = guess.coefficients.shape
    weights, residuals = np.empty((2, samples, len(design.sites)), np.float32)
    _gather(
        bulk.signal,
        bulk.depth,
        start,
        design.complete,
        design.sites,
        residuals,
        weights,
        sums.sites,
        sums.depth,
    )
    fitted = guess.coefficients.astype(np.float32) @ design.columns[:, :width].T
    spreads = np.array([guess.excess, guess.purity, guess.doubt], np.float32)
    _weigh(
        residuals,
        weights,
        fitted,
        spreads,
        design.weight,
        design.shallowness,
        design.reach,
        design.plain,
        sums.totals,
    )

    entry_weights = np.empty((samples, len(design.contrasts)), np.float32)
    _score(residuals, weights, design, entry_weights, sums.contrast_scores, sums.plain_scores)
    for group, (first, last) in enumerate(pairwise(design.group_starts.tolist())):
        if last > first:
            products = entry_weights[:, first:last] @ design.features[first:last]
            sums.features[:, group // 2, group % 2] += products
    plain_weights = weights[:, : design.plain]
    sums.gram += weighted_grams(
        plain_weights, np.ascontiguousarray(design.columns[: design.plain].T)
    )
    sums.noise += plain_weights @ design.noise


@compiled
def _gather(
    signal: NDArray,
    depth: NDArray | None,
    start: int,
    complete: NDArray[np.bool_],
    sites: Indices,
    calls: Singles,
    reads: Singles,
    site_totals: Floats,
    depth_totals: Floats,
) -> None:
    """Copy out the chosen sites. A level without a depth counts as −1 reads."""
    for s in range(len(signal)):
        signals = signal[s, start:]
        covered = total = 0
        if depth is None:
            for i in range(len(complete)):
                covered += complete[i] & (signals[i] == signals[i])
            for row in range(len(sites)):
                level = signals[np.uint32(sites[row])]
                calls[s, row], reads[s, row] = level, -ONE if level == level else ZERO
        else:
            depths = depth[s, start:]
            for i in range(len(complete)):
                count = np.int64(depths[i]) if complete[i] else 0
                covered += count > 0
                total += count
            for row in range(len(sites)):
                i = np.uint32(sites[row])
                calls[s, row], reads[s, row] = signals[i], depths[i]
        site_totals[s] += covered
        depth_totals[s] += total


@compiled
def _weigh(
    residuals: Singles,
    weights: Singles,
    fitted: Singles,
    spreads: Singles,
    site_weight: Singles,
    shallowness: Singles,
    reach: Singles,
    plain: int,
    totals: Floats,
) -> None:
    """Turn calls into weighted residuals, and reads into weights."""
    for s in range(len(weights)):
        excess, purity, doubt = spreads[0, s], spreads[1, s], spreads[2, s]
        count = squares = whole_squares = sampling = uncut = units = ZERO
        for row in range(weights.shape[1]):
            reads, fit = weights[s, row], fitted[s, row]
            inverse = ONE / reads if reads != 0 else ZERO
            level = residuals[s, row] * abs(inverse) if reads != 0 else fit
            inverse = max(inverse, ZERO)
            known = inverse + purity * shallowness[row]
            whole = site_weight[row] / (known + excess) if reads != 0 else ZERO
            residual, middle = level - fit, HALF * (level + fit)
            cutoff = EXCESS_CUTOFF * excess / site_weight[row] + SAMPLING_CUTOFF * (
                abs(middle * (ONE - middle)) * known + doubt * (reach[row] + np.float32(1e-3))
            )
            square = residual * residual
            weight = whole * np.sqrt(cutoff / square) if square > cutoff else whole
            weights[s, row], residuals[s, row] = weight, weight * residual
            if row >= plain:
                whole = weight = ZERO
            count += ONE if whole > 0 else ZERO
            squares += weight * square
            whole_squares += whole * square
            sampling += whole * max(fit * (ONE - fit), ZERO) * inverse
            uncut += ZERO if square > cutoff else whole
            units += weight / site_weight[row]
        totals[s, COUNT] += count
        totals[s, SQUARES] += squares
        totals[s, WHOLE_SQUARES] += whole_squares
        totals[s, SAMPLING] += sampling
        totals[s, UNCUT] += uncut
        totals[s, UNITS] += units


@compiled
def _score(
    residuals: Singles,
    weights: Singles,
    design: Design,
    entry_weights: Singles,
    contrast_scores: Floats,
    plain_scores: Floats,
) -> None:
    """Add up scores by stripe, and give each entry its site's weight."""
    stripes, columns, starts = design.stripes, design.columns, design.group_starts
    entry_sites, contrasts = design.entry_sites, design.contrasts
    width = plain_scores.shape[2] - 1
    for s in range(len(weights)):
        for k in range(contrast_scores.shape[3]):
            for entry in range(np.uint32(starts[2 * k]), np.uint32(starts[2 * k + 2])):
                row, value = np.uint32(entry_sites[entry]), contrasts[entry]
                stripe = np.uint32(stripes[row])
                entry_weights[s, entry] = weight = weights[s, row]
                contrast_scores[s, stripe, 0, k] += value * residuals[s, row]
                contrast_scores[s, stripe, 1, k] += value * value * weight
        for row in range(design.plain):
            stripe, residual = np.uint32(stripes[row]), residuals[s, row]
            for k in range(width):
                plain_scores[s, stripe, k] += residual * columns[row, k]
            plain_scores[s, stripe, width] += weights[s, row]
