"""The Digital Sorting Algorithm: proportions and profiles from one signal for each cell type."""

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.expression.nnls import nonnegative_solutions

CELLS_IN_CACHE = 1 << 16


def unit_sum_factors(signals: NDArray[np.float64]) -> NDArray[np.float64]:
    """The a ≥ 0 that brings Σ_k a_k signals[k] nearest to one in every sample."""
    return nonnegative_solutions(signals @ signals.T, signals.sum(axis=1)[None])[0]


def fit_profiles(expression: NDArray, proportions: NDArray[np.float64]) -> NDArray[np.float64]:
    """W, by non-negative least squares for each gene."""
    return nonnegative_solutions(proportions @ proportions.T, expression @ proportions.T)


def log_values(expression: NDArray) -> NDArray[np.float32]:
    return np.log2(expression + 1, dtype=np.float32)


def log_frobenius(logs: NDArray[np.float32], profiles: NDArray, proportions: NDArray) -> float:
    """‖log2(X + 1) − log2(WH + 1)‖, where `logs` is the first term."""
    profiles, proportions = profiles.astype(np.float32), proportions.astype(np.float32)
    step = max(1, CELLS_IN_CACHE // logs.shape[1])
    total = 0.0
    for start in range(0, len(logs), step):
        error = profiles[start : start + step] @ proportions
        error += 1
        np.log2(error, out=error)
        error -= logs[start : start + step]
        total += float(np.vdot(error, error))
    return total**0.5


def sum_to_one_error(proportions: NDArray[np.float64]) -> float:
    return float(np.linalg.norm(1 - proportions.sum(axis=0)))
