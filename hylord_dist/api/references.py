"""Building a reference, exporting it, and choosing its markers."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace as changed
from typing import TYPE_CHECKING

import numpy as np

from hylord_dist.api import inputs
from hylord_dist.api.answer import Answer, returning_xarray
from hylord_dist.api.inputs import DEFAULT_WAIT_SECONDS, Data, Location, Names
from hylord_dist.api.output import refuse_existing
from hylord_dist.api.result import provenance
from hylord_dist.api.stores import answer_for
from hylord_dist.engine.align import align
from hylord_dist.engine.compute import scratch_folder
from hylord_dist.engine.ingest import ingest_jobs, refuse_repeated_names
from hylord_dist.engine.jobs import Job, is_store
from hylord_dist.engine.matching import Manifest
from hylord_dist.errors import InputError
from hylord_dist.formats.export import bed_lines
from hylord_dist.formats.head import folded
from hylord_dist.kernels.sites import SITES_PER_CHUNK
from hylord_dist.methods.donors import PooledDonors
from hylord_dist.methods.markers import choose_markers
from hylord_dist.store.folder import Folder, absolute, folder_and_key, folder_at
from hylord_dist.store.reader import open_store, read_header
from hylord_dist.store.schema import COHORT, REFERENCE
from hylord_dist.store.table import METHYLATION, Table

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)

MAX_MARKERS = 5_000_000
EXPORTED_CELLS = 2**21


def write_reference(
    files: "Data | Sequence[Data] | Mapping[str, Data | Sequence[Data]] | None",
    store: Location,
    *,
    cell_type_list: Names | None = None,
    sample_sheet: Location | None = None,
    manifest: Location | None = None,
    layout: str | None = None,
    scale: str | None = None,
    depth: "Data | None" = None,
    replace: bool = False,
    force: bool = False,
    sites_per_chunk: int = SITES_PER_CHUNK,
    scratch: Location | None = None,
    wait: float = DEFAULT_WAIT_SECONDS,
) -> Answer:
    """Create a reference store or add cell types to it, and return it opened lazily.

    `files` is one reference table, or sorted-cell samples: a list, each named by its file, or a
    mapping from each cell type to the samples of its donors. A sample sheet says which type a
    sample is in a `cell_type` column. A `store` that does not end in .zarr is written as HyLoRD's
    reference matrix, and the result then holds only the cell types.
    """
    exported = not is_store(absolute(store))
    if exported:
        for path in (store, _names_beside(store)):
            refuse_existing(path, force)
    by_type = isinstance(files, Mapping) and not hasattr(files, "data_vars")
    typed: list[tuple[str | None, Job]] = []
    for name, data in files.items() if by_type else [(None, files)]:  # type: ignore[union-attr]
        sheet = None if by_type else sample_sheet
        jobs = inputs.sample_jobs(data, sheet, layout=layout, scale=scale, depth=depth)
        typed += [(str(name) if name else _cell_type_of(job), job) for job in jobs]
    if by_type and sample_sheet:
        raise InputError("Name the cell types in the sample sheet or with the files, not both.")

    typed = [(name, job.opened()) for name, job in typed]
    if len(typed) == 1:
        name, job = typed[0]
        typed = [(name, inputs.with_cell_type_names(job, inputs.read_names(cell_type_list)))]
    elif cell_type_list is not None:
        raise InputError(
            "A cell type list names the columns of one table. Name files as NAME=FILE."
        )
    with scratch_folder(scratch) as temporary:
        folder = temporary / "reference" if exported else folder_at(store)
        existing = open_store(folder, REFERENCE) if read_header(folder, REFERENCE) else None
        (name, job), *others = typed
        jobs, sites = [job], None
        if others or name or existing or len(job.columns) == 1:
            jobs = _pooled(
                typed, existing, temporary, inputs.open_manifest(manifest), sites_per_chunk
            )
            sites = jobs[0].table
        elif exported and job.table:
            return _export(job.table, store)
        outcome = ingest_jobs(
            jobs,
            folder,
            REFERENCE,
            sites=None if existing else sites,
            replace_changed=replace,
            chunk=sites_per_chunk,
            wait_seconds=wait,
        )
        if exported and not outcome.failed:
            return _export(open_store(folder), store)
        return answer_for(outcome, folder)


build_reference = returning_xarray(write_reference, "build_reference")


def _cell_type_of(job: Job) -> str | None:
    fields = {folded(field): text for field, text in job.metadata.items()}
    return fields.get("cell_type") or None


def _pooled(
    typed: Sequence[tuple[str | None, Job]],
    existing: Table | None,
    scratch: Folder,
    manifest: Manifest | None,
    chunk: int,
) -> list[Job]:
    """Read the donors into a temporary cohort, and give a job for each cell type."""
    files = [file.url for _, job in typed for file in job.files]
    if len(set(files)) < len(files):
        raise InputError("A file is listed twice, which would count its reads twice.")
    refuse_repeated_names(
        [job for name, job in typed if name is None], list({n for n, _ in typed if n})
    )
    # Donors of different types often have files of one name, in different folders.
    jobs = [
        changed(job, columns=tuple(f"{number}:{column}" for column in job.columns))
        for number, (_, job) in enumerate(typed)
    ]
    folder = scratch / "donors"
    outcome = ingest_jobs(jobs, folder, COHORT, sites=existing, manifest=manifest, chunk=chunk)
    for error in outcome.failed.values():
        raise error
    samples = open_store(folder)
    donors: dict[str, list[int]] = defaultdict(list)
    places: dict[str, list[str]] = defaultdict(list)
    for (name, given), job in zip(typed, jobs, strict=True):
        for column, label in zip(given.columns, job.columns, strict=True):
            donors[name or column].append(samples.columns.index(label))
            places[name or column].append(job.place)
    return [
        Job.of_table(PooledDonors(", ".join(places[name]), samples, {name: columns}, existing))
        for name, columns in donors.items()
    ]


def _names_beside(path: Location) -> str:
    folder, key = folder_and_key(path)
    return f"{folder.url}/{key.rpartition('.')[0] or key}.cell_types.txt"


def _export(table: Table, path: Location) -> Answer:
    """HyLoRD's format has no missing values, so sites that any type lacks are left out."""
    import xarray as xr

    if not table.sites.genomic:
        raise InputError(
            f"HyLoRD's format needs sites, but the reference has {table.describe_rows()}."
        )
    (folder, key), (_, names_key) = folder_and_key(path), folder_and_key(_names_beside(path))
    folder.put_parts(key, _reference_lines(table))
    folder.put(names_key, "".join(f"{name}\n" for name in table.columns).encode())
    log.info(f"Wrote {folder}/{key}, and its cell types to {names_key}")
    return Answer.of(xr.Dataset(coords={"cell_type": np.array(table.columns, object)}))


