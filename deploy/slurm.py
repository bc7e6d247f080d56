#!/usr/bin/env python3
"""Run a command on Dask workers that Slurm starts, and exit with the command's status.

    slurm.py --jobs 10 --cores 8 -- hylord-dist run -r reference.zarr cohort.zarr -o result.zarr

The scheduler lives in this process. It admits only holders of a certificate made for this run.
"""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import dask
from dask_jobqueue import SLURMCluster
from distributed.security import Security

LOOPBACK_ANY_PORT = "127.0.0.1:0"


def tls_environment(folder: Path) -> dict[str, str]:
    """Dask's settings for mutual TLS with the files that make-certificates wrote."""
    prefix = "DASK_DISTRIBUTED__COMM__"
    settings = {
        f"{prefix}REQUIRE_ENCRYPTION": "True",
        f"{prefix}TLS__CA_FILE": str(folder / "ca.crt"),
    }
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings[f"{prefix}TLS__{role}__CERT"] = str(folder / "tls.crt")
        settings[f"{prefix}TLS__{role}__KEY"] = str(folder / "tls.key")
    return settings


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--jobs", default=4, help="Slurm jobs to submit.")
@click.option("--cores", default=8, help="Cores of each job. Each core is one worker.")
@click.option("--memory", default="32GB", help="Memory of each job.")
@click.option("--walltime", default="04:00:00", help="Time limit of each job.")
@click.option("--partition")
@click.option("--account")
@click.option("--interface", help="The network that the nodes share, such as ib0.")
@click.option(
    "--folder",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default="dask-logs",
    help="For the workers' logs and the certificate. Every node must see it.",
)
@click.argument("command", nargs=-1, required=True)
def main(
    jobs: int,
    cores: int,
    memory: str,
    walltime: str,
    partition: str | None,
    account: str | None,
    interface: str | None,
    folder: Path,
    command: tuple[str, ...],
) -> None:
    # Slurm ends a job with SIGTERM. Leaving by an exception cancels the workers' jobs too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as private:
        certificates = Path(private, "tls")
        make_certificates = Path(__file__).resolve().with_name("make-certificates")
        subprocess.run([make_certificates, certificates], check=True)
        os.environ.update(tls_environment(certificates))
        dask.config.refresh()
        with SLURMCluster(
            n_workers=jobs * cores,
            cores=cores,
            processes=cores,
            memory=memory,
            walltime=walltime,
            queue=partition,
            account=account,
            interface=interface,
            security=Security(),
            log_directory=str(folder),
            # The status pages have no password.
            scheduler_options={"dashboard_address": LOOPBACK_ANY_PORT},
            worker_extra_args=["--dashboard-address", LOOPBACK_ANY_PORT],
        ) as cluster:
            os.environ["DASK_SCHEDULER_ADDRESS"] = cluster.scheduler_address
            status = subprocess.run(command, check=False).returncode
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
