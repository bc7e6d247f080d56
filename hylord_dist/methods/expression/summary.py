"""Proportions, profiles, signature genes and quality figures, from an estimate of H."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.expression.dsa import fit_profiles, log_values
from hylord_dist.kernels.expression.signatures import signature_genes
from hylord_dist.methods.expression.complete import Estimate
from hylord_dist.methods.expression.matrix import Matrix

SIGNATURE_SIZE = 50
# The standard deviation of a proportion over the default method's settings.
UNSTABLE = 0.1
# A sample's log residual over the median sample's.
POOR_FIT = 3
GENES_AT_ONCE = 4096


@dataclass(frozen=True)
class Summary:
    """X is about profiles @ proportions × sample_scales."""

    proportions: NDArray[np.float64]
    profiles: NDArray[np.float64]
    sample_scales: NDArray[np.float64]
    signatures: NDArray[np.object_]
    log_frobenius: float
    log_residuals: NDArray[np.float64]
    residual_ratios: NDArray[np.float64]
    spread: NDArray[np.float64] | None
    flags: NDArray[np.object_]


def summarise(
    matrix: Matrix, estimate: Estimate, order: NDArray[np.intp], factors: NDArray[np.float64]
) -> Summary:
    """Types are put in `order`, and then divided by `factors`, their signal for each cell."""
    shares = estimate.amounts[order]
    types, samples = shares.shape
    expression = matrix.values / estimate.library_sizes.astype(np.float32)
    profiles = np.concatenate(
        [
            fit_profiles(expression[first : first + GENES_AT_ONCE], shares)
            for first in range(0, len(expression), GENES_AT_ONCE)
        ]
    )
    used, used_profiles = expression[estimate.genes], profiles[estimate.genes]
    errors = log_values(used) - log_values(used_profiles.astype("f4") @ shares.astype("f4"))
    squares = np.einsum("gs,gs->s", errors, errors, dtype=np.float64)
    residuals = np.sqrt(squares / len(used))
    # A floor keeps rounding error from passing for a poor fit where there is no noise.
    ratios = np.maximum(residuals, 1e-2) / max(np.median(residuals), 1e-2)

    signatures = np.full((types, SIGNATURE_SIZE), "", object)
    for row, genes in zip(
        signatures, signature_genes(used, used_profiles, shares, SIGNATURE_SIZE), strict=True
    ):
        row[: len(genes)] = matrix.genes[estimate.genes[genes]]

    cells = shares / factors[:, None]
    sums = cells.sum(axis=0)
    spread = None if estimate.spread is None else estimate.spread[order] / factors[:, None] / sums
    flags = np.full(samples, "", object)
    if estimate.suggested_types < types:
        flags[:] = "more types than the data show"
    if samples == types:
        flags[:] = "as few samples as types"
    if spread is not None:
        flags[spread.max(axis=0) > UNSTABLE] = "unstable"
    flags[ratios > POOR_FIT] = "poor fit"
    if not shares.any(axis=1).all():
        flags[:] = "a type was given no share"
    with np.errstate(invalid="ignore"):
        proportions = cells / sums
    search = estimate.search
    return Summary(
        proportions,
        profiles * factors,
        sums * estimate.library_sizes,
        signatures,
        float(squares.sum() ** 0.5 if search is None else search.log_frobenius[estimate.chosen]),
        residuals,
        ratios,
        spread,
        flags,
    )
