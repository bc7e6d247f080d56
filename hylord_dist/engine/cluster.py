"""Connects to a Dask cluster or starts a local one, and waits on it for a limited time."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, wait
from distributed.client import FutureCancelledError
from distributed.comm import CommClosedError

from hylord_dist.errors import UnavailableError, redact

WAIT_SETTING = "hylord_dist.wait"
POLL_SECONDS = 1


@contextmanager
def connect(
    scheduler: str | None, workers: int | None, threads: int | None, wait_seconds: float
) -> Iterator[Client]:
    """Make a client of a running scheduler, or of `workers` new processes, the current one."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({WAIT_SETTING: wait_seconds}))
        if workers:
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=max(1, (threads or CPU_COUNT) // workers),
                # Dask's defaults would serve the dashboard on every interface.
                host="127.0.0.1",
                protocol="tcp",
                dashboard_address="127.0.0.1:0",
                silence_logs=logging.ERROR,
            )
            yield stack.enter_context(Client(stack.enter_context(cluster)))
            return
        try:
            client = stack.enter_context(Client(scheduler, timeout=max(wait_seconds, 1)))
            client.wait_for_workers(1, timeout=max(wait_seconds, 1))
        except (OSError, ValueError) as error:
            raise UnavailableError(
                f"No worker could be had from the scheduler at {redact(str(scheduler))} "
                f"within {wait_seconds:g} s: {error}"
            ) from error
        yield client


def compute_on(
    client: Client, tasks: tuple[Any, ...], report: Callable[[int, int], None]
) -> tuple[Any, ...]:
    """Compute, failing at the first error and when the cluster stays without workers."""
    limit = dask.config.get(WAIT_SETTING, float("inf"))
    futures = client.compute(list(tasks))
    pending, last_worker = set(futures), time.monotonic()
    try:
        while pending:
            try:
                done, pending = wait(pending, POLL_SECONDS, return_when="FIRST_COMPLETED")
                client.gather([future for future in done if future.status != "finished"])
            except TimeoutError:
                if client.nthreads():
                    last_worker = time.monotonic()
                elif time.monotonic() - last_worker > limit:
                    raise UnavailableError(f"The cluster had no worker for {limit:g} s.") from None
            report(len(futures) - len(pending), len(futures))
        return tuple(client.gather(futures))
    except (KilledWorker, FutureCancelledError, CommClosedError) as error:
        raise UnavailableError(f"The cluster could not finish the work: {error}") from error
