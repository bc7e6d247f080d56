"""The client's side of ingesting: which jobs are new, which sites to use, and what to commit."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import dask

from hylord_dist.engine.arrays import ArrayTable
from hylord_dist.engine.compute import (
    compute,
    compute_reporting,
    progress,
    require_shared,
    thread_count,
    threads_for_each,
)
from hylord_dist.engine.jobs import Job
from hylord_dist.engine.matching import Manifest
from hylord_dist.engine.stage import Staged, stage_job, stage_sites
from hylord_dist.errors import InputError
from hylord_dist.kernels import keys as k
from hylord_dist.kernels.sites import SITES_PER_CHUNK
from hylord_dist.store.folder import Folder
from hylord_dist.store.reader import StoredTable
from hylord_dist.store.staging import StagedColumn
from hylord_dist.store.table import METHYLATION, Table
from hylord_dist.store.writer import StoreWriter, new_edition, writing

log = logging.getLogger(__name__)

# Jobs are committed in waves of this many for each thread, so a killed run keeps most of its work.
JOBS_PER_THREAD = 8
OPENING_THREADS = 16


@dataclass
class Outcome:
    added: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    failed: dict[str, InputError] = field(default_factory=dict)

    def fail(self, job: Job, error: InputError) -> None:
        self.failed |= dict.fromkeys(job.columns or [job.label], error)


def open_jobs(jobs: Sequence[Job], outcome: Outcome) -> list[Job]:
    """Open the jobs; one that fails has no columns. Shared names are refused, never merged."""

    def attempt(job: Job) -> Job | InputError:
        try:
            return job.opened()
        except InputError as error:
            return error

    with ThreadPoolExecutor(OPENING_THREADS) as executor:
        attempts = list(executor.map(attempt, jobs))
    opened = [new if isinstance(new, Job) else old for old, new in zip(jobs, attempts, strict=True)]
    refuse_repeated_names(opened, outcome.unchanged)
    for job, error in zip(jobs, attempts, strict=True):
        if isinstance(error, InputError):
            outcome.fail(job, error)
    return opened


def refuse_repeated_names(jobs: Sequence[Job], taken: Sequence[str] = ()) -> None:
    names = Counter([*taken, *(name for job in jobs for name in job.columns or [job.label])])
    for name, count in names.items():
        if count > 1:
            places = [job.place for job in jobs if name in (job.columns or [job.label])]
            raise InputError(
                f"The name {name!r} is used {count} times ({', '.join(places[:4])}). Give each its "
                "own name, or use a sample sheet to name files or to add them up."
            )


def ingest_jobs(
    jobs: Sequence[Job],
    folder: Folder,
    kind: str,
    *,
    sites: Table | None = None,
    manifest: Manifest | None = None,
    replace_changed: bool = False,
    chunk: int = SITES_PER_CHUNK,
    wait_seconds: float = 0,
) -> Outcome:
    """Create a store on `sites` or on all the sites of the jobs, or append to one."""
    with writing(folder, kind, wait_seconds) as writer:
        require_shared(writer.staging)
        ingest = _Ingest(writer, manifest, replace_changed, chunk)
        opened = open_jobs(ingest.without_known(jobs), ingest.outcome)
        jobs = [job for job in opened if job.columns]
        if jobs and writer.header is None and sites is None:
            ingest.create_on_union(jobs)
        elif jobs:
            ingest.add(jobs, ingest.axis_from(sites, jobs))
        return ingest.outcome


class _Ingest:
    def __init__(
        self, writer: StoreWriter, manifest: Manifest | None, replace_changed: bool, chunk: int
    ) -> None:
        self.writer = writer
        self.manifest = manifest
        self.replace_changed = replace_changed
        self.chunk = chunk
        self.outcome = Outcome()

    def without_known(self, jobs: Sequence[Job]) -> list[Job]:
        """Skip, without opening them, the files that the store already holds as they are."""
        rows_by_origin: dict[str, list[int]] = {}
        for row, record in enumerate(self.writer.records):
            rows_by_origin.setdefault(record["origin"] or "", []).append(row)
        notes = {}
        for job in jobs:
            for row in rows_by_origin.get(job.origin, []) if job.origin else []:
                self.outcome.unchanged.append(self.writer.names[row])
                if job.metadata and job.metadata != self.writer.records[row]["metadata"]:
                    notes[row] = self.writer.records[row] | {"metadata": job.metadata}
        if notes:
            self.writer.rewrite_records(notes)
        return [job for job in jobs if job.origin not in rows_by_origin]

    def axis_from(self, sites: Table | None, jobs: Sequence[Job]) -> StoredTable:
        if sites is None or (
            self.writer.header and self.writer.header.sites.digest == sites.sites.digest
        ):
            return self.writer.axis
        totals = any(job.has_totals for job in jobs)
        if self.writer.header is None:
            return stage_sites([sites], self.writer.staging, self.chunk, totals)
        totals = k.TOTAL in self.writer.header.sites.marks
        given = stage_sites([sites], self.writer.staging, self.chunk, totals)
        if given.sites.digest != self.writer.header.sites.digest:
            raise InputError(
                f"{self.writer.folder} was made on other sites than those of {sites.name}, and a "
                "store keeps its sites. Leave out --sites to append on them, or start a new store."
            )
        return self.writer.axis

    def create_on_union(self, jobs: Sequence[Job]) -> None:
        """Each job is staged on its own sites first, so that its text is parsed only once."""
        done = [pair for wave in self._waves(jobs, lambda: None) for pair in wave]
        if not done:
            return
        if len({staged.table.sites.genomic for _, staged in done}) > 1:
            raise InputError(
                "Per-site calls and labelled matrices cannot start one store together."
            )
        distinct = list({staged.table.sites.digest: staged.table for _, staged in done}.values())
        if len({(s.table.sites.digest, s.table.sites.strands) for _, s in done}) == 1:
            self._commit(done, distinct[0])
            return
        totals = any(k.TOTAL in table.sites.marks for table in distinct)
        task = dask.delayed(stage_sites)(
            _literal(distinct), self.writer.staging, self.chunk, totals
        )
        (axis,) = compute(task, label="Uniting sites")
        records = {column.name: column.record for _, staged in done for column in staged.columns}
        self.add([Job.of_table(staged.table) for _, staged in done], axis, records)

    def add(
        self, jobs: Sequence[Job], axis: StoredTable, records: dict[str, Any] | None = None
    ) -> None:
        def current_axis() -> StoredTable:
            current = self.writer.axis if self.writer.header else axis
            current.name = axis.name
            return current

        for wave in self._waves(jobs, current_axis):
            for _, staged in wave if records else ():
                for column in staged.columns:
                    checksum = column.record["checksum"]
                    column.record.update((records or {})[column.name], checksum=checksum)
            self._commit(wave, axis)
            for _, staged in wave:
                staged.table.folder.remove()

    def _waves(
        self, jobs: Sequence[Job], axis: Callable[[], Table | None]
    ) -> Iterator[list[tuple[Job, Staged]]]:
        manifest = _literal(self.manifest)
        with progress("Reading") as report:
            first = 0
            while first < len(jobs):
                wave = jobs[first : first + JOBS_PER_THREAD * thread_count()]
                results = self._stage(
                    wave,
                    axis(),
                    manifest,
                    lambda done, total: report(first + len(wave) * done / total, len(jobs)),  # noqa: B023
                )
                first += len(wave)
                for job, result in zip(wave, results, strict=True):
                    if isinstance(result, InputError):
                        self.outcome.fail(job, result)
                yield [(j, r) for j, r in zip(wave, results, strict=True) if isinstance(r, Staged)]

    def _stage(
        self, jobs: Sequence[Job], axis: Table | None, manifest: Any, report: Callable
    ) -> Sequence[Staged | InputError]:
        staging, threads, shared_axis = (
            self.writer.staging,
            threads_for_each(len(jobs)),
            _literal(axis),
        )
        tasks = [
            # A caller's own arrays are here already, and Dask ones cannot be computed in a task.
            _literal(stage_job(job, axis, staging, self.manifest, self.chunk, threads))
            if isinstance(job.table, ArrayTable)
            else dask.delayed(stage_job)(
                _literal(job), shared_axis, staging, manifest, self.chunk, threads
            )
            for job in jobs
        ]
        return compute_reporting(tuple(tasks), report)

    def _commit(self, done: Sequence[tuple[Job, Staged]], axis: StoredTable) -> None:
        writer = self.writer
        new: list[StagedColumn] = []
        changed: list[StagedColumn] = []
        notes: dict[int, dict[str, Any]] = {}
        rows = {name: row for row, name in enumerate(writer.names)}
        for job, staged in done:
            if writer.header is None:
                header = replace(
                    staged.table.header, kind=writer.kind, edition=new_edition(), rows=0
                )
                writer.begin(replace(header, sites=axis.sites), axis.folder)
            known = [column for column in staged.columns if column.name in rows]
            differing = [
                c for c in known if c.record["checksum"] != writer.records[rows[c.name]]["checksum"]
            ]
            if error := self._objection(staged.table, differing):
                self.outcome.fail(job, error)
                continue
            _log_rows(staged.columns[0].record)
            changed += differing
            new += [column for column in staged.columns if column.name not in rows]
            names = {column.name for column in differing}
            notes |= {rows[c.name]: c.record for c in known if c.name not in names}
        # A file counts as known once any of its columns is noted, so a crash must not part them.
        writer.commit(new, changed)
        if notes:
            writer.rewrite_records(notes)
        self.outcome.added += [column.name for column in changed + new]
        self.outcome.unchanged += [writer.names[row] for row in notes]

    def _objection(
        self, table: StoredTable, differing: Sequence[StagedColumn]
    ) -> InputError | None:
        assert self.writer.header is not None
        held, folder = self.writer.header, self.writer.folder
        if (table.header.arrays, table.quantity) != (held.arrays, held.quantity):
            kinds = [
                ", ".join(h.arrays) if h.quantity == METHYLATION else f"{h.quantity} values"
                for h in (table.header, held)
            ]
            return InputError(
                f"{table.name} gives {kinds[0]}, but {folder} holds {kinds[1]}. Use another store."
            )
        if differing and not self.replace_changed:
            return InputError(
                f"{folder} already holds {differing[0].name!r}, with other values than "
                f"{table.name}. Pass --replace to replace it, or give it another name."
            )
        return None


def _literal(thing: object) -> Any:
    return dask.delayed(thing, traverse=False)


def _log_rows(record: dict[str, Any]) -> None:
    if record["layout"]:
        reasons = "".join(f", {count:,} {reason}" for reason, count in record["set_aside"].items())
        aside = f", set aside: {reasons[2:]}" if reasons else ""
        log.info(
            f"{', '.join(record['files'])} ({record['layout']}): {record['rows']:,} rows, "
            f"{record['matched']:,} matched{aside}"
        )
