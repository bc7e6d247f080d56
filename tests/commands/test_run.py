import gzip
import io
import os
import pty
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hylord_dist
from tests.cohorts import Study

STUDY = Study.random(samples=3)


@pytest.fixture(autouse=True)
def files(tmp_path):
    STUDY.write(tmp_path)
    (tmp_path / "names.txt").write_text("a\nb\nc\n")


def table(text):
    return pd.read_csv(io.StringIO(text), sep="\t", index_col="sample")


def test_every_answer_of_hylord_is_reproduced(command, shared, monkeypatch):
    monkeypatch.chdir(shared / "data/hylord")
    cases = pd.read_csv("expected.tsv", sep="\t").groupby(["bulk", "options"])
    assert len(cases) == 14
    for (bulk, options), case in cases:
        arguments = ["-r", "reference.bed", *options.split(), bulk]
        out = command("run", "--method", "hylord", "--format", "hylord", *arguments).out
        names, percentages = zip(*(line.split("\t") for line in out.splitlines()), strict=True)
        assert list(names) == list(case.cell_type)
        np.testing.assert_allclose(np.array(percentages, float), case.percent, atol=0.0101)


def test_hylords_objective_on_real_mixtures(command, shared):
    folder = shared / "data/methylation/salas_blood_mixtures"
    out = command(
        "run", "--method=hylord", "-r", folder / "reference.tsv.gz", folder / "bulk.tsv.gz"
    ).out
    errors = table(out) - table((folder / "truth.tsv").read_text())
    assert round(np.sqrt(np.mean(errors.to_numpy() ** 2)), 4) == 0.0249


@pytest.mark.parametrize(
    "name",
    [
        "Hypo1.first50Bed.txt",
        "chr21.chr22.HG002.top1000.bed.gz",
        "sample.bedmethyl",
        "sample.mixed_delimiters.bedmethyl",
    ],
)
def test_real_modkit_files_ingest_with_their_counts(command, shared, name):
    path = shared / "data/formats/modkit" / name
    command("ingest", "-o", "c.zarr", path)
    rows = pd.read_csv(path, sep=r"\s+", header=None)
    expected = rows.groupby([rows[0], rows[1] - (rows[5] == "-"), rows[3]])[[11, 9]].sum()
    cohort = xr.open_zarr("c.zarr").isel(sample=0).load()
    sites = [
        cohort.contig.values[cohort.contig_index],
        cohort.position.values,
        np.array([*"hmC"])[cohort.mark],
    ]
    stored = pd.DataFrame({11: cohort.modified, 9: cohort.depth}, pd.MultiIndex.from_arrays(sites))
    assert stored.to_dict() == expected.to_dict()


def test_the_table_follows_the_order_of_the_files(command):
    printed = command(
        "run", "-r", "reference.bed", "-l", "names.txt", "--method=hylord", "s2.bed", "s0.bed"
    )
    result = table(printed.out)
    assert (list(result.index), list(result.columns)) == (["s2", "s0"], ["a", "b", "c"])
    np.testing.assert_allclose(result, STUDY.expected(min_depth=10)[[2, 0]], atol=1e-5)
    assert f"s2.bed (modkit): {len(STUDY.sample_lines(2))} rows" in printed.err


def test_a_short_name_list_and_a_choice_of_types(command, tmp_path):
    (tmp_path / "names.txt").write_text("a\n")
    arguments = ["run", "-r", "reference.bed", "-l", "names.txt", "s0.bed", "--method=hylord"]
    assert list(table(command(*arguments).out)) == [
        "a",
        "unknown_cell_type_1",
        "unknown_cell_type_2",
    ]
    chosen = table(command(*arguments, "--cell-types", "unknown_cell_type_2,a").out)
    two = Study(STUDY.cpgs, STUDY.profiles[:, :, [2, 0]], None, STUDY.modified, STUDY.depth)
    np.testing.assert_allclose(chosen, two.expected(min_depth=10)[:1], atol=1e-5)


def test_outputs_are_never_overwritten_by_default(command, tmp_path):
    arguments = ["run", "-r", "reference.bed", "s0.bed", "-o"]
    for name in ("out.tsv", "out.zarr"):
        command(*arguments, name)
        assert "--force" in command(*arguments, name, status=2).err
        command(*arguments, name, "--force")
    before = (tmp_path / "out.tsv").read_text()
    for _ in range(2):
        command(*arguments, "out.tsv", "--format", "hylord")
    assert (tmp_path / "out.tsv").read_text() == before
    assert (tmp_path / "out_1.tsv").read_text() == (tmp_path / "out_2.tsv").read_text() != before
    np.testing.assert_allclose(xr.open_zarr("out.zarr").proportion, table(before), atol=1e-6)


