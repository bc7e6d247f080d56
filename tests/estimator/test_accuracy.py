"""Both estimators against the truth that made the data."""

import numpy as np
import pandas as pd
import pytest

from hylord_dist import deconvolve
from hylord_dist.kernels.values import Values
from hylord_dist.simulate import Assay, simulate
from tests.estimator.running import coverage, levels, only, rmse, run

EXACT = Assay(None)
OVERDISPERSED = Assay(overdispersion=0.05)


@pytest.fixture(scope="module")
def genome():
    return simulate(400_000, 12, 8, seed=1)


@pytest.mark.parametrize(("depths", "gain"), [(True, 10), (False, 8)])
def test_removes_the_bias_of_a_sequenced_reference(genome, depths, gain):
    reference, truth = genome.reference if depths else levels(genome.reference), genome.proportions
    result = run(genome.bulk, reference)
    assert rmse(result, truth) * gain < rmse(run(genome.bulk, reference, "hylord"), truth)
    assert coverage(result, truth) >= 0.9
    assert np.mean(result["upper"] - result["lower"]) < 0.015
    assert not result["flag"].any()
    np.testing.assert_allclose(result["residual_ratio"], 1, atol=0.08)


def test_a_sample_that_the_pilot_misses_is_still_right(genome):
    result = run(only(genome.bulk, np.arange(400_000) < 60_000), genome.reference)
    assert rmse(result, genome.proportions) < 0.007
    assert coverage(result, genome.proportions) >= 0.9


@pytest.mark.parametrize(
    ("options", "ratio"),
    [
        ({"reference": EXACT}, 1.0),
        ({"reference": EXACT, "bulk": Assay(0.2)}, 1.0),
        ({"reference": EXACT, "cell_types": 2}, 1.0),
        ({"reference": Assay(10)}, 0.25),
        ({"bulk": Assay(1)}, 0.7),
        ({"cell_types": 39}, 0.7),
        ({"bulk": Assay(false_calls=0.04, missed_calls=0.08)}, 0.25),
        ({"bulk": OVERDISPERSED, "reference": OVERDISPERSED}, 0.3),
        ({"donor_spread": 0.4}, 0.25),
        ({"bulk": Assay(10, read_span=50)}, 0.5),
        ({"bulk": Assay(outliers=0.05)}, 0.25),
        ({"bulk": Assay(None, 0.05, 0.05, 0.01), "reference": Assay(None, 0, 0, 0.01)}, 0.25),
    ],
    ids=str,
)
def test_beats_least_squares_with_honest_intervals(options, ratio):
    cohort = simulate(**{"sites": 30_000, "cell_types": 8, "samples": 24} | options)
    result, truth = run(cohort.bulk, cohort.reference), cohort.proportions
    assert rmse(result, truth) < ratio * rmse(run(cohort.bulk, cohort.reference, "hylord"), truth)
    assert coverage(result, truth) >= 0.89


def test_intervals_widen_when_neighbours_err_together():
    cohort = simulate(1000, 4, 40, reference=EXACT, seed=3)
    # Repeating each site adds no information, though it looks like twenty times as much.
    repeated = np.repeat(np.arange(1000), 20)
    result = run(cohort.bulk.at(repeated), cohort.reference.at(repeated))
    assert coverage(result, cohort.proportions) >= 0.85


def test_an_absent_type_gets_an_interval_from_zero_to_more():
    cohort = simulate(20_000, 5, proportions=np.tile([0.5, 0.3, 0.19, 0.01, 0], (30, 1)))
    result = run(cohort.bulk, cohort.reference)
    assert (result["proportion"][:, -1] == 0).any()
    assert (result["upper"][:, -1] > 0.002).all()
    assert np.mean(result["lower"][:, -1] == 0) >= 0.9


def test_reports_the_scale_of_calling_errors():
    cohort = simulate(bulk=Assay(false_calls=0.04, missed_calls=0.08))
    np.testing.assert_allclose(run(cohort.bulk, cohort.reference)["scale"], 0.88, atol=0.01)


def test_a_stated_depth_helps_where_the_samples_cannot_show_the_noise():
    cohort = simulate(600, 4, 200, bulk=Assay(10), reference=Assay(12))
    unstated = run(cohort.bulk, levels(cohort.reference))
    stated = run(cohort.bulk, levels(cohort.reference), reference_depth=12)
    assert rmse(stated, cohort.proportions) < rmse(unstated, cohort.proportions)


def test_the_spread_of_donors_counts_as_noise():
    cohort = simulate(20_000, 4, reference=Assay(100, overdispersion=0.05))
    true = cohort.profiles
    with_spread = Values(*cohort.reference.arrays(), 0.05 * true * (1 - true))
    distances = np.sqrt(((true[:, None] - true) ** 2).mean(axis=2))
    np.testing.assert_allclose(run(cohort.bulk, with_spread)["separation"], distances, atol=0.008)
    assert (run(cohort.bulk, cohort.reference)["separation"] - distances).max() > 0.03


@pytest.mark.parametrize("sites", [6, 40, 5000])
def test_a_mixture_without_noise_is_recovered_exactly(sites):
    rng = np.random.default_rng(sites)
    profiles, truth = rng.random((4, sites), np.float32), rng.dirichlet(np.ones(4), 5)
    result = run(Values((truth @ profiles).astype(np.float32)), Values(profiles))
    np.testing.assert_allclose(result["proportion"], truth, atol=1e-4)


def test_mixtures_drawn_from_the_reference_itself_are_not_corrected():
    reference = simulate(30_000, 6).reference
    cohort = simulate(profiles=np.nan_to_num(reference.levels()), samples=12, seed=1)
    assert rmse(run(cohort.bulk, reference), cohort.proportions) < 0.006
    np.testing.assert_allclose(run(reference, reference)["proportion"], np.eye(6), atol=1e-4)


def test_real_blood_mixtures(shared):
    folder = shared / "data/methylation/salas_blood_mixtures"
    truth = pd.read_csv(folder / "truth.tsv", sep="\t", index_col=0).to_numpy()
    result = deconvolve(folder / "bulk.tsv.gz", folder / "reference.tsv.gz")
    assert rmse(result, truth) <= 0.015
    assert not result["flag"].to_numpy().any()
