"""Slurm and munge on one private host."""

import os
from contextlib import contextmanager

from tests.services.private_host import private_host
from tests.services.processes import environment, require_services, wait_until

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
StateSaveLocation=/run/slurm-state
SlurmdSpoolDir=/run/slurm-spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost CPUs=4 RealMemory=16000
PartitionName=main Nodes=localhost Default=YES
"""


@contextmanager
def slurm_node(folder):
    """Yields the host, and the environment in which Slurm's commands work there."""
    require_services("munged", "slurmctld", "slurmd", "sbatch")
    (folder / "slurm.conf").write_text(CONFIGURATION)
    env = environment(SLURM_CONF=str(folder / "slurm.conf"))
    with private_host(folder) as host:
        host.path("/run/munge").mkdir()
        host.path("/run/munge/key").touch(0o600)
        host.path("/run/munge/key").write_bytes(os.urandom(128))
        munge_files = [f"--{kind}-file=/run/munge/{kind}" for kind in ("key", "log", "pid", "seed")]
        host.finish(["munged", "--force", *munge_files])
        with (
            host.running(["slurmctld", "-D"], "slurmctld", env),
            host.running(["slurmd", "-D"], "slurmd", env),
        ):
            state = ["sinfo", "--noheader", "--format=%T"]
            wait_until(lambda: host.finish(state, env, status=None).stdout == "idle\n", "Slurm")
            yield host, env
