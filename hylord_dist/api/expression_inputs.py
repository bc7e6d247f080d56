"""Expression tables as matrices, and the small files that say something of each gene."""

import logging
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hylord_dist.api.inputs import Location
from hylord_dist.api.result import sample_notes
from hylord_dist.errors import InputError, redact
from hylord_dist.formats.head import folded, is_missing, is_whole, read_lines, shown, split_cells
from hylord_dist.methods.expression.matrix import Matrix
from hylord_dist.methods.expression.prepare import without_tallies
from hylord_dist.methods.expression.scale import SCALES
from hylord_dist.store.folder import absolute
from hylord_dist.store.reader import StoredTable
from hylord_dist.store.table import METHYLATION, RowSource

log = logging.getLogger(__name__)

MAX_CELLS = 1_000_000_000
MAX_FILE_BYTES = 1 << 30
# Headers of a column of genes, the most telling first.
GENE_HEADERS = (
    "gene_symbol",
    "symbol",
    "gene_name",
    "gene",
    "genes",
    "gene_id",
    "marker",
    "markers",
)


def matrix_of(rows: RowSource, samples: Sequence[str] | None = None) -> Matrix:
    """The values as they were given, of all samples or of the named ones."""
    if rows.contigs is not None or rows.has_depth or rows.quantity == METHYLATION:
        raise InputError(
            f"{rows.name} holds methylation or genomic sites. Give a table of expression, with a "
            "gene on each row and a sample in each column."
        )
    places = {name: place for place, name in enumerate(rows.columns)}
    names = list(dict.fromkeys(rows.columns if samples is None else samples))
    for name in names:
        if name not in places:
            raise InputError(
                f"{rows.name} has no column {shown(name)}. Its columns are named like "
                f"{shown(rows.columns[0])}."
            )
    if not 0 < rows.row_count * len(names) <= MAX_CELLS:
        raise InputError(
            f"{rows.name} has {rows.row_count:,} genes in {len(names):,} samples, and between 1 "
            f"and {MAX_CELLS:,} values can be held. Choose other samples with --samples."
        )
    values = np.empty((rows.row_count, len(names)), np.float32)
    columns = np.array([places[name] for name in names])
    batches = columns // 256
    for batch in np.unique(batches).tolist():
        signal = rows.read(columns=slice(batch * 256, min(batch * 256 + 256, len(places)))).signal
        values[:, batches == batch] = signal[columns[batches == batch] % 256].T
    if np.isnan(values).all():
        raise InputError(f"{rows.name} has no values: all are missing. Check how it was written.")
    genes = np.array(list(map(str, rows.features())), object)
    return without_tallies(Matrix(rows.name, genes, np.array(names, object), values))


def scale_of(rows: RowSource, stated: str | None) -> str | None:
    """The scale that the user or a store states."""
    recorded = rows.quantity if rows.quantity in SCALES else None
    if stated and recorded and stated != recorded:
        raise InputError(
            f"{rows.name} was stored as {recorded} values, not {stated}. Check --scale."
        )
    return stated or recorded


