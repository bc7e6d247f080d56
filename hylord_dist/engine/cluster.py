"""Connects to a Dask cluster or starts a local one, and waits on it for a limited time."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, wait
from distributed.comm import CommClosedError
from distributed.comm.core import FatalCommClosedError

from hylord_dist.errors import HylordError, InputError, UnavailableError, redact

WAIT_SETTING = "hylord_dist.wait"
POLL_SECONDS = 1
PACKAGE = "hylord-dist"


@contextmanager
def connect(
    scheduler: str | None, workers: int | None, threads: int | None, wait_seconds: float
) -> Iterator[Client]:
    """Make a client of a running scheduler, or of `workers` new processes, the current one."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({WAIT_SETTING: wait_seconds}))
        # The client logs a traceback for a lost scheduler, which is explained in a sentence here.
        client_log = logging.getLogger("distributed.client")
        stack.callback(client_log.setLevel, client_log.level)
        client_log.setLevel(logging.CRITICAL)
        if workers:
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=max(1, (threads or CPU_COUNT) // workers),
                # Dask's defaults would serve the dashboard on every interface.
                host="127.0.0.1",
                protocol="tcp",
                dashboard_address="127.0.0.1:0",
                # The client reports the error of a failed task, once.
                silence_logs=logging.CRITICAL,
            )
            client = stack.enter_context(Client(stack.enter_context(cluster)))
        else:
            client = _join(str(scheduler), max(wait_seconds, 1), stack)
        with _cluster_failures(client):
            yield client


def _join(address: str, wait_seconds: float, stack: ExitStack) -> Client:
    place = f"the scheduler at {redact(address)}"
    try:
        client = stack.enter_context(Client(address, timeout=wait_seconds))
        client.wait_for_workers(1, timeout=wait_seconds)
        found = client.get_versions(packages=[PACKAGE])
    # These are how Dask refuses an address, and TLS settings that are absent or do not fit.
    except (FatalCommClosedError, FileNotFoundError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot connect to {place}. Check the address and the DASK_DISTRIBUTED__COMM__TLS "
            f"settings: {error}"
        ) from error
    except OSError as error:
        raise UnavailableError(
            f"No worker could be had from {place} within {wait_seconds:g} s: {error}"
        ) from error
    own = found["client"]["packages"][PACKAGE]
    for name, versions in {address: found["scheduler"], **found["workers"]}.items():
        if (version := versions["packages"][PACKAGE]) != own:
            raise InputError(
                f"{redact(name)} has {f'version {version} of' if version else 'no'} hylord-dist. "
                f"Install version {own} for the scheduler and every worker."
            )
    return client


@contextmanager
def _cluster_failures(client: Client) -> Iterator[None]:
    try:
        yield
    except HylordError:
        raise
    except KilledWorker as error:
        raise UnavailableError(
            f"Every worker that tried the task {error.task} died. They may need more memory."
        ) from error
    except Exception as error:
        # Whichever call meets a lost scheduler raises an error of its own kind.
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise UnavailableError("The connection to the scheduler was lost. Run again.") from error


def compute_on(
    client: Client, tasks: tuple[Any, ...], report: Callable[[float, float], object]
) -> tuple[Any, ...]:
    """Compute, failing at the first error and when the cluster stays without workers."""
    limit = dask.config.get(WAIT_SETTING, float("inf"))
    futures = client.compute(list(tasks))
    pending, last_worker = set(futures), time.monotonic()
    try:
        with _cluster_failures(client):
            while pending:
                try:
                    done, pending = wait(pending, POLL_SECONDS, return_when="FIRST_COMPLETED")
                except TimeoutError:
                    done = set()
                if failed := [future for future in done if future.status == "error"]:
                    failed[0].result()
                if done or client.nthreads():
                    last_worker = time.monotonic()
                elif time.monotonic() - last_worker > limit:
                    raise UnavailableError(f"The cluster had no worker for {limit:g} s.")
                # A finished task's result is lost with its worker, and is then computed again.
                pending = pending or {future for future in futures if not future.done()}
                report(len(futures) - len(pending), len(futures))
            return tuple(client.gather(futures))
    finally:
        # A traceback would keep the futures, and with them the rest of the work, alive.
        for future in futures:
            future.release()
