"""A text file's rows, parked in sorted runs on the local disk so that any order fits in memory."""

import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hylord_dist.errors import InputError, UnavailableError, redact
from hylord_dist.formats.source import Piece, Reading, Source
from hylord_dist.kernels import keys as k
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.sites import MERGED, SITES_PER_CHUNK, UNKNOWN
from hylord_dist.kernels.values import Values
from hylord_dist.store.table import EVERY, RowSource

INDEX_STEP = 256
# Below this many rows, one read of all columns costs less than a read for each.
SHORT_RUN = 4096


@dataclass
class Run:
    """On disk: the keys if there are any, then each array of values, column after column."""

    order: int
    count: int
    offsets: list[int]
    features: Sequence[str]
    contigs: tuple[str, ...]
    # Every INDEX_STEP-th key, and the last one.
    index: Keys
    numbers: Keys


class Spill(RowSource):
    def __init__(
        self, source: Source, columns: Sequence[str], descriptor: int, threads: int
    ) -> None:
        self.name = redact(source.url)
        self.columns = tuple(columns)
        self.has_depth = source.has_depth
        self._descriptor = descriptor
        self._lock = threading.Lock()
        self._size = self._strand_bits = 0
        self._runs: list[Run] = []
        self.reading: Reading = source.read(self._park, threads)
        self._runs.sort(key=lambda run: run.order)
        self.quantity = self.reading.quantity
        self.row_count = sum(run.count for run in self._runs)
        if not self.row_count:
            reasons = "".join(f"; {n:,} {why}" for why, n in self.reading.set_aside.items())
            raise InputError(
                f"{self.name} has no usable rows ({self.reading.rows:,} read{reasons})."
            )
        self.contigs = self._number_contigs() if source.genomic else None
        self.strands = None
        if seen := self._strand_bits >> k.STRAND_SHIFT:
            self.strands = UNKNOWN if seen & k.UNLABELLED else MERGED

    def features(self) -> NDArray:
        return np.array([name for run in self._runs for name in run.features], object)

    def read(self, rows: slice | NDArray[np.int64] = EVERY, columns: slice = EVERY) -> Values:
        if not isinstance(rows, slice):
            first, stop = (int(rows.min()), int(rows.max()) + 1) if len(rows) else (0, 0)
            return self.read(slice(first, stop), columns).at(rows - first)
        first, stop, _ = rows.indices(self.row_count)
        parts = []
        for run in self._runs:
            if first < run.count and stop > max(first, 0):
                parts.append((run, max(first, 0), min(stop, run.count)))
            first, stop = first - run.count, stop - run.count
        return self._values(parts, columns)

    def cuts(self) -> Keys:
        indexed = np.sort(np.concatenate([run.index for run in self._runs]))
        return indexed[:: SITES_PER_CHUNK // INDEX_STEP]

    def between(self, low: int, high: int, columns: slice) -> tuple[Keys, Values]:
        parts, stretches = [], [np.empty(0, np.int64)]
        for number in np.flatnonzero((self._edges[:, 0] < high) & (self._edges[:, 1] >= low)):
            run = self._runs[number]
            before, after = (run.index.searchsorted((low, high)) * INDEX_STEP).tolist()
            start = max(before - INDEX_STEP, 0)
            keys = np.empty(min(after, run.count) - start, np.int64)
            self._fill(keys, run.offsets[0] + start * keys.itemsize)
            keys = k.renumber(keys, run.numbers)
            first, stop = keys.searchsorted((low, high)).tolist()
            parts.append((run, start + first, start + stop))
            stretches.append(keys[first:stop])
        return _in_order(np.concatenate(stretches), self._values(parts, columns))

    def _park(self, piece: Piece) -> None:
        values, contigs = piece.values, k.ordered_contigs(piece.contigs)
        keys = index = np.empty(0, np.int64)
        count = values.signal.shape[1]
        if not count:
            return
        if piece.keys is not None:
            keys = k.renumber(piece.keys, k.contig_numbers(piece.contigs, contigs))
            keys, values = _in_order(keys, values)
            index = np.append(keys[::INDEX_STEP], keys[-1])
        strand_bits = int(np.bitwise_or.reduce(keys)) & k.STRAND_BITS
        arrays = [keys[None], *values.arrays()]
        offsets = np.cumsum([0, *(array.nbytes for array in arrays)])
        with self._lock:
            offsets += self._size
            self._size = int(offsets[-1])
            self._strand_bits |= strand_bits
            features = list(piece.features)
            self._runs.append(
                Run(piece.order, count, offsets.tolist(), features, contigs, index, index)
            )
        for array, offset in zip(arrays, offsets.tolist(), strict=False):
            rows_lie_apart = count >= SHORT_RUN and array.strides[1] == array.itemsize
            for stretch in array if rows_lie_apart else [np.ascontiguousarray(array).ravel()]:
                self._write(stretch, offset)
                offset += stretch.nbytes

    def _number_contigs(self) -> tuple[str, ...]:
        contigs = k.ordered_contigs(
            dict.fromkeys(name for run in self._runs for name in run.contigs)
        )
        if len(contigs) >= k.MAX_CONTIGS // 4:
            raise InputError(f"{self.name} has more than {k.MAX_CONTIGS // 4:,} contigs.")
        numbers = k.contig_numbers([name for run in self._runs for name in run.contigs], contigs)
        for run in self._runs:
            run.numbers, numbers = np.split(numbers, [len(run.contigs)])
            run.index = k.renumber(run.index, run.numbers)
        self._edges = np.array([run.index[[0, -1]] for run in self._runs])
        return contigs

    def _values(self, parts: list[tuple[Run, int, int]], columns: slice) -> Values:
        wanted = range(len(self.columns))[columns]
        shape = (len(wanted), sum(stop - first for _, first, stop in parts))
        dtypes = [np.uint32, np.uint32] if self.has_depth else [np.float32]
        arrays: list[NDArray] = [np.empty(shape, dtype) for dtype in dtypes]
        for place, array in enumerate(arrays if wanted else [], 1):
            filled = 0
            for run, first, stop in parts:
                out = array[:, filled : filled + stop - first]
                filled += stop - first
                line_bytes = run.count * array.itemsize
                offset = run.offsets[place] + wanted.start * line_bytes
                if run.count < SHORT_RUN:
                    block = np.empty((len(wanted), run.count), array.dtype)
                    self._fill(block, offset)
                    out[:] = block[:, first:stop]
                else:
                    for number, line in enumerate(out):
                        self._fill(line, offset + number * line_bytes + first * array.itemsize)
        if not self.has_depth and self.reading.divisor != 1:
            arrays[0] /= np.float32(self.reading.divisor)
        return Values(*arrays)

    def _write(self, array: NDArray, offset: int) -> None:
        data = array.view(np.uint8)
        try:
            while len(data):
                written = os.pwrite(self._descriptor, data.data, offset)
                data, offset = data[written:], offset + written
        except OSError as error:
            raise UnavailableError(
                f"Cannot write to the temporary folder {tempfile.gettempdir()}: {error}. "
                "Set TMPDIR to a folder with more room."
            ) from None

    def _fill(self, array: NDArray, offset: int) -> None:
        if array.size and os.preadv(self._descriptor, [array.data], offset) != array.nbytes:
            raise UnavailableError(f"A temporary file for {self.name} was cut short.")


@contextmanager
def spilled(source: Source, columns: Sequence[str], threads: int) -> Iterator[Spill]:
    with tempfile.TemporaryFile(buffering=0) as file:
        yield Spill(source, columns, file.fileno(), threads)


def _in_order(keys: Keys, values: Values) -> tuple[Keys, Values]:
    if (keys[1:] >= keys[:-1]).all():
        return keys, values
    order = np.argsort(keys, kind="stable")
    return keys[order], values.at(order)
