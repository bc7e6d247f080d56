"""Writes sites and columns to a folder of their own, from which a writer later commits them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels import keys as k
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.sites import Sites, checksum, digest_of, summarise_features, summarise_keys
from hylord_dist.kernels.values import Values
from hylord_dist.store.chunks import encode, read_chunk
from hylord_dist.store.folder import Folder
from hylord_dist.store.schema import GENOMIC_LABELS, VARIABLES, label_arrays


@dataclass(frozen=True)
class StagedColumn:
    name: str
    record: dict[str, Any]
    folder: Folder
    row: int


def stage_keys(
    folder: Folder,
    stream: Iterable[Keys],
    contigs: tuple[str, ...],
    strands: str | None,
    chunk: int,
) -> Sites:
    """Write sorted, distinct keys that come in pieces of any size."""

    def written() -> Iterator[Keys]:
        for number, keys in enumerate(_in_chunks(stream, chunk)):
            labels: list[NDArray] = [k.contig_of(keys), k.position_of(keys), k.mark_of(keys)]
            for array, values in zip(GENOMIC_LABELS, labels, strict=True):
                _put(folder, array, f"c/{number}", values, chunk if number else len(keys))
            yield keys

    _put(folder, "contig", "c/0", np.array(contigs, object), len(contigs))
    return summarise_keys(written(), contigs, strands)


def stage_features(folder: Folder, features: Sequence[str], chunk: int) -> Sites:
    sites = summarise_features(features, chunk)
    for number in range(sites.chunk_count):
        names = np.array(features[sites.chunk_rows(number)], object)
        _put(folder, "feature", f"c/{number}", names, sites.chunk)
    return sites


def copy_sites(sites: Sites, source: Folder, folder: Folder) -> None:
    keys = [f"{a}/c/{chunk}" for a in label_arrays(sites) for chunk in range(sites.chunk_count)]
    for key in keys + ["contig/c/0"] * sites.genomic:
        folder.put(key, read_chunk(source, key))


def stage_values(
    folder: Folder, arrays: Sequence[str], sites: Sites, chunk: int, first_row: int, values: Values
) -> list[list[int]]:
    """Write one chunk of some columns, and return the checksums of each column's values."""
    checksums: list[list[int]] = [[] for _ in values.signal]
    for array, block in zip(arrays, values.arrays(), strict=True):
        if block.dtype.kind == "f" and VARIABLES[array].dtype == "uint32":
            block = np.rint(block).astype(np.uint32)
        for row, line in enumerate(block):
            _put(folder, array, f"c/{first_row + row}/{chunk}", line, sites.chunk)
            checksums[row].append(checksum(line))
    return checksums


def column_checksum(checksums_by_chunk: Iterable[Sequence[int]]) -> str:
    return digest_of(value for checksums in checksums_by_chunk for value in checksums)


def _put(folder: Folder, array: str, key: str, values: NDArray, length: int) -> None:
    values = values.astype(VARIABLES[array].dtype, copy=False)
    # Levels compress slowly and poorly, which a scratch copy does not repay.
    compress = folder.durable or values.dtype.kind != "f"
    folder.put(f"{array}/{key}", encode(values, length, compress))


def _in_chunks(stream: Iterable[Keys], chunk: int) -> Iterator[Keys]:
    waiting = np.empty(0, np.int64)
    for keys in stream:
        waiting = np.concatenate([waiting, keys])
        while len(waiting) >= chunk:
            yield waiting[:chunk]
            waiting = waiting[chunk:]
    if len(waiting):
        yield waiting
