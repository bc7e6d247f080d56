"""Every public example file, against a plain reading of its maker's documentation."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest

from hylord_dist.errors import InputError
from tests.formats.reading import read_whole


def modkit(row):
    return row[0], int(row[1]), row[5].replace(".", "+"), row[3], int(row[11]), int(row[9])


def modbam2bed(row):
    return row[0], int(row[1]), "+", "m", int(row[12]), int(row[11]) + int(row[12])


def coverage(base, strand):
    return lambda r: (r[0], int(r[1]) - base, strand, "C", int(r[4]), int(r[4]) + int(r[5]))


def report(base):
    def call(row):
        depth = int(row[3]) + int(row[4]) if row[5] == "CG" else 0
        return row[0], int(row[1]) - base, row[2], "C", int(row[3]), depth

    return call


def biscuit(strand):
    return lambda r: (r[0], int(r[1]), strand, "C", round(float(r[3]) * int(r[4])), int(r[4]))


def bedgraph(full):
    return lambda row: (row[0], int(row[1]), "?", "C", float(row[3]) / full, 1)


def methylkit(row):
    strand, depth = {"F": "+", "R": "-"}[row[3]], int(row[4])
    return row[1], int(row[2]) - 1, strand, "C", round(float(row[5]) / 100 * depth), depth


def nanopolish(row):
    return row[0], int(row[1]), "+", "C", int(row[5]), int(row[4])


# The file, the layout to name if one is needed, and the meaning of a row.
CALLS = {
    "biscuit/a.bed.gz": (None, biscuit("+")),
    "biscuit/a.cov.gz": (None, coverage(1, "?")),
    "biscuit/biscuit_mergecg.bed.gz": (None, biscuit("?")),
    "biscuit/cell1.bed.gz": (None, biscuit("?")),
    "bismark/bismark_coverage_CpG.bed": (None, coverage(1, "?")),
    "bismark/bismark_cytosineReport.txt": (None, report(1)),
    "bismark/test_data.cytosineReport.gz": (None, report(1)),
    "bismark/test_data.fastq_bismark.bismark.cov.gz": (None, coverage(1, "?")),
    "bismark_toy/toy.CX_report.txt": (None, report(1)),
    "bismark_toy/toy.CpG_report.txt": (None, report(1)),
    "bismark_toy/toy.bedGraph": (None, bedgraph(100)),
    "bismark_toy/toy.bismark.cov": (None, coverage(1, "?")),
    "bismark_toy/toy.bismark.zero.cov": ("bismark-cov-zero", coverage(0, "?")),
    "bismark_toy/toy.ffs.CpG_report.txt": (None, report(1)),
    "bismark_toy/toy.merged_CpG_evidence.cov": ("bismark-cov-merged", coverage(1, "+")),
    "bismark_toy/toy.zero.CpG_report.txt": ("bismark-report-zero", report(0)),
    "bismark_toy/toy.zero.merged_CpG_evidence.cov": (None, coverage(0, "+")),
    "f5c/freq_split.tsv": (None, nanopolish),
    "methyldackel/test_1.bedGraph": (None, coverage(0, "?")),
    "methyldackel/test_3.bedGraph": (None, bedgraph(1)),
    "methyldackel/test_5.methylKit": (None, methylkit),
    "methylkit/test1.myCpG.txt": (None, methylkit),
    "modbam2bed/ctr1.chr10.chr11.bed.gz": (None, modbam2bed),
    "modbam2bed/tret1.chr10.chr11.bed.gz": (None, modbam2bed),
    "modkit/Hypo1.first50Bed.txt": (None, modkit),
    "modkit/chr21.chr22.HG002.top1000.bed.gz": (None, modkit),
    "modkit/sample.bedmethyl": (None, modkit),
    "modkit/sample.mixed_delimiters.bedmethyl": (None, modkit),
}
MATRICES = {
    "arrays/450K_reinius_12_reference.csv": {},
    "arrays/EPIC_salas_18_reference.csv": {},
    "arrays/GSE41169_excerpt_series_matrix.txt": {"sep": "\t", "comment": "!"},
    "r_tables/write_csv2.csv": {"sep": ";", "decimal": ","},
    "r_tables/write_table_colnames_NA.tsv": {"sep": "\t"},
    "r_tables/write_table_default.txt": {"sep": " "},
    "r_tables/write_table_tab.tsv": {"sep": "\t"},
}
# The columns of depth, and of the counts that go with them.
REGIONS = {
    "region_atlases/metdecode_atlas.tsv": ("_DEPTH", "_METH"),
    "region_atlases/nanomix_39Bisulfite_head.tsv": None,
    "region_atlases/nanomix_test_methylome.tsv": ("total_calls", "modified_calls"),
}
REFUSED = {
    "bismark_toy/toy.bismark.zero.cov": "counted from 0, or a merged CpG counted from 1",
    "bismark_toy/toy.merged_CpG_evidence.cov": "counted from 0, or a merged CpG counted from 1",
    "generic/C1.bedGraph.gz": "not in a layout known from its content",
    "methyldackel/test_2.bedGraph": "CHH",
    "methyldackel/test_4.bedGraph": "logit",
}
GROUPED = "f5c/freq.tsv"


@pytest.fixture
def folder(shared):
    return shared / "data" / "formats"


def test_no_file_is_left_out(folder):
    files = {
        f"{path.parent.name}/{path.name}" for path in folder.glob("*/*") if path.suffix != ".md"
    }
    assert files == {*CALLS, *MATRICES, *REGIONS, *REFUSED, GROUPED}


@pytest.mark.parametrize("name", CALLS)
def test_calls(folder, name):
    layout, meaning = CALLS[name]
    data = (folder / name).read_bytes()
    lines = (gzip.decompress(data) if name.endswith(".gz") else data).decode().splitlines()
    rows = [line.split() for line in lines if not re.match("track|chrBase|chromosome", line)]
    calls = [call for call in map(meaning, rows) if call[5]]
    found = read_whole(folder / name, layout=layout)
    assert found.labels == [call[:4] for call in calls]
    np.testing.assert_allclose(found.levels[:, 0], [call[4] / call[5] for call in calls], rtol=1e-6)
    if found.source.layout != "bedgraph":
        assert found.depths[:, 0].tolist() == [call[5] for call in calls]
    assert found.reading.rows == len(rows) == len(calls) + sum(found.reading.set_aside.values())


def test_grouped_calls_equal_the_callers_own_split(folder):
    def totals(name):
        found = read_whole(folder / name)
        table = {"modified": (found.levels * found.depths).ravel(), "depth": found.depths.ravel()}
        return pd.DataFrame(table).groupby([label[1] for label in found.labels]).sum().round()

    pd.testing.assert_frame_equal(totals(GROUPED), totals("f5c/freq_split.tsv"))


@pytest.mark.parametrize("name", MATRICES)
def test_matrices(folder, name):
    expected = pd.read_csv(folder / name, index_col=0, **MATRICES[name])
    found = read_whole(folder / name)
    assert (found.labels, found.source.columns) == (list(expected.index), tuple(expected.columns))
    np.testing.assert_allclose(found.levels, expected, rtol=1e-6)


@pytest.mark.parametrize("name", REGIONS)
def test_regions(folder, name):
    expected = pd.read_csv(folder / name, sep="\t", index_col=[0, 1, 2])
    found = read_whole(folder / name)
    assert found.labels == ["{}:{}-{}".format(*region) for region in expected.index]
    if REGIONS[name]:
        depths, counts = (expected.filter(like=part).to_numpy() for part in REGIONS[name])
        np.testing.assert_array_equal(found.depths, depths)
        expected = counts / np.where(depths, depths, np.nan)
    np.testing.assert_allclose(found.levels, expected, rtol=1e-6)


@pytest.mark.parametrize("name", REFUSED)
def test_refused_with_the_cause(folder, name):
    with pytest.raises(InputError, match=REFUSED[name]):
        read_whole(folder / name)
