"""Making, growing and checking cohort stores."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hylord_dist.api import inputs
from hylord_dist.api.answer import Answer, returning_xarray
from hylord_dist.api.inputs import DEFAULT_WAIT_SECONDS, Data, Location
from hylord_dist.api.result import sample_notes, with_notes
from hylord_dist.engine.compute import scratch_folder
from hylord_dist.engine.ingest import Outcome, ingest_jobs
from hylord_dist.engine.verify import find_damage
from hylord_dist.errors import DamagedStoreError, InputError, SamplesFailedError
from hylord_dist.kernels.keys import MARK_NAMES
from hylord_dist.kernels.sites import SITES_PER_CHUNK
from hylord_dist.store import schema
from hylord_dist.store.folder import Folder, RemoteFolder, folder_at
from hylord_dist.store.reader import open_store
from hylord_dist.store.results import read_result

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)

LISTED_FAULTS = 50


def write_cohort(
    files: "Data | Sequence[Data] | None",
    store: Location,
    *,
    sites: "Data | None" = None,
    sample_sheet: Location | None = None,
    manifest: Location | None = None,
    layout: str | None = None,
    scale: str | None = None,
    depth: "Data | None" = None,
    replace: bool = False,
    sites_per_chunk: int = SITES_PER_CHUNK,
    scratch: Location | None = None,
    wait: float = DEFAULT_WAIT_SECONDS,
) -> Answer:
    """Create a cohort store or append to it, and return it opened lazily.

    A new store has the sites of the reference `sites`, or else all the sites of its first files.
    Samples that it already holds unchanged are skipped. If some files are bad, the others are
    committed before `SamplesFailedError` is raised.
    """
    folder = folder_at(store)
    jobs = inputs.sample_jobs(files, sample_sheet, layout=layout, scale=scale, depth=depth)
    with scratch_folder(scratch) as temporary:
        reference_scale = scale if scale in ("log2", "linear") else None
        outcome = ingest_jobs(
            jobs,
            folder,
            schema.COHORT,
            sites=None
            if sites is None
            else inputs.open_reference(sites, temporary, scale=reference_scale),
            manifest=inputs.open_manifest(manifest),
            replace_changed=replace,
            chunk=sites_per_chunk,
            wait_seconds=wait,
        )
    return answer_for(outcome, folder)


ingest = returning_xarray(write_cohort, "ingest")


def answer_for(outcome: Outcome, folder: Folder) -> Answer:
    """Report what was written, or raise for what was not."""
    errors = list(dict.fromkeys(outcome.failed.values()))
    if len(errors) == 1 and not outcome.added:
        raise errors[0]
    summary = f"{folder}: {len(outcome.added):,} added, {len(outcome.unchanged):,} already there"
    if errors:
        kind = SamplesFailedError if outcome.added else InputError
        raise kind(f"{summary}, {len(outcome.failed):,} failed.\n{_listed(errors)}")
    log.info(summary)
    return Answer(lambda: _open_lazily(folder))


def _open_lazily(folder: Folder) -> "xr.Dataset":
    import xarray as xr

    options = {"use_listings_cache": False} if isinstance(folder, RemoteFolder) else None
    with folder.failures("open"):
        return xr.open_zarr(folder.url, consolidated=True, zarr_format=3, storage_options=options)


def inspect(store: Location, *, verify: bool = False) -> "xr.Dataset":
    """A summary of a store: a row for each sample or cell type, and attributes about the whole.

    With `verify`, every chunk is read, and `DamagedStoreError` names those that are not sound.
    """
    import xarray as xr

    folder = folder_at(store)
    root = schema.read_root(folder)
    described: dict[str, Any] = {} if root is None else root["attributes"][schema.ATTRIBUTE]
    about = {name: described.get(name) for name in schema.stamp("")}
    if about["kind"] == schema.RESULT:
        result = read_result(folder)
        assert result is not None
        by_sample = [name for name, data in result.data_vars.items() if data.dims == ("sample",)]
        by_sample.sort(key=lambda name: (name != "status", name != "flag", name))
        cell_types = result["cell_type"].to_numpy().tolist()
        about |= {"cell_types": cell_types} | result.attrs
        return result[by_sample].drop_attrs(deep=False).assign_attrs(about)

    table = open_store(folder)
    if verify and (faults := find_damage(table)):
        raise DamagedStoreError(f"{folder} is damaged.\n{_listed(faults)}")
    notes, sites = sample_notes(table), table.sites
    set_aside = [
        ", ".join(f"{n} {why}" for why, n in note["set_aside"].items()) for note in notes.values()
    ]
    summary = xr.Dataset(
        {"set_aside": ("sample", np.array(set_aside, object))},
        {"sample": np.array(table.columns, object)},
    )
    about |= {"quantity": table.quantity, "arrays": table.header.arrays, "sites": sites.count}
    about |= {"sites_per_chunk": sites.chunk}
    if sites.contigs is not None:
        marks = [MARK_NAMES[mark] for mark in sites.marks]
        about |= {"contigs": len(sites.contigs), "marks": marks, "strands": sites.strands}
    summary = with_notes(summary, notes, {}).drop_attrs(deep=False).assign_attrs(about)
    dimension = table.header.dimension
    return summary if dimension == "sample" else summary.rename(sample=dimension)


def _listed(faults: Sequence[object]) -> str:
    more = [f"and {len(faults) - LISTED_FAULTS:,} more"] if len(faults) > LISTED_FAULTS else []
    return "\n".join(f"  {fault}" for fault in [*faults[:LISTED_FAULTS], *more])
