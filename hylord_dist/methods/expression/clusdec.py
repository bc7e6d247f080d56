"""ClusDec's search: every combination of gene clusters, as the markers of DSA."""

from dataclasses import dataclass
from itertools import combinations
from math import comb

import dask
import numpy as np
from numpy.typing import NDArray

from hylord_dist.engine.compute import compute, thread_count
from hylord_dist.errors import InputError
from hylord_dist.kernels.expression.dsa import (
    log_frobenius,
    log_values,
    sum_to_one_error,
    unit_sum_factors,
)
from hylord_dist.kernels.expression.nnls import nonnegative_solutions

MAX_COMBINATIONS = 200_000
MAX_CLUSTERS = 1000
TASKS_PER_THREAD = 8


@dataclass(frozen=True)
class Search:
    """Both scores of each combination. Clusters are numbered from 0."""

    means: NDArray[np.float64]
    combinations: NDArray[np.intp]
    sum_to_one_error: NDArray[np.float64]
    log_frobenius: NDArray[np.float64]

    def proportions(self, row: int) -> NDArray[np.float64]:
        """H of one combination. Its columns sum to about one."""
        signals = self.means[self.combinations[row]]
        return unit_sum_factors(signals)[:, None] * signals


def check_search_size(clusters: int, cell_types: int) -> None:
    if not cell_types <= clusters <= MAX_CLUSTERS:
        raise InputError(
            f"{clusters:,} clusters cannot be searched for {cell_types} cell types. Give "
            f"--clusters between {cell_types} and {MAX_CLUSTERS:,}."
        )
    if (count := comb(clusters, cell_types)) > MAX_COMBINATIONS:
        raise InputError(
            f"{clusters} clusters give {count:,} combinations of {cell_types}, and the limit is "
            f"{MAX_COMBINATIONS:,}. Give fewer --clusters, or use the default method."
        )


def search_clusters(expression: NDArray, labels: NDArray[np.intp], cell_types: int) -> Search:
    """`labels` number each gene's cluster from 0, with none empty."""
    expression = expression.astype(np.float64, copy=False)
    means = np.array([expression[labels == c].mean(axis=0) for c in range(labels.max() + 1)])
    tried = np.array(list(combinations(range(len(means)), cell_types)))
    errors = np.empty(len(tried))
    # W absorbs the scale of each row of H, so WH depends only on which rows are not zero. DSA
    # zeroes some in most combinations, and those that are left with the same rows share one fit.
    fits: dict[tuple[int, ...], int] = {}
    fit_of = np.empty(len(tried), int)
    for row, clusters in enumerate(tried):
        factors = unit_sum_factors(means[clusters])
        errors[row] = sum_to_one_error(factors[:, None] * means[clusters])
        fit_of[row] = fits.setdefault(tuple(clusters[factors > 0].tolist()), len(fits))

    shared = [
        dask.delayed(array, traverse=False)
        for array in (log_values(expression), means @ expression.T, means)
    ]
    supports = list(fits)
    size = -(-len(supports) // (TASKS_PER_THREAD * thread_count()))
    tasks = [
        dask.delayed(_score)(*shared, dask.delayed(supports[first : first + size], traverse=False))
        for first in range(0, len(supports), size)
    ]
    norms = np.concatenate(compute(*tasks, label=f"Scoring {len(tried):,} combinations"))
    return Search(means, tried, errors, norms[fit_of])


def _score(
    logs: NDArray[np.float32],
    cross: NDArray[np.float64],
    means: NDArray[np.float64],
    supports: list[tuple[int, ...]],
) -> list[float]:
    norms = []
    for support in map(list, supports):
        signals = means[support]
        profiles = nonnegative_solutions(signals @ signals.T, cross[support].T)
        norms.append(log_frobenius(logs, profiles, signals))
    return norms
