"""Learned profiles: in the result, as a reference and beside an atlas."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.accuracy import dataset
from hylord_dist import InputError, deconvolve
from hylord_dist.kernels.values import Values
from hylord_dist.simulate import simulate
from tests.unknown.cases import cohort

SIZES = {"sites": 30_000, "cell_types": 6, "samples": 20, "seed": 2}


@pytest.fixture(scope="module")
def atlas():
    """The true profiles of every type."""
    whole = simulate(**SIZES)
    return dataset(whole, Values(whole.profiles), "cell_type")


@pytest.mark.parametrize("hidden", [1, 2, 6])
def test_saved_profiles_are_a_reference_for_later_samples(hidden, tmp_path):
    case = cohort(hidden, **SIZES)
    first = replace(case, bulk=case.bulk.isel(sample=slice(16)), truth=case.truth[:16])
    learned = first.run(save_profiles=tmp_path / "learned.zarr")
    later = deconvolve(case.bulk.isel(sample=slice(16, None)), tmp_path / "learned.zarr")
    assert later["cell_type"].values.tolist() == learned["cell_type"].values.tolist()
    truth = case.paired(np.vstack([learned["proportion"], later["proportion"]]))[16:]
    assert np.mean((later["proportion"].values - truth) ** 2) ** 0.5 < 0.03


def test_saved_profiles_are_replaced_only_by_force(tmp_path):
    case, store = cohort(1, sites=4000), tmp_path / "learned.zarr"
    case.run(save_profiles=store)
    with pytest.raises(InputError, match="--force"):
        case.run(save_profiles=store)
    case.run(save_profiles=store, force=True, cell_types=["type_1", "type_2"])
    assert deconvolve(case.bulk, store).sizes["cell_type"] == 3


def test_an_atlas_names_the_unknown_types(atlas):
    case = cohort(2, **SIZES)
    result = case.run(identify_with=atlas)
    by_share = np.argsort(-case.truth[:, 4:].mean(axis=0))
    assert result["atlas_match"].values.tolist() == [
        *[""] * 4,
        *(f"type_{5 + k}" for k in by_share),
    ]
    assert (result["atlas_correlation"][4:].max("atlas_cell_type") > 0.7).all()


def test_an_atlas_of_other_sites_is_refused(atlas):
    with pytest.raises(InputError, match="shares no site"):
        cohort(1, **SIZES).run(identify_with=atlas.assign_coords(position=atlas.position + 10**7))


def test_the_result_has_the_profile_and_its_distance_from_the_others(atlas):
    result = cohort(1, **SIZES).run()
    true = atlas["level"].set_index(site=["chrom", "position"])
    sites = list(zip(result["chrom"].values, result["position"].values, strict=True))
    learned = result["profile"][:, -1].values
    assert 0 <= learned.min() <= learned.max() <= 1
    clearest = np.argsort(-np.abs(learned - result["profile"].median("cell_type").values))[:100]
    assert np.abs(learned - true[-1].sel(site=sites).values)[clearest].mean() < 0.15
    distances = np.mean((true.values[:, None] - true.values) ** 2, axis=2) ** 0.5
    np.testing.assert_allclose(result["separation"], distances, atol=0.015)
