import gzip

import numpy as np
import pytest

from hylord_dist.formats.blocks import BLOCK_SIZE
from hylord_dist.formats.names import LAYOUT_NAMES
from hylord_dist.formats.recognise import open_source
from tests.formats.writers import (
    NANOPOLISH_HEADER,
    WRITERS,
    Call,
    cpg_sites,
    modkit,
    sequence,
    tabs,
)

RNG = np.random.default_rng(0)
SITES = cpg_sites(200, RNG)
CALLS = sequence(SITES, RNG.random(len(SITES)), RNG)
FORMS = [(title, form) for title, writer in WRITERS.items() for form in writer.forms]
GOOD = Call("chr1", 100, "+", 3, 10)


def bgzf(text, size=1000):
    """Gzip in many members that each state their size. The last one is empty."""
    data, members = text.encode(), []
    for at in range(0, len(data) + size, size):
        body = gzip.compress(data[at : at + size])[10:]
        extra = b"\x06\0BC\x02\0" + (len(body) + 17).to_bytes(2, "little")
        members.append(b"\x1f\x8b\x08\x04\0\0\0\0\0\xff" + extra + body)
    return b"".join(members)


SAVED = {
    "plain": lambda text: text,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n", 7) + "\n\n",
    "no last newline": lambda text: text.rstrip("\n"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "BGZF": bgzf,
}


@pytest.mark.parametrize(("title", "form"), FORMS)
def test_every_layout_gives_back_the_calls(read, title, form):
    writer = WRITERS[title]
    calls = [CALLS[form][row] for row in np.random.default_rng(1).permutation(len(CALLS[form]))]
    strands = {".": "+"} | {sign: sign if writer.labels_strands else "?" for sign in "+-"}
    for save in SAVED.values():
        for layout in {writer.layout, writer.layout if writer.needs_name else None}:
            found = read(save(writer.text(calls)), layout=layout)
            assert found.source.layout == writer.layout
            assert (found.reading.rows, found.reading.set_aside) == (len(calls), {})
            assert [label[:3] for label in found.labels] == [
                (call.contig, call.at, strands[call.strand]) for call in calls
            ]
            expected = [call.percent / 100 for call in calls]
            np.testing.assert_allclose(found.levels[:, 0], expected, atol=1e-6)
            if writer.layout != "bedgraph":
                assert found.depths[:, 0].tolist() == [call.depth for call in calls]


def test_every_layout_that_can_be_named_is_tested():
    tables = {"hylord", "sites", "regions", "matrix"}
    assert {writer.layout for writer in WRITERS.values()} == set(LAYOUT_NAMES) - tables


def test_modkit_codes(read):
    codes = ["m", "h", "C", "m,CG,0", "h,CCGG,1", "a", "c", "21839", "a,GATC,1", "m,CHH,0"]
    found = read("".join(modkit(GOOD, code) + "\n" for code in codes))
    assert [label[3] for label in found.labels] == list("mhCmh")
    assert found.reading.set_aside == {"another modification": 4, "not a CpG": 1}


@pytest.mark.parametrize(("code", "separate"), [("m", True), ("h,CG,0", True), ("C", False)])
def test_whether_marks_are_told_apart(read, code, separate):
    assert read(modkit(GOOD, code) + "\n").source.separate_marks == separate


@pytest.mark.parametrize(
    ("title", "row"),
    [
        ("modbam2bed", "chr1 5 6 5mC 0 + 5 6 0,0,0 2 nan"),
        ("modbam2bed, extended", "chr1 5 6 5mC 0 + 5 6 0,0,0 2 nan 0 0 2 0 0"),
        ("ENCODE", "chr1 5 6 . 0 + 5 6 0,255,0 0 0"),
        ("Bismark report", "chr1 5 + 0 0 CG CGT"),
        ("BISCUIT", "chr1 5 6 . 0"),
    ],
)
def test_uncovered_rows_are_missing_and_not_zero(read, title, row):
    found = read(tabs(*row.split()) + "\n" + WRITERS[title].text([GOOD]))
    assert [label[1] for label in found.labels] == [GOOD.at]
    assert found.reading.set_aside == {"no coverage": 1}


def test_each_cpg_of_a_nanopolish_group_gets_the_groups_reads(read, refusal):
    text = NANOPOLISH_HEADER + "c\t50\t57\t3\t12\t9\t0.750\tAACGACGCGTTACGTTCGA\n"
    found = read(text.replace("TTCGA", "TTTT"))
    assert [label[1] for label in found.labels] == [50, 52, 57]
    assert (found.depths.ravel().tolist(), found.levels.ravel().tolist()) == ([4] * 3, [0.75] * 3)
    assert "line 2" in refusal(text.replace("ACGCGTT", "ACGTTTT"))


def test_a_coordinate_base_is_never_guessed(read, refusal):
    rows = "chr1\t10\t11\t50\t1\t1\nchr1\t20\t21\t50\t1\t1\n"
    assert "--layout bismark-cov-zero or --layout bismark-cov-merged" in refusal(rows)
    # Two CpGs cannot start on neighbouring bases, so these rows are single cytosines.
    assert read(rows + "chr1\t21\t22\t50\t1\t1\n").source.layout == "bismark-cov-zero"
    assert "lone position" in refusal("chr\tpos\ta\tb\nchr1\t10\t0.5\t0.5\n")
    assert "'0' in column 2 is not a position" in refusal("chr1\t0\t+\t1\t1\tCG\tCGT\n")


@pytest.mark.parametrize("line", [1, 150])
@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        (1, "1o0", "'1o0' in column 2 is not a number"),
        (1, "-5", "is not a position"),
        (1, "100.5", "is not a position"),
        (1, "99999999999", "is not a position"),
        (2, "90", "is not the end of a site"),
        (3, "m,m,C", "hemi-methylation"),
        (3, "cg0001", "is not a modification code"),
        (5, "x", "is not a strand"),
        (9, "2", "impossible count"),
        (9, "NA", "is not a count"),
        (9, "1\x000", "is not"),
        (10, "100.01", "is not a level between 0 and 100"),
        (10, "70.00", "disagrees with the row's 3 modified calls of 10"),
        (11, "-3", "is not a count"),
        (11, "2.5", "is not a count"),
        (12, "8", "impossible count"),
        (17, "", "has 17 fields where others have 18"),
        (17, "0\t0", "has 19 fields where others have 18"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(refusal, line, column, cell, message):
    rows = [modkit(GOOD).split("\t") for _ in range(200)]
    rows[line - 1][column] = cell
    said = refusal("".join(tabs(*row).strip() + "\n" for row in rows))
    assert f"line {line}:" in said
    assert message in said


def test_a_cut_file_is_refused(refusal):
    text = WRITERS["modkit"].text(CALLS["stranded"])
    assert "line 400: the row has 15 fields" in refusal(text[:-7])
    assert "truncated" in refusal(gzip.compress(text.encode())[:-30])
    assert "truncated" in refusal(bgzf(text)[:-28])
    assert "line 401" in refusal(text + "\0" * 100)
    assert "no rows" in refusal("")


@pytest.mark.parametrize("threads", [1, 3])
def test_many_blocks(read, refusal, threads):
    count = 3 * BLOCK_SIZE // 60
    rows = [modkit(Call(f"c{at % 5003}", at, "+", at % 7, 9)) + "\n" for at in range(count)]
    found = read("".join(rows), threads=threads)
    assert found.labels == [(f"c{at % 5003}", at, "+", "C") for at in range(count)]
    np.testing.assert_allclose(found.levels[:, 0], np.arange(count) % 7 / 9, rtol=1e-6)
    rows[10] = "\n# a comment\n"
    rows[-40_000] = rows[-1] = "cut\t1\n"
    assert f"line {count - 40_000 + 2}:" in refusal("".join(rows), threads=threads)


def test_a_failure_of_the_receiver_stops_the_reading(write):
    def receive(piece):
        if piece.order == 1:
            raise OSError("disk full")

    path = write((modkit(GOOD) + "\n") * (BLOCK_SIZE // 20))
    with pytest.raises(OSError, match="disk full"):
        open_source(str(path)).read(receive, threads=2)
