"""Runs graphs on the caller's scheduler, and reports their progress."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import dask
from dask.callbacks import Callback
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LOG_LINES = 10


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
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A function of (done, total) that draws a bar on a terminal and logs lines elsewhere."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from tqdm import tqdm

        shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        with tqdm(desc=label, total=1, leave=False, bar_format=shape, delay=0.3) as bar:
            yield lambda done, total: bar.update(done / total - bar.n)
        return
    last_line = time.monotonic()

    def write_line(done: int, total: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line > SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            log.info(f"{label}: {done / total:.0%}")

    yield write_line


def compute(*tasks: Any, label: str) -> tuple[Any, ...]:
    with progress(label) as report:
        return compute_reporting(tasks, report)


def compute_reporting(
    tasks: tuple[Any, ...], report: Callable[[int, int], None]
) -> tuple[Any, ...]:
    if client := current_client():
        from hylord_dist.engine.cluster import compute_on

        return compute_on(client, tasks, report)

    def after_task(key: object, result: object, graph: object, state: dict, worker: object) -> None:
        done = len(state["finished"])
        report(done, done + sum(len(state[name]) for name in ("ready", "waiting", "running")))

    with one_blas_thread(), Callback(posttask=after_task):
        return dask.compute(*tasks)
