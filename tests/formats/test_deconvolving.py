"""From files in each layout to proportions, against a solution worked out here."""

import logging
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hylord_dist
from hylord_dist import InputError
from tests.formats.writers import WRITERS, Call, cpg_sites, modkit, sequence, tabs

RNG = np.random.default_rng(0)
TRUTH = np.array([0.5, 0.3, 0.2])
SITES = cpg_sites(800, RNG, ("chr2", "chr10", "chrM", "chrUn_KI270302v1"))
PROFILES = RNG.beta(0.5, 0.5, (len(SITES), len(TRUTH))).round(4)
CALLS = sequence(SITES, PROFILES @ TRUTH, RNG)
PLAIN = {"method": "hylord", "min_read_depth": 0}


def least_squares(profiles, levels):
    """Proportions that add up to one. No bound is active on these data."""
    rest = np.linalg.lstsq(profiles[:, 1:] - profiles[:, :1], levels - profiles[:, 0])[0]
    return np.array([1 - rest.sum(), *rest])


def levels_of(calls):
    return np.array([call.modified / call.depth for call in calls])


MERGED = least_squares(PROFILES, levels_of(CALLS["merged"]))


def reference_text(sites=SITES, profiles=PROFILES, mark="C"):
    rows = zip(sites, np.char.mod("%.2f", 100 * profiles), strict=True)
    return "".join(tabs(c, at, at + 1, mark, *row) + "\n" for (c, at), row in rows)


def marked(calls):
    """m and h rows that add up to each call."""
    for call in calls:
        hydroxy = call.modified // 3
        for code, count in (("h", hydroxy), ("m", call.modified - hydroxy)):
            cells = modkit(call._replace(modified=count), code).split("\t")
            cells[12:14] = call.plain, call.modified - count
            yield tabs(*cells) + "\n"


@pytest.fixture
def solve(write):
    def proportions(bulk, reference=None, **options):
        paths = write(bulk, "bulk.txt"), write(reference or reference_text(), "reference.txt")
        return hylord_dist.deconvolve(*paths, **options).proportion.values[0]

    return proportions


@pytest.mark.parametrize(
    ("title", "form"), [(title, form) for title, each in WRITERS.items() for form in each.forms]
)
def test_one_sample_in_every_layout(solve, title, form):
    writer = WRITERS[title]
    calls = [CALLS[form][row] for row in np.random.default_rng(1).permutation(len(CALLS[form]))]
    text = "\ufeff" + writer.text(calls).replace("\n", "\n\n", 20).replace("\n", "\r\n")
    expected = MERGED
    if writer.layout == "bedgraph" and form == "stranded":
        # Without depths, the two strands weigh the same.
        expected = least_squares(PROFILES, levels_of(CALLS[form]).reshape(-1, 2).mean(axis=1))
    layout = writer.layout if writer.needs_name else None
    np.testing.assert_allclose(solve(text, layout=layout, **PLAIN), expected, atol=1e-5)


def test_the_default_method_does_not_depend_on_the_layout(solve):
    titles = ("modkit", "ENCODE", "Bismark coverage", "BISCUIT", "methylKit")
    merged = solve(WRITERS["nanopolish"].text(CALLS["merged"]))
    np.testing.assert_allclose(merged, TRUTH, atol=0.03)
    for title in titles:
        np.testing.assert_allclose(solve(WRITERS[title].text(CALLS["stranded"])), merged, atol=1e-6)


def test_other_spellings_of_contigs(solve):
    text = WRITERS["modkit"].text(CALLS["stranded"]).replace("chrM", "MT").replace("chr", "")
    np.testing.assert_allclose(solve(text, **PLAIN), MERGED, atol=1e-5)


def test_rows_repeated_for_each_motif_count_once(solve):
    rows = [modkit(call, "C,CG,0") for call in CALLS["stranded"]]
    rows += [modkit(call, "C,CCGG,1") for call in CALLS["stranded"][::4]]
    np.testing.assert_allclose(solve("\n".join([*rows, ""]), **PLAIN), MERGED, atol=1e-5)


@pytest.mark.parametrize("title", ["modkit", "Bismark coverage"])
def test_a_reference_that_keeps_strands_apart(solve, title):
    calls, profiles = CALLS["stranded"], PROFILES.repeat(2, axis=0)
    reference = reference_text([call[:2] for call in calls], profiles)
    found = solve(WRITERS[title].text(calls), reference, **PLAIN)
    np.testing.assert_allclose(found, least_squares(profiles, levels_of(calls)), atol=1e-5)


def test_two_marks_against_their_sum_and_the_reverse(solve):
    found = solve("".join(marked(CALLS["stranded"])), **PLAIN)
    np.testing.assert_allclose(found, MERGED, atol=1e-5)
    hydroxy = (PROFILES / 4).round(4)
    reference = reference_text(SITES, hydroxy, "h") + reference_text(SITES, PROFILES - hydroxy, "m")
    found = solve(WRITERS["Bismark coverage"].text(CALLS["stranded"]), reference, **PLAIN)
    np.testing.assert_allclose(found, MERGED, atol=1e-5)


@pytest.mark.parametrize("title", ["Bismark coverage", "modbam2bed", "BISCUIT"])
def test_a_reference_of_5mc_alone(solve, title):
    found = solve(WRITERS[title].text(CALLS["stranded"]), reference_text(mark="m"), **PLAIN)
    np.testing.assert_allclose(found, MERGED, atol=1e-5)


