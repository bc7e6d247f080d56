"""Runs what a manifest tells containers to run, as plain processes on a private host."""

import shutil
from contextlib import ExitStack

from tests.services.private_host import private_host
from tests.services.processes import environment, finish


def run_as_processes(containers, folder, scheduler_name, secrets):
    """`containers` are (command, environment) pairs. Certificates appear in `secrets`."""
    finish(["make-certificates", folder / "tls"])
    [job] = [pair for pair in containers if pair[0][0] == "hylord-nightly"]
    with private_host(folder, [scheduler_name]) as host, ExitStack() as daemons:
        shutil.copytree(folder / "tls", host.path(secrets))
        for number, (command, settings) in enumerate(containers):
            if command[0] == "dask":
                on_loopback = [*command, "--host", "127.0.0.1"]
                name = f"{command[1]}-{number}"
                daemons.enter_context(host.running(on_loopback, name, environment(**settings)))
        host.finish(job[0], environment(**job[1]))
    [scheduler_log] = folder.glob("scheduler-*.log")
    assert "Receive client connection" in scheduler_log.read_text()
    assert "tcp://" not in scheduler_log.read_text()