def _reference_lines(table: Table) -> Iterator[bytes]:
    left_out = 0
    step = EXPORTED_CELLS // len(table.columns)
    for chunk in range(table.sites.chunk_count):
        rows = table.sites.chunk_rows(chunk)
        keys, levels = table.keys(rows), table.read(rows).levels()
        complete = np.flatnonzero(~np.isnan(levels).any(axis=0))
        left_out += len(keys) - len(complete)
        for first in range(0, len(complete), step):
            part = complete[first : first + step]
            yield bed_lines(keys[part], table.contigs or (), levels[:, part])
    if left_out == table.sites.count:
        raise InputError(f"No site of {table.name} is covered in every cell type.")
    log.info(f"{left_out:,} of {table.sites.count:,} sites are missing in some type and left out")


def markers(
    reference: "Data",
    top: int,
    *,
    output: Location | None = None,
    cell_type_list: Names | None = None,
    cell_types: Sequence[str] | None = None,
    signal: str = "both",
    scale: str | None = None,
    force: bool = False,
    scratch: Location | None = None,
) -> "xr.Dataset":
    """The `top` sites that best tell the cell types apart, also written to `output` as a CpG list.

    Each type, and each pair of types that are alike, gets an even share.
    """
    import xarray as xr

    from hylord_dist.api.labelled import site_coordinates

    options = {"reference": reference, "top": top, "cell_types": cell_types, "signal": signal}
    if not 0 < top <= MAX_MARKERS:
        raise InputError(f"Ask for 1 to {MAX_MARKERS:,} markers, not {top:,}.")
    if output is not None:
        refuse_existing(output, force)
    with scratch_folder(scratch) as temporary:
        job = inputs.one_job(reference, "reference", scale=scale)
        job = inputs.with_cell_type_names(job, inputs.read_names(cell_type_list))
        table = inputs.choose_cell_types(inputs.as_table(job, temporary), cell_types)
        if len(table.columns) < 2 or table.quantity != METHYLATION:
            raise InputError(
                f"Markers need the methylation of two cell types or more: {table.name}."
            )
        alignment = align(table.select([]), table, signal=signal)
        keys, contrasts, scores = choose_markers(alignment, top)
        features = None if alignment.genomic else table.features()[keys]
    if not len(keys):
        raise InputError(f"No site of {table.name} tells its cell types apart beyond their noise.")
    if len(keys) < top:
        log.warning(f"Only {len(keys):,} sites tell the cell types apart beyond their noise")
    contigs = alignment.contigs or ()
    if output is not None:
        folder, key = folder_and_key(output)
        names = "".join(f"{name}\n" for name in (() if features is None else features))
        folder.put(key, names.encode() or bed_lines(keys, contigs))
    return xr.Dataset(
        {"contrast": ("site", contrasts), "margin": ("site", scores)},
        site_coordinates(keys, contigs) if features is None else {"feature": ("site", features)},
        provenance("markers", options),
    )
