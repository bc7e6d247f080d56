"""Estimates against known proportions."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.accuracy import table
from benchmarks.unknown_types import ATLASES, left_out, salas
from hylord_dist.simulate import Assay
from tests.unknown.cases import cohort, covered, rmse, unknown_total


@pytest.mark.parametrize("hidden", [1, 2, 3])
def test_hidden_types_are_recovered(hidden):
    case = cohort(hidden, cell_types=7, samples=14, seed=hidden)
    result = case.run()
    assert rmse(case, result) < 0.03
    assert covered(case, result).mean() > 0.85
    assert result.attrs["converged"]
    assert result.attrs["unknown_types_found"] == hidden
    np.testing.assert_allclose(result["proportion"].sum("cell_type"), 1, atol=1e-6)
    assert (np.diff(result["proportion"].mean("sample")[-hidden:]) < 0).all()


def test_no_reference_is_needed():
    case = cohort(3, cell_types=3, samples=16)
    result = case.run()
    assert rmse(case, result) < 0.045
    assert covered(case, result).mean() > 0.85


def test_a_single_sample_has_an_answer_and_its_assumption():
    case = cohort(1, cell_types=8, samples=6, sites=50_000)
    alone = [
        replace(case, bulk=case.bulk.isel(sample=[n]), truth=case.truth[[n]]) for n in range(6)
    ]
    results = [one.run() for one in alone]
    assert np.mean(list(map(rmse, alone, results))) < 0.03
    assert np.mean(list(map(covered, alone, results))) > 0.85
    assert all("unknown type" in result.attrs["assumption"] for result in results)


@pytest.mark.parametrize(
    "assays",
    [
        {"bulk": Assay(8)},
        {"bulk": Assay(false_calls=0.04, missed_calls=0.08)},
        {"reference": Assay(10)},
        {"donor_spread": 0.3},
    ],
    ids=["shallow samples", "calling errors", "shallow reference", "donors"],
)
def test_imperfect_data_still_give_the_answer(assays):
    case = cohort(1, sites=40_000, **assays)
    assert rmse(case, case.run()) < 0.025


def test_missing_sites_are_not_taken_for_zeros():
    case = cohort(1)
    seen = np.random.default_rng(0).random(case.bulk["depth"].shape) < 0.6
    result = replace(case, bulk=case.bulk * seen).run()
    assert rmse(case, result) < 0.02
    assert (result["sites_used"] < 0.62 * 20_000).all()


def test_an_empty_sample_fails_alone():
    case = cohort(1)
    result = replace(case, bulk=case.bulk * (np.arange(10) > 0)[:, None]).run()
    assert result["status"].values.tolist() == ["too few sites", *["ok"] * 9]
    assert result["proportion"][0].isnull().all()
    assert np.abs(result["proportion"][1:] - case.run()["proportion"][1:]).max() < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_type_that_is_not_there_gets_no_share(seed, caplog):
    case = cohort(0, seed=seed)
    result = case.run(1)
    assert unknown_total(result).mean() < 0.02
    assert np.abs(result["proportion"][:, :-1] - case.truth).max() < 0.05
    assert "only 0 of the 1" in caplog.text


@pytest.mark.parametrize("hidden", range(4))
def test_auto_finds_the_number_and_keeps_the_evidence(hidden):
    result = cohort(hidden, cell_types=7, samples=14, seed=4 + hidden).run("auto")
    assert result.attrs["unknown_types_found"] == result["learned"].sum() == hidden
    assert not result["evidence_supported"].sel(unknown_count=hidden + 1)
    assert hidden == 0 or result["evidence_supported"].sel(unknown_count=hidden)


def test_two_scarce_relatives_are_not_taken_for_one_type():
    case = cohort(2, sites=50_000, cell_types=12, samples=16, seed=200)
    result = case.run()
    assert result.attrs["unknown_types_found"] == 2
    assert rmse(case, result) < 0.015


def test_a_faint_type_leaves_the_split_open_and_says_so(caplog):
    case = cohort(2, sites=30_000, cell_types=5, samples=8, seed=1)
    result = case.run()
    assert covered(case, result)[:, -2:].mean() > 0.85
    assert "An unknown type is faint" in caplog.text
    assert (result["flag"] == "imprecise").any()


def test_a_fit_that_is_cut_short_says_so(caplog):
    result = cohort(2).run(max_iterations=1, convergence_threshold=0)
    assert (result.attrs["converged"], result.attrs["iterations"]) == (False, 1)
    assert "did not converge" in caplog.text


def test_real_mixtures_with_each_type_left_out_and_with_no_reference(shared):
    *partial, free = salas(shared / "data/methylation/salas_blood_mixtures")
    assert np.mean([case.score()["squares"] for case in partial]) ** 0.5 < 0.04
    assert free.score()["squares"] ** 0.5 < 0.08


def test_real_profiles_with_each_type_left_out(shared):
    atlas = table(shared / "data/methylation" / ATLASES["Lee"]).dropna()
    scores = [case.score() for case in left_out("Lee", atlas)]
    assert np.mean([score["squares"] for score in scores]) ** 0.5 < 0.025
    assert np.mean([score["cover"] for score in scores]) > 0.85
