"""The first lines of a file: its separators, its header and where its rows begin."""

import codecs
import csv
import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from hylord_dist.errors import InputError, redact
from hylord_dist.formats.streams import open_stream

MAX_LINE = 2 << 20
MAX_COLUMNS = 50_000
MAX_PREAMBLE = 64 << 20
MISSING_WORDS = ("", ".", "na", "nan", "-nan", "n/a", "#n/a", "null", "none", "<na>")
LINE_TOO_LONG = (
    f"the line is longer than the limit of {MAX_LINE >> 20} MiB. Check that this is a table with "
    "a row on each line, and split a matrix this wide by columns."
)
NOT_TEXT = "this is not UTF-8 text. Save the file as UTF-8 text, plain or gzipped."

_SAMPLE_LINES, _SAMPLE_BYTES = 100, 1 << 15
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"\d{1,15}(\.0+)?|\d(\.\d+)?[eE]\+?0?\d", re.ASCII)
_REMARK = re.compile(r'"?[#!]|(track|browser) |sep=.$')
_LABEL = re.compile(
    r"#?(|id|id_ref|ilmnid|name"
    r"|(gene|probe|cpg|feature|site|region|target|symbol)s?([ ._]?(ids?|names?|symbol|set))?)",
    re.IGNORECASE,
)

log = logging.getLogger(__name__)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_WORDS


def is_whole(cell: str) -> bool:
    """Also as R and spreadsheets spell it: `1e+05`, `12.0`."""
    return _WHOLE.fullmatch(cell) is not None and float(cell).is_integer()


def is_label(cell: str) -> bool:
    """Whether a header's first cell plainly heads the row names."""
    return _LABEL.fullmatch(cell) is not None


def shown(text: str) -> str:
    """Users' text, short and safe enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def folded(name: str) -> str:
    """A column's name, whatever its letter case and whether spaces or underscores part it."""
    return name.casefold().replace(" ", "_")


def split_cells(line: str, separator: str, most: int = -1) -> list[str]:
    """A space as the separator stands for any run of blanks. Cells past `most` may stay joined."""
    if '"' not in line:
        cells = line.split(None if separator == " " else separator, most)
    else:
        line = line.replace("\t", " ").strip() if separator == " " else line
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            cells = [line]
    return [cell.strip() for cell in cells]


@dataclass(frozen=True)
class Line:
    number: int
    offset: int
    text: str


@dataclass(frozen=True)
class Body:
    """Where the rows of a file begin, and how they are spelled."""

    url: str
    offset: int
    first_line: int
    separator: str
    point: str
    newline: str
    width: int


@dataclass(frozen=True)
class Head:
    body: Body
    remarks: tuple[str, ...]
    # As wide as the rows: a cell that R leaves out above the row names is filled in.
    header: tuple[str, ...]
    lines: tuple[Line, ...]
    header_line: Line | None = None

    @property
    def name(self) -> str:
        return redact(self.body.url)

    @cached_property
    def rows(self) -> list[list[str]]:
        """The first rows that have the usual width. The scanner reports the others."""
        split = (split_cells(line.text, self.body.separator) for line in self.lines)
        return [cells for cells in split if len(cells) == self.body.width and any(cells)]

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows] if index < self.body.width else []

    def with_first_row_as_header(self) -> "Head":
        first, *others = self.lines
        header = self._fit(split_cells(first.text, self.body.separator))
        return Head(self._body_from(others[0]), self.remarks, header, tuple(others), first)

    def with_header_as_first_row(self) -> "Head":
        if not self.header_line:
            return self
        lines = (self.header_line, *self.lines)
        return Head(self._body_from(lines[0]), self.remarks, (), lines)

    def with_header(self, cells: list[str], line: Line | None) -> "Head":
        return replace(self, header=self._fit(cells), header_line=line)

    def _body_from(self, line: Line) -> Body:
        return replace(self.body, offset=line.offset, first_line=line.number)

    def _fit(self, cells: list[str]) -> tuple[str, ...]:
        width = self.body.width
        if len(cells) >= width:
            return tuple(cells[:width])
        labelled = is_label(cells[0]) or cells[0].lower().startswith("chr")
        spare = not any(self.column(width - 1)) and bool(cells[-1])
        if spare and labelled:
            return (*cells, "")
        if spare or is_label(cells[0]):
            raise InputError(
                f"{self.name}: the header has {len(cells)} fields and the rows have {width}, so "
                "the names may be shifted. Give every column a name, the first included."
            )
        return ("", *cells)


