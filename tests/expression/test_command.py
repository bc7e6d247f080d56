import io

import numpy as np
import pytest
import xarray as xr

from tests.expression.conftest import read


@pytest.fixture(autouse=True)
def bulk_file(mixture, tmp_path):
    mixture.bulk.to_csv(tmp_path / "bulk.tsv", sep="\t")


def test_what_complete_saves_can_be_used_again(command, mixture):
    saving = ["--save-profiles", "w.tsv", "--save-signatures", "markers.csv"]
    for arguments in (
        ["complete", "bulk.tsv", "--cell-types", 3, *saving],
        ["complete", "bulk.tsv", "--markers", "markers.csv"],
        ["run", "-r", "w.tsv", "bulk.tsv", "--scale", "linear"],
    ):
        done = command(*arguments)
        table = read(io.StringIO(done.out))
        assert list(table) == [f"unknown_cell_type_{n}" for n in (1, 2, 3)]
        np.testing.assert_allclose(table, mixture.truth, atol=0.025)


def test_clusdec_writes_its_table_and_a_store(command, tmp_path):
    search = ["--method", "clusdec", "--clusters", 5, "--combination", "1,2,4"]
    outputs = ["--save-scores", "scores.tsv", "-o", "result.zarr"]
    command("complete", "bulk.tsv", "-k", 3, "--samples", "s9,s1,s2,s3,s4", *search, *outputs)
    result = xr.open_zarr(tmp_path / "result.zarr", consolidated=False)
    assert result["sample"].values.tolist() == ["s9", "s1", "s2", "s3", "s4"]
    scores = read(tmp_path / "scores.tsv")["log_frobenius"]
    assert len(scores) == 10
    assert scores["1,2,4"] == pytest.approx(result.attrs["log_frobenius"], rel=1e-5)


def test_mistakes_and_failed_samples_set_the_exit_status(command, mixture, tmp_path):
    done = command("complete", "bulk.tsv", "--cell-types", 30, status=2)
    assert done.out == ""
    assert "bulk.tsv has 24 samples" in done.err

    mixture.bulk.assign(s0=0).to_csv(tmp_path / "bulk.tsv", sep="\t")
    done = command("complete", "bulk.tsv", "--cell-types", 3, "--scale-factors", "1,1,2", status=3)
    assert read(io.StringIO(done.out)).isna().any(axis=1).tolist() == [True] + [False] * 23
