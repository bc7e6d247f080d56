"""Which columns of a table name its rows, and which hold samples or cell types."""

import logging
import re
from collections import Counter
from dataclasses import replace

from hylord_dist.errors import InputError
from hylord_dist.formats import layouts
from hylord_dist.formats.head import (
    Head,
    is_label,
    is_missing,
    is_number,
    is_whole,
    shown,
    split_cells,
)
from hylord_dist.formats.layouts import Layout
from hylord_dist.formats.scales import EXPRESSION_SCALES, USUAL_PERCENT
from hylord_dist.formats.tables import Table
from hylord_dist.formats.words import is_code

_CONTIG = re.compile(r"#?(chr|chrom|chromosome|seqnames?|contig)", re.IGNORECASE)
_START = re.compile(r"(chrom_?)?(start|begin)(.?pos(ition)?)?", re.IGNORECASE)
_END = re.compile(r"(chrom_?)?(end|stop)(.?pos(ition)?)?", re.IGNORECASE)
_ANNOTATION = re.compile(
    r"(.*[ ._])?detection[ ._]?p.?(val(ue)?)?([ ._]\d+)?"
    r"|chr|chrom|chromosome|start|end|pos|position|mapinfo|strand|width|length|n.?cpgs?",
    re.IGNORECASE,
)
_MODIFIED = re.compile(r"(.+)[_. ]meth|modified_calls", re.IGNORECASE)
_DEPTH = re.compile(r"(.+)[_. ]depth|total_calls", re.IGNORECASE)
_COVERAGE = ("coverage", "cov", "depth", "reads", "valid_coverage")

log = logging.getLogger(__name__)


def tells_marks(head: Head, layout: Layout) -> bool:
    if layout.code is None:
        return False
    codes = {cell.partition(",")[0] for cell in head.column(layout.code)}
    return not codes & {"C", "modC"}


def with_numbers_as_header(head: Head) -> Head:
    """Samples may be named by numbers. The first cell, or its absence, shows such a header."""
    if head.header or len(head.lines) < 2:
        return head
    first = split_cells(head.lines[0].text, head.body.separator)
    short = len(first) == head.body.width - 1 == len(set(first)) and all(map(is_whole, first))
    labelled = len(first) == head.body.width and is_label(first[0])
    return head.with_first_row_as_header() if short or labelled else head


def has_coordinates(head: Head, scale: str | None) -> bool:
    if head.header:
        contig = _contig_column(head)
        if contig == 1 and _is_text(head, 0):
            # Named rows, with their places as annotation.
            return scale not in EXPRESSION_SCALES and any(map(_START.fullmatch, head.header[2:3]))
        return contig is not None
    starts, ends = head.column(1), head.column(2)
    wholes = [
        float(start) <= float(end)
        for start, end in zip(starts, ends, strict=False)
        if is_whole(start) and is_whole(end)
    ]
    placed = 2 * sum(wholes) >= len(starts) and (
        10 * sum(wholes) >= 9 * len(wholes) or any(map(is_code, head.column(3)))
    )
    return head.body.width > 3 and placed


def coordinate_table(head: Head, layout: str | None, scale: str | None) -> Table:
    """Chromosome, start, end, perhaps a mark, and then values: sites or regions."""
    contig = _contig_column(head) or 0
    start, end, code = contig + 1, contig + 2, contig + 3
    named = head.header[start:code]
    if head.body.width <= code or (
        named and not layout and not (_START.fullmatch(named[0]) and _END.fullmatch(named[1]))
    ):
        raise InputError(
            f"{head.name}: the columns are not chromosome, start, end and values, and a lone "
            "position may be counted from 0 or from 1. Give zero-based starts and ends, as in BED."
        )
    if {"startCpG", "endCpG", "direction"} <= set(head.header):
        raise InputError(
            f"{head.name} is a UXM atlas, which holds shares of unmethylated fragments and not "
            "methylation levels. Use an atlas of mean methylation over the same regions."
        )
    if layout is None:
        bounds = zip(head.column(start), head.column(end), strict=True)
        wide = [float(b) - float(a) > 2 for a, b in bounds if is_whole(a) and is_whole(b)]
        marked = any(map(is_code, head.column(code)))
        is_wide = 2 * sum(wide) > len(wide) or (any(wide) and not marked)
        layout = "regions" if is_wide else "hylord" if marked else "sites"
    if layout == "regions":
        if {"m", "h"} <= set(head.column(code)):
            raise InputError(
                f"{head.name} has regions with separate m and h rows. A region atlas holds one "
                "level for each region: add the two marks up."
            )
        return replace(_table(head, layout, code, scale), labels=(contig, start, end))
    sites = replace(layouts.SITES, name=layout, contig=contig, start=start, end=end)
    if layout == "hylord":
        sites = replace(sites, code=code)
        scale = scale or (None if head.header else USUAL_PERCENT)
    table = _table(head, layout, code + (layout == "hylord"), scale)
    return replace(table, sites=sites, separate_marks=tells_marks(head, sites))


