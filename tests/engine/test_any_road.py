"""The same answer from text, stores and xarray, however they are cut and wherever they run."""

import tempfile
from pathlib import Path

import dask
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

import hylord_dist
from hylord_dist import InputError, deconvolve
from tests.cohorts import Study

quick = settings(max_examples=12, derandomize=True, deadline=None, database=None)
studies = st.builds(
    Study.random,
    seed=st.integers(0, 10**6),
    cpgs=st.integers(80, 250),
    types=st.integers(2, 5),
    samples=st.integers(1, 4),
    missing=st.floats(0, 0.7),
)
chunks = st.integers(23, 600)


def as_xarray(study):
    coordinates, samples = study.coordinates(), range(study.depth.shape[1])
    levels = np.stack([study.levels(sample).ravel() for sample in samples], axis=1)
    profiles = study.profiles.reshape(len(levels), -1)
    return (
        xr.DataArray(levels, coordinates, ("site", "sample")),
        xr.DataArray(profiles, coordinates, ("site", "cell_type")),
        xr.DataArray(study.depth.repeat(2, axis=0), coordinates, ("site", "sample")),
    )


@quick
@given(studies, chunks, chunks, st.booleans(), st.sampled_from(["threads", "synchronous"]))
def test_stores_agree_with_float64(study, cohort_chunk, reference_chunk, own_sites, scheduler):
    with tempfile.TemporaryDirectory() as name, dask.config.set(scheduler=scheduler):
        folder = Path(name)
        reference, samples = study.write(folder)
        hylord_dist.build_reference(reference, folder / "r.zarr", sites_per_chunk=reference_chunk)
        sites = None if own_sites else reference
        hylord_dist.ingest(samples, folder / "c.zarr", sites=sites, sites_per_chunk=cohort_chunk)
        stored = deconvolve(folder / "c.zarr", folder / "r.zarr", method="hylord")
        np.testing.assert_allclose(stored.proportion, study.expected(min_depth=10), atol=1e-5)
        np.testing.assert_array_equal(stored.sites_used, 2 * (study.depth > 10).sum(axis=0))
        np.testing.assert_allclose(
            deconvolve(folder / "c.zarr", folder / "r.zarr").proportion,
            deconvolve(samples, reference).proportion,
            atol=1e-5,
        )


@quick
@given(studies, chunks, chunks, st.integers(1, 3), st.randoms(use_true_random=False))
def test_xarray_in_any_order_agrees_with_float64(study, bulk_chunk, chunk, samples, random):
    bulk, reference, depth = as_xarray(study)
    order = random.sample(range(len(bulk)), len(bulk))
    bulk, depth = (a[order].chunk(site=bulk_chunk, sample=samples) for a in (bulk, depth))
    result = deconvolve(bulk, reference.T.chunk(site=chunk), depth=depth, method="hylord")
    np.testing.assert_allclose(result.proportion, study.expected(min_depth=10), atol=1e-5)


@quick
@given(studies, chunks, st.randoms(use_true_random=False))
def test_named_features_are_matched_by_name(study, chunk, random):
    names = np.array([f"cg{row:08}" for row in range(2 * len(study.cpgs))])
    bulk, reference, _ = (
        a.reset_coords(drop=True).assign_coords(site=names) for a in as_xarray(study)
    )
    kept = random.sample(range(len(names)), len(names) * 3 // 4)
    result = deconvolve(bulk[kept].chunk(site=chunk), reference.to_pandas(), method="hylord")
    expected = study.expected(pick=lambda array: array.reshape(-1, *array.shape[2:])[kept])
    np.testing.assert_allclose(result.proportion, expected, atol=1e-5)


@pytest.mark.parametrize("method", ["corrected", "hylord"])
def test_worker_processes_give_the_in_process_answer(tmp_path, method, cluster):
    study = Study.random(samples=3)
    reference, samples = study.write(tmp_path)
    bulk, profiles, depth = as_xarray(study)
    alone = deconvolve(samples, reference, method=method)
    with Client(cluster):
        from_text = deconvolve(samples, reference, method=method)
        lazy = deconvolve(bulk.chunk(site=170), profiles, depth=depth, method=method).compute()
        ran = {task.name for task in cluster.scheduler.task_prefixes.values()}
    assert {"stage_job", "reduce_tile"} <= ran
    np.testing.assert_allclose(from_text.proportion, alone.proportion, atol=1e-9)
    np.testing.assert_allclose(lazy.proportion, alone.proportion, atol=1e-5)


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        yield cluster


def test_stores_opened_by_plain_xarray_stay_lazy(tmp_path):
    study = Study.random()
    reference, samples = study.write(tmp_path)
    hylord_dist.ingest(samples, tmp_path / "c.zarr", sites_per_chunk=100)

    def refuse(*args, **kwargs):
        raise AssertionError("computed too early")

    profiles = hylord_dist.build_reference(reference, tmp_path / "r.zarr")
    with dask.config.set(scheduler=refuse):
        result = deconvolve(xr.open_zarr(tmp_path / "c.zarr"), profiles, method="hylord")
    assert result.proportion.chunks
    np.testing.assert_allclose(result.proportion, study.expected(min_depth=10), atol=1e-5)
    cohort = xr.open_zarr(tmp_path / "c.zarr")
    from_levels = deconvolve(cohort.modified / cohort.depth, profiles.level, method="hylord")
    np.testing.assert_allclose(from_levels.proportion, study.expected(), atol=1e-5)


def test_a_lazy_result_outlives_the_call_that_read_its_text_reference(tmp_path):
    study = Study.random()
    reference, _ = study.write(tmp_path)
    result = deconvolve(as_xarray(study)[0].chunk(site=200), reference, method="hylord")
    assert result.proportion.chunks
    np.testing.assert_allclose(result.proportion, study.expected(), atol=1e-5)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda bulk: bulk.reset_coords(drop=True), "never matched by row number"),
        (lambda bulk: 100 * bulk, "not a fraction"),
        (lambda bulk: bulk[[0, 1, 1, 2]], "twice"),
        (lambda bulk: bulk.assign_coords(sample=["a", "a"]), "'a' is used 2 times"),
        (lambda bulk: bulk.assign_coords(mark=bulk.mark + "?"), "marks are m, h and C"),
        (lambda bulk: bulk.to_numpy(), "with labels"),
    ],
)
def test_bad_arrays_are_refused(spoil, message):
    bulk, reference, _ = as_xarray(Study.random())
    with pytest.raises(InputError, match=message):
        deconvolve(spoil(bulk), reference)
