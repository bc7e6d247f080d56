"""Paths, stores and xarray objects as jobs and tables."""

import logging
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from hylord_dist.engine.arrays import ArrayTable
from hylord_dist.engine.compute import threads_for_each
from hylord_dist.engine.ingest import ingest_jobs, refuse_repeated_names
from hylord_dist.engine.jobs import Job, find_files, is_store, one_file
from hylord_dist.engine.matching import Manifest
from hylord_dist.errors import InputError
from hylord_dist.formats.lists import read_cell_type_names
from hylord_dist.formats.manifest import read_manifest
from hylord_dist.formats.names import CPG_LIST
from hylord_dist.formats.sheet import read_sample_sheet
from hylord_dist.store.folder import Folder, absolute, folder_at
from hylord_dist.store.reader import open_store
from hylord_dist.store.schema import REFERENCE
from hylord_dist.store.table import RowSource, Table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

log = logging.getLogger(__name__)

Location: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "Location | xr.DataArray | xr.Dataset | pd.DataFrame"
Names: TypeAlias = Location | Sequence[str]

DEFAULT_WAIT_SECONDS = 600


def as_list(data: "Data | Sequence[Data] | None") -> list["Data"]:
    return [] if data is None else list(data) if isinstance(data, list | tuple) else [data]


def jobs_for(
    data: "Data",
    role: str,
    *,
    layout: str | None = None,
    scale: str | None = None,
    depth: "Data | None" = None,
) -> list[Job]:
    """One job for a store or an object, and one for each file at a location."""
    if not isinstance(data, str | os.PathLike):
        from hylord_dist.api.labelled import table_of

        return [Job.of_table(table_of(data, role, scale=scale, depth=depth))]
    stored = is_store(absolute(data))
    if depth is not None and (stored or not isinstance(depth, str | os.PathLike)):
        raise InputError(f"Depths for the {role} must be a file where it is a file of levels.")
    if stored:
        return [Job.of_table(open_store(folder_at(data)))]
    depth_file = one_file(depth) if isinstance(depth, str | os.PathLike) else None
    return [
        Job((file,), layout=layout, scale=scale, depth_file=depth_file) for file in find_files(data)
    ]


def sample_jobs(
    bulk: "Data | Sequence[Data] | None",
    sample_sheet: Location | None,
    *,
    layout: str | None,
    scale: str | None,
    depth: "Data | None" = None,
) -> list[Job]:
    jobs = [
        job
        for data in as_list(bulk)
        for job in jobs_for(data, "bulk", layout=layout, scale=scale, depth=depth)
    ]
    for entry in read_sample_sheet(absolute(sample_sheet)) if sample_sheet else ():
        files = tuple(map(one_file, entry.files))
        jobs.append(
            Job(files, name=entry.name, metadata=entry.metadata, layout=layout, scale=scale)
        )
    if not jobs:
        raise InputError("No input was given. Name files, a folder, a store or a sample sheet.")
    return jobs


def one_job(
    data: "Data",
    role: str,
    *,
    layout: str | None = None,
    scale: str | None = None,
    depth: "Data | None" = None,
) -> Job:
    jobs = jobs_for(data, role, layout=layout, scale=scale, depth=depth)
    if len(jobs) > 1:
        raise InputError(f"The {role} must be one file or store, but {len(jobs)} files were found.")
    return jobs[0].opened()


@contextmanager
def open_rows(data: "Data", role: str, *, scale: str | None = None) -> Iterator[RowSource]:
    """A table's rows as they were given, in this process. Features may repeat."""
    job = one_job(data, role, scale=scale)
    refuse_repeated_names([job])
    with job.rows(threads_for_each(1)) as (rows,):
        yield rows


def unnamed_cell_types(names: Sequence[str], count: int) -> tuple[str, ...]:
    """The names, made up to `count` as HyLoRD does."""
    numbered = (f"unknown_cell_type_{number}" for number in range(1, count + len(names) + 1))
    return (*names, *(name for name in numbered if name not in names))[:count]


def read_names(names: Names | None) -> list[str]:
    if isinstance(names, str | os.PathLike):
        return read_cell_type_names(absolute(names))
    return [] if names is None else list(map(str, names))


def with_cell_type_names(job: Job, names: Sequence[str], spare: int = 0) -> Job:
    """Name a reference's columns. Up to `spare` further names are for additional types."""
    count = len(job.columns)
    if len(names) > count + spare:
        additional = f" and {spare} additional types were asked for" if spare else ""
        raise InputError(
            f"The cell type list has {len(names)} names, but {job.place} has {count} columns"
            f"{additional}. Remove the extra names."
        )
    if job.sources and not any(job.sources[0].columns):
        columns = unnamed_cell_types(names, count)
    else:
        columns = (*names[:count], *job.columns[len(names) :])
        for old, new in zip(job.columns, columns, strict=True):
            if new != old and new in job.columns:
                raise InputError(
                    f"The cell type list calls the column {old!r} of {job.place} {new!r}, the name "
                    "of another column. Leave the list out; --cell-types chooses among the types."
                )
    job = replace(job, columns=columns, table=job.table and job.table.select(range(count), columns))
    refuse_repeated_names([job])
    return job


def as_table(
    job: Job, scratch: Folder, *, sites: Table | None = None, manifest: Manifest | None = None
) -> Table:
    """A job as a table, on `sites` if they are given. Text goes through a temporary store."""
    if job.table and sites is None:
        return job.table
    folder = scratch / uuid.uuid4().hex
    for error in ingest_jobs(
        [job], folder, REFERENCE, sites=sites, manifest=manifest
    ).failed.values():
        raise error
    table = open_store(folder)
    table.name = job.place
    return table


def open_reference(data: "Data", scratch: Folder, *, scale: str | None = None) -> Table:
    return as_table(with_cell_type_names(one_job(data, "reference", scale=scale), []), scratch)


def choose_cell_types(reference: Table, wanted: Sequence[str] | None) -> Table:
    if wanted is None:
        return reference
    wanted = list(dict.fromkeys([wanted] if isinstance(wanted, str) else wanted))
    if missing := [name for name in wanted if name not in reference.columns]:
        raise InputError(
            f"{reference.name} has no cell type {missing[0]!r}. "
            f"It has {', '.join(reference.columns)}."
        )
    return reference.select([reference.columns.index(name) for name in wanted])


def open_manifest(location: Location | None) -> Manifest | None:
    return None if location is None else read_manifest(absolute(location))


@contextmanager
def open_cpg_list(data: "Data | None") -> Iterator[RowSource | None]:
    if data is None:
        yield None
    elif isinstance(data, str | os.PathLike):
        with Job((one_file(data),), layout=CPG_LIST).opened().rows(threads_for_each(1)) as (rows,):
            yield rows
    else:
        from hylord_dist.api.labelled import site_labels

        contigs, labels = site_labels(data, next(iter(data.dims)), "CpG list")
        labels = np.unique(labels)
        yield ArrayTable(
            "the CpG list", [], labels, {"level": np.empty((0, len(labels)))}, contigs=contigs
        )
