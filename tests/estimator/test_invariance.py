"""A sample's answer depends on its data and the reference, and on nothing else."""

from operator import itemgetter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hylord_dist.kernels.least_squares import weighted_grams
from hylord_dist.kernels.values import Values
from hylord_dist.simulate import Assay, simulate
from tests.cohorts import least_squares_on_simplex
from tests.estimator.running import levels, only, run

seeded = settings(derandomize=True, deadline=None, max_examples=15)


def assert_same(first, second, samples=slice(None)):
    assert first["status"][samples].tolist() == second["status"].tolist()
    for name in ("proportion", "lower", "upper", "sites_used"):
        np.testing.assert_allclose(first[name][samples], second[name], rtol=0, atol=1e-5)


@st.composite
def cohorts(draw):
    assays = st.sampled_from([Assay(3), Assay(30), Assay(None, overdispersion=0.02)])
    cohort = simulate(
        draw(st.sampled_from([200, 3000, 20_000])),
        draw(st.integers(2, 6)),
        draw(st.sampled_from([3, 40])),
        bulk=draw(assays),
        reference=draw(assays),
        seed=draw(st.integers(0, 1000)),
    )
    return cohort.bulk, draw(st.sampled_from([cohort.reference, levels(cohort.reference)]))


@seeded
@given(cohorts(), st.integers(2, 9), st.sampled_from(["sync", "threads"]))
def test_chunks_schedulers_and_company_change_nothing(cohort, chunks, scheduler):
    bulk, reference = cohort
    whole, chunk = run(bulk, reference), bulk.signal.shape[1] // chunks + 1
    assert_same(whole, run(bulk, reference, chunk=chunk, scheduler=scheduler))
    assert_same(whole, run(bulk.apply(itemgetter(slice(1, 2))), reference), slice(1, 2))
    assert_same(whole, run(bulk, reference, samples=range(1, 3)), slice(1, 3))


@seeded
@given(cohorts())
def test_the_order_of_cell_types_changes_nothing(cohort):
    bulk, reference = cohort
    backward = run(bulk, reference.apply(itemgetter(slice(None, None, -1))))["proportion"]
    np.testing.assert_allclose(run(bulk, reference)["proportion"], backward[:, ::-1], atol=1e-4)


def test_a_large_reference_is_thinned_alike_whatever_the_chunks_and_the_cohorts_sites():
    cohort = simulate(900_000, 3, 2)
    kept = np.random.default_rng(0).random(900_000) < 0.3
    whole = run(only(cohort.bulk, kept), levels(cohort.reference))
    sparse = run(cohort.bulk, levels(cohort.reference), sites=np.flatnonzero(kept), chunk=70_001)
    assert_same(whole, sparse)


def test_samples_in_later_batches_get_their_own_answers():
    cohort = simulate(500, 3, 300)
    last = run(cohort.bulk.apply(itemgetter(slice(290, None))), cohort.reference)
    assert_same(run(cohort.bulk, cohort.reference), last, slice(290, None))


@seeded
@given(cohorts(), st.floats(0.05, 1))
def test_least_squares_agrees_with_an_independent_solution(cohort, share):
    bulk, reference = cohort[0].apply(itemgetter(slice(3))).levels().copy(), cohort[1]
    bulk[np.random.default_rng(0).random(bulk.shape) > share] = np.nan
    found = run(Values(bulk), reference, "hylord", chunk=7001)["proportion"]
    expected = [least_squares_on_simplex(reference.levels().T, sample) for sample in bulk]
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("samples", [1, 20])
def test_weighted_grams(samples):
    rng = np.random.default_rng(0)
    weights, columns = rng.random((samples, 9000)), rng.random((7, 9000))
    expected = np.einsum("si,ji,ki->sjk", weights, columns, columns)
    np.testing.assert_allclose(weighted_grams(weights, columns), expected)
