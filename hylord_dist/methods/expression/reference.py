"""Proportions from known expression profiles, each sample by itself."""

from typing import NamedTuple

import dask
import numpy as np
from numpy.typing import NDArray

from hylord_dist.engine.compute import compute
from hylord_dist.kernels.qp import solve_qp

MARKERS_PER_TYPE = 100
ROUNDS = 40
SETTLED = 1e-5
# Huber's constant, in units of the median absolute residual.
OUTLYING = 2.0
SAMPLES_PER_TASK = 32
# The unexplained share of the markers' log variance past which a sample is flagged.
POOR_FIT = 0.5


class SampleFit(NamedTuple):
    proportions: NDArray[np.float64]
    status: str
    solver_status: str = ""
    genes_used: int = 0
    # What the fit leaves of the variation between genes, on the log scale.
    unexplained: float = np.nan


def fit_samples(bulk: NDArray[np.float32], reference: NDArray[np.float64]) -> list[SampleFit]:
    """Both matrices are linear and hold the same genes. Only `bulk` may have missing values."""
    shared = dask.delayed(reference, traverse=False)
    tasks = [
        dask.delayed(_fit_batch)(bulk[:, first : first + SAMPLES_PER_TASK], shared)
        for first in range(0, bulk.shape[1], SAMPLES_PER_TASK)
    ]
    return [fit for batch in compute(*tasks, label="Fitting samples") for fit in batch]


def _fit_batch(bulk: NDArray[np.float32], reference: NDArray[np.float64]) -> list[SampleFit]:
    return [_fit_sample(sample.astype(np.float64), reference) for sample in bulk.T]


def _fit_sample(sample: NDArray[np.float64], reference: NDArray[np.float64]) -> SampleFit:
    """Errors in expression are relative, and a few genes are far off, so both are weighted down."""
    types = reference.shape[1]
    failed = np.full(types, np.nan)
    measured = ~np.isnan(sample)
    sample, reference = sample[measured], reference[measured]
    if len(sample) < types or np.linalg.matrix_rank(reference) < types:
        return SampleFit(failed, "too few genes are measured to tell the cell types apart")
    if not sample.any():
        return SampleFit(failed, "no marker gene is expressed")
    # The sample's units are unknown, so amounts are free in scale and are normalised at the end.
    sample, reference = sample / sample.mean(), reference / reference.sum(axis=1).mean()
    amounts = np.ones(types)
    for _ in range(ROUNDS):
        fitted = reference @ amounts
        scatter = fitted + max(np.quantile(fitted, 0.25), 1e-3 * fitted.mean())
        errors = np.maximum(abs(sample - fitted) / scatter, 1e-9)
        weights = np.minimum(1, OUTLYING * np.median(errors) / errors) / scatter**2
        weighted = reference.T * weights
        solution = solve_qp(weighted @ reference, weighted @ sample, sums_to_one=None)
        if not solution.solved or not solution.x.any():
            return SampleFit(failed, "the solver found no answer", solution.status)
        if abs(solution.x - amounts).max() < SETTLED * amounts.sum():
            break
        # Half steps keep the weights from swinging between two answers.
        amounts = (amounts + solution.x) / 2
    logs, fitted_logs = np.log(np.array([sample, reference @ solution.x]) + 0.05)
    unexplained = (logs - fitted_logs).var() / max(logs.var(), 1e-12)
    return SampleFit(solution.x / solution.x.sum(), "ok", solution.status, len(sample), unexplained)
