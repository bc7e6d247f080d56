from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hylord_dist.kernels.qp import solve_qp


def best_face(gram, cross, upper):
    """The optimum on the simplex, by trying every way for the bounds to bind."""
    best, least = None, np.inf
    for state in product((0.0, np.nan, upper), repeat=len(cross)):
        x = np.array(state)
        free = np.isnan(x)
        if not free.any():
            continue
        x[free] = 0
        ones = np.ones((1, free.sum()))
        system = np.block([[gram[free][:, free], ones.T], [ones, np.zeros((1, 1))]])
        x[free] = np.linalg.solve(system, np.r_[(cross - gram @ x)[free], 1 - x.sum()])[:-1]
        value = x @ gram @ x / 2 - cross @ x
        if x.min() >= -1e-12 and x.max() <= upper + 1e-12 and value < least:
            best, least = x, value
    return best


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 2**31), st.integers(2, 5), st.integers(-12, 18), st.sampled_from([0.6, 1.0]))
def test_agrees_with_enumeration_at_any_scale(seed, size, exponent, upper):
    rng = np.random.default_rng(seed)
    design = rng.random((12, size))
    gram, cross = design.T @ design, design.T @ rng.random(12)
    solution = solve_qp(gram * 10.0**exponent, cross * 10.0**exponent, upper=upper)
    assert solution.status == "Solved"
    np.testing.assert_allclose(solution.x, best_face(gram, cross, upper), atol=1e-8)


def test_is_exact_where_a_bound_only_just_binds():
    design = 0.5 + 0.01 * np.random.default_rng(0).random((50, 6))
    truth = np.array([0.7, 0.3, 0, 0, 0, 0])
    gram = design.T @ design
    np.testing.assert_allclose(solve_qp(gram, gram @ truth).x, truth, atol=1e-8)


def test_without_constraints_solves_the_linear_system():
    gram, cross = np.array([[2.0, 1], [1, 3]]), np.array([-1.0, 4])
    solution = solve_qp(gram, cross, lower=-np.inf, sums_to_one=None)
    np.testing.assert_allclose(solution.x, np.linalg.solve(gram, cross), atol=1e-10)


def test_reports_an_impossible_problem():
    assert not solve_qp(np.eye(2), np.zeros(2), upper=0.2).solved
