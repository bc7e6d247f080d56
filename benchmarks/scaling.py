"""How the work scales with samples and workers, and the graph of a very large job.

From the root of the repository: python -m benchmarks.scaling [growth] [workers] [graph]
"""

import os
import pickle
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dask
import numpy as np
import psutil
import xarray as xr
from distributed import Client

import hylord_dist
from benchmarks.timing import OURS, measure, seconds
from hylord_dist.engine.align import align
from hylord_dist.engine.cluster import connect
from hylord_dist.kernels import keys as k
from hylord_dist.kernels.sites import SITES_PER_CHUNK, Sites
from hylord_dist.methods.reference_based import estimate
from hylord_dist.simulate import simulate
from hylord_dist.store.folder import folder_at
from hylord_dist.store.reader import StoredTable
from hylord_dist.store.schema import COHORT, REFERENCE, Header
from tests.services.dask_cluster import DaskCluster
from tests.services.project import Specimens

CELL_TYPES = 12
SITES, SAMPLES, FILES = 16 * SITES_PER_CHUNK, 512, 192
HUGE_SITES, HUGE_SAMPLES = 56_000_000, 10_000


def growth(folder: Path) -> None:
    """The samples are small, so that what grows with the cohort has nothing to hide behind."""
    specimens = Specimens(folder, sites=20_000, count=1)
    costs = {}
    for size in 10, 1000:
        incoming, cohort, result = (folder / f"{size}{end}" for end in ("", ".zarr", "-out.zarr"))
        incoming.mkdir()
        rounds = []
        for first, stop in (0, size), *((size + n, size + n + 1) for n in range(3)):
            for number in range(first, stop):
                os.link(specimens.files[0], incoming / f"{number}.bed")
            ingest = "ingest", "--sites", specimens.reference, "-o", cohort, incoming
            run = "run", "-r", specimens.reference, cohort, "-o", result, "--update"
            rounds.append([measure(*OURS, *command).seconds for command in (ingest, run)])
        costs[size] = np.min(rounds[1:], axis=0)
    for name, few, many in zip(("ingest", "run --update"), *costs.values(), strict=True):
        print(
            f"One more sample, {name}: {few:.2f} s on 10, {many:.2f} s on 1,000, {many / few:.2f}x"
        )


def large_stores(folder: Path) -> tuple[Path, Path]:
    """Each chunk is stored and read on its own, so repeating one simulated chunk saves no work."""
    chunk = simulate(SITES_PER_CHUNK, CELL_TYPES, samples=1)
    sites = {"chrom": ("site", np.full(SITES, "1")), "position": ("site", 50 * np.arange(SITES))}
    repeats = SITES // SITES_PER_CHUNK
    levels = np.tile(chunk.reference.levels(), repeats)
    reference = xr.DataArray(levels, dims=("cell_type", "site"), coords=sites)
    reference = reference.assign_coords(cell_type=list(chunk.cell_types))
    counts = {
        name: (("sample", "site"), np.broadcast_to(np.tile(array, repeats), (SAMPLES, SITES)))
        for name, array in (("modified", chunk.bulk.signal), ("depth", chunk.bulk.depth))
    }
    bulk = xr.Dataset(counts, sites | {"sample": list(map(str, range(SAMPLES)))})
    stores = folder / "large.zarr", folder / "large-reference.zarr"
    hylord_dist.build_reference([reference], stores[1])
    hylord_dist.ingest(bulk, stores[0], sites=stores[1])
    return stores


@contextmanager
def scheduler(kind: str, count: int) -> Iterator[None]:
    with (
        connect(None, count, count, 60) if kind == "worker" else dask.config.set(num_workers=count)
    ):
        yield


def workers(folder: Path) -> None:
    """Clusters are timed once they are up and have imported the code."""
    cohort, reference = large_stores(folder)
    text = Specimens(folder, sites=2 * SITES_PER_CHUNK, count=1)
    files = [folder / f"{number}.bed" for number in range(FILES)]
    for path in files:
        os.link(text.files[0], path)
    megabytes = FILES * files[0].stat().st_size / 1e6
    stored = sum(path.stat().st_size for path in cohort.rglob("*")) / (SITES * SAMPLES)
    print(f"run: {SITES:,} sites, {SAMPLES} samples, {CELL_TYPES} types, {stored:.2f} bytes a cell")
    print(f"ingest: {FILES} bedMethyl files, {megabytes:,.0f} MB")
    times = {}
    for kind, count in ("thread", 1), ("thread", 2), ("worker", 1), ("worker", 2):
        with scheduler(kind, count):
            hylord_dist.deconvolve(files[:4], text.reference)
            store = folder / f"{kind}-{count}.zarr"
            ingest = seconds(partial(hylord_dist.ingest, files, store, sites=text.reference))
            run = seconds(partial(hylord_dist.deconvolve, cohort, reference), repeats=2)
        times[kind, count] = np.array([run, ingest])
        print(
            f"{count} {kind}: run {run:.1f} s ({SITES * SAMPLES / run / 1e6:.0f} M cells/s), "
            f"ingest {ingest:.1f} s ({megabytes / ingest:.0f} MB/s)"
        )
    for title, (run, ingest) in {
        "Speed of 2 workers over 1": times["worker", 1] / times["worker", 2],
        "Time of 1 worker over 1 thread": times["worker", 1] / times["thread", 1],
        "Time of 2 workers over 2 threads": times["worker", 2] / times["thread", 2],
    }.items():
        print(f"{title}: run {run:.2f}x, ingest {ingest:.2f}x")


def unwritten_store(kind: str, columns: int) -> StoredTable:
    """All that planning reads of a store is its root object."""
    firsts = np.arange(0, HUGE_SITES, SITES_PER_CHUNK)
    edges = k.pack(0, 50 * np.stack([firsts, firsts + SITES_PER_CHUNK - 1], axis=1), k.METHYL)
    sites = Sites(HUGE_SITES, SITES_PER_CHUNK, "digest", ("chr1",), (k.METHYL,), edges=edges)
    header = Header(kind, sites, ("modified", "depth"), "methylation", "edition", columns)
    names = [f"{kind}_{number}" for number in range(columns)]
    return StoredTable(folder_at(f"{kind}.zarr"), header, names)


def scheduled(client: Client, tasks: list) -> int:
    futures = client.compute(tasks)
    while not (count := client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))):
        time.sleep(0.05)
    del futures
    return count


def graph(folder: Path) -> None:
    """A real scheduler takes the graph. It has no worker, so nothing is read."""
    for cell_types in CELL_TYPES, 39:
        cohort = unwritten_store(COHORT, HUGE_SAMPLES)
        reference = unwritten_store(REFERENCE, cell_types)
        started = time.perf_counter()
        tasks = [task for _, task in estimate(align(cohort, reference), method="corrected")]
        building = time.perf_counter() - started
        megabytes = len(pickle.dumps([dict(task.dask) for task in tasks])) / 1e6
        with DaskCluster(folder) as cluster:
            client = cluster.start(workers=0).client
            started = time.perf_counter()
            count = scheduled(client, tasks)
            taking = time.perf_counter() - started
            memory = psutil.Process(cluster.scheduler.pid).memory_info().rss / 1e6
        print(
            f"{HUGE_SITES:,} sites, {HUGE_SAMPLES:,} samples, {cell_types} types: {count:,} tasks, "
            f"{megabytes:.1f} MB, built in {building:.1f} s, on the scheduler {taking:.1f} s "
            f"later, which then holds {memory:.0f} MB"
        )


def main() -> None:
    parts = {part.__name__: part for part in (growth, workers, graph)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
