import numpy as np
import pytest

from hylord_dist.simulate import Assay, simulate


def residuals(**assay):
    cohort = simulate(40_000, 4, 2, bulk=Assay(**assay))
    true = cohort.proportions @ cohort.profiles
    return cohort.bulk.levels() - true, true, cohort


def test_a_seed_gives_one_cohort():
    first, again, other = (simulate(500, seed=seed).bulk.signal for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("read_span", [1, 20])
def test_each_site_is_binomial_at_the_stated_depth(read_span):
    errors, true, cohort = residuals(depth=12, read_span=read_span)
    assert cohort.bulk.depth.mean() == pytest.approx(12, rel=0.03)
    assert np.nanmean(errors**2 * cohort.bulk.depth / (true * (1 - true))) == pytest.approx(
        1, rel=0.03
    )


@pytest.mark.parametrize(("read_span", "low", "high"), [(1, -0.1, 0.1), (20, 0.25, 1)])
def test_long_reads_tie_neighbouring_markers_together(read_span, low, high):
    profiles = np.repeat([[0.1], [0.9]], 20_000, axis=1)
    cohort = simulate(
        profiles=profiles, proportions=np.full((1, 2), 0.5), bulk=Assay(read_span=read_span)
    )
    levels = np.nan_to_num(cohort.bulk.levels()[0], nan=0.5)
    assert low < np.corrcoef(levels[1:], levels[:-1])[0, 1] < high


def test_calling_errors_overdispersion_and_outliers_are_as_stated():
    errors, true, _ = residuals(depth=None, false_calls=0.04, missed_calls=0.08)
    np.testing.assert_allclose(errors, 0.04 - 0.12 * true, atol=1e-6)
    errors, true, _ = residuals(depth=None, overdispersion=0.05)
    assert np.mean(errors**2 / (true * (1 - true))) == pytest.approx(0.05, rel=0.05)
    errors, _, _ = residuals(depth=None, outliers=0.1)
    assert np.mean(abs(errors) > 1e-6) == pytest.approx(0.1, rel=0.05)


def test_hidden_types_are_left_out_of_the_reference_and_keys_ascend():
    cohort = simulate(1000, 5, 2, hidden=2, reference=Assay(None))
    np.testing.assert_array_equal(cohort.reference.signal, cohort.profiles[:3])
    assert cohort.proportions.shape == (2, 5)
    assert (np.diff(cohort.keys) > 0).all()
