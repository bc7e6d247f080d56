"""The marks by which each caller's files are known."""

import re
from collections.abc import Callable

from hylord_dist.errors import InputError
from hylord_dist.formats import layouts
from hylord_dist.formats.head import Head, is_missing, is_number, is_whole, shown
from hylord_dist.formats.layouts import Layout
from hylord_dist.formats.words import is_strand


def caller_layouts(head: Head, named: str | None) -> list[Layout]:
    """The layouts that the file may have: none if no caller wrote it, several if it cannot say."""
    names = [named] if named else _caller_names(head)
    return [_variant(head, name) for name in names]


def refuse_other_tracks(head: Head) -> None:
    """Only MethylDackel's track line tells that its values are not CpG methylation levels."""
    track = _track(head)
    if found := re.search(r"logit|methylation counts|\bCH[GH](?= (merged )?methylation)", track):
        raise InputError(
            f"{head.name}, line 1: the track line says {shown(found[0])}, so the values are not "
            "CpG methylation levels. Use the default CpG output of MethylDackel."
        )


def track_scale(head: Head) -> str | None:
    track = _track(head)
    return "fraction" if "methylation fractions" in track else None


def _track(head: Head) -> str:
    return next((remark for remark in head.remarks if remark.startswith("track")), "")


def _most(head: Head, column: int, test: Callable[[str], object]) -> bool:
    """A few bad rows must not hide the layout: the scanner names them."""
    cells = head.column(column)
    return bool(cells) and 2 * sum(bool(test(cell)) for cell in cells) >= len(cells)


def _caller_names(head: Head) -> list[str]:
    header = [name.lower() for name in head.header]
    if header[:6] == ["chrbase", "chr", "base", "strand", "coverage", "freqc"]:
        return ["methylkit"]
    if header[4:6] == ["called_sites", "called_sites_methylated"]:
        return ["nanopolish"]
    if not _most(head, 1, is_whole):
        return []
    if _most(head, 2, is_strand) and _most(head, 5, re.compile("C[GHN]+").fullmatch):
        return ["bismark-report"]
    if not _most(head, 2, is_whole):
        return []
    if head.body.width >= 11 and _most(head, 5, is_strand) and _most(head, 6, is_whole):
        return _bedmethyl_names(head)
    if _most(head, 4, re.compile(r"Total|hap\d").fullmatch):
        return ["pb-cpg-tools"]
    return [] if header and not _names_counts(header) else _short_bed_names(head)


def _names_counts(header: list[str]) -> bool:
    """Whether a header that a user added says that the columns are one sample's calls."""
    return len(header) == 6 and bool(re.search("unmeth|non.?meth", header[5]))


def _bedmethyl_names(head: Head) -> list[str]:
    starts_repeat = sum(row[1] == row[6] for row in head.rows) * 2 >= len(head.rows)
    if not starts_repeat and not _most(head, 8, re.compile(r"\d+,\d+,\d+").fullmatch):
        return []
    if head.body.width >= 18:
        return ["modkit"]
    if _most(head, 3, re.compile(r"[4-8][a-zA-Z]{2,4}|mod[ACGT]").fullmatch):
        return ["modbam2bed"]
    if _most(head, 3, re.compile(r"[a-zC](,.*)?").fullmatch):
        return ["modkit"]
    if head.body.width == 11:
        return ["encode"]
    raise InputError(
        f"{head.name} looks like bedMethyl, but no known caller writes {head.body.width} columns. "
        "If column 10 is the depth and column 11 the percentage, give --layout encode."
    )


def _short_bed_names(head: Head) -> list[str]:
    width = head.body.width
    places = [
        (row[0], int(float(row[1])), int(float(row[2])))
        for row in head.rows
        if is_whole(row[1]) and is_whole(row[2])
    ]
    spans = sorted(end - start for _, start, end in places)
    span = spans[len(spans) // 2] if spans else -1
    if not 0 <= span <= 2:
        return []
    if width in (9, 10) and _most(head, 3, re.compile("[CG]").fullmatch):
        return ["biscuit"] if _most(head, 4, re.compile("[CGH]{2,3}").fullmatch) else []
    if not _most(head, 3, lambda cell: is_number(cell) or is_missing(cell)):
        return []
    if width == 4 and span:
        return ["bedgraph"]
    if width == 6 and _most(head, 4, is_whole) and _most(head, 5, is_whole):
        if span == 0:
            return ["bismark-cov"]
        if _track(head):
            return ["methyldackel"]
        # Merged CpGs cannot start on neighbouring bases.
        starts = {(contig, start) for contig, start, _ in places}
        if span == 2 or any((contig, start + 1) in starts for contig, start in starts):
            return ["bismark-cov-zero"]
        return ["bismark-cov-zero", "bismark-cov-merged"]
    merged = width == 6 and _most(head, 5, re.compile("C:.*G:").match)
    return ["biscuit"] if span and (width == 5 or merged) and _most(head, 4, is_whole) else []


def _variant(head: Head, name: str) -> Layout:
    width = head.body.width
    if name == "modkit":
        return layouts.MODKIT if width >= layouts.MODKIT.width else layouts.MODKIT_CUT
    if name == "modbam2bed":
        extended = layouts.MODBAM2BED_OTHER_MARKS if width >= 16 else layouts.MODBAM2BED
        return layouts.MODBAM2BED_SHORT if width < 13 else extended
    if name == "pb-cpg-tools":
        return layouts.PB_COUNT if width == 10 else layouts.PB_MODEL
    if name == "biscuit":
        if width in (9, 10):
            return layouts.BISCUIT_CONTEXT if width == 9 else layouts.BISCUIT_CONTEXT_COUNTS
        if width > 6:
            raise InputError(f"{head.name} holds several samples. Give each a file of its own.")
        return layouts.BISCUIT_COUNTS if _most(head, 5, is_whole) else layouts.BISCUIT
    return layouts.FIXED[name]
