"""Where an array's probes lie in the genome."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from hylord_dist.errors import InputError, redact
from hylord_dist.formats.head import Line, is_missing, is_whole, read_lines, shown, split_cells
from hylord_dist.formats.tables import probe_name
from hylord_dist.kernels.keys import MAX_POSITION

MAX_MANIFEST = 2 << 30

# Headers of the probe, the contig and the position, and the number of a contig's first base.
_HEADERS = (
    (("ilmnid", "chr", "mapinfo"), 1),
    (("name", "chr", "mapinfo"), 1),
    (("id", "chr", "mapinfo"), 1),
    (("probe_id", "cpg_chrm", "cpg_beg"), 0),
    (("probeid", "cpg_chrm", "cpg_beg"), 0),
)
_UNPLACED = ("0", "chr0", "*", "MULTI")


@dataclass(frozen=True)
class _Columns:
    separator: str
    probe: int
    contig: int
    position: int
    base: int
    end: int | None = None


def read_manifest(url: str) -> dict[str, tuple[str, int]]:
    """Each probe's contig and the zero-based position of its CpG's C.

    Probes without a position are left out, and so are those whose copies lie in different places.
    """
    columns, lines = _find_columns(url, read_lines(url, MAX_MANIFEST))
    wanted = columns.probe, columns.contig, columns.position
    places: dict[str, tuple[str, int]] = {}
    contigs: dict[str, str] = {}
    scattered = set()
    for line in lines:
        if line.text.startswith(("[Controls]", '"[Controls]', "!platform_table_end")):
            break
        cells = split_cells(line.text, columns.separator, max(wanted) + 1)
        if not any(cells):
            continue
        if len(cells) <= max(wanted):
            raise InputError(
                f"{redact(url)}, line {line.number}: the row has only {len(cells)} fields. The "
                "file may be cut short: download it again."
            )
        probe, contig, position = (cells[column] for column in wanted)
        if is_missing(contig) or is_missing(position) or contig in _UNPLACED:
            continue
        if not is_whole(position) or not columns.base <= float(position) < MAX_POSITION:
            raise InputError(
                f"{redact(url)}, line {line.number}: {shown(position)} is not a position. Mend or "
                "remove the row."
            )
        if columns.end and not _is_one_cpg(position, cells[columns.end]):
            raise InputError(
                f"{redact(url)}, line {line.number}: the row does not span one CpG. Give each "
                "probe the zero-based position of its C, and an end 1 or 2 bases on."
            )
        place = contigs.setdefault(contig, contig), int(float(position)) - columns.base
        if places.setdefault(probe_name(probe), place) != place:
            scattered.add(probe_name(probe))
    for probe in scattered:
        del places[probe]
    if not places:
        raise InputError(f"{redact(url)} gives no probe a position. Check that it is a manifest.")
    return places


def _is_one_cpg(start: str, end: str) -> bool:
    return is_whole(start) and is_whole(end) and float(end) - float(start) in (1, 2)


def _find_columns(url: str, lines: Iterator[Line]) -> tuple[_Columns, Iterator[Line]]:
    """The columns, and the lines from the first probe on."""
    for line in islice(lines, 1000):
        for separator in "\t,; ":
            cells = [cell.lower() for cell in split_cells(line.text, separator)]
            for names, base in _HEADERS:
                if set(names) <= set(cells):
                    probe, contig, position = map(cells.index, names)
                    return _Columns(separator, probe, contig, position, base), lines
            if len(cells) >= 4 and _is_one_cpg(cells[1], cells[2]) and cells[3][:1].isalpha():
                return _Columns(separator, 3, 0, 1, 0, end=2), chain([line], lines)
    raise InputError(
        f"{redact(url)} is not a manifest. Give Illumina's (with IlmnID, CHR and MAPINFO), "
        "SeSAMe's (Probe_ID, CpG_chrm and CpG_beg), or BED with a CpG and its probe on each row."
    )
