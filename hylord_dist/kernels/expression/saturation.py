"""Undoing the saturation of array probes.

A probe reads x = u / (1 + u / M) for an amount u, and its plateau M is its own. Mixtures show M,
since only the right u = x / (1 − x / M) is a linear mixture of the patterns of dimmer genes.
"""

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.expression.corners import largest
from hylord_dist.kernels.expression.subspace import fit_subspace

BRIGHT_GENES = 1000
# A gene's highest reading as a share of its plateau. A negative one bends the response upwards.
FULLNESS = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.96, 0.98])
UPWARD = np.array([-0.15, -0.4, -1, -2, -4])
# Twice the gain in log likelihood that makes a bend real (p ≈ 0.001).
SIGNIFICANT = 11
LEAST_SPARE_SAMPLES = 5
# Readings below this share of a gene's highest, as in pure samples, say little of its plateau.
BACKGROUND = 0.1


def undo_saturation(expression: NDArray[np.float32], rank: int) -> NDArray[np.float32] | None:
    """The matrix with saturated genes straightened, or None if it shows no saturation.

    Genes come most expressed first. Any flaw in the model bends some genes either way, so
    saturation is believed only where the brightest genes often bend down and seldom up.
    """
    genes, samples = expression.shape
    freedom = samples - rank - 1
    bright = largest(expression.max(axis=1), min(BRIGHT_GENES, genes // 5) or 1)
    bright = bright[expression[bright].min(axis=1) > 0]
    if freedom < LEAST_SPARE_SAMPLES or len(bright) < 50:
        return None
    dim = np.delete(expression, bright, axis=0)[: 5 * BRIGHT_GENES]
    totals = dim.sum(axis=0, dtype=np.float64)
    if len(dim) <= rank or not totals.all():
        return None
    patterns = fit_subspace(dim / totals, rank).patterns * (totals / totals.mean())
    peaks = expression[bright].max(axis=1, keepdims=True)
    readings = (expression[bright] / peaks).astype(np.float64)
    misfits = np.array([_misfit(readings, patterns, bend) for bend in (*FULLNESS, *UPWARD)])
    # Few samples are independent of the rest in a large cohort, so they count as no more than 50.
    gains = min(freedom, 50) * np.log(misfits[0] / misfits)
    downward, upward = gains[: len(FULLNESS)], gains[len(FULLNESS) :]
    saturated = downward.max(axis=0) > SIGNIFICANT
    brightest = largest(peaks[:, 0], len(bright) // 5)
    bent_up = upward.max(axis=0) > SIGNIFICANT
    if saturated[brightest].mean() < 0.1 + 3 * bent_up[brightest].mean():
        return None
    # The mildest correction within one standard error of the best.
    fullness = FULLNESS[(downward >= downward.max(axis=0) - 1).argmax(axis=0)] * saturated
    straightened = expression.copy()
    straightened[bright] /= 1 - fullness[:, None] * readings
    return straightened


def _misfit(
    readings: NDArray[np.float64], patterns: NDArray[np.float64], bend: float
) -> NDArray[np.float64]:
    """Each gene's squared log error as a mixture of the patterns seen through this response."""
    rank = len(patterns)
    slack = 1 - bend * readings
    amounts = readings / slack
    weights = (slack**2 / (readings + BACKGROUND)) ** 2
    grams = (weights @ (patterns[:, None] * patterns).reshape(rank**2, -1).T).reshape(
        -1, rank, rank
    )
    grams += 1e-12 * np.trace(grams, axis1=1, axis2=2)[:, None, None] * np.eye(rank)
    loadings = np.linalg.solve(grams, ((weights * amounts) @ patterns.T)[..., None])[..., 0]
    fitted = np.maximum(loadings @ patterns, 0)
    predicted = fitted / np.maximum(1 + bend * fitted, 1e-3)
    # No array is more precise than 1%, so a smaller error is no evidence.
    return (np.log((predicted + BACKGROUND) / (readings + BACKGROUND)) ** 2).mean(axis=1) + 1e-4
