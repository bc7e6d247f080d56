"""How noisy a reference is at each site, from its depths and from its own scatter."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.compiled import vectorised
from hylord_dist.kernels.values import Values

Singles = NDArray[np.float32]

# Numba would widen single precision arithmetic that meets a plain Python number.
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
# These keep a site whose level is near 0 or 1 from taking all the weight, or seeming noiseless.
WEIGHT_FLOOR = np.float32(0.05)
NOISE_FLOOR = np.float32(0.01)

# Scatter is averaged over the entries within this many variances of their site's typical level.
TRIM = 6.0
# Against more scatter than this, not even a full switch of methylation would stand out.
MARKER_SCATTER = np.float32(0.125)
SCATTER_RANGE = 1e-5, 0.25


class Profiles(NamedTuple):
    """A reference shaped (type, site). Its noise has variance level × (1 − level) × step + spread.

    `step` is 1 / (reads − 1). It is 2 for a single read, and 0 where the depth is not known.
    """

    levels: Singles
    step: Singles
    spread: Singles


def profiles_of(reference: Values) -> Profiles:
    levels = np.array(reference.signal, np.float32, order="C")
    if reference.depth is None:
        step = np.zeros_like(levels)
    else:
        step = np.array(reference.depth, np.float32, order="C")
        _divide(levels, step)
    if reference.spread is None:
        return Profiles(levels, step, np.zeros_like(levels))
    return Profiles(levels, step, np.array(reference.spread, np.float32, order="C"))


@vectorised
def _divide(calls: Singles, reads: Singles) -> None:
    """Turn calls into levels, and reads into steps."""
    for k in range(len(calls)):
        for i in range(calls.shape[1]):
            calls[k, i] = calls[k, i] / reads[k, i] if reads[k, i] > 0 else np.float32(np.nan)
            reads[k, i] = ONE / max(reads[k, i] - ONE, HALF)


def site_weights(mean: Singles, cell_types: int) -> Singles:
    """Nearly the inverse of the variance of one read, at sites with these mean levels."""
    # The mean of a few types is noisy, and weights that followed it closely would bias the fit.
    return ONE / (mean * (ONE - mean) + WEIGHT_FLOOR + np.float32(2 / cell_types**3))


def typical_reach(cell_types: int) -> np.float32:
    """Levels at this squared distance from a site's mean count a quarter toward its typical level.

    Among a few types none is odd for sure, and a sharp choice would follow the noise.
    """
    return np.float32((0.2 + 6 / cell_types**2) ** 2)


def centres(levels: Singles) -> tuple[Singles, Singles]:
    """Each site's mean, and its typical level: a mean that gives little weight to the odd types.

    Both are NaN at a site that some cell type lacks.
    """
    mean = levels.mean(axis=0)
    weighted, total = np.zeros((2, len(mean)), np.float32)
    _weigh_levels(levels, mean, typical_reach(len(levels)), weighted, total)
    return mean, weighted / total


@vectorised
def _weigh_levels(
    levels: Singles, mean: Singles, reach: np.float32, weighted: Singles, total: Singles
) -> None:
    for k in range(len(levels)):
        for i in range(len(mean)):
            offset = levels[k, i] - mean[i]
            nearness = ONE / (reach + offset * offset)
            weighted[i] += nearness * nearness * levels[k, i]
            total[i] += nearness * nearness


def extra_scatter(profiles: Profiles) -> Singles:
    """For each type, its usual variance about the typical level, beyond the known noise.

    It is a share of level × (1 − level), as 1 / depth would be. It holds noise of unknown size and
    small true differences alike, which only a sample can tell apart.
    """
    mean, typical = centres(profiles.levels)
    complete = ~np.isnan(mean)
    levels, step, spread = (part.compress(complete, axis=1) for part in profiles)
    typical, (count, sites) = typical[complete], levels.shape
    if not sites:
        return np.full(count, SCATTER_RANGE[0], np.float32)

    def pooled(variances: NDArray, usual: NDArray[np.bool_]) -> NDArray:
        beyond = variances - (known * usual).sum(axis=1)
        return np.clip(beyond / np.maximum((shape * usual).sum(axis=1), 1e-9), *SCATTER_RANGE)

    shape = levels * (1 - levels)
    known = shape * np.minimum(step, 1) + spread
    squares = (levels - typical) ** 2 / (1 - 1 / count)
    middle = (levels + typical) / 2
    needed = (squares / TRIM - spread.clip(0)) / (middle * (1 - middle) + NOISE_FLOOR) - step
    # Start from the nearer entries and widen, so that true markers stay out.
    scatter = np.quantile(needed, 0.6, axis=1).clip(0)
    for _ in range(8):
        usual = needed <= np.minimum(scatter, MARKER_SCATTER, dtype=np.float32)[:, None]
        scatter = pooled((squares * usual).sum(axis=1), usual)

    # What the other types predict of a type's levels is not noise. The prediction carries their
    # noise too, in proportion to its squared coefficients.
    columns = np.vstack([np.where(usual, levels, typical), np.ones(sites)], dtype=np.float64)
    inverse = np.linalg.inv(columns @ columns.T + 1e-7 * np.eye(count + 1))[:-1, :-1]
    unpredicted = np.diag(inverse) / (inverse**2).sum(axis=1) * sites / max(sites - count, 1)
    scatter = pooled(unpredicted, usual)
    # Few types cannot show whose the noise is.
    return (scatter * (scatter.min() / scatter) ** (1 / (count - 1) ** 2)).astype(np.float32)
