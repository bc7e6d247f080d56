"""The small quadratic programme behind every estimate, solved by Clarabel."""

from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

import clarabel
import numpy as np
from numpy.typing import ArrayLike, NDArray

TOLERANCE = 1e-12
POLISH_ROUNDS = 8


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
    gram, cross = gram / scale, cross / scale
    identity = np.eye(size)
    equalities = np.empty((0, size)) if sums_to_one is None else np.full((1, size), sums_to_one)
    limits = np.concatenate([-np.full(size, lower, float), np.full(size, upper, float)])
    finite = np.isfinite(limits)
    constraints = np.vstack([equalities, np.vstack([-identity, identity])[finite]])
    targets = np.concatenate([np.ones(len(equalities)), limits[finite]])
    result = clarabel.DefaultSolver(
        _compressed(np.triu(gram)),
        -cross,
        _compressed(constraints),
        targets,
        [clarabel.ZeroConeT(len(equalities)), clarabel.NonnegativeConeT(int(finite.sum()))],
        _settings(),
    ).solve()
    solution = Solution(np.array(result.x), str(result.status))
    if np.isfinite(solution.x).all() and "Infeasible" not in solution.status:
        binding = np.array(result.z) > np.array(result.s)
        binding[: len(equalities)] = True
        exact = _polish(gram, cross, constraints, targets, binding, len(equalities))
        if exact is not None:
            solution = Solution(exact, "Solved")
    return Solution(np.clip(solution.x, lower, upper), solution.status)


def _compressed(matrix: NDArray[np.float64]) -> SimpleNamespace:
    """What Clarabel reads of a SciPy CSC matrix. Making a real one takes longer than the solve."""
    columns, rows = np.nonzero(matrix.T)
    return SimpleNamespace(
        shape=matrix.shape,
        data=matrix[rows, columns].tolist(),
        indices=rows.tolist(),
        indptr=np.searchsorted(columns, np.arange(matrix.shape[1] + 1)).tolist(),
        has_canonical_format=True,
    )


def _polish(
    gram: NDArray[np.float64],
    cross: NDArray[np.float64],
    constraints: NDArray[np.float64],
    targets: NDArray[np.float64],
    binding: NDArray[np.bool_],
    equalities: int,
) -> NDArray[np.float64] | None:
    """The exact optimum, if the binding constraints were guessed right or nearly so.

    An interior-point method stops about √tolerance short of a bound that only just binds.
    """
    size = len(cross)
    for _ in range(POLISH_ROUNDS):
        held = constraints[binding]
        system = np.zeros((size + len(held),) * 2)
        system[:size, :size], system[size:, :size], system[:size, size:] = gram, held, held.T
        try:
            answer = np.linalg.solve(system, np.concatenate([cross, targets[binding]]))
        except np.linalg.LinAlgError:
            return None
        x, prices = answer[:size], np.zeros(len(targets))
        prices[binding] = answer[size:]
        wrong = ~np.where(binding, prices >= -TOLERANCE, constraints @ x <= targets + TOLERANCE)
        wrong[:equalities] = False
        if not wrong.any():
            return x
        binding = binding ^ wrong
    return None
