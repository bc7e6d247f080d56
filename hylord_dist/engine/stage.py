"""The worker's side of ingesting: one job's files become chunks in a staging folder."""

import uuid
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from typing import Any

from hylord_dist.engine.jobs import Job
from hylord_dist.engine.matching import Manifest
from hylord_dist.engine.project import Projection, project_chunk, stage_union
from hylord_dist.engine.spill import Spill
from hylord_dist.errors import InputError, redact
from hylord_dist.kernels.keys import TOTAL
from hylord_dist.kernels.sites import Sites
from hylord_dist.store.folder import Folder
from hylord_dist.store.reader import StoredTable
from hylord_dist.store.schema import COHORT, Header, value_arrays
from hylord_dist.store.staging import StagedColumn, column_checksum, copy_sites, stage_values
from hylord_dist.store.table import METHYLATION, RowSource, Table

CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Staged:
    table: StoredTable
    columns: list[StagedColumn]


def staged_table(
    folder: Folder,
    sites: Sites,
    name: str,
    columns: Sequence[str] = (),
    arrays: tuple[str, ...] = ("level",),
    quantity: str = METHYLATION,
) -> StoredTable:
    table = StoredTable(folder, Header(COHORT, sites, arrays, quantity, "", len(columns)), columns)
    table.name = name
    return table


def new_place(staging: Folder) -> Folder:
    """Each attempt writes to its own folder, as a scheduler may run a task twice at once."""
    return staging / uuid.uuid4().hex


def stage_sites(
    sources: Sequence[RowSource], staging: Folder, chunk: int, totals: bool
) -> StoredTable:
    folder, (first, *others) = new_place(staging), sources
    if isinstance(first, StoredTable) and not others:
        sites = first.sites
        if sites.chunk == min(chunk, sites.count) and (not totals or sites.marks == (TOTAL,)):
            copy_sites(sites, first.folder, folder)
            return staged_table(folder, sites, first.name)
    return staged_table(folder, stage_union(sources, folder, chunk, totals), first.name)


def stage_job(
    job: Job,
    axis: Table | None,
    staging: Folder,
    manifest: Manifest | None,
    chunk: int,
    threads: int,
) -> Staged | InputError:
    """Stage a job's columns on `axis`, or on the job's own sites. A bad file fails only its job."""
    try:
        with job.rows(threads) as sources:
            if axis is None:
                axis = stage_sites(sources, staging, chunk, job.has_totals)
                return _stage(job, sources, axis, axis.folder, manifest, threads)
            return _stage(job, sources, axis, new_place(staging), manifest, threads)
    except InputError as error:
        return error


def _stage(
    job: Job,
    sources: Sequence[RowSource],
    axis: Table,
    folder: Folder,
    manifest: Manifest | None,
    threads: int,
) -> Staged:
    first, sites = sources[0], axis.sites
    arrays = value_arrays(first.has_depth, first.has_spread, first.quantity)
    projections = [Projection(source, axis, manifest) for source in sources]
    rows_at_once = first.row_count if first.contigs is None else min(first.row_count, 2**18)
    width = max(1, CELLS_AT_ONCE // max(sites.chunk, rows_at_once))
    steps = list(product(range(0, len(job.columns), width), range(sites.chunk_count)))

    def write(step: tuple[int, int]) -> list[list[int]]:
        column, chunk = step
        values = project_chunk(projections, chunk, slice(column, column + width))
        return stage_values(folder, arrays, sites, chunk, column, values)

    checksums: list[list[list[int]]] = [[] for _ in job.columns]
    with ThreadPoolExecutor(threads) as executor:
        for (column, _), by_column in zip(steps, executor.map(write, steps), strict=True):
            for row, of_chunk in enumerate(by_column, column):
                checksums[row].append(of_chunk)
    for projection in projections:
        projection.check()

    record = _record(job, projections)
    columns = [
        StagedColumn(name, record | {"checksum": column_checksum(checksums[row])}, folder, row)
        for row, name in enumerate(job.columns)
    ]
    return Staged(
        staged_table(folder, sites, first.name, job.columns, arrays, first.quantity), columns
    )


def _record(job: Job, projections: Sequence[Projection]) -> dict[str, Any]:
    rows = matched = 0
    set_aside: Counter[str] = Counter()
    for projection in projections:
        source, counts = projection.source, projection.counts
        rows += source.reading.rows if isinstance(source, Spill) else source.row_count
        matched += counts["matched"]
        set_aside.update(source.reading.set_aside if isinstance(source, Spill) else {})
        set_aside["repeated"] += counts["repeated"]
        set_aside["at other sites"] += source.row_count - counts["matched"] - counts["repeated"]
    return {
        "files": [redact(file.url) for file in job.files] or [projections[0].source.name],
        "layout": job.sources[0].layout if job.sources else None,
        "origin": job.origin,
        "rows": rows,
        "matched": matched,
        "set_aside": dict(+set_aside),
        "metadata": job.metadata,
    }
