"""`report`, `demo` and `to_pandas`, as users call them."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import hylord_dist
from hylord_dist import InputError
from tests.report.results import made_up


def command(folder, *arguments):
    line = [sys.executable, "-m", "hylord_dist", *map(str, arguments)]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)


def read_truth(demo_folder):
    return pd.read_csv(demo_folder / "truth.tsv", sep="\t", index_col=0)


def test_demo_prints_good_estimates_beside_the_truth_and_runs_twice(tmp_path):
    first, second = command(tmp_path, "demo"), command(tmp_path, "demo")
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert first.stdout == second.stdout
    assert "Warning" not in first.stderr
    folder = tmp_path / "hylord-demo"
    truth, estimates = read_truth(folder), hylord_dist.to_pandas(folder / "output/result.zarr")
    np.testing.assert_allclose(estimates.loc[truth.index, truth.columns], truth, atol=0.03)
    pair = (100 * table.loc["sample_3", "neuron"] for table in (estimates, truth))
    assert "sample_3  {:.1f} ({:.1f})".format(*pair) in first.stdout
    assert (tmp_path / first.stdout.split()[-1]).read_text("utf-8").startswith("<!DOCTYPE html>")


def test_demo_keeps_files_that_are_not_its_own(demo_folder, tmp_path):
    folder = shutil.copytree(demo_folder, tmp_path / "copy")
    (folder / "samples.tsv").write_text("mine")
    with pytest.raises(InputError, match=r"samples\.tsv exists"):
        hylord_dist.demo(folder)
    assert (folder / "samples.tsv").read_text() == "mine"
    shutil.rmtree(folder / "output/cohort.zarr/depth")
    assert hylord_dist.demo(folder, force=True).sizes["sample"] == 8

    (tmp_path / "output").mkdir()
    with pytest.raises(InputError, match="output exists"):
        hylord_dist.demo(tmp_path)
    assert not (tmp_path / "samples.tsv").exists()


def test_the_example_files_hold_the_same_mixtures(demo_folder):
    truth = read_truth(demo_folder)
    result = hylord_dist.deconvolve(
        demo_folder / "samples",
        demo_folder / "reference.bed",
        cell_type_list=demo_folder / "cell_types.txt",
    )
    np.testing.assert_allclose(hylord_dist.to_pandas(result), truth, atol=0.04)
    found = hylord_dist.to_pandas(hylord_dist.complete(demo_folder / "expression.tsv", 5))
    assert (np.corrcoef(truth.T, found.T)[:5, 5:].max(axis=1) > 0.98).all()


def test_report_replaces_a_file_only_with_force(demo_folder, tmp_path):
    arguments = ("report", demo_folder / "output/result.zarr", "-o", "page.html", "--title", "Mine")
    (tmp_path / "page.html").write_text("precious")
    refused = command(tmp_path, *arguments)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert (tmp_path / "page.html").read_text() == "precious"
    assert command(tmp_path, *arguments, "--force").returncode == 0
    assert "<h1>Mine</h1>" in (tmp_path / "page.html").read_text("utf-8")
    assert [path.name for path in tmp_path.iterdir()] == ["page.html"]


@pytest.mark.parametrize(
    ("source", "page", "message"),
    [
        ("truth.tsv", "page.html", "NAME.zarr"),
        ("absent.zarr", "page.html", "no result"),
        ("output/cohort.zarr", "page.html", "cohort"),
        ("output/result.zarr", "result.zarr", "extension .html"),
    ],
)
def test_mistakes_are_named_and_write_nothing(demo_folder, tmp_path, source, page, message):
    with pytest.raises(InputError, match=message):
        hylord_dist.write_report(demo_folder / source, tmp_path / page, force=True)
    assert list(tmp_path.iterdir()) == []


def test_what_is_not_a_whole_result_is_refused():
    result = made_up(2, 2)
    with pytest.raises(InputError, match="not a result"):
        hylord_dist.to_pandas(result["proportion"])
    with pytest.raises(InputError, match=r"sample=\[name\]"):
        hylord_dist.to_pandas(result.isel(sample=0))


def test_credentials_in_urls_stay_out_of_the_page(tmp_path):
    url = "https://me:hunter2@127.0.0.1/a.bed?signature=hunter2"
    result = made_up(2, 2, failed=[0]).assign(source=("sample", [url, url]))
    result["status"][0] = f"cannot read {url}"
    result.coords["link"] = ("sample", [url, url])
    hylord_dist.write_report(result.assign_attrs(options={"bulk": [url]}), tmp_path / "page.html")
    assert "hunter2" not in (tmp_path / "page.html").read_text("utf-8")


def test_wide_and_long_frames_agree_with_the_result():
    result = made_up(["b", "a", "c"], ["y", "x"], failed=[2]).transpose("cell_type", ...)
    wide, long = hylord_dist.to_pandas(result), hylord_dist.to_pandas(result.chunk(), long=True)
    assert (list(wide.index), list(wide.columns)) == (["b", "a", "c"], ["y", "x"])
    assert wide.loc["c"].isna().all()
    assert list(long.columns[:9]) == [
        "sample", "cell_type", "proportion", "lower", "upper", "status", "flag", "tissue", "age"
    ]  # fmt: skip
    assert len(long) == 6
    for row in long.itertuples():
        cell = result.sel(sample=row.sample, cell_type=row.cell_type)
        for name in long.columns[2:]:
            np.testing.assert_equal(getattr(row, name), cell[name].item())
        np.testing.assert_equal(wide.loc[row.sample, row.cell_type], row.proportion)
    bare = hylord_dist.to_pandas(result[["proportion"]], long=True)
    assert bare[["lower", "upper"]].isna().all(axis=None)


def test_changing_a_frame_leaves_the_result_alone():
    result = made_up(2, 2)
    frame = hylord_dist.to_pandas(result)
    frame.iloc[:] = -1
    assert (result["proportion"] >= 0).all()
