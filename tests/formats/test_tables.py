import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hylord_dist.errors import InputError
from hylord_dist.formats import tables
from tests.formats.reading import read_whole
from tests.formats.writers import tabs

NAN = float("nan")
LEVELS = [[0.25, 0.5], [NAN, 1.0], [0.0, 0.125]]
PLAIN = "probe\tB cell\tT\ncg1\t0.25\t0.5\ncg2\tNA\t1\ncg3\t0\t0.125\n"
SAVED = {
    "plain": PLAIN,
    "write.table": '"B cell" "T"\n"cg1" 0.25 0.5\n"cg2" NA 1\n"cg3" 0 1.25e-01\n',
    "write.csv": '"","B cell","T"\n"cg1",0.25,0.5\n"cg2",NA,1\n"cg3",0,0.125\n',
    "write.csv2": '"";"B cell";"T"\n"cg1";0,25;0,5\n"cg2";NA;1\n"cg3";0;0,125\n',
    "pandas": ",B cell,T\ncg1,0.25,0.5\ncg2,,1.0\ncg3,0.0,0.125\n",
    "pandas, row numbers": ",probe,B cell,T\n0,cg1,0.25,0.5\n1,cg2,,1.0\n2,cg3,0.0,0.125\n",
    "all quoted": '"id","B cell","T"\n"cg1","0.25","0.5"\n"cg2","","1"\n"cg3","0",".125"\n',
    "padded": "id, B cell , T\ncg1 , 0.25, 0.5\ncg2 , nan , 1\ncg3 , 0, +0.125\n",
    "spreadsheet": (
        "\ufeffsep=;\r\nBeta values, 2024;;\r\n;;\r\nid;B cell;T\r\ncg1;0,25;0,5\r\n;;\r\n"
        "cg2;#N/A;1\r\ncg3;0;1,25E-01\r\n;;\r\n"
    ),
    "trailing separators": PLAIN.replace("\n", "\t\n"),
    "trailing separators in rows": PLAIN.replace("\n", "\t\n").replace("T\t", "T"),
    "comments": "# made by a pipeline\n#" + PLAIN + "# done\n",
    "percent": "probe\tB cell\tT\ncg1\t25\t50\ncg2\tNA\t100\ncg3\t0\t12.5\n",
    "EPIC v2": PLAIN.replace("cg1", "cg1_TC21").replace("cg3", "cg3_BO110"),
    "GEO": (
        '!Series_title\t"An odd " quote"\n\n!Sample_title\t"a"\t"b"\n!series_matrix_table_begin\n'
        '"ID_REF"\t"B cell"\t"T"\n"cg1"\t0.25\t0.5\n"cg2"\tnull\t1\n"cg3"\t0\t0.125\n'
        "!series_matrix_table_end\n"
    ),
    "with places": "id,chr,pos,B cell,T\ncg1,1,70,0.25,0.5\ncg2,1,90,,1\ncg3,X,5,0,0.125\n",
    "annotated": (
        "id,gene,B cell,Detection Pval,T,Detection Pval\n"
        'cg1,"A,B",0.25,0,0.5,0\ncg2,,NA,0.2,1,0\ncg3,7SK,0,0,0.125,0\n'
    ),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_matrix_as_users_save_it(read, text):
    found = read(text)
    assert (found.source.columns, found.labels) == (("B cell", "T"), ["cg1", "cg2", "cg3"])
    np.testing.assert_allclose(found.levels, LEVELS)


@pytest.mark.parametrize("corner", ["gene\t", "\t", "", "ID_REF\t"])
def test_samples_named_by_numbers(read, corner):
    found = read(f"{corner}1\t2\t3\n7157\t4\t5\t6\n672\t7\t8\t9\n", scale="linear")
    assert (found.source.columns, found.labels) == (("1", "2", "3"), ["7157", "672"])


def test_a_first_row_without_values_is_a_row(read):
    found = read("id,a,b\ncg1,,\ncg2,NA,NA\ncg3,0.5,0.5\n")
    assert found.labels == ["cg1", "cg2", "cg3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("0.25", "low"), "line 2: 'low' in column 2 is not a number"),
        (PLAIN.replace("0.125", "0,125"), "line 4: '0,125' in column 3 is not a number"),
        (PLAIN.replace("0.125", "Inf"), "line 4: 'Inf'"),
        (PLAIN.replace("\t0.5", ""), "line 2: the row has 2 fields where others have 3"),
        (PLAIN.replace("0.125", "-2.1"), "line 4: '-2.1' in column 3 is not a methylation level"),
        (PLAIN.replace("0.125", "101"), "line 4: '101'"),
        (PLAIN.replace("0.125", "1.2"), "line 4: '1.2' in column 3 is too high for a fraction"),
        (PLAIN + "cg4\t0.5\t55\n", "line 5: '55'"),
        ("gene\ta\tb\nA\t2.5\t16\nB\t7\t9.5\n", "--scale"),
        ("id\ta\tb\n" + "cg\t0.5\t50\n" * 30, "not plainly in percent"),
        ("gene\ta\tb\nA\t1,234\t12\n", "decimals or thousands"),
        (PLAIN.replace("B cell", "T"), "2 columns are named 'T'"),
        (PLAIN.replace("\tT", ""), "names may be shifted"),
        ("a,b\ncg1,0.5,\n", "names may be shifted"),
        ("a,b\n0.5,0.25\n", "names in the first column"),
        ("chr,start,end,percent,coverage\nchr1,5,6,80,30\n", "one sample's calls"),
        ("id,a,,c\ncg1,0,0,0\n", "column 3 has no name"),
        (PLAIN.partition("\n")[2], "needs a header"),
        ("gene1\t5\t3\ngene2\t7\t1\n", "needs a header"),
        (PLAIN.partition("\n")[0] + "\n", "no rows"),
        (SAVED["GEO"].rpartition("!")[0], "cut short"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
        (PLAIN.encode() + b"cg\t0\t0\n" * 200 + b"caf\xe9\t0\t0\n", "line 205: this is not UTF-8"),
        (b"PK\x03\x04", "workbook"),
        ("chr\tstart\tend\tstartCpG\tendCpG\tdirection\ta\nchr1\t5\t90\t1\t4\tU\t0.5\n", "UXM"),
        ("chr\tstart\tend\ta\nchr1\t5\t90\t0.5\nchr1\t500\t90\t0.5\n", "line 3: '90'"),
        ("chr\tstart\tend\ta_METH\ta_DEPTH\nchr1\t5\t90\t8\t7\n", "line 2: '8'"),
        ("chr\tstart\tend\ta_METH\tb_DEPTH\nchr1\t5\t90\t1\t7\n", "in pairs"),
        ("chr1\t5\t6\tm\t0.5\t1\n", "--scale fraction"),
        ("chr1\t5\t6\tm\t50\t100.5\n", "line 1: '100.5' in column 6 is not a percentage"),
    ],
)
def test_refusals(refusal, text, message):
    assert message in refusal(text)


@pytest.mark.parametrize("scale", ["log2", "linear", "expression"])
def test_expression_passes_unchanged(read, scale):
    found = read("gene\ta\tb\nA\t-1.5\t16\nB\t2e4\tNA\n", scale=scale)
    np.testing.assert_array_equal(found.levels, [[-1.5, 16], [20000, NAN]])
    assert found.reading.quantity == scale


def test_the_output_of_featurecounts(read):
    header = "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\ta.bam\n"
    found = read(header + "A\t1;1\t5;90\t20;99\t+;+\t26\t7\nB\t2\t1\t9\t-\t9\t0\n", scale="linear")
    assert (found.source.columns, found.labels) == (("a.bam",), ["A", "B"])
    assert found.levels.tolist() == [[7], [0]]


def test_rows_that_are_not_features_are_set_aside(read):
    found = read("gene,a\nA,3\n,4\nTotal,7\n", scale="linear")
    assert (found.labels, found.levels.tolist()) == (["A"], [[3]])
    assert found.reading.set_aside == {"no name": 1, "total": 1}


def test_a_stated_scale_is_kept_to(read, refusal):
    np.testing.assert_allclose(read(PLAIN, scale="percent").levels, np.divide(LEVELS, 100))
    assert "is not a fraction" in refusal(SAVED["percent"], scale="fraction")
    assert read("id\ta\ncg1\t5000\n", scale="depth").levels.tolist() == [[5000]]
    assert "number of reads" in refusal("id\ta\ncg1\t-1\n", scale="depth")


@pytest.mark.parametrize("header", ["", "chr start end mark B T\n", "#chrom start end name B T\n"])
@pytest.mark.parametrize("separator", ["\t", " "])
def test_a_hylord_reference(read, header, separator):
    rows = "chr2 1e+05 100001 h 25 50\nchr2 7 8 a 1 1\n1 5 6 m NA 100\nMT 0 1 C 0.000 12.500\n"
    found = read((header + rows).replace(" ", separator))
    assert found.source.columns == (("B", "T") if header else (None, None))
    assert found.labels == [("chr2", 100000, "+", "h"), ("1", 5, "+", "m"), ("MT", 0, "+", "C")]
    np.testing.assert_allclose(found.levels, LEVELS)
    assert found.reading.set_aside == {"another modification": 1}


def test_a_hylord_reference_may_mix_tabs_and_spaces(read):
    for text in ("chr1 5 6 m\t25\t50\n", "chr1\t5\t6\tm\t25 50\n"):
        assert read(text).levels.tolist() == [[0.25, 0.5]]


def test_a_table_of_sites_without_marks(read):
    found = read('"","chr","start","end","B"\n"1","chr1",5,7,0.5\n')
    assert (found.labels, found.source.separate_marks) == ([("chr1", 5, "+", "C")], False)


def test_cpg_lists(read, refusal):
    marked = read("chr1\t5\t6\tm\nchr1\t5\t6\th\n", layout="cpg-list")
    assert (marked.source.columns, marked.source.separate_marks) == ((), True)
    assert marked.labels == [("chr1", 5, "+", "m"), ("chr1", 5, "+", "h")]
    for plain in ("chr1 5 7\n", "chr1\t5\t6\tcg01\t0\t+\n"):
        assert read(plain, layout="cpg-list").labels == [("chr1", 5, "+", "C")]
    for names in ("cg1\ncg2_TC21\n", "feature\ncg1\ncg2\n", "probe,type\ncg1,B\ncg2,T\n"):
        assert read(names, layout="cpg-list").labels == ["cg1", "cg2"]
    assert read("cg1\tB\ncg2\tT\n", layout="cpg-list").labels == ["cg1", "cg2"]
    assert "lone position" in refusal("chr1\t5\n", layout="cpg-list")


def test_region_atlases(read):
    levels = read("chr\tstart\tend\tname\tB\tT\nchr1\t100\t200\tDMR1\t0.25\tNA\n")
    assert (levels.labels, levels.source.columns) == (["chr1:100-200"], ("B", "T"))
    counts = read("CHROM\tSTART\tEND\tB_METH\tB_DEPTH\tT_METH\tT_DEPTH\n1\t1\t90\t2.9\t12\t0\t0\n")
    assert (counts.source.columns, counts.depths.tolist()) == (("B", "T"), [[12, 0]])
    for found in (levels, counts):
        np.testing.assert_array_equal(found.levels, [[0.25, NAN]])


def test_a_wide_matrix_over_several_blocks(read):
    levels = np.random.default_rng(0).integers(0, 1000, (150, 6000)) / 1000
    rows = (tabs(f"cg{row}", *cells) for row, cells in enumerate(levels.tolist()))
    found = read("\n".join([tabs("id", *(f"s{i}" for i in range(6000))), *rows, ""]), threads=2)
    np.testing.assert_array_equal(found.levels, levels.astype(np.float32))


def test_the_limit_on_named_rows(refusal, monkeypatch):
    monkeypatch.setattr(tables, "MAX_FEATURES", 2)
    assert "over 2 named rows" in refusal(PLAIN)


NUMBERS = st.from_regex(
    r"[-+]?([0-9]{1,26}\.?[0-9]{0,26}|\.[0-9]{1,26})([eE][-+]?[0-9])?", fullmatch=True
)
SHORT_NUMBERS = st.from_regex(r"[0-9]{1,9}(\.[0-9]{0,17})?", fullmatch=True)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(NUMBERS | SHORT_NUMBERS, min_size=1, max_size=30), st.sampled_from(".,"))
def test_numbers_agree_with_python(tmp_path_factory, cells, point):
    path = tmp_path_factory.getbasetemp() / "numbers.tsv"
    text = "id\ta\n" + "".join(f"g\t{cell}\n" for cell in ["0.5", *cells])
    path.write_text(text.replace(".", point))
    found = read_whole(path, scale="linear").levels[1:, 0]
    np.testing.assert_allclose(found, [float(cell) for cell in cells], rtol=1e-7, atol=1e-37)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.text("0123456789", max_size=20), st.text("0.,-+e x/:", max_size=3), st.text("01", max_size=9)
)
def test_only_what_python_takes_for_a_number_is_one(tmp_path_factory, before, middle, after):
    cell, path = before + middle + after, tmp_path_factory.getbasetemp() / "cell.tsv"
    path.write_text("id\ta\n" + "g\t0.5\n" * 120 + f"g\t{cell}\n")
    try:
        expected = NAN if cell.strip() in ("", ".") else float(cell)
    except ValueError:
        expected = float("inf")
    if abs(expected) > 3e38:
        with pytest.raises(InputError, match=r"line 122: .* is not a number"):
            read_whole(path, scale="linear")
    else:
        found = read_whole(path, scale="linear").levels[-1, 0]
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-37)
