import gzip

import fsspec
import pytest

from hylord_dist.errors import InputError, UnavailableError
from hylord_dist.formats.lists import read_cell_type_names
from hylord_dist.formats.manifest import read_manifest
from hylord_dist.formats.naming import sample_name
from hylord_dist.formats.sheet import SheetEntry, read_sample_sheet
from tests.formats.reading import read_whole


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("runs/a.rep1.bed.gz", "a.rep1"),
        ("liver.bismark.cov.gz", "liver"),
        ("liver.CpG_report.txt", "liver"),
        ("0.5", "0.5"),
        ("s3://key:secret@bucket/a.BED?signature=b/c", "a"),
    ],
)
def test_sample_names(url, name):
    assert sample_name(url) == name


def test_cell_type_names(write):
    text = '\ufeffB cell\r\n\r\n"CD4+ T, naïve" \r\n#3\r\nNK'
    assert read_cell_type_names(str(write(text))) == ["B cell", "CD4+ T, naïve", "#3", "NK"]
    for text, message in (("B\nT\nB\n", "line 3.*line 1"), ("\n", "empty"), ("B\t1\n", "columns")):
        with pytest.raises(InputError, match=message):
            read_cell_type_names(str(write(text)))


@pytest.mark.parametrize("separator", "\t,;")
def test_a_sample_sheet(write, tmp_path, separator):
    text = (
        "\ufeffCohort A|||\r\nSample|file|group|run\r\n007|a.hp1.bed|case|1\r\n|||\r\n"
        '007|a.hp2.bed|case|2\r\nb|s3://bucket/b.bed|"a, b;\nc"\r\nc|/data/c.bed||3\r\n'
    )
    files = (str(tmp_path / "a.hp1.bed"), str(tmp_path / "a.hp2.bed"))
    assert read_sample_sheet(str(write(text.replace("|", separator)))) == [
        SheetEntry("007", files, {"group": "case", "run": "1;2"}),
        SheetEntry("b", ("s3://bucket/b.bed",), {"group": "a, b; c", "run": ""}),
        SheetEntry("c", ("/data/c.bed",), {"group": "", "run": "3"}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,a.bed\n", "no header"),
        ("sample,file\n", "no samples"),
        ("sample,file\na,a.bed\na,./a.bed\n", "line 3.*twice"),
        ("sample,file\na,\n", "line 2.*empty"),
        ("sample,file\na,a.bed,x\n", "line 2.*3 fields"),
        ('sample,file\na,"a.bed\n', "line 2.*never closed"),
        ("sample,file,age,age\n", "two columns are named 'age'"),
    ],
)
def test_a_bad_sample_sheet(write, text, message):
    with pytest.raises(InputError, match=message):
        read_sample_sheet(str(write(text)))


MANIFESTS = {
    "Illumina": (
        "Illumina, Inc.,,,\n[Heading],,,\nLoci Count,4,,\n[Assay],,,\nIlmnID,Name,CHR,MAPINFO\n"
        "cg1_TC21,cg1,chr1,101\ncg1_TC22,cg1,chr1,101\ncg2_BC11,cg2,chrX,8\nrs3,rs3,,\n"
        "cg4_TC11,cg4,chr0,0\ncg5_TC11,cg5,chr1,5\ncg5_TC12,cg5,chr2,9\n[Controls],,,\n1,STAIN\n"
    ),
    "SeSAMe": (
        "CpG_chrm\tCpG_beg\tCpG_end\taddress_A\tProbe_ID\n"
        "chr1\t100\t102\t1\tcg1\nchrX\t7\t9\t2\tcg2\nNA\tNA\tNA\t3\tctl_1\n"
    ),
    "BED": "track name=probes\nchr1\t100\t102\tcg1\nchrX\t7\t8\tcg2\n",
}


@pytest.mark.parametrize("text", MANIFESTS.values(), ids=MANIFESTS)
def test_manifests(write, text):
    assert read_manifest(str(write(text))) == {"cg1": ("chr1", 100), "cg2": ("chrX", 7)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("probe,chr,pos\ncg1,chr1,101\n", "is not a manifest"),
        ("chr1\t100\t101\tcg1\nchr1\tx\t101\tcg2\n", "line 2: 'x'"),
        ("chr1\t100\t101\tcg1\nchr1\t20", "line 2.*cut short"),
        ("chr1\t100\t101\tcg1\nchr1\t200\t250\tcg2\n", "line 2.*one CpG"),
    ],
)
def test_a_bad_manifest(write, text, message):
    with pytest.raises(InputError, match=message):
        read_manifest(str(write(text)))


def test_files_at_a_url(monkeypatch):
    storage = fsspec.filesystem("memory")
    storage.pipe("/formats/sheet.csv", b"sample,file\na,a.tsv.gz\n")
    storage.pipe("/formats/a.tsv.gz", gzip.compress(b"id\ta\ncg1\t0.5\n"))
    (entry,) = read_sample_sheet("memory://formats/sheet.csv")
    assert read_whole(entry.files[0]).levels.tolist() == [[0.5]]
    storage.rm("/formats", recursive=True)

    signed = "memory://user:secret@formats/a.tsv?signature=secret"
    with pytest.raises(InputError, match="does not exist") as missing:
        read_whole(signed)

    def fail(*_, **__):
        raise ConnectionError(signed)

    monkeypatch.setattr(type(storage), "_open", fail)
    with pytest.raises(UnavailableError) as down:
        read_whole(signed)
    assert "secret" not in f"{missing.value} {down.value}"


def test_paths_that_are_not_files(tmp_path):
    for path, message in ((tmp_path / "absent.bed", "does not exist"), (tmp_path, "is a folder")):
        with pytest.raises(InputError, match=message):
            read_whole(path)
