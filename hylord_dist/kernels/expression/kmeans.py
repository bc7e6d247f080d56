"""Genes grouped by the direction of their expression across samples."""

import numpy as np
from numpy.typing import NDArray

MAX_ROUNDS = 300


def cosine_kmeans(expression: NDArray, clusters: int, seed: int) -> NDArray[np.intp]:
    """A cluster, from 0, for each gene: Lloyd's algorithm on rows of unit length.

    It starts from random genes, as ClusDec does. A cluster stays empty only where the genes have
    fewer directions than there are clusters.
    """
    points = expression / np.linalg.norm(expression, axis=1, keepdims=True)
    # Directions differ little, and single precision resolves them only around their mean.
    points = (points - points.mean(axis=0)).astype(np.float32)
    genes = np.arange(len(points))
    centres = points[np.random.default_rng(seed).choice(genes, clusters, replace=False)]
    labels = np.full(len(points), -1)
    for _ in range(MAX_ROUNDS):
        closeness = points @ centres.T
        closeness -= 0.5 * (centres**2).sum(axis=1)
        previous, labels = labels, closeness.argmax(axis=1)
        if np.array_equal(previous, labels):
            break
        members = np.zeros((clusters, len(points)), np.float32)
        members[labels, genes] = 1
        sizes = members.sum(axis=1)
        centres = members @ points / np.maximum(sizes, 1)[:, None]
        if (empty := np.flatnonzero(sizes == 0)).size:
            distances = ((points - centres[labels]) ** 2).sum(axis=1)
            centres[empty] = points[np.argsort(-distances)[: empty.size]]
    return labels
