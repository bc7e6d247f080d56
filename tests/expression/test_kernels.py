import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls

from hylord_dist.kernels.expression.corners import find_corners
from hylord_dist.kernels.expression.dsa import log_frobenius, log_values
from hylord_dist.kernels.expression.kmeans import cosine_kmeans
from hylord_dist.kernels.expression.nnls import nonnegative_solutions
from hylord_dist.kernels.expression.subspace import fill_missing


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.integers(0, 2**32),
    st.integers(1, 14),
    st.integers(1, 30),
    st.sampled_from(["plain", "repeated", "zero", "collinear", "scaled"]),
)
def test_nonnegative_solutions_fit_as_well_as_scipys(seed, unknowns, equations, kind):
    random = np.random.default_rng(seed)
    design = random.normal(size=(equations, unknowns))
    if kind == "repeated":
        design[:, 0] = design[:, -1]
    elif kind == "zero":
        design[:, 0] = 0
    elif kind == "collinear":
        design = 1 + 0.01 * design
    elif kind == "scaled":
        design *= 10.0 ** random.integers(-6, 7, unknowns)
    targets = random.normal(0.5, 1, (20, equations))
    solutions = nonnegative_solutions(design.T @ design, targets @ design)
    assert (solutions >= 0).all()
    singular = kind == "repeated" or equations < unknowns
    slack = 1e-3 if singular else 1e-4
    for solution, target in zip(solutions, targets, strict=True):
        misfit = np.linalg.norm(design @ solution - target)
        assert misfit <= nnls(design, target, maxiter=1000)[1] + slack * np.linalg.norm(target)


def test_log_frobenius_is_its_definition_across_blocks():
    random = np.random.default_rng(0)
    x, w, h = (random.lognormal(2, 1, shape) for shape in [(5000, 40), (5000, 3), (3, 40)])
    expected = np.linalg.norm(np.log2(x + 1) - np.log2(w @ h + 1))
    assert log_frobenius(log_values(x), w, h) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_kmeans_ends_with_each_gene_nearest_its_own_centre(seed):
    random = np.random.default_rng(seed)
    expression = random.lognormal(size=(600, 8)) * random.lognormal(0, 3, (600, 1))
    labels = cosine_kmeans(expression, 7, seed)
    unit = expression / np.linalg.norm(expression, axis=1, keepdims=True)
    centres = np.array([unit[labels == cluster].mean(axis=0) for cluster in range(7)])
    assert (np.linalg.norm(unit[:, None] - centres, axis=2).argmin(axis=1) == labels).all()


def test_corners_ignore_far_genes_that_noise_explains():
    random = np.random.default_rng(0)
    inside = random.dirichlet(np.ones(4) * 3, 500)
    wild = random.dirichlet(np.ones(4), 20) * 5 - 1
    points = np.vstack([inside, np.repeat(np.eye(4), 5, axis=0), wild])
    margins = np.append(np.full(520, 0.01), np.full(20, 6.0))
    corners = find_corners(points, margins, 5)
    np.testing.assert_allclose(corners[corners.argmax(axis=0)], np.eye(4), atol=1e-9)


def test_missing_values_of_a_low_rank_matrix_are_recovered():
    random = np.random.default_rng(0)
    whole = random.lognormal(3, 1, (500, 3)) @ random.dirichlet(np.ones(3), 40).T
    holed = np.where(random.random(whole.shape) < 0.05, np.nan, whole).astype(np.float32)
    fill_missing(holed, 3)
    np.testing.assert_allclose(holed, whole, rtol=0.01)
