"""What is said of samples and references that give no trustworthy number."""

import numpy as np
import pytest

from hylord_dist.errors import InputError
from hylord_dist.kernels.values import Values
from hylord_dist.simulate import Assay, simulate
from tests.estimator.running import levels, only, run

both_methods = pytest.mark.parametrize("method", ["corrected", "hylord"])


@pytest.fixture(scope="module")
def cohort():
    return simulate(20_000, 5, 4)


@both_methods
@pytest.mark.parametrize("depth", [1, 30, None])
def test_shuffled_sites_are_flagged(method, depth):
    cohort = simulate(bulk=Assay(depth))
    shuffled = cohort.bulk.at(np.random.default_rng(0).permutation(20_000))
    assert set(run(shuffled, cohort.reference, method)["flag"]) == {"poor fit"}
    assert "poor fit" not in run(cohort.bulk, cohort.reference, method)["flag"]


@pytest.mark.parametrize("strip", [False, True])
def test_a_missing_cell_type_is_flagged_and_measured(strip):
    hidden = np.array([0, 0, 0.15, 0.3])
    proportions = np.column_stack([np.outer(1 - hidden, np.full(7, 1 / 7)), hidden])
    cohort = simulate(200_000, 8, proportions=proportions, hidden=1)
    result = run(cohort.bulk, levels(cohort.reference) if strip else cohort.reference)
    assert ["missing" in flag for flag in result["flag"]] == [False, False, True, True]
    # Markers that the missing type shares with one relative hide some of it.
    assert (hidden / 3 - 0.03 < result["unexplained"]).all()
    assert (result["unexplained"] < hidden + 0.03).all()


def test_a_very_shallow_reference_without_depths_is_flagged():
    cohort = simulate(reference=Assay(4))
    assert all(run(cohort.bulk, levels(cohort.reference))["flag"])


@both_methods
def test_a_sample_with_too_few_sites_gets_no_number_and_spoils_no_other(cohort, method):
    kept = np.arange(20_000) < np.array([[0], [3], [20_000], [20_000]])
    result = run(only(cohort.bulk, kept), cohort.reference, method)
    assert [status[:13] for status in result["status"]] == ["too few sites"] * 2 + ["ok"] * 2
    assert np.isnan(result["proportion"][:2]).all()
    whole = run(cohort.bulk, cohort.reference, method)["proportion"]
    np.testing.assert_allclose(result["proportion"][2:], whole[2:], atol=1e-6)


def test_a_few_reads_get_no_confident_number():
    cohort = simulate(bulk=Assay(0.004), samples=20)
    result = run(cohort.bulk, cohort.reference)
    assert all((result["status"] != "ok") | (result["flag"] != ""))
    assert not ((result["upper"] - result["lower"]).max(axis=1) < 0.3).any()


@both_methods
def test_copies_and_mixtures_in_the_reference_are_named(cohort, method):
    profiles = cohort.profiles.copy()
    profiles[3] = profiles[1]
    with pytest.raises(InputError, match=r"apart: type_2, type_4\."):
        run(cohort.bulk, Values(profiles), method)
    profiles[3] = np.round((profiles[0] + profiles[4]) / 2, 4)
    with pytest.raises(InputError, match=r"apart: type_1, type_4, type_5\."):
        run(cohort.bulk, Values(profiles), method)


@both_methods
def test_types_alike_at_one_samples_sites_fail_that_sample(cohort, method):
    profiles = cohort.profiles.copy()
    profiles[2, :10_000] = profiles[0, :10_000]
    kept = np.arange(20_000) < np.array([[10_000], [20_000], [20_000], [20_000]])
    result = run(only(cohort.bulk, kept), Values(profiles), method)
    assert result["status"].tolist() == ["its sites cannot tell apart type_1, type_3"] + ["ok"] * 3


def test_two_runs_of_one_cell_type_share_a_wide_interval(cohort):
    twins = simulate(profiles=cohort.profiles[[0, 0, 2, 4]], proportions=np.full((4, 4), 0.25))
    result = run(twins.bulk, twins.reference)
    widths = result["upper"] - result["lower"]
    assert widths[:, :2].min() > 3 * widths[:, 2:].max()


def test_a_reference_with_too_few_sites_is_refused(cohort):
    with pytest.raises(InputError, match="Too few sites"):
        run(cohort.bulk.at(slice(3)), cohort.reference.at(slice(3)))


@both_methods
def test_a_site_missing_in_one_type_is_left_out_and_not_taken_for_zero(cohort, method):
    gaps = np.ones((5, 20_000), bool)
    gaps[1, ::3] = False
    result = run(cohort.bulk, only(cohort.reference, gaps), method)
    used = cohort.bulk.covered() & (cohort.reference.covered() & gaps).all(axis=0)
    assert result["sites_used"].tolist() == used.sum(axis=1).tolist()
    np.testing.assert_allclose(result["mean_depth"], cohort.bulk.depth.mean(axis=1, where=used))
    whole = run(cohort.bulk, cohort.reference, method)["proportion"]
    np.testing.assert_allclose(result["proportion"], whole, atol=0.02)
