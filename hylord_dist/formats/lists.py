"""Small files that hold a name on each line."""

from hylord_dist.errors import InputError, redact
from hylord_dist.formats.head import read_lines, shown

MAX_LIST = 16 << 20


def read_cell_type_names(url: str) -> list[str]:
    lines: dict[str, int] = {}
    for line in read_lines(url, MAX_LIST):
        name = line.text.strip()
        if len(name) > 2 and name[0] == name[-1] == '"':
            name = name[1:-1].replace('""', '"')
        place = f"{redact(url)}, line {line.number}: {shown(name)}"
        if "\t" in name:
            raise InputError(f"{place} has several columns. Give one cell type name on each line.")
        if name in lines:
            raise InputError(f"{place} is also on line {lines[name]}. Name each cell type once.")
        lines[name] = line.number
    if not lines:
        raise InputError(f"{redact(url)} is empty. Give one cell type name on each line.")
    return list(lines)