def test_force_never_replaces_a_cohort_with_a_result(command):
    command("ingest", "-o", "c.zarr", "s0.bed")
    refusal = command("run", "-r", "reference.bed", "c.zarr", "-o", "c.zarr", "--force", status=2)
    assert "is a cohort store" in refusal.err


def test_a_sample_sheet_adds_files_up_and_its_metadata_reaches_the_result(command, tmp_path):
    (tmp_path / "sheet.csv").write_text(
        "sample,file,group,status\nboth,s0.bed,x,new\nboth,s1.bed,x,new\n=1+1,s2.bed,y,old\n"
    )
    command("ingest", "--sample-sheet", "sheet.csv", "-o", "c.zarr")
    assert xr.open_zarr("c.zarr").depth[0].sum() == 2 * STUDY.depth[:, :2].sum()
    command("run", "-r", "reference.bed", "c.zarr", "-o", "out.zarr")
    result = xr.open_zarr("out.zarr")
    assert result.group.values.tolist() == ["x", "y"]
    assert result.metadata_status.values.tolist() == ["new", "old"]
    out = command("run", "-r", "reference.bed", "--sample-sheet", "sheet.csv").out
    assert list(table(out).index) == ["both", "'=1+1"]
    np.testing.assert_allclose(table(out), result.proportion, atol=1e-5)


def test_one_bad_sample_does_not_lose_the_others(command, tmp_path):
    (tmp_path / "s1.bed").write_text("")
    printed = command(
        "run", "-r", "reference.bed", "s0.bed", "s1.bed", "absent.bed", "s2.bed", status=3
    )
    assert table(printed.out).isna().all(axis=1).tolist() == [False, True, True, False]
    assert "s1 has no result" in printed.err


def edit_line(number, change):
    def edit(text):
        lines = text.splitlines()
        lines[number - 1] = "\t".join(change(lines[number - 1].split("\t")))
        return "\n".join(lines) + "\n"

    return edit


def copy_last_column(text):
    return "".join(f"{line}\t{line.split()[-1]}\n" for line in text.splitlines())


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("s0.bed", lambda text: "", ["s0.bed", "no rows"]),
        ("s0.bed", lambda text: text[:-25], ["s0.bed", "line"]),
        ("s0.bed", edit_line(200, lambda row: row[:7]), ["s0.bed", "line 200"]),
        ("s0.bed", edit_line(90, lambda row: [*row[:11], "x", *row[12:]]), ["s0.bed", "line 90"]),
        (
            "reference.bed",
            edit_line(7, lambda row: [*row[:-1], "101"]),
            ["reference.bed", "line 7"],
        ),
        (
            "s0.bed",
            lambda text: text.replace("chr", "scaffold"),
            ["no site", "scaffold1:", "chr1:"],
        ),
        ("s0.bed", lambda text: text.splitlines(keepends=True)[1], ["s0", "no result"]),
        ("names.txt", lambda text: text + "d\n", ["4 names", "3 columns"]),
        ("reference.bed", copy_last_column, ["apart", "c, unknown_cell_type_1"]),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(command, tmp_path, name, spoil, words):
    (tmp_path / name).write_text(spoil((tmp_path / name).read_text()))
    before = sorted(tmp_path.iterdir())
    arguments = ["-r", "reference.bed", "-l", "names.txt", "-o", "out.zarr", "--scratch", "."]
    printed = command("run", "-q", *arguments, "s0.bed", status=2)
    assert len(printed.err.splitlines()) == 1
    assert all(word in printed.err for word in words), printed.err
    assert sorted(tmp_path.iterdir()) == before


def test_files_of_one_name_are_refused(command, tmp_path):
    (tmp_path / "s0.bed.gz").write_bytes(gzip.compress((tmp_path / "s1.bed").read_bytes()))
    printed = command("run", "-r", "reference.bed", "s0.bed", "s0.bed.gz", status=2)
    assert "'s0' is used 2 times" in printed.err


