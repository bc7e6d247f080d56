"""The default: the corners of the genes' simplex, agreed on by several settings."""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from hylord_dist.kernels.expression.corners import find_corners, widen_simplex
from hylord_dist.kernels.expression.scaling import signal_shares
from hylord_dist.kernels.expression.subspace import fit_subspace

# How many markers a type has, and how far noise carries a gene, differ between data sets.
# No one setting suits all, so each of these gets a vote.
GENES_PER_CORNER = (5, 10, 20)
STANDARD_ERRORS = (3, 4.5, 7)


def corner_signals(
    expression: NDArray[np.float32], cell_types: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each type's share of each sample's signal, and its standard deviation over the settings.

    Genes come most expressed first, a last row sums those left out, and samples total one.
    """
    fit = fit_subspace(expression[:-1], cell_types)
    # A small panel may have a single marker for each type.
    panel = min(1, len(expression) / (100 * cell_types))
    votes = []
    for size, errors in product(GENES_PER_CORNER, STANDARD_ERRORS):
        corners = find_corners(fit.coordinates, errors * fit.noise, max(1, int(size * panel)))
        # Where donors or batches leave patterns of their own, those too push genes past a face.
        if fit.leaves_only_noise:
            corners = widen_simplex(corners, fit.coordinates, fit.noise)
        shares = signal_shares(expression, np.maximum(corners @ fit.patterns, 1e-9))
        votes.append(shares / shares.sum(axis=0).mean())
    return _consensus(votes)


def _consensus(
    votes: list[NDArray[np.float64]],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean of the middle half of the votes, with their types matched to the most typical."""
    matchings = [np.array([_matched(vote, anchor) for vote in votes]) for anchor in votes]
    matched = min(matchings, key=lambda matching: matching.var(axis=0).sum())
    quarter = len(votes) // 4
    middle = np.sort(matched, axis=0)[quarter : len(votes) - quarter]
    return middle.mean(axis=0), matched.std(axis=0)


def _matched(vote: NDArray[np.float64], anchor: NDArray[np.float64]) -> NDArray[np.float64]:
    return vote[linear_sum_assignment(anchor @ vote.T, maximize=True)[1]]
