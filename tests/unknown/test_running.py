"""Refusals, schedulers and the command line."""

import io
from dataclasses import replace

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import hylord_dist
from hylord_dist import InputError
from tests.unknown.cases import cohort

IDENTICAL = np.tile([0.4, 0.3, 0.2, 0.1], (8, 1))


@pytest.mark.parametrize(
    ("hidden", "options", "count", "message"),
    [
        (6, {"samples": 1}, 2, "One sample and no reference"),
        (3, {"samples": 2}, 3, "more unknown types than samples"),
        (6, {}, 1, "the whole of every sample"),
        (1, {"samples": 22, "sites": 500}, 21, "At most 20"),
        (1, {"sites": 30}, 1, "Too few sites"),
        (4, {"cell_types": 4, "proportions": IDENTICAL}, 4, "identical mixtures"),
        (4, {"cell_types": 4, "proportions": IDENTICAL}, "auto", "identical mixtures"),
        (2, {"cell_types": 4, "proportions": IDENTICAL}, 2, "identical mixtures"),
    ],
)
def test_what_the_data_cannot_decide_is_refused(hidden, options, count, message):
    with pytest.raises(InputError, match=message):
        cohort(hidden, **options).run(count)


def test_every_scheduler_gives_the_same_answer():
    case = cohort(2)
    case = replace(case, bulk=case.bulk.chunk(site=7000))
    with dask.config.set(scheduler="sync"):
        alone = case.run()
    xr.testing.assert_equal(case.run(), alone)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, processes=False, **options) as cluster, Client(cluster):
        xr.testing.assert_equal(case.run(), alone)


def test_the_order_of_the_samples_does_not_matter():
    case = cohort(2)
    forward = case.run()["proportion"]
    backward = replace(case, bulk=case.bulk.isel(sample=slice(None, None, -1))).run()["proportion"]
    np.testing.assert_allclose(backward.sel(sample=forward["sample"]), forward, atol=2e-3)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unknown") / "demo"
    hylord_dist.demo(folder)
    return folder


def table(text):
    return pd.read_csv(io.StringIO(text), sep="\t", index_col=0)


def without_neurons(demo):
    types = "oligodendrocyte,astrocyte,microglia,endothelial"
    return "run", "-r", demo / "output/reference.zarr", "--cell-types", types


def test_the_command_finds_names_and_saves_a_missing_type(command, demo):
    truth = table((demo / "truth.tsv").read_text())
    truth = truth.rename(columns={"neuron": "unknown_cell_type_1"})
    options = "--identify-with", demo / "output/reference.zarr", "--save-profiles", "learned.zarr"
    printed = command(
        *without_neurons(demo), demo / "samples", "--additional-cell-types", "auto", *options
    )
    assert "unknown_cell_type_1 is most like neuron" in printed.err
    assert (table(printed.out) - truth).abs().max(axis=None, skipna=False) < 0.03
    later = command("run", "-r", "learned.zarr", demo / "samples")
    assert (table(later.out) - truth).abs().max(axis=None, skipna=False) < 0.05


def test_hylords_method_uses_this_fit_with_its_depth_filter(command, demo):
    arguments = *without_neurons(demo), demo / "output/cohort.zarr", "--additional-cell-types", 1
    theirs = command(*arguments, "--method", "hylord").out
    assert theirs == command(*arguments, "--min-read-depth", 10).out != command(*arguments).out


def test_the_command_refuses_without_a_traceback(command, demo):
    printed = command(
        "run", demo / "samples/sample_1.bed.gz", "--additional-cell-types", 2, status=2
    )
    assert "One sample and no reference" in printed.err
    assert "Traceback" not in printed.err
    assert not printed.out