def notes_of(rows: RowSource, metadata: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """Where each sample came from."""
    if isinstance(rows, StoredTable):
        return sample_notes(rows)
    note = {"files": [rows.name], "rows": rows.row_count, "metadata": metadata}
    return dict.fromkeys(rows.columns, note)


def read_annotation(location: Location, gene_column: str | None) -> dict[str, str]:
    """Each probe's gene. Probes are in the first column."""
    rows = _rows(location)
    _, header = next(rows)
    headers = [_header(cell) for cell in header]
    wanted = GENE_HEADERS if gene_column is None else (_header(gene_column),)
    column = next((headers.index(name, 1) for name in wanted if name in headers[1:]), None)
    if column is None and (gene_column is not None or len(header) != 2):
        raise InputError(
            f"{_name(location)} has the columns {shown(', '.join(header))}. Name the one that "
            "holds genes with --gene-column."
        )
    genes = {header[0]: header[1]} if column is None else {}
    column = column or 1
    for _, cells in rows:
        if len(cells) > column and not is_missing(cells[column]) and cells[column] != "---":
            known = genes.setdefault(cells[0], cells[column])
            if known != cells[column]:
                genes[cells[0]] = f"{known} /// {cells[column]}"
    return genes


def read_markers(location: Location, genes: Collection[str]) -> dict[str, list[str]]:
    """Each type's genes. Of the two columns, the one that names more of `genes` holds the genes."""
    pairs = [cells for _, cells in _pairs(location, "a cell type and a gene")]
    if sum(first in genes for first, _ in pairs) > sum(second in genes for _, second in pairs):
        pairs = [pair[::-1] for pair in pairs]
    markers: dict[str, list[str]] = {}
    for cell_type, gene in pairs:
        markers.setdefault(cell_type, []).append(gene)
    return markers


def marker_rows(matrix: Matrix, markers: Mapping[str, Sequence[str]]) -> list[NDArray[np.intp]]:
    expressed = np.flatnonzero(matrix.values.any(axis=1))
    rows = dict(zip(matrix.genes[expressed], expressed.tolist(), strict=True))
    owners: dict[str, str] = {}
    found = []
    for cell_type, genes in markers.items():
        genes = [genes] if isinstance(genes, str) else list(dict.fromkeys(map(str, genes)))
        for gene in genes:
            if owners.setdefault(gene, cell_type) != cell_type:
                raise InputError(
                    f"{shown(gene)} is a marker of both {owners[gene]} and {cell_type}. Keep only "
                    "genes that one type expresses."
                )
        absent = [gene for gene in genes if gene not in rows]
        if len(absent) == len(genes):
            raise InputError(
                f"No marker of {cell_type} ({', '.join(genes[:3])}) is expressed in {matrix.name}, "
                f"whose genes are named like {shown(matrix.genes[0])}. Give other markers."
            )
        if absent:
            log.warning(
                f"{len(absent)} of {cell_type}'s {len(genes)} markers, such as {absent[0]}, are "
                f"not expressed in {matrix.name}"
            )
        found.append(np.array([rows[gene] for gene in genes if gene in rows]))
    return found


def read_gene_clusters(location: Location) -> dict[str, int]:
    clusters: dict[str, int] = {}
    for line, (gene, cluster) in _pairs(location, "a gene and its cluster's number"):
        place = f"{_name(location)}, line {line}"
        if not is_whole(cluster):
            raise InputError(f"{place}: {shown(cluster)} is no whole number. Number the clusters.")
        if clusters.setdefault(gene, int(float(cluster))) != int(float(cluster)):
            raise InputError(f"{place}: {shown(gene)} is in two clusters. List each gene once.")
    return clusters


def read_sample_names(location: Location) -> list[str]:
    names = (line.text.strip() for line in read_lines(absolute(location), MAX_FILE_BYTES))
    return [name for name in names if name]


def scale_factors_for(factors: Any, names: Sequence[str]) -> NDArray[np.float64]:
    if factors is None:
        return np.ones(len(names))
    if hasattr(factors, "items"):
        given = dict(factors.items())
        factors = [given[name] for name in names] if set(given) == set(names) else []
    values = np.array(factors, float)
    if values.shape != (len(names),) or not (np.isfinite(values) & (values > 0)).all():
        raise InputError(
            f"--scale-factors must give one positive number for each of {', '.join(names)}."
        )
    return values


def _pairs(location: Location, meaning: str) -> Iterator[tuple[int, list[str]]]:
    for number, (line, cells) in enumerate(_rows(location)):
        if len(cells) != 2 or not all(cells):
            raise InputError(
                f"{_name(location)}, line {line}: {shown(' | '.join(cells))} is not two fields. "
                f"Give {meaning} on each line."
            )
        if number or not any(_header(cell) in GENE_HEADERS for cell in cells):
            yield line, cells


def _rows(location: Location) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each line, but for blank ones and GEO's remarks."""
    separator = None
    for line in read_lines(absolute(location), MAX_FILE_BYTES):
        if line.text.strip(",; \t\r\n") and not line.text.startswith(("#", "!", "^")):
            separator = separator or next((s for s in "\t,;" if s in line.text), " ")
            yield line.number, split_cells(line.text, separator)
    if separator is None:
        raise InputError(f"{_name(location)} is empty. Check that it is the right file.")


def _header(cell: str) -> str:
    return folded(cell).replace(".", "_")


def _name(location: Location) -> str:
    return redact(os.fspath(location))
