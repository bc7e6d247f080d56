"""A table held in NumPy or Dask arrays, as users pass one from xarray."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import dask
import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from hylord_dist.errors import InputError
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.sites import (
    SITES_PER_CHUNK,
    checksum,
    summarise_features,
    summarise_keys,
)
from hylord_dist.kernels.values import Values
from hylord_dist.store.table import EVERY, METHYLATION, Table

ROUNDING = 1e-5
# Stores fill lost chunks with values past this, so that xarray never reads them as zeros.
MAX_DEPTH = 2**31


class ArrayTable(Table):
    """`arrays` holds `level` or `modified`, and maybe `depth` and `spread`, as (column, site).

    `labels` are sorted, distinct keys on `contigs`, or else distinct feature names.
    """

    def __init__(
        self,
        name: str,
        columns: Sequence[str],
        labels: NDArray,
        arrays: dict[str, Any],
        *,
        contigs: tuple[str, ...] | None = None,
        strands: str | None = None,
        quantity: str = METHYLATION,
        chunk: int = SITES_PER_CHUNK,
    ) -> None:
        if contigs is None:
            sites = summarise_features(labels, chunk)
        else:
            chunks = (labels[first : first + chunk] for first in range(0, len(labels), chunk))
            sites = summarise_keys(chunks, contigs, strands)
        super().__init__(name, columns, sites)
        self.labels = labels
        self.arrays = arrays
        self.has_depth = "depth" in arrays
        self.has_spread = "spread" in arrays
        self.quantity = quantity
        self.first_row = self.first_column = 0

    @property
    def lazy(self) -> bool:
        return any(map(dask.is_dask_collection, self.arrays.values()))

    def keys(self, rows: slice) -> Keys:
        return self.labels[_shifted(rows, self.first_row)]

    def features(self) -> NDArray:
        return self.labels

    def read(self, rows: slice | NDArray[np.int64] = EVERY, columns: slice = EVERY) -> Values:
        rows = _shifted(rows, self.first_row) if isinstance(rows, slice) else rows - self.first_row
        columns = _shifted(columns, self.first_column)
        arrays = {name: np.asarray(array[columns][:, rows]) for name, array in self.arrays.items()}
        return self._checked(**arrays)

    def select(self, columns: Sequence[int], names: Sequence[str] | None = None) -> Self:
        chosen = self._holding({name: array[list(columns)] for name, array in self.arrays.items()})
        chosen.columns = tuple(names or [self.columns[column] for column in columns])
        return chosen

    def fingerprints(self) -> list[str] | None:
        if self.lazy:
            return None
        return [
            "-".join(f"{checksum(array[column]):08x}" for array in self.arrays.values())
            for column in range(len(self.columns))
        ]

    def window(self, rows: slice, columns: slice) -> Delayed:
        """The part that one task needs, as a table in memory that is indexed like the whole."""
        part = self._holding({})
        part.labels = self.labels[rows if self.sites.genomic else slice(0)]
        part.first_row, part.first_column = rows.start, columns.start
        grids = {name: self._overlapping(name, columns, rows) for name in self.arrays}
        return dask.delayed(ArrayTable._assemble)(part, grids)

    def _holding(self, arrays: dict[str, Any]) -> Self:
        other = copy.copy(self)
        other.arrays = arrays
        other.__dict__.pop("_chunks", None)
        return other

    def _assemble(self, grids: dict[str, list[list[tuple[NDArray, tuple]]]]) -> Self:
        def joined(grid: list[list[tuple[NDArray, tuple]]]) -> NDArray:
            parts = [[np.asarray(chunk)[index] for chunk, index in line] for line in grid]
            return parts[0][0] if len(parts) == len(parts[0]) == 1 else np.block(parts)

        return self._holding({name: joined(grid) for name, grid in grids.items()})

    @cached_property
    def _chunks(self) -> dict[str, NDArray]:
        # Slicing a Dask array for each task would optimise its whole graph each time.
        return {n: a.to_delayed() for n, a in self.arrays.items() if dask.is_dask_collection(a)}

    def _overlapping(self, name: str, columns: slice, rows: slice) -> list[list[tuple]]:
        array = self.arrays[name]
        if name not in self._chunks or columns.start == columns.stop or rows.start == rows.stop:
            return [[(np.asarray(array[columns, rows]), (EVERY, EVERY))]]
        across = _parts_of_chunks(array.chunks[1], rows)
        return [
            [(self._chunks[name][line, place], (down, along)) for place, along in across]
            for line, down in _parts_of_chunks(array.chunks[0], columns)
        ]

    def _checked(
        self,
        level: NDArray | None = None,
        modified: NDArray | None = None,
        depth: NDArray | None = None,
        spread: NDArray | None = None,
    ) -> Values:
        signal = np.ascontiguousarray(level if modified is None else modified, np.float32)
        spread = None if spread is None else np.ascontiguousarray(spread, np.float32)
        if self.quantity != METHYLATION:
            self._refuse(np.isinf(signal), signal, "is not finite")
            return Values(signal)
        if modified is None:
            outside = (signal < -ROUNDING) | (signal > 1 + ROUNDING)
            self._refuse(outside, signal, 'is not a fraction; for percentages pass scale="percent"')
        if depth is None:
            return Values(signal, None, spread)
        self._refuse((depth < 0) | (depth >= MAX_DEPTH), depth, "is no read depth (a lost chunk?)")
        if modified is not None:
            outside = (signal < 0) | (signal > depth * np.float32(1 + ROUNDING))
            self._refuse(outside, signal, "is not between 0 and the depth (a lost chunk?)")
        missing = np.isnan(signal) | np.isnan(depth)
        reads = np.where(missing, 0, np.rint(depth) if depth.dtype.kind == "f" else depth)
        if modified is None or depth.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                signal = (signal if modified is None else signal / depth) * reads.astype(np.float32)
        signal = np.where(reads > 0, signal, 0)
        return Values(
            np.ascontiguousarray(signal, np.float32), np.ascontiguousarray(reads, np.uint32), spread
        )

    def _refuse(self, wrong: NDArray[np.bool_], values: NDArray, reason: str) -> None:
        if wrong.any():
            raise InputError(f"{self.name}: the value {values[wrong][0]:g} {reason}.")


def _shifted(span: slice, first: int) -> slice:
    return slice(*(None if end is None else end - first for end in (span.start, span.stop)))


def _parts_of_chunks(sizes: Sequence[int], span: slice) -> list[tuple[int, slice]]:
    """Each chunk that a span touches, with the part of it that is inside."""
    stops = np.cumsum(sizes)
    starts = (stops - sizes).tolist()
    first, last = np.searchsorted(stops, [span.start, span.stop - 1], side="right").tolist()
    return [
        (chunk, slice(max(span.start - starts[chunk], 0), span.stop - starts[chunk]))
        for chunk in range(first, last + 1)
    ]