def test_update_solves_only_what_is_new_or_replaced(command, tmp_path):
    update = ["run", "-r", "reference.bed", "c.zarr", "-o", "out.zarr", "--update"]
    command("ingest", "--sites", "reference.bed", "-o", "c.zarr", "s0.bed", "s1.bed")
    assert "0 samples are up to date, and 2" in command(*update).err
    shutil.copy("s2.bed", "s1.bed")
    command("ingest", "-o", "c.zarr", "--replace", "s[0-2].bed")
    fresh = hylord_dist.deconvolve("c.zarr", "reference.bed")
    # Solving the first sample again would now fail.
    (tmp_path / "c.zarr/depth/c/0/0").unlink()
    assert "1 samples are up to date, and 2" in command(*update).err
    xr.testing.assert_allclose(
        xr.open_zarr("out.zarr")[["proportion", "upper"]], fresh[["proportion", "upper"]]
    )
    assert "3 samples are up to date, and 0" in command(*update).err


def test_update_keeps_samples_that_left_the_input(command):
    for sample in ("s0.bed", "s1.bed"):
        command("run", "-r", "reference.bed", sample, "-o", "out.zarr", "--update")
    both = hylord_dist.deconvolve(["s0.bed", "s1.bed"], "reference.bed")
    names = ["proportion", "rows_read", "sites_used"]
    xr.testing.assert_allclose(hylord_dist.open_result("out.zarr")[names], both[names])


def test_update_never_mixes_settings(command, tmp_path):
    update = ["run", "-r", "reference.bed", "s0.bed", "-o", "out.zarr", "--update"]
    command(*update)
    assert "different method" in command(*update, "--method=hylord", status=2).err
    assert "different signal" in command(*update, "--only-hydroxy-signal", status=2).err
    reference = tmp_path / "reference.bed"
    reference.write_text(edit_line(9, lambda row: [*row[:-1], "1.23"])(reference.read_text()))
    assert "different reference" in command(*update, status=2).err
    assert "0 samples are up to date" in command(*update, "--force").err


def test_local_workers(tmp_path):
    arguments = [
        sys.executable,
        "-m",
        "hylord_dist",
        "run",
        "-r",
        "reference.bed",
        "s0.bed",
        "s1.bed",
    ]
    out = subprocess.check_output(
        [*arguments, "--workers=2", "--method=hylord"], cwd=tmp_path, text=True
    )
    np.testing.assert_allclose(table(out), STUDY.expected(min_depth=10)[:2], atol=1e-5)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(terminal):
    script = """
import logging, time, dask
from hylord_dist.engine import compute
logging.basicConfig(level="INFO", format="%(message)s")
compute.SECONDS_BETWEEN_LOG_LINES = 0
compute.compute(dask.delayed(time.sleep)(0.4), label="Solving")
"""
    reader, writer = pty.openpty() if terminal else os.pipe()
    sized = os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    subprocess.run([sys.executable, "-c", script], stderr=writer, check=True, env=sized)
    shown = os.read(reader, 4096).decode()
    os.close(reader), os.close(writer)
    assert "\rSolving 100%|" in shown if terminal else shown == "Solving: 100%\n"


def test_help_loads_none_of_the_scientific_stack():
    script = "import sys, hylord_dist.cli.main; print({'numpy', 'dask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_doubtful_scale_of_the_reference_names_its_own_option(command, tmp_path):
    reference = tmp_path / "reference.bed"
    rows = [line.split("\t") for line in reference.read_text().splitlines()]
    lines = ("\t".join([*row[:4], *(f"{float(x) / 100:.4f}" for x in row[4:])]) for row in rows)
    reference.write_text("\n".join(lines) + "\n")
    arguments = ["run", "--method=hylord", "-r", reference, "s0.bed"]
    assert "--reference-scale fraction" in command(*arguments, status=2).err
    found = table(command(*arguments, "--reference-scale=fraction").out)
    np.testing.assert_allclose(found, STUDY.expected(min_depth=10)[:1], atol=1e-5)


def test_scale_factors_turn_an_expression_fit_into_shares_of_cells(command):
    profiles = pd.DataFrame(np.random.default_rng(0).lognormal(5, 2, (400, 2)), columns=["a", "b"])
    profiles = profiles.add_prefix("gene_", axis=0)
    profiles.to_csv("genes.csv")
    (profiles @ [0.25, 0.75]).rename("mixture").to_csv("mixture.csv")
    arguments = ["run", "-r", "genes.csv", "mixture.csv", "--scale=linear"]
    found = table(command(*arguments, "--scale-factors=b=3,a=1").out)
    np.testing.assert_allclose(found, [[0.5, 0.5]], atol=1e-3)