def read_lines(url: str, limit: int) -> Iterator[Line]:
    """Lines with their endings, from the first `limit` bytes. For heads and small files."""
    name = redact(url)
    with open_stream(url) as stream:
        pending, number, offset = b"", 0, 0
        while True:
            more = stream.read(max(1 << 16, len(pending)))
            lines = (pending + more).splitlines(keepends=True)
            pending = lines.pop() if more else b""
            for raw in lines:
                number += 1
                if len(raw) > MAX_LINE:
                    raise InputError(f"{name}, line {number}: {LINE_TOO_LONG}")
                mark = len(codecs.BOM_UTF8) if raw.startswith(codecs.BOM_UTF8) else 0
                try:
                    text = raw[mark:].decode()
                except UnicodeDecodeError:
                    raise InputError(f"{name}, line {number}: {NOT_TEXT}") from None
                if "\0" in text:
                    raise InputError(f"{name}, line {number}: {NOT_TEXT}")
                if not text.isspace() and text:
                    yield Line(number, offset + mark, text)
                offset += len(raw)
            if not more:
                return
            if len(pending) > MAX_LINE:
                raise InputError(f"{name}, line {number + 1}: {LINE_TOO_LONG}")
            if offset > limit or number > limit // 64:
                raise InputError(
                    f"{name} is past the limit of {limit >> 20} MiB or {limit // 64:,} lines for "
                    "a list, or for comments above a table. Check that it is the right file."
                )


def read_head(url: str) -> Head:
    name = redact(url)
    remarks, lines = _sample(url)
    if not lines:
        raise InputError(f"{name} has no rows. Check that the step that wrote it finished.")
    separator = _separator([line.text for line in lines[-5:]])
    split = [_cells_within_limit(name, line, separator) for line in lines]
    numeric = [any(map(is_number, cells[1:])) for cells in split]
    first_row = numeric.index(True) if any(numeric) else len(lines)
    widths = Counter(len(cells) for cells in reversed(split[first_row:] or split))
    width = widths.most_common(1)[0][0]
    if widths[width] == 1 and first_row < len(lines):
        width = max(widths)

    header: list[str] = []
    start = first_row if any(numeric) else 0
    for index, cells in enumerate(split[:first_row] if width > 1 else ()):
        if _names_columns(cells, width):
            header, start = cells, index + 1
            break
    titles = lines[: start - bool(header)]
    if not header and remarks and remarks[-1].startswith("#"):
        cells = split_cells(remarks[-1].lstrip("# "), separator)
        header = cells if len(cells) == width and not any(map(is_number, cells)) else []
    for line in titles:
        log.info("%s, line %d: taken for a title: %s", name, line.number, shown(line.text.strip()))
    if start == len(lines):
        raise InputError(f"{name} has a header but no rows. Check the step that wrote it.")

    first = lines[start]
    point = _decimal_point(name, separator, split[start:])
    newline = "\r" if lines[0].text.endswith("\r") else "\n"
    body = Body(url, first.offset, first.number, separator, point, newline, width)
    remarks += [line.text.strip() for line in titles]
    head = Head(body, tuple(remarks), (), tuple(lines[start:]))
    return head.with_header(header, lines[start - 1] if start else None) if header else head


def _cells_within_limit(name: str, line: Line, separator: str) -> list[str]:
    cells = split_cells(line.text, separator)
    if len(cells) > MAX_COLUMNS:
        raise InputError(
            f"{name}, line {line.number}: there are {len(cells):,} columns, and the limit is "
            f"{MAX_COLUMNS:,}. Put features in rows and samples in columns, and split a larger "
            "cohort into several files."
        )
    return cells


def _sample(url: str) -> tuple[list[str], list[Line]]:
    remarks: list[str] = []
    lines: list[Line] = []
    for line in read_lines(url, MAX_PREAMBLE):
        if not _REMARK.match(line.text.strip()):
            if line.text.strip(',;" \t\r\n'):
                lines.append(line)
        elif not lines:
            remarks.append(line.text.strip())
        size = line.offset - lines[0].offset if lines else 0
        if len(lines) >= _SAMPLE_LINES or (len(lines) >= 12 and size > _SAMPLE_BYTES):
            break
    return remarks, lines


def _names_columns(cells: list[str], width: int) -> bool:
    """Unlike a title, a header fills most of the width. It may end with a spare separator."""
    while len(cells) > width and not cells[-1]:
        cells = cells[:-1]
    named = sum(not is_missing(cell) for cell in cells[len(cells) == width :])
    return width - 1 <= len(cells) <= width and 2 * named >= width - 1


def _separator(lines: list[str]) -> str:
    """The separator that sets the most numbers apart."""
    lines = [line[:2000] for line in lines]

    def numbers(separator: str) -> int:
        return sum(is_number(cell) for line in lines for cell in split_cells(line, separator)[1:])

    if sum("\t" in line.strip() for line in lines) * 2 > len(lines):
        cells = (cell.split() for line in lines for cell in line.split("\t")[1:])
        mixed = any(len(parts) > 1 and all(map(is_number, parts)) for parts in cells)
        spaced_place = re.match(r"\S+ +\d+ +\d+\s", lines[-1])
        return " " if mixed or spaced_place else "\t"
    return max("\t; ,|", key=lambda separator: (numbers(separator), separator in lines[-1]))


def _decimal_point(name: str, separator: str, rows: list[list[str]]) -> str:
    if separator == ",":
        return "."
    commas = [cell for row in rows for cell in row[1:] if "," in cell and is_number(cell)]
    if not commas or any("." in cell and is_number(cell) for row in rows for cell in row[1:]):
        return "."
    if all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        raise InputError(
            f"{name}: the comma in {shown(commas[0])} may mark decimals or thousands. Save the "
            "file with decimal points and no thousands separators."
        )
    return ","
