"""A sample sheet: each sample's name, its files and its metadata."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from hylord_dist.errors import InputError, redact
from hylord_dist.formats.head import Line, folded, read_lines, shown, split_cells
from hylord_dist.formats.lists import MAX_LIST
from hylord_dist.formats.naming import is_url

_NAME_COLUMNS = ("sample", "sample_name", "sample_id", "name")
_FILE_COLUMNS = ("file", "path", "files", "filename", "file_name", "url")


@dataclass(frozen=True)
class SheetEntry:
    """A sample. Its files are summed."""

    name: str
    files: tuple[str, ...]
    metadata: dict[str, str]


def read_sample_sheet(url: str) -> list[SheetEntry]:
    """Rows with the same name are one sample. Metadata in which they differ is joined by `;`."""
    lines = [line for line in read_lines(url, MAX_LIST) if not line.text.startswith("#")]
    start, separator, name_column, file_column = _find_header(url, lines)
    header = split_cells(lines[start].text, separator)
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(
            f"{redact(url)}: two columns are named {shown(repeated[0])}. Rename one of them."
        )
    samples: dict[str, list[list[str]]] = {}
    listed: dict[str, int] = {}
    for line in _whole_rows(url, lines[start + 1 :]):
        cells = split_cells(line.text, separator)
        if not any(cells):
            continue
        place = f"{redact(url)}, line {line.number}"
        if any(cells[len(header) :]):
            raise InputError(
                f"{place}: the row has {len(cells)} fields and the header has {len(header)}. Put "
                "quotes around a value that holds the separator."
            )
        cells += [""] * (len(header) - len(cells))
        if not cells[name_column] or not cells[file_column]:
            raise InputError(f"{place}: the sample's name or file is empty. Give both on each row.")
        file = cells[file_column] = _resolve(cells[file_column], url)
        if file in listed:
            raise InputError(
                f"{place}: {redact(file)} is also on line {listed[file]}, so its reads would count "
                "twice. List each file once."
            )
        listed[file] = line.number
        samples.setdefault(cells[name_column], []).append(cells)
    if not samples:
        raise InputError(f"{redact(url)} lists no samples. Add a row for each file.")
    others = [i for i, name in enumerate(header) if name and i not in (name_column, file_column)]
    return [
        SheetEntry(
            name,
            tuple(row[file_column] for row in rows),
            {header[i]: ";".join(dict.fromkeys(row[i] for row in rows if row[i])) for i in others},
        )
        for name, rows in samples.items()
    ]


def _find_header(url: str, lines: list[Line]) -> tuple[int, str, int, int]:
    """The header's place among the lines, its separator, and the columns of names and files."""
    for index, line in enumerate(lines[:100]):
        for separator in "\t,; ":
            cells = [folded(cell) for cell in split_cells(line.text, separator)]
            names = [cells.index(name) for name in _NAME_COLUMNS if name in cells]
            files = [cells.index(name) for name in _FILE_COLUMNS if name in cells]
            if names and files:
                return index, separator, names[0], files[0]
    raise InputError(
        f"{redact(url)} has no header with the columns `sample` and `file`. Add one, with a "
        "further column for each item of metadata."
    )


def _whole_rows(url: str, lines: list[Line]) -> Iterator[Line]:
    """Joins the lines of a quoted value that holds line breaks."""
    parts: list[Line] = []
    quotes = 0
    for line in lines:
        parts.append(line)
        quotes += line.text.count('"')
        if quotes % 2 == 0:
            yield replace(parts[0], text=" ".join(part.text.strip("\r\n") for part in parts))
            parts = []
    if parts:
        raise InputError(
            f"{redact(url)}, line {parts[0].number}: a quote is never closed. Close or remove it."
        )


def _resolve(file: str, sheet: str) -> str:
    if is_url(file):
        return file
    if is_url(sheet) and not file.startswith("/"):
        return f"{sheet.partition('?')[0].rpartition('/')[0]}/{file.removeprefix('./')}"
    return str(Path(sheet).parent / Path(file).expanduser())