@pytest.mark.parametrize("shift", [-1, 1])
@pytest.mark.parametrize(
    ("title", "form"),
    [
        ("modkit", "merged"),
        ("modkit", "stranded"),
        ("Bismark report", "stranded"),
        ("Bismark coverage", "stranded"),
    ],
)
def test_an_off_by_one_is_an_error(solve, title, form, shift):
    calls = [call._replace(at=call.at + shift) for call in CALLS[form]]
    with pytest.raises(InputError, match="off-by-one"):
        solve(WRITERS[title].text(calls))


def test_another_genome_build_is_an_error(solve):
    rng = np.random.default_rng(2)
    one, other = (
        [("chr1", at) for at in rng.integers(4, 100, 8000).cumsum().tolist()] for _ in "ab"
    )
    calls = sequence(other, rng.random(len(other)), rng)["stranded"]
    for title in ("modkit", "Bismark coverage"):
        with pytest.raises(InputError, match="another genome build"):
            solve(WRITERS[title].text(calls), reference_text(one, rng.random((len(one), 3))))


def test_probes_are_placed_by_a_manifest(solve, write):
    rows = (tabs(f"cg{row}", *levels) + "\n" for row, levels in enumerate(PROFILES))
    atlas = "probe\ta\tb\tc\n" + "".join(rows)
    places = (f"cg{row}_TC21,{contig},{at + 1}\n" for row, (contig, at) in enumerate(SITES))
    manifest = write("IlmnID,CHR,MAPINFO\n" + "".join(places), "manifest.csv")
    for text in ("".join(marked(CALLS["stranded"])), WRITERS["BISCUIT"].text(CALLS["stranded"])):
        np.testing.assert_allclose(
            solve(text, atlas, manifest=manifest, **PLAIN), MERGED, atol=1e-5
        )
    with pytest.raises(InputError, match="--manifest"):
        solve(text, atlas)


def test_the_copies_of_an_epic_v2_probe_are_averaged(solve):
    atlas, bulk = "probe\ta\tb\tc\n", "probe\tsample\n"
    for row, (profile, level) in enumerate(zip(PROFILES, levels_of(CALLS["merged"]), strict=True)):
        gap = min(level, 1 - level) * profile[0]
        atlas += tabs(f"cg{row}", *profile) + "\n"
        bulk += f"cg{row}_TC21\t{level - gap}\ncg{row}_TC22\t{level + gap}\n"
    np.testing.assert_allclose(solve(bulk, atlas, method="hylord"), MERGED, atol=1e-5)


def test_a_sample_sheet_sums_files_and_carries_metadata(write):
    for title, name, calls in (
        ("modkit", "hp1.bed", CALLS["stranded"][::2]),
        ("methylKit", "hp2.txt", CALLS["stranded"][1::2]),
    ):
        write(WRITERS[title].text(calls), name)
    sheet = write("sample,file,group\ndonor,hp1.bed,case\ndonor,hp2.txt,case\n", "sheet.csv")
    result = hylord_dist.deconvolve(None, write(reference_text()), sample_sheet=sheet, **PLAIN)
    np.testing.assert_allclose(result.proportion.sel(sample="donor"), MERGED, atol=1e-5)
    assert result["group"].values.tolist() == ["case"]


def test_files_whose_names_collide_are_not_merged(write):
    files = [write(WRITERS["modkit"].text(CALLS["merged"]), name) for name in ("a.bed", "a.txt")]
    with pytest.raises(InputError, match=r"a\.bed.*a\.txt"):
        hylord_dist.deconvolve(files, write(reference_text()))


def test_a_run_says_what_became_of_the_rows(solve, caplog):
    extra = [modkit(Call("chr2", 1, ".", 1, 2), "a")] * 3 + [modkit(Call("chr9", 1, ".", 1, 2))]
    with caplog.at_level(logging.INFO):
        solve(WRITERS["modkit"].text(CALLS["merged"]) + "\n".join([*extra, ""]))
    (line,) = (message for message in caplog.messages if "804" in message)
    assert "800" in line
    assert "3 another modification" in line


@pytest.mark.parametrize("title", ["modkit", "Bismark coverage"])
def test_calls_against_a_published_region_atlas(shared, write, title):
    path = shared / "data/methylation/loyfer_wgbs_atlas/reference.tsv.gz"
    atlas = pd.read_csv(path, sep="\t", index_col=0).dropna()
    rng = np.random.default_rng(3)
    truth = np.zeros(atlas.shape[1])
    truth[rng.choice(len(truth), 6, replace=False)] = rng.dirichlet(np.full(6, 3))
    levels = {}
    for region, level in zip(atlas.index, atlas.to_numpy() @ truth, strict=True):
        contig, *bounds = region.replace(":", "-").split("-")
        # On even bases only, so that the CpGs of regions that overlap do not.
        start, end = (int(bound) + int(bound) % 2 for bound in bounds)
        levels |= {(contig, at): level for at in range(start, end - 2, (end - start) // 8 * 2 + 2)}
        # A CpG outside each region would spoil the answer if it were pooled.
        levels.setdefault((contig, end + 2), 0.5)
    both = sequence(list(levels), list(levels.values()), rng)
    bulk = write(WRITERS[title].text(both["stranded"]), "plasma.txt")
    command = [Path(sys.executable).with_name("hylord-dist"), "run", "-r", path, bulk]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    found = np.array(done.stdout.splitlines()[1].split("\t")[1:], float)
    np.testing.assert_allclose(found, truth, atol=0.02)

    store = hylord_dist.ingest(bulk, bulk.with_suffix(".zarr"), sites=path).load()
    cpgs = pd.DataFrame(both["merged"]).groupby("contig")
    for row in range(0, store.feature.size, 97):
        contig, start, end = str(store.feature.values[row]).replace(":", "-").split("-")
        inside = cpgs.get_group(contig).query(f"{start} <= `at` < {end}")
        for count in ("modified", "depth"):
            assert store[count].values[0, row] == inside[count].sum()
