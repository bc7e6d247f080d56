"""The small quadratic programme behind every estimate, solved by Clarabel."""

from functools import cache
from typing import NamedTuple

import clarabel
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

TOLERANCE = 1e-12


class Solution(NamedTuple):
    x: NDArray[np.float64]
    status: str

    @property
    def solved(self) -> bool:
        return self.status in ("Solved", "AlmostSolved")


@cache
def _settings() -> clarabel.DefaultSettings:
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.max_threads = 1
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = TOLERANCE
    return settings


def solve_qp(
    gram: NDArray[np.float64],
    cross: NDArray[np.float64],
    *,
    lower: ArrayLike = 0.0,
    upper: ArrayLike = np.inf,
    sums_to_one: ArrayLike | None = 1.0,
) -> Solution:
    """Minimise ½ xᵀ gram x − crossᵀx with lower ≤ x ≤ upper and sums_to_one · x = 1."""
    size = len(cross)
    # Clarabel is quietly inexact when the objective is far from unit scale.
    scale = np.trace(gram) / size or 1.0
    identity = np.eye(size)
    equalities = np.empty((0, size)) if sums_to_one is None else np.full((1, size), sums_to_one)
    limits = np.concatenate([-np.full(size, lower, float), np.full(size, upper, float)])
    finite = np.isfinite(limits)
    result = clarabel.DefaultSolver(
        sparse.csc_matrix(np.triu(gram / scale)),
        -cross / scale,
        sparse.csc_matrix(np.vstack([equalities, np.vstack([-identity, identity])[finite]])),
        np.concatenate([np.ones(len(equalities)), limits[finite]]),
        [clarabel.ZeroConeT(len(equalities)), clarabel.NonnegativeConeT(int(finite.sum()))],
        _settings(),
    ).solve()
    return Solution(np.clip(result.x, lower, upper), str(result.status))
