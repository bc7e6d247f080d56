"""Whether a matrix holds log2 or linear values, and its values on the linear scale."""

import logging

import numpy as np
from numpy.typing import NDArray

from hylord_dist.errors import InputError
from hylord_dist.kernels.expression.corners import largest
from hylord_dist.methods.expression.matrix import Matrix

log = logging.getLogger(__name__)

SCALES = ("log2", "linear")
# No instrument reads 2^50. Below 13, a natural or decimal logarithm is as likely as log2.
HIGHEST_LOG2 = 50
LOWEST_PLAIN_PEAK = 13
# Background subtraction leaves small negative values; centring leaves as much below zero as above.
NEGATIVE_SHARE = 0.02


def recognise_scale(matrix: Matrix, cell_types: int) -> str:
    peak = np.fmax.reduce(matrix.values, axis=None)
    if peak > HIGHEST_LOG2 or matrix.whole_numbers():
        return "linear"
    if peak >= LOWEST_PLAIN_PEAK and _mixes_as_logarithms(matrix.values, cell_types):
        return "log2"
    raise InputError(
        f"{matrix.name}: its highest value is {peak:g}, and it is not plain whether the values are "
        "logarithms. Give --scale log2 or --scale linear; convert logarithms of another base first."
    )


def spread_like_logarithms(values: NDArray) -> bool:
    """Linear values span orders of magnitude, so nearly all are far below the highest."""
    peak = np.nanmax(values)
    return bool(peak <= HIGHEST_LOG2 and np.nanquantile(values, 0.9) > 0.2 * peak)


def _mixes_as_logarithms(values: NDArray, cell_types: int) -> bool:
    """Whether 2^x is a mixture of a few profiles about as well as x is, or better."""
    values = values[:, :: -(-values.shape[1] // 100)].astype(np.float64)
    values = values[:, np.isnan(values).mean(axis=0) < 0.5]
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) <= 2 * cell_types or values.shape[1] < 2:
        return False
    if not spread_like_logarithms(values):
        return False
    values = values[largest(values.mean(axis=1), max(len(values) // 4, 100))]
    rank = min(cell_types, values.shape[1] - 1)

    def fitted(rows: NDArray[np.float64]) -> NDArray[np.float64]:
        lengths = np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
        basis = np.linalg.svd(rows / lengths, full_matrices=False)[2][:rank]
        return rows @ basis.T @ basis

    as_logarithms = values - np.log2(np.maximum(fitted(np.exp2(values)), 1e-300))
    return bool(np.median(abs(as_logarithms)) < 1.15 * np.median(abs(values - fitted(values))))


def to_linear(matrix: Matrix, scale: str) -> Matrix:
    if scale not in SCALES:
        raise InputError(f"The scale of expression is log2 or linear, not {scale!r}.")
    values = matrix.values
    if scale == "linear":
        matrix.refuse(np.isinf(values), "is not finite. Mend it, or write NA")
        return matrix.holding(_without_negatives(matrix))
    matrix.refuse(values > HIGHEST_LOG2, "is too high for a log2 value. Check --scale")
    linear = np.exp2(values)
    if np.fmin.reduce(values, axis=None) == 0:
        log.info(f"{matrix.name}: the lowest value is 0, so values are taken as log2(x + 1)")
        return matrix.holding(linear - 1)
    return matrix.holding(linear, pseudocount=0.0)


def _without_negatives(matrix: Matrix) -> NDArray[np.float32]:
    values = matrix.values
    negative = values < 0
    if not negative.any():
        return values
    problem = "is negative, which expression cannot be. Give values that are not centred or scaled"
    total = np.nansum(abs(values), dtype=np.float64)
    if -values[negative].sum(dtype=np.float64) > NEGATIVE_SHARE * total:
        matrix.refuse(negative, problem)
    matrix.refuse(values < -total / values.size, f"{problem}, and NA for a missing one")
    log.warning(f"{matrix.name}: {negative.sum():,} small negative values are taken as zero")
    return np.maximum(values, 0)
