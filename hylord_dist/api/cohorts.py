"""The samples of a run as tables that can meet the reference."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hylord_dist.api.inputs import as_table
from hylord_dist.api.result import sample_notes
from hylord_dist.engine.ingest import Outcome, ingest_jobs, open_jobs
from hylord_dist.engine.jobs import Job
from hylord_dist.engine.matching import Manifest
from hylord_dist.errors import InputError
from hylord_dist.store.folder import Folder
from hylord_dist.store.reader import open_store
from hylord_dist.store.schema import COHORT
from hylord_dist.store.table import METHYLATION, Table

# Pooling a store's sites into regions is spread over the workers in jobs of this many samples.
SAMPLES_PER_JOB = 16


@dataclass
class Cohorts:
    # Each cohort with the reference on labels that it can meet.
    pairs: list[tuple[Table, Table | None]]
    # Every sample, in the order of the input.
    notes: dict[str, dict[str, Any]]
    failed: dict[str, InputError]


def gather_cohorts(
    jobs: Sequence[Job],
    reference: Table | None,
    scratch: Folder,
    manifest: Manifest | None,
    *,
    together: bool = False,
) -> Cohorts:
    """Stores and arrays stay where they are, and text goes through a temporary store.

    Files of different kinds go to different stores, so that one sample never changes how another
    is read, unless the method needs them all `together`.
    """
    outcome = Outcome()
    jobs = open_jobs(jobs, outcome)
    opened = [job for job in jobs if job.columns]
    notes: dict[str, dict[str, Any]] = {
        name: {"files": [job.place], "metadata": job.metadata}
        for job in jobs
        for name in job.columns or [job.label]
    }
    tables: list[Table] = []
    groups: dict[object, list[Job]] = defaultdict(list)
    for job in opened:
        needs_pooling = job.genomic and reference is not None and not reference.sites.genomic
        if job.table and not needs_pooling and not (together and len(opened) > 1):
            tables.append(job.table)
        else:
            groups[None if together else (job.genomic, job.has_depth, job.has_totals)] += _split(
                job
            )
    for group in groups.values():
        folder = scratch / uuid.uuid4().hex
        placed = reference is not None and (group[0].genomic or not reference.sites.genomic)
        sites = reference if placed else None
        ingested = ingest_jobs(group, folder, COHORT, sites=sites, manifest=manifest)
        outcome.failed |= ingested.failed
        if ingested.added:
            tables.append(open_store(folder))
            tables[-1].name = group[0].place if len(group) == 1 else "the cohort"
    if not tables:
        raise next(iter(outcome.failed.values()))

    for table in tables:
        if table.quantity != METHYLATION:
            raise InputError(f"{table.name} holds expression. Pass --scale log2 or --scale linear.")
    given = [job.table for job in opened if job.table]
    # A store's own notes tell of the files that it was made from, so they come last.
    for table in dict.fromkeys([*(table for table in tables if table not in given), *given]):
        notes |= sample_notes(table)
    pairs = [(table, _reference_for(table, reference, scratch, manifest)) for table in tables]
    return Cohorts(pairs, notes, outcome.failed)


def _split(job: Job) -> list[Job]:
    if job.table is None:
        return [job]
    columns = range(len(job.columns))
    return [
        Job.of_table(job.table.select(columns[first : first + SAMPLES_PER_JOB]))
        for first in columns[::SAMPLES_PER_JOB]
    ]


def _reference_for(
    cohort: Table, reference: Table | None, scratch: Folder, manifest: Manifest | None
) -> Table | None:
    """A per-site reference is pooled into the probes or regions of a cohort that has those."""
    if reference is None or cohort.sites.genomic or not reference.sites.genomic:
        return reference
    return as_table(Job.of_table(reference), scratch, sites=cohort, manifest=manifest)
