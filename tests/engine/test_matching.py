"""Strands, marks, regions and lists, checked against counts added up by hand."""

import random
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hylord_dist
from hylord_dist import InputError, deconvolve
from hylord_dist.engine import spill
from tests.cohorts import Study, bedmethyl_line, least_squares_on_simplex


def stored_counts(store, sample=0):
    marks = np.array(["h", "m", "C"])[store.mark]
    sites = zip(store.contig.values[store.contig_index], store.position.values, marks, strict=True)
    counts = zip(store.modified[sample].values, store.depth[sample].values, strict=True)
    return {site: count for site, count in zip(sites, counts, strict=True) if count[1]}


def split_strands(study, sample, rng):
    """Rows of (contig, position, strand, counts of h and m, depth) that add up to the sample."""
    for (contig, at), counts, depth in zip(study.cpgs, study.modified, study.depth, strict=True):
        calls = np.append(counts[:, sample], depth[sample] - counts[:, sample].sum())
        forward = rng.binomial(calls, rng.choice([0, 0.5, 0.5, 1]))
        for strand, position, part in (("+", at, forward), ("-", at + 1, calls - forward)):
            if part.sum():
                yield contig, position, strand, part[:2], part.sum()


def stranded_bedmethyl(rows):
    return [
        bedmethyl_line(contig, at, code, counts[mark], depth, strand, counts[1 - mark])
        for contig, at, strand, counts, depth in rows
        for mark, code in enumerate("hm")
    ]


