"""The genes that tell one cell type from the others."""

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.expression.subspace import expression_trend

STANDARD_ERRORS = 3


def signature_genes(
    expression: NDArray, profiles: NDArray[np.float64], proportions: NDArray[np.float64], most: int
) -> list[NDArray[np.intp]]:
    """For each type, the genes that are highest in it, those surest to be its own first.

    Genes come most expressed first. They are ranked by the share of their signal that is the
    type's, less what noise could have added.
    """
    types, samples = proportions.shape
    parts = profiles * proportions.mean(axis=1)
    means = np.maximum(parts.sum(axis=1), expression.mean(axis=1, dtype=np.float64))
    residuals = profiles.astype(np.float32) @ proportions.astype(np.float32) - expression
    variances = np.einsum("gs,gs->g", residuals, residuals, dtype=np.float64)
    variances = (np.sqrt(variances / max(samples - types, 1)) / means) ** 2
    variances = (variances + expression_trend(variances)) / 2
    sensitivity = np.linalg.norm(np.linalg.pinv(proportions), axis=0) * proportions.mean(axis=1)
    scores = parts / means[:, None] - STANDARD_ERRORS * np.outer(np.sqrt(variances), sensitivity)
    owners = np.where(profiles.any(axis=1), profiles.argmax(axis=1), -1)
    ranked = np.argsort(-scores, axis=0, kind="stable").T
    return [order[owners[order] == k][:most] for k, order in enumerate(ranked)]


def reference_markers(reference: NDArray, most: int) -> NDArray[np.intp]:
    """For each type, the genes that most exceed the next highest type, as one sorted set."""
    levels = np.sort(reference, axis=1)
    # Without the typical level below, barely expressed genes would have the largest ratios.
    ratios = levels[:, -1] / (levels[:, -2] + np.median(reference.mean(axis=1)))
    order = np.argsort(-ratios, kind="stable")
    owners = reference.argmax(axis=1)[order]
    return np.sort(np.concatenate([order[owners == k][:most] for k in range(reference.shape[1])]))
