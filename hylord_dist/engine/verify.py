"""Reads every chunk of a store on the workers, and lists what is wrong."""

import dask

from hylord_dist.engine.compute import compute
from hylord_dist.errors import DamagedStoreError
from hylord_dist.kernels.sites import checksum, summarise_features, summarise_keys
from hylord_dist.store.reader import StoredTable, read_rows
from hylord_dist.store.schema import label_arrays
from hylord_dist.store.staging import column_checksum

CELLS_PER_TASK = 2**26


def find_damage(table: StoredTable) -> list[str]:
    step = max(1, CELLS_PER_TASK // table.sites.count)
    shared = dask.delayed(table, traverse=False)
    checksums = table.fingerprints()
    tasks = [
        dask.delayed(_check_columns)(shared, first, checksums[first : first + step])
        for first in range(0, len(checksums), step)
    ]
    found = compute(dask.delayed(_check_sites)(shared), *tasks, label="Verifying")
    return [fault for faults in found for fault in faults]


def _read_all(
    table: StoredTable, arrays: tuple[str, ...], line: str
) -> tuple[list[int], list[str]]:
    """The checksums of the decoded chunks of numbers, and the faults."""
    checksums, faults = [], []
    for chunk in range(table.sites.chunk_count):
        for array in arrays:
            try:
                rows = table.sites.chunk_rows(chunk)
                values = read_rows(table.folder, array, [line], table.sites.chunk, rows)[0]
                checksums += [] if values.dtype == object else [checksum(values)]
            except DamagedStoreError as error:
                faults.append(str(error))
    return checksums, faults


def _check_sites(table: StoredTable) -> list[str]:
    sites = table.sites
    if faults := _read_all(table, label_arrays(sites), "c")[1]:
        return faults
    if sites.contigs is None:
        found = summarise_features(table.features(), sites.chunk)
    else:
        chunks = (table.keys(sites.chunk_rows(chunk)) for chunk in range(sites.chunk_count))
        found = summarise_keys(chunks, sites.contigs)
    return [] if found.digest == sites.digest else [f"The sites of {table.name} have changed."]


def _check_columns(table: StoredTable, first: int, expected: list[str]) -> list[str]:
    faults = []
    for column, committed in enumerate(expected, first):
        line = f"c/{table.stored_rows[column]}"
        checksums, found = _read_all(table, table.header.arrays, line)
        if not found and column_checksum([checksums]) != committed:
            found = [f"The chunks under {table.name}/*/{line} are not those that were committed."]
        faults += [f"{table.columns[column]}: {fault}" for fault in found]
    return faults
