"""Which layout a file has, from its first lines."""

from dataclasses import replace

from hylord_dist.errors import InputError
from hylord_dist.formats import layouts
from hylord_dist.formats.callers import caller_layouts, refuse_other_tracks, track_scale
from hylord_dist.formats.calls import Calls
from hylord_dist.formats.head import Head, is_label, is_whole, read_head, shown
from hylord_dist.formats.headers import (
    coordinate_table,
    has_coordinates,
    labelled_matrix,
    tells_marks,
    with_numbers_as_header,
)
from hylord_dist.formats.layouts import Layout
from hylord_dist.formats.names import CPG_LIST, LAYOUT_NAMES, SCALES
from hylord_dist.formats.source import Source
from hylord_dist.formats.tables import Table
from hylord_dist.formats.words import is_code

_COORDINATE_TABLES = ("hylord", "sites", "regions")


def open_source(url: str, *, layout: str | None = None, scale: str | None = None) -> Source:
    """Read the head of a file and settle how the rest is to be read.

    `scale` applies to tables of levels. A caller's layout has a scale of its own.
    """
    if layout not in (None, CPG_LIST, *LAYOUT_NAMES):
        raise InputError(f"There is no layout {layout!r}. Choose from {', '.join(LAYOUT_NAMES)}.")
    if scale not in (None, "expression", "depth", *SCALES):
        raise InputError(f"There is no scale {scale!r}. Choose from {', '.join(SCALES)}.")
    head = read_head(url)
    if layout == CPG_LIST:
        return _cpg_list(head)
    refuse_other_tracks(head)
    head = with_numbers_as_header(head)
    if layout == "matrix":
        return labelled_matrix(head, scale)
    if layout in _COORDINATE_TABLES:
        return coordinate_table(head, layout, scale)
    if described := caller_layouts(head, layout):
        return _calls(head, _only(head, described), scale)
    if has_coordinates(head, scale):
        return coordinate_table(head, None, scale)
    return labelled_matrix(head, scale)


def _only(head: Head, described: list[Layout]) -> Layout:
    if len(described) > 1:
        raise InputError(
            f"{head.name}, line {head.body.first_line}: {shown(head.lines[0].text.strip())} may be "
            "one cytosine counted from 0, or a merged CpG counted from 1. Give "
            + " or ".join(f"--layout {each.name}" for each in described)
            + "."
        )
    return described[0]


def _calls(head: Head, layout: Layout, scale: str | None) -> Source:
    if head.body.width < layout.width + (layout is layouts.BEDGRAPH):
        raise InputError(
            f"{head.name}, line {head.body.first_line}: {head.body.width} columns are too few for "
            f"the {layout.name} layout. Check --layout."
        )
    if layout is layouts.BEDGRAPH:
        return Table(head.body, layout.name, (None,), (3,), track_scale(head) or scale, layout)
    # Callers mix tabs with spaces, and leave no cell empty that is read.
    regular = all(cell and " " not in cell for row in head.rows for cell in row)
    blanks = head.body.separator == "\t" and regular and not layout.loose
    body = replace(head.body, separator=" ") if blanks else head.body
    return Calls(body, layout, tells_marks(head, layout))


def _cpg_list(head: Head) -> Source:
    if head.body.width >= 3 and any(map(is_whole, head.column(1))):
        marked = any(map(is_code, head.column(3)))
        layout = layouts.MARKED_LIST if marked else layouts.PLAIN_LIST
        marks = tells_marks(head, layout)
        return Table(head.body, CPG_LIST, (), (), None, layout, separate_marks=marks)
    if any(map(is_whole, head.column(1))):
        raise InputError(
            f"{head.name}, line {head.body.first_line}: a lone position may be counted from 0 or "
            "from 1. Give the list as BED: chromosome, start, end and, if wanted, a mark."
        )
    head = head.with_header_as_first_row()
    if len(head.lines) > 1 and head.rows and is_label(head.rows[0][0]):
        head = head.with_first_row_as_header()
    return Table(head.body, CPG_LIST, (), (), None)