def bismark_coverage(rows):
    return [
        f"{contig}\t{at + 1}\t{at + 1}\t{100 * sum(counts) / depth}\t"
        f"{sum(counts)}\t{depth - sum(counts)}\n"
        for contig, at, _, counts, depth in rows
    ]


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10**6), st.integers(3, 90), st.booleans())
def test_strands_merge_once_in_any_order_and_chunking(seed, chunk, own_sites):
    study, rng = Study.random(seed, cpgs=60, samples=1), np.random.default_rng(seed)
    # CpGs that follow one another put one's reverse row next to the other's forward row.
    study.cpgs = [(contig, 2 * at // 80 + 2 * n) for n, (contig, at) in enumerate(study.cpgs)]
    study.cpgs = [(contig, at + at % 2) for contig, at in study.cpgs]
    lines = stranded_bedmethyl(split_strands(study, 0, rng))
    lines += random.Random(seed).sample(lines, 5)
    random.Random(seed).shuffle(lines)
    with tempfile.TemporaryDirectory() as name:
        reference, (sample,) = study.write(Path(name))
        sample.write_text("".join(lines))
        sites = None if own_sites else reference
        store = hylord_dist.ingest(sample, f"{name}/c.zarr", sites=sites, sites_per_chunk=chunk)
        assert stored_counts(store) == {
            (*cpg, code): (counts[mark, 0], depth[0])
            for cpg, counts, depth in zip(study.cpgs, study.modified, study.depth, strict=True)
            for mark, code in enumerate("hm")
            if depth[0]
        }
        summary = hylord_dist.inspect(f"{name}/c.zarr")
        assert (summary.rows_read.item(), summary.rows_matched.item()) == (
            len(lines),
            len(lines) - 5,
        )
        assert summary.set_aside.item() == "5 repeated"


def test_a_large_shuffled_file_passes_through_many_runs_and_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "SITES_PER_CHUNK", 4096)
    study = Study.random(cpgs=70_000, samples=1, types=2)
    reference, (sample,) = study.write(tmp_path)
    for path in (reference, sample):
        lines = path.read_text().splitlines(keepends=True)
        random.Random(0).shuffle(lines)
        path.write_text("".join(lines))
    result = deconvolve(sample, reference, method="hylord")
    np.testing.assert_allclose(result.proportion, study.expected(min_depth=10), atol=1e-5)


@pytest.mark.parametrize("chunk", [None, 37])
def test_unlabelled_totals_meet_a_reference_of_both_marks(tmp_path, chunk):
    study = Study.random(samples=1)
    reference, _ = study.write(tmp_path)
    bulk = tmp_path / "sample.cov"
    bulk.write_text("".join(bismark_coverage(split_strands(study, 0, np.random.default_rng(0)))))
    if chunk:
        hylord_dist.ingest(bulk, bulk := tmp_path / "c.zarr", sites_per_chunk=chunk)
    result = deconvolve(bulk, reference, method="hylord")
    expected = study.expected(min_depth=10, pick=lambda array: array.sum(axis=1))
    np.testing.assert_allclose(result.proportion, expected, atol=1e-5)


@pytest.mark.parametrize("stored", [False, True])
def test_both_marks_meet_a_reference_of_totals(tmp_path, stored):
    study = Study.random()
    reference, bulk = study.write(tmp_path)
    totals = 100 * study.profiles.sum(axis=1)
    reference.write_text(
        "".join(
            f"{contig[3:].replace('M', 'MT')}\t{at}\t{at + 1}\tC\t{a:.2f}\t{b:.2f}\t{c:.2f}\n"
            for (contig, at), (a, b, c) in zip(study.cpgs, totals, strict=True)
        )
    )
    if stored:
        hylord_dist.ingest(bulk, bulk := tmp_path / "c.zarr", sites_per_chunk=51)
    expected = study.expected(min_depth=10, pick=lambda array: array.sum(axis=1))
    np.testing.assert_allclose(
        deconvolve(bulk, reference, method="hylord").proportion, expected, atol=1e-5
    )
    with pytest.raises(InputError, match="only as their sum"):
        deconvolve(bulk, reference, signal="5hmC")


@pytest.mark.parametrize(
    ("signal", "pick"),
    [("5hmC", lambda a: a[:, 0]), ("5mC", lambda a: a[:, 1]), ("sum", lambda a: a.sum(axis=1))],
)
def test_the_signal_and_a_cpg_list_choose_rows(tmp_path, signal, pick):
    study = Study.random()
    reference, bulk = study.write(tmp_path)
    hylord_dist.ingest(bulk, tmp_path / "c.zarr", sites_per_chunk=51)
    listed = [f"{c}\t{at}\t{at + 1}\t{code}\n" for c, at in study.cpgs[::3] for code in "mh"]
    (tmp_path / "list.bed").write_text("".join(listed))
    result = deconvolve(
        tmp_path / "c.zarr",
        reference,
        method="hylord",
        signal=signal,
        cpg_list=tmp_path / "list.bed",
    )
    expected = study.expected(min_depth=10, pick=lambda array: pick(array)[::3])
    np.testing.assert_allclose(result.proportion, expected, atol=1e-5)


def test_a_reference_with_strands_apart_matches_each_strand(tmp_path):
    study, rng = Study.random(samples=1), np.random.default_rng(0)
    rows = list(split_strands(study, 0, rng))
    profiles = rng.random((len(rows), 3)).round(4)
    (tmp_path / "s.bed").write_text("".join(stranded_bedmethyl(rows)))
    (tmp_path / "r.bed").write_text(
        "".join(
            f"{contig}\t{at}\t{at + 1}\tm\t{a:.2f}\t{b:.2f}\t{c:.2f}\n"
            for (contig, at, *_), (a, b, c) in zip(rows, 100 * profiles, strict=True)
        )
    )
    result = deconvolve(tmp_path / "s.bed", tmp_path / "r.bed", method="hylord", min_read_depth=0)
    levels = np.array([counts[1] / depth for *_, counts, depth in rows])
    np.testing.assert_allclose(
        result.proportion[0], least_squares_on_simplex(profiles, levels), atol=1e-5
    )


@pytest.mark.parametrize("stored", [False, True])
def test_calls_are_pooled_into_overlapping_regions(tmp_path, stored):
    study, rng = Study.random(samples=1), np.random.default_rng(1)
    regions = [(contig, at - 30, at + 400) for contig, at in study.cpgs[::4]]
    profiles = rng.random((len(regions), 3)).round(4)
    (tmp_path / "atlas.tsv").write_text(
        "chr\tstart\tend\ta\tb\tc\n"
        + "".join(
            "\t".join(map(str, [*r, *p])) + "\n" for r, p in zip(regions, profiles, strict=True)
        )
    )
    bulk = tmp_path / "s.bed"
    bulk.write_text("".join(stranded_bedmethyl(split_strands(study, 0, rng))))
    if stored:
        hylord_dist.ingest(bulk, bulk := tmp_path / "c.zarr", sites_per_chunk=41)
    modified, depth = Counter(), Counter()
    for region in regions:
        for row, (contig, at) in enumerate(study.cpgs):
            if contig == region[0] and region[1] <= at < region[2]:
                modified[region] += study.modified[row].sum()
                depth[region] += study.depth[row, 0]
    levels = np.array([modified[r] / depth[r] if depth[r] else np.nan for r in regions])
    result = deconvolve(bulk, tmp_path / "atlas.tsv", method="hylord", min_read_depth=0)
    np.testing.assert_allclose(
        result.proportion[0], least_squares_on_simplex(profiles, levels), atol=1e-5
    )


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("stranded", [False, True])
@pytest.mark.parametrize(
    ("shift", "message"),
    [(-1, "one base too low"), (1, "one base too high"), (3511, "genome build")],
)
def test_shifted_coordinates_are_refused(tmp_path, stored, stranded, shift, message):
    study = Study.random(cpgs=2000, samples=1)
    reference, (bulk,) = study.write(tmp_path)
    study.cpgs = [(contig, at + shift) for contig, at in study.cpgs]
    rows = split_strands(study, 0, np.random.default_rng(0))
    bulk.write_text("".join(bismark_coverage(rows) if stranded else study.sample_lines(0)))
    if stored:
        hylord_dist.ingest(bulk, bulk := tmp_path / "c.zarr")
    with pytest.raises(InputError, match=message):
        deconvolve(bulk, reference)


def test_a_small_true_overlap_is_accepted(tmp_path):
    study = Study.random(cpgs=20_000, samples=1, missing=0.97)
    reference, bulk = study.write(tmp_path)
    lines = study.reference_lines()
    reference.write_text("".join(line for row, line in enumerate(lines) if row // 2 % 10 == 0))
    assert deconvolve(bulk, reference).sites_used.item() == 2 * (study.depth[::10] > 0).sum()


def test_rows_that_disagree_about_a_site_are_refused(tmp_path):
    reference, (bulk, _) = Study.random().write(tmp_path)
    contig, position = bulk.read_text().split("\t")[:2]
    with bulk.open("a") as file:
        file.write(bedmethyl_line(contig, int(position), "m", 500, 999))
    with pytest.raises(InputError, match=f"several rows for .*{contig}:{position} m"):
        deconvolve(bulk, reference)
