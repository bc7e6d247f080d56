"""The corners of the simplex that genes fill.

Scaled to mean one, a gene is a weighted average of the cell types' proportions, themselves scaled
to mean one. A gene that only one type expresses therefore lies on that type's corner.
"""

import numpy as np
from numpy.typing import NDArray

REFINEMENTS = 5
GENES_LEFT_OUTSIDE = 10


def largest(scores: NDArray, count: int) -> NDArray[np.intp]:
    """Where the `count` largest scores are, in no order."""
    return np.argpartition(-scores, min(count, len(scores)) - 1)[:count]


def find_corners(
    points: NDArray[np.float64], margins: NDArray[np.float64], genes_each: int
) -> NDArray[np.float64]:
    """One corner for each dimension, each the mean of the genes that lie farthest towards it.

    A gene counts only as far out as it lies beyond its margin, which is what noise could explain.
    """
    size = points.shape[1]
    corners = np.empty((size, size))
    # Successive projection: each corner is the farthest from the span of those before it.
    outward = points - np.average(points, axis=0, weights=margins**-2)
    for k in range(size):
        distances = np.linalg.norm(outward, axis=1)
        farthest = largest(distances - margins * (size - k) ** 0.25, genes_each)
        # The farthest genes may belong to several corners: head where most of them agree.
        headings = outward[farthest] / np.maximum(distances[farthest], 1e-300)[:, None]
        heading = headings[(np.maximum(headings @ headings.T, 0) ** 4).sum(axis=1).argmax()]
        corners[k] = points[largest(outward @ heading - margins, genes_each)].mean(axis=0)
        span = np.linalg.qr(corners[: k + 1].T)[0]
        outward = points - points @ span @ span.T
    for k in list(range(size)) * REFINEMENTS:
        normal = np.linalg.pinv(corners)[:, k]
        heights = points @ normal - margins * np.linalg.norm(normal)
        corners[k] = points[largest(heights, genes_each)].mean(axis=0)
    return corners


def widen_simplex(
    corners: NDArray[np.float64], points: NDArray[np.float64], noise: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Each face moved outward until hardly any gene lies clearly beyond it.

    A gene beyond a face would need a negative level in the type opposite. That happens where no
    gene is a pure marker, as the corners that were found then lie inside the true ones.
    """
    normals = np.linalg.pinv(corners)
    heights = points @ normals + 3 * np.outer(noise, np.linalg.norm(normals, axis=0))
    spared = min(GENES_LEFT_OUTSIDE, len(points) // 100)
    shifts = np.maximum(-np.partition(heights, spared, axis=0)[spared], 0)
    return (1 + shifts.sum()) * corners - shifts @ corners
