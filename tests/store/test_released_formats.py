"""Stores that a release wrote must open for ever. Never write format-1.zip again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import hylord_dist

SITES = np.arange(60)
LABELS = {
    "chrom": ("site", np.repeat(["chr1", "chr2", "chrX"], 20)),
    "position": ("site", 100 + 50 * (SITES // 2)),
    "mark": ("site", np.tile(["h", "m"], 30)),
}
PROFILES = np.array([SITES % 5, SITES % 3 * 2, SITES // 7 % 5]) * 10
SHARES = np.array([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]])
CALLS = np.rint(SHARES @ PROFILES)


def counts(modified, dimension, names):
    arrays = {"modified": modified, "depth": np.full_like(modified, 100)}
    variables = {name: ((dimension, "site"), array) for name, array in arrays.items()}
    return xr.Dataset(variables, LABELS | {dimension: names})


@pytest.fixture
def stores(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return tmp_path


def test_every_kind_of_store_opens_whole(stores):
    for store in stores.iterdir():
        assert hylord_dist.inspect(store, verify=True).attrs["format_version"] == 1
    cohort, reference, levels, genes = (
        xr.open_zarr(stores / f"{name}.zarr") for name in ("cohort", "reference", "levels", "genes")
    )
    np.testing.assert_array_equal(cohort.modified.sel(sample=["first", "second"]), CALLS)
    np.testing.assert_array_equal(cohort.position, LABELS["position"][1])
    np.testing.assert_array_equal(reference.modified.sel(cell_type=["A", "B", "C"]), PROFILES)
    np.testing.assert_allclose(levels.level, CALLS / 100, rtol=1e-6)
    np.testing.assert_array_equal(genes.expression, CALLS)
    assert levels.feature.values.tolist() == [f"name_{site}" for site in SITES]
    result = hylord_dist.open_result(stores / "result.zarr")
    np.testing.assert_allclose(result.proportion, SHARES, atol=1e-5)


def test_old_stores_take_new_columns_and_are_solved(stores):
    cohort, reference = stores / "cohort.zarr", stores / "reference.zarr"
    hylord_dist.ingest(counts(PROFILES[:1], "sample", ["third"]), cohort)
    result = hylord_dist.deconvolve(cohort, reference, method="hylord")
    np.testing.assert_allclose(result.proportion, [*SHARES, [1, 0, 0]], atol=1e-5)
    grown = hylord_dist.build_reference({"D": counts(CALLS[:1], "sample", ["donor"])}, reference)
    np.testing.assert_array_equal(grown.modified, [*PROFILES, CALLS[0]])
