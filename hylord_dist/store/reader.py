"""Reads a cohort or a reference store. A lost or damaged chunk is an error that names it."""

import copy
import json
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hylord_dist.errors import DamagedStoreError, InputError, UnavailableError
from hylord_dist.kernels import keys as k
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.sites import Sites
from hylord_dist.kernels.values import Values
from hylord_dist.store import schema
from hylord_dist.store.chunks import decode_into, read_chunks
from hylord_dist.store.folder import Folder
from hylord_dist.store.schema import COHORT, REFERENCE, TEXTS_PER_CHUNK, VARIABLES, Header
from hylord_dist.store.table import EVERY, Table

# Chunks are asked for in groups, which an object store serves at the same time.
CHUNKS_PER_REQUEST = 32


def read_rows(
    folder: Folder, array: str, lines: Sequence[str], chunk: int, rows: slice | NDArray[np.int64]
) -> NDArray:
    """Entries `rows` of each line of an array. A line is a prefix of chunk keys, such as `c/7`."""
    parts = _parts_by_chunk(rows, chunk)
    size = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
    out = np.empty((len(lines), size), VARIABLES[array].dtype)
    whole_chunk = np.empty(chunk, out.dtype)
    wanted = [(line, *part) for line in range(len(lines)) for part in parts]
    for first in range(0, len(wanted), CHUNKS_PER_REQUEST):
        group = wanted[first : first + CHUNKS_PER_REQUEST]
        keys = [f"{array}/{lines[line]}/{number}" for line, number, _, _ in group]
        for key, data, (line, _, inside, places) in zip(
            keys, read_chunks(folder, keys), group, strict=True
        ):
            direct = isinstance(places, slice) and places.stop - places.start == chunk
            if not decode_into(data, out[line, places] if direct else whole_chunk):
                raise DamagedStoreError(
                    f"The chunk {folder}/{key} is damaged: it has the wrong size."
                )
            if not direct:
                out[line, places] = whole_chunk[inside]
    return out


def _parts_by_chunk(rows: slice | NDArray[np.int64], chunk: int) -> list[tuple[int, Any, Any]]:
    """For each chunk that holds some rows: its number, where they are in it, and where they go."""
    if not isinstance(rows, slice):
        numbers = rows // chunk
        places = {n: np.flatnonzero(numbers == n) for n in np.flatnonzero(np.bincount(numbers))}
        return [(int(n), rows[at] - n * chunk, at) for n, at in places.items()]
    parts = []
    for number in range(
        rows.start // chunk, -(-rows.stop // chunk) if rows.stop > rows.start else 0
    ):
        first, stop = max(rows.start, number * chunk), min(rows.stop, (number + 1) * chunk)
        inside = slice(first - number * chunk, stop - number * chunk)
        parts.append((number, inside, slice(first - rows.start, stop - rows.start)))
    return parts


def read_texts(folder: Folder, array: str, count: int, chunk: int = TEXTS_PER_CHUNK) -> list[str]:
    return read_rows(folder, array, ["c"], chunk, slice(0, count))[0].tolist()


def read_header(folder: Folder, *kinds: str) -> Header | None:
    root = schema.read_root(folder, *(kinds or (COHORT, REFERENCE)))
    if root is None:
        return None
    try:
        attributes = root["attributes"][schema.ATTRIBUTE]
        arrays = root["consolidated_metadata"]["metadata"]
        values = arrays[attributes["arrays"][0]]
        rows, count = values["shape"]
        contigs = None
        if "contig" in arrays:
            (length,) = arrays["contig"]["shape"]
            contigs = tuple(read_texts(folder, "contig", length, length))
        edges = np.array(attributes["chunk_edges"], np.int64).reshape(-1, 2, 3)
        sites = Sites(
            count,
            values["chunk_grid"]["configuration"]["chunk_shape"][1],
            attributes["sites_digest"],
            contigs,
            tuple(attributes["marks"]),
            attributes["strands"],
            k.pack(*np.moveaxis(edges, -1, 0)),
        )
        return Header(
            attributes["kind"],
            sites,
            tuple(attributes["arrays"]),
            attributes["quantity"],
            attributes["edition"],
            rows,
            dict(attributes["replacing"]),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise DamagedStoreError(f"{folder}/{schema.ROOT} is damaged: {error!r}") from None


class StoredTable(Table):
    """Holds a location and no values, so that tasks can carry it."""

    def __init__(
        self, folder: Folder, header: Header, columns: Sequence[str], *, committed: bool = False
    ) -> None:
        super().__init__(str(folder), columns, header.sites)
        self.folder = folder
        self.header = header
        self.committed = committed
        self.stored_rows = header.live_rows()
        self.has_depth = "depth" in header.arrays
        self.has_spread = "spread" in header.arrays
        self.quantity = header.quantity

    def keys(self, rows: slice) -> Keys:
        return k.pack(*(self._labels(array, rows) for array in schema.GENOMIC_LABELS))

    def features(self) -> NDArray:
        return self._labels("feature", slice(0, self.sites.count))

    def read(self, rows: slice | NDArray[np.int64] = EVERY, columns: slice = EVERY) -> Values:
        if isinstance(rows, slice):
            rows = slice(*rows.indices(self.sites.count)[:2])
        lines = [f"c/{row}" for row in self.stored_rows[columns]]
        try:
            signal, *others = (
                read_rows(self.folder, array, lines, self.sites.chunk, rows)
                for array in self.header.arrays
            )
        finally:
            self._check_unchanged()
        return Values(signal, *others) if self.has_depth else Values(signal, None, *others)

    def select(self, columns: Sequence[int], names: Sequence[str] | None = None) -> Self:
        chosen = copy.copy(self)
        chosen.columns = tuple(names or [self.columns[column] for column in columns])
        chosen.stored_rows = [self.stored_rows[column] for column in columns]
        return chosen

    def records(self) -> list[dict[str, Any]]:
        texts = read_texts(self.folder, schema.RECORD, self.header.rows)
        return [json.loads(texts[row]) for row in self.stored_rows]

    def fingerprints(self) -> list[str]:
        return [record["checksum"] for record in self.records()]

    def _labels(self, array: str, rows: slice) -> NDArray:
        return read_rows(self.folder, array, ["c"], self.sites.chunk, rows)[0]

    def _check_unchanged(self) -> None:
        """A column that was replaced during a run must not be read as half old and half new."""
        if not self.committed or not self.folder.durable:
            return
        root = self.folder.get(schema.ROOT)
        if root is None or self.header.edition.encode() not in root:
            raise UnavailableError(
                f"{self.folder} was changed or removed while being read. Run again."
            )


def open_store(folder: Folder, *kinds: str) -> StoredTable:
    header = read_header(folder, *kinds)
    if header is None:
        raise InputError(f"There is no store at {folder}: it has no {schema.ROOT}.")
    names = read_texts(folder, header.dimension, header.rows)
    return StoredTable(folder, header, [names[row] for row in header.live_rows()], committed=True)