def labelled_matrix(head: Head, scale: str | None) -> Table:
    if not head.header:
        raise _no_header(head)
    # pandas and R put row numbers before the names unless told not to.
    numbered = (
        head.header[0] in ("", "X", "Unnamed: 0")
        and head.body.width > 2
        and all(map(is_whole, head.column(0)))
        and _is_text(head, 1)
    )
    if any(is_number(cell) and not is_whole(cell) for cell in head.column(0)[:1]):
        raise InputError(
            f"{head.name}, line {head.body.first_line}: the row starts with "
            f"{shown(head.rows[0][0])}, not with a name. Put the names in the first column."
        )
    geo = any(remark.startswith("!series_matrix_table_begin") for remark in head.remarks)
    table = _table(head, "matrix", 1 + numbered, scale)
    return replace(table, labels=(int(numbered),), closed_by_comment=geo)


def _contig_column(head: Head) -> int | None:
    names = enumerate(head.header[:2])
    return next((index for index, name in names if _CONTIG.fullmatch(name)), None)


def _no_header(head: Head) -> InputError:
    return InputError(
        f"{head.name}, line {head.body.first_line}: {shown(head.lines[0].text.strip())} is not in "
        "a layout known from its content. A matrix needs a header that starts with `feature` and "
        "names each column. Calls need a caller's own columns, or --layout."
    )


def _is_text(head: Head, column: int) -> bool:
    cells = [cell for cell in head.column(column) if not is_missing(cell)]
    return bool(cells) and not any(re.match(r"[-+$]?[.,]?\d+([.,%eE ]|$)", cell) for cell in cells)


def _table(head: Head, layout: str, first: int, scale: str | None) -> Table:
    columns = _value_columns(head, first)
    if not columns:
        raise InputError(
            f"{head.name}, line {head.body.first_line}: {shown(head.lines[0].text.strip())} has no "
            "column of numbers. Give a table with a column for each sample or cell type."
        )
    if not head.header:
        return Table(head.body, layout, (None,) * len(columns), columns, scale)
    names = [head.header[column] for column in columns]
    if "" in names:
        raise InputError(
            f"{head.name}: column {columns[names.index('')] + 1} has no name in the header. Name "
            "or remove it."
        )
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{head.name}: {count} columns are named {shown(name)}. Give each a name of its own."
        )
    if counted := [name for name in names if name.lower() in _COVERAGE]:
        raise InputError(
            f"{head.name} has a column {shown(counted[0])}, so it seems to hold one sample's calls "
            "and not a column for each sample. Give the caller's own file, or --layout."
        )
    modified, depths = (
        {found[1]: column for column in columns if (found := kind.fullmatch(head.header[column]))}
        for kind in (_MODIFIED, _DEPTH)
    )
    if not depths:
        return Table(head.body, layout, tuple(names), columns, scale)
    if modified.keys() != depths.keys() or 2 * len(depths) != len(columns):
        raise InputError(
            f"{head.name} has columns of depth, but its columns are not all in pairs. Give each "
            "cell type a NAME_METH and a NAME_DEPTH column."
        )
    paired = tuple(depths[name] for name in modified)
    counts = tuple(modified.values())
    return Table(head.body, layout, tuple(modified), counts, scale, depth_columns=paired)


def _value_columns(head: Head, first: int) -> tuple[int, ...]:
    columns = list(range(first, head.body.width))
    # A separator at the end of every line adds no column.
    while columns and not any(head.column(columns[-1])) and not any(head.header[columns[-1] :]):
        columns.pop()
    if not head.header:
        return tuple(columns[1:] if columns and _is_text(head, first) else columns)
    notes = {
        column
        for column in columns
        if _ANNOTATION.fullmatch(head.header[column])
        or (head.rows and not is_number(head.rows[0][column]) and _is_text(head, column))
    }
    if notes:
        names = ", ".join(shown(head.header[column]) for column in sorted(notes)[:5])
        log.warning("%s: %d columns of annotation are not read: %s", head.name, len(notes), names)
    return tuple(column for column in columns if column not in notes)
