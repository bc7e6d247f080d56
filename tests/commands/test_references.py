import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hylord_dist
from hylord_dist.kernels.donors import pool_donors
from hylord_dist.kernels.values import Values
from tests.cohorts import Study

STUDY = Study.random(samples=4, missing=0.2)


@pytest.fixture(autouse=True)
def files(tmp_path):
    STUDY.write(tmp_path)


def depth_by_cpg(reference):
    methyl = reference.isel(site=(reference.mark == 1).values)
    sites = zip(methyl.contig.values[methyl.contig_index], methyl.position.values, strict=True)
    return dict(zip(sites, methyl.depth.values.T.tolist(), strict=True))


def test_donors_are_pooled_and_a_type_can_be_added(command):
    command("reference", "-o", "r.zarr", "glia=s0.bed", "glia=s1.bed", "s2.bed")
    command("reference", "-o", "r.zarr", "neuron=s3.bed")
    reference = xr.open_zarr("r.zarr")
    assert reference.cell_type.values.tolist() == ["glia", "s2", "neuron"]
    assert depth_by_cpg(reference) == {
        cpg: [a + b, c, d]
        for cpg, (a, b, c, d) in zip(STUDY.cpgs, STUDY.depth, strict=True)
        if a + b + c
    }
    assert (reference.spread != 0).any("site").values.tolist() == [True, False, False]
    assert "--replace" in command("reference", "-o", "r.zarr", "neuron=s0.bed", status=2).err


def test_a_sheet_names_the_types_of_donors(command, tmp_path):
    (tmp_path / "sheet.tsv").write_text(
        "sample\tfile\tCell type\nd1\ts0.bed\ta\nd2\ts1.bed\ta\nd3\ts2.bed\tb\n"
    )
    command("reference", "-o", "sheet.zarr", "--sample-sheet", "sheet.tsv")
    named = hylord_dist.build_reference({"a": ["s0.bed", "s1.bed"], "b": "s2.bed"}, "named.zarr")
    xr.testing.assert_equal(xr.open_zarr("sheet.zarr"), named)


def test_files_of_one_name_are_not_pooled_by_accident(command, tmp_path):
    Study.random(seed=3).write(tmp_path / "other")
    assert (
        "used 2 times"
        in command("reference", "-o", "r.zarr", "s0.bed", "other/s0.bed", status=2).err
    )
    command("reference", "-o", "r.zarr", "a=s0.bed", "b=other/s0.bed")


def test_a_sequenced_type_joins_a_reference_without_depths(command):
    command("reference", "-o", "r.zarr", "reference.bed")
    command("reference", "-o", "r.zarr", "new=s0.bed")
    level = xr.open_zarr("r.zarr").level.sel(cell_type="new").values
    np.testing.assert_allclose(np.sort(level), np.sort(STUDY.levels(0).ravel()), atol=1e-6)


def test_export_leaves_out_sites_that_a_type_lacks(command, tmp_path):
    command("reference", "-o", "r.zarr", "s0.bed", "s1.bed")
    command("reference", "-o", "exported.bed", "r.zarr")
    assert (tmp_path / "exported.cell_types.txt").read_text() == "s0\ns1\n"
    exported = pd.read_csv("exported.bed", sep="\t", header=None, index_col=[0, 1, 2, 3])
    sites = [(contig, at, at + 1, code) for contig, at in STUDY.cpgs for code in "hm"]
    levels = {4 + sample: 100 * STUDY.levels(sample).ravel() for sample in (0, 1)}
    expected = pd.DataFrame(levels, pd.MultiIndex.from_tuples(sites)).dropna()
    assert sorted(exported.index) == sorted(expected.index)
    np.testing.assert_allclose(exported.loc[expected.index], expected, atol=6e-4)
    assert "--force" in command("reference", "-o", "exported.bed", "r.zarr", status=2).err


@pytest.mark.parametrize("between", [0, 0.1])
@pytest.mark.parametrize("counted", [True, False])
def test_spread_and_sampling_noise_add_up_to_the_true_error(between, counted):
    rng = np.random.default_rng(0)
    depth = rng.poisson([[8], [30], [15]], (3, 200_000)).astype(np.uint32) + 1
    modified = rng.binomial(depth, rng.normal(0.4, between, depth.shape).clip(0, 1)).astype(
        np.uint32
    )
    donors = Values(modified, depth)
    pooled = pool_donors(donors if counted else Values(donors.levels()))
    level = pooled.levels()
    sampling = level * (1 - level) / (pooled.depth - 1) if counted else 0
    assert np.mean(sampling + pooled.spread) == pytest.approx(np.mean((level - 0.4) ** 2), rel=0.02)


def marker_reference():
    """Type a has many strong markers, and c and d differ at 20 weak sites only."""
    levels = np.full((3000, 4), 0.9)
    levels[:1000, 0], levels[1000:1100, 1], levels[1100:1400, 2:] = 0, 0.2, 0.1
    levels[1400:1420, 3] = 0.6
    depth = np.full(levels.shape, 200)
    # These look like perfect markers, on two reads.
    levels[2000:2100, 1], depth[2000:2100, 1] = 0, 2
    coordinates = {"chrom": ("site", ["chr3"] * 3000), "position": ("site", 10 * np.arange(3000))}
    arrays = {"level": (("site", "cell_type"), levels), "depth": (("site", "cell_type"), depth)}
    return xr.Dataset(arrays, coordinates | {"cell_type": list("abcd")})


def test_markers_are_balanced_and_ignore_shallow_sites():
    chosen = hylord_dist.markers(marker_reference(), 120)
    counts, _ = np.histogram(chosen.position // 10, [0, 1000, 1100, 1400, 1420, 3000])
    assert counts.sum() == 120
    assert counts[:4].min() >= 15
    assert counts[4] == 0
    xr.testing.assert_equal(hylord_dist.markers(marker_reference().chunk(site=171), 120), chosen)


def test_a_marker_list_is_a_cpg_list(command, tmp_path):
    command("markers", "reference.bed", "--top", "150", "-o", "cpgs.bed")
    lines = (tmp_path / "cpgs.bed").read_text().splitlines()
    assert len(set(lines)) == 150
    covered = {cpg for cpg, depth in zip(STUDY.cpgs, STUDY.depth[:, 0], strict=True) if depth}
    expected = sum((line.split()[0], int(line.split()[1])) in covered for line in lines)
    for listed in ("cpgs.bed", hylord_dist.markers("reference.bed", 150)):
        assert (
            hylord_dist.deconvolve("s0.bed", "reference.bed", cpg_list=listed).sites_used
            == expected
        )


def test_markers_of_an_array_atlas_are_probe_names(command, shared):
    folder = shared / "data/methylation/salas_blood_mixtures"
    command("markers", folder / "reference.tsv.gz", "--top", "120", "-o", "probes.txt")
    result = hylord_dist.deconvolve(
        folder / "bulk.tsv.gz", folder / "reference.tsv.gz", cpg_list="probes.txt"
    )
    assert (result.sites_used == 120).all()
