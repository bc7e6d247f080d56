"""The sums over sites from which the default estimator is solved."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.compiled import vectorised
from hylord_dist.kernels.instruments import (
    EXTRA_TILT,
    LEVEL_COLUMNS,
    STRIPES,
    Design,
    Indices,
    feature_count,
)
from hylord_dist.kernels.least_squares import Floats, Sums, weighted_grams
from hylord_dist.kernels.noise import HALF, ONE, ZERO, Singles
from hylord_dist.kernels.values import Values

# A residual loses weight beyond these many variances. Sampling noise is skewed at low depth, so
# cutting into it would bias the fit. Noise of unknown origin has heavy tails, and is cut early.
SAMPLING_CUTOFF = np.float32(9.0)
EXCESS_CUTOFF = np.float32(2.0)

# The totals over plain sites: their number; weighted squared residuals, with and without the cuts;
# the part of those that the sample's depths explain; the weight that was not cut; and the weight
# in units of the sites' own.
COUNT, SQUARES, WHOLE_SQUARES, SAMPLING, UNCUT, UNITS = range(6)
# What is kept of the contrasts in each stripe.
SCORE, INFORMATION, PRIVATE_SCORE = range(3)


@dataclass
class Guess(Sums):
    """A rough fit, from which residuals are measured and sites are weighted.

    `coefficients` multiply the design's columns. `noise` is the variance that the reference's extra
    noise adds to a residual and `excess` what nothing explains, both in the units of 1 / depth.
    `squares` are the squared shares, and `doubt` is the variance of the least certain share.
    """

    coefficients: Floats
    squares: Floats
    noise: Floats
    excess: Floats
    doubt: Floats

    @classmethod
    def neutral(cls, samples: int, cell_types: int) -> Self:
        even = [1 / cell_types] * cell_types + [1, 0, 0]
        variances = np.tile([[0], [0.01], [np.inf]], samples)
        return cls(
            np.tile(even, (samples, 1)),
            np.full((samples, cell_types), cell_types**-2.0),
            *variances,
        )


@dataclass
class Moments(Sums):
    """Weighted sums. A score is the sum of an instrument times the residual from the guess."""

    features: Floats  # (sample, type, plain or not, feature)
    gram: Floats  # (sample, column, column), over plain sites
    noise: Floats  # (sample, known and then extra variance of each type), over plain sites
    contrast_scores: Floats  # (sample, stripe, kind, type)
    plain_scores: Floats  # (sample, stripe, column), with the stripe's weight last
    totals: Floats
    sites: Floats
    depth: Floats

    @classmethod
    def zeros(cls, samples: int, cell_types: int) -> Self:
        shapes = [
            (cell_types, 2, feature_count(cell_types)),
            (cell_types + EXTRA_TILT + 1,) * 2,
            (2 * cell_types,),
            (STRIPES, PRIVATE_SCORE + 1, cell_types),
            (STRIPES, cell_types + LEVEL_COLUMNS + 1),
            (UNITS + 1,),
            (),
            (),
        ]
        return cls(*(np.zeros((samples, *shape)) for shape in shapes))


def add_moments(sums: Moments, design: Design, bulk: Values, start: int, guess: Guess) -> None:
    """Add the sites of `design`, which begin at column `start` of `bulk`."""
    samples, width = guess.coefficients.shape
    plain = len(design.noise)
    # These two hold calls and reads until they are weighed.
    residuals, weights = np.empty((2, samples, len(design.sites)), np.float32)
    covered = sums.sites, sums.depth
    _gather(
        bulk.signal, bulk.depth, start, design.complete, design.sites, residuals, weights, *covered
    )
    fitted = guess.coefficients.astype(np.float32) @ design.columns[:, :width].T
    shallowness = guess.squares.astype(np.float32) @ design.shallowness.T
    variances = np.array([guess.noise, guess.excess, guess.doubt], np.float32)
    _weigh(residuals, weights, fitted, shallowness, variances, design, sums.totals)

    entry_weights = np.empty((samples, len(design.contrasts)), np.float32)
    _score_entries(residuals, weights, design, entry_weights, sums.contrast_scores)
    for cell_type, bounds in enumerate(design.entry_parts[:, ::STRIPES].tolist()):
        for kind, (first, stop) in enumerate(pairwise(bounds)):
            if stop > first:
                products = entry_weights[:, first:stop] @ design.features[first:stop]
                sums.features[:, cell_type, kind] += products

    for stripe, (first, stop) in enumerate(pairwise(design.parts[: STRIPES + 1].tolist())):
        if stop > first:
            scores = sums.plain_scores[:, stripe]
            scores[:, :-1] += residuals[:, first:stop] @ design.columns[first:stop, :width]
            scores[:, -1] += weights[:, first:stop].sum(axis=1)
    sums.gram += weighted_grams(weights[:, :plain], design.columns[:plain].T)
    sums.noise += weights[:, :plain] @ design.noise


@vectorised
def _gather(
    signal: NDArray,
    depth: NDArray[np.uint32] | None,
    start: int,
    complete: NDArray[np.bool_],
    sites: Indices,
    calls: Singles,
    reads: Singles,
    site_totals: Floats,
    depth_totals: Floats,
) -> None:
    """Count what each sample covers, and copy out `sites`. A bare level counts as −1 reads."""
    for s in range(len(signal)):
        signals = signal[s, start:]
        covered = total = np.int64(0)
        if depth is None:
            for i in range(len(complete)):
                covered += complete[i] & (signals[i] == signals[i])
            for row in range(len(sites)):
                level = signals[sites[row]]
                calls[s, row], reads[s, row] = level, -ONE if level == level else ZERO
        else:
            depths = depth[s, start:]
            for i in range(len(complete)):
                count = np.uint32(depths[i] & np.uint32(-np.int32(complete[i])))
                covered += count > 0
                total += count
            for row in range(len(sites)):
                calls[s, row], reads[s, row] = signals[sites[row]], depths[sites[row]]
        site_totals[s] += covered
        depth_totals[s] += total


@vectorised
def _weigh(
    residuals: Singles,
    weights: Singles,
    fitted: Singles,
    shallowness: Singles,
    variances: Singles,
    design: Design,
    totals: Floats,
) -> None:
    """Turn calls into weighted residuals, and reads into weights."""
    site_weight, reach = design.weight, design.reach
    plain = len(design.noise)
    for s in range(len(weights)):
        noise, excess, doubt = variances[0, s], variances[1, s], variances[2, s]
        count = squares = whole_squares = sampling = uncut = units = ZERO
        for row in range(weights.shape[1]):
            reads, fit, unit = weights[s, row], fitted[s, row], ONE / site_weight[row]
            inverse = ONE / reads if reads != 0 else ZERO
            level = residuals[s, row] * abs(inverse) if reads != 0 else fit
            inverse = inverse if inverse > 0 else ZERO
            known = inverse + shallowness[s, row] + noise
            whole = site_weight[row] / (known + excess) if reads != 0 else ZERO
            # Taken halfway to the fit, the variance never makes an outlier of one or two reads.
            residual, middle = level - fit, HALF * (level + fit)
            expected = abs(middle * (ONE - middle)) * known + doubt * (
                reach[row] + np.float32(1e-3)
            )
            square, cutoff = (
                residual * residual,
                SAMPLING_CUTOFF * expected + EXCESS_CUTOFF * excess * unit,
            )
            weight = whole * cutoff / square if square > cutoff else whole
            weights[s, row], residuals[s, row] = weight, weight * residual
            if row >= plain:
                whole = weight = ZERO
            count += ONE if whole > 0 else ZERO
            squares += weight * square
            whole_squares += whole * square
            # One read says nothing of its own variance.
            own = (
                level * (ONE - level) / (reads - ONE) if reads > 1 else fit * (ONE - fit) * inverse
            )
            sampling += whole * abs(own)
            uncut += ZERO if square > cutoff else whole
            units += weight * unit
        totals[s, COUNT] += count
        totals[s, SQUARES] += squares
        totals[s, WHOLE_SQUARES] += whole_squares
        totals[s, SAMPLING] += sampling
        totals[s, UNCUT] += uncut
        totals[s, UNITS] += units


@vectorised
def _score_entries(
    residuals: Singles, weights: Singles, design: Design, entry_weights: Singles, scores: Floats
) -> None:
    """Add up the contrasts' scores by stripe, and give each entry its site's weight."""
    parts, sites, stripes = design.entry_parts, design.entry_sites, scores.shape[1]
    contrasts, private = design.contrasts, design.private
    for s in range(len(weights)):
        for k in range(len(parts)):
            for part in range(2 * stripes):
                if parts[k, part] == parts[k, part + 1]:
                    continue
                score = information = private_score = ZERO
                for entry in range(parts[k, part], parts[k, part + 1]):
                    residual, value = residuals[s, sites[entry]], contrasts[entry]
                    entry_weights[s, entry] = weight = weights[s, sites[entry]]
                    score += value * residual
                    information += value * value * weight
                    private_score += private[entry] * residual
                scores[s, part % stripes, SCORE, k] += score
                scores[s, part % stripes, INFORMATION, k] += information
                scores[s, part % stripes, PRIVATE_SCORE, k] += private_score
