"""Runs graphs on the caller's scheduler, and reports their progress."""

import ctypes
import logging
import os
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dask
import dask.threaded
from dask.callbacks import Callback
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

from hylord_dist.errors import HylordError, InputError
from hylord_dist.store.folder import DiskFolder, Folder, folder_at

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LOG_LINES = 10
# Takes how much is done, and of how much.
Report = Callable[[float, float], object]

# Left alone, glibc hands freed memory back to the system and faults it in again for each block of
# sites. On Dask's workers that doubles the time. These are the highest that its own tuning goes.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
    mallopt(M_MMAP_THRESHOLD, 32 << 20)
    mallopt(M_TRIM_THRESHOLD, 64 << 20)


def current_client() -> "Client | None":
    """The distributed client that Dask would use now, found without importing `distributed`."""
    if "distributed" not in sys.modules:
        return None
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    return client if isinstance(client, sys.modules["distributed"].Client) else None


def thread_count() -> int:
    """How many tasks can run at once."""
    if client := current_client():
        return max(1, sum(client.nthreads().values()))
    return dask.config.get("num_workers", None) or CPU_COUNT


def threads_for_each(tasks: int) -> int:
    """Threads that each of some tasks may start. On a cluster, only the scheduler adds any."""
    return 1 if current_client() else -(-thread_count() // tasks)


def require_shared(folder: Folder) -> None:
    """Workers on other machines must see the folder that the client sees."""
    if (client := current_client()) and isinstance(folder, DiskFolder):
        name = uuid.uuid4().hex
        folder.put(name, b"seen")
        if None in client.run(folder.get, name, on_error="ignore").values():
            raise InputError(
                f"The workers cannot see {folder}. Use a shared file system or object storage, "
                "for the output of ingest and for --scratch."
            )


@contextmanager
def scratch_folder(location: str | os.PathLike[str] | None) -> Iterator[Folder]:
    """A place for temporary stores. A cluster's nodes rarely share their temporary folders."""
    client = current_client()
    if location is None:
        local = client is None or type(client.cluster).__name__ == "LocalCluster"
        location = tempfile.gettempdir() if local else "."
    folder = folder_at(location, durable=False) / f"hylord-dist-{uuid.uuid4().hex}"
    if isinstance(folder, DiskFolder):
        # Other users of the machine must not read the samples.
        with folder.failures("create"):
            Path(folder.url).mkdir(mode=0o700, parents=True)
    try:
        yield folder
    finally:
        with suppress(HylordError):
            folder.remove()


class _BlasLimit:
    """BLAS has one limit for the whole process, so the last task to leave restores it."""

    lock = threading.Lock()
    users = 0
    limiter: Any = None


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Tasks already fill the cores, and BLAS's own threads would fight them."""
    with _BlasLimit.lock:
        if not _BlasLimit.users:
            _BlasLimit.limiter = _thread_pools().limit(limits=1, user_api="blas")
        _BlasLimit.users += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.users -= 1
            if not _BlasLimit.users:
                _BlasLimit.limiter.restore_original_limits()


@contextmanager
def progress(label: str) -> Iterator[Report]:
    """A function of (done, total) that draws a bar on a terminal and logs lines elsewhere."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from tqdm import tqdm

        shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        with tqdm(desc=label, total=1, leave=False, bar_format=shape, delay=0.3) as bar:
            yield lambda done, total: bar.update(done / total - bar.n)
        return
    last_line = time.monotonic()

    def write_line(done: float, total: float) -> None:
        nonlocal last_line
        if time.monotonic() - last_line > SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            log.info(f"{label}: {done / total:.0%}")

    yield write_line


def compute(*tasks: Any, label: str) -> tuple[Any, ...]:
    with progress(label) as report:
        return compute_reporting(tasks, report)


def compute_reporting(tasks: tuple[Any, ...], report: Report) -> tuple[Any, ...]:
    if client := current_client():
        from hylord_dist.engine.cluster import compute_on

        return compute_on(client, tasks, report)

    def after_task(key: object, result: object, graph: object, state: dict, worker: object) -> None:
        done = len(state["finished"])
        report(done, done + sum(len(state[name]) for name in ("ready", "waiting", "running")))

    with one_blas_thread(), Callback(posttask=after_task):
        if dask.config.get("scheduler", None):
            return dask.compute(*tasks)
        # Left to choose, Dask would import all of `distributed` to look for a client. And after a
        # failure its own pool would go on writing to folders that are being cleared.
        with ThreadPoolExecutor(thread_count()) as pool:
            return dask.compute(*tasks, scheduler=dask.threaded.get, pool=pool)
