"""deploy/slurm.py on a real Slurm."""

import pytest

from tests.services.processes import PATIENCE, wait_until
from tests.services.slurm_node import slurm_node

ON_SLURM = ["slurm.py", "--jobs", "2", "--cores", "1", "--memory", "2GB", "--interface", "lo", "--"]


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with slurm_node(tmp_path_factory.mktemp("slurm")) as node:
        yield node


def queue(host, env):
    return host.finish(["squeue", "--noheader"], env).stdout.splitlines()


def test_the_nightly_job_as_a_batch_job_gives_the_in_process_answer(slurm, on_disk):
    host, env = slurm
    on_disk.deliver(a=0, b=1, c=2, d=3)
    script = " ".join([*ON_SLURM, "hylord-nightly", *on_disk.places])
    done = host.finish(["sbatch", "--wait", "--output=job.log", "--wrap", script], env, status=None)
    assert done.returncode == 0, (host.folder / "job.log").read_text()
    on_disk.assert_complete()
    wait_until(lambda: not queue(host, env), "the workers' jobs to end")
    logs = "".join(path.read_text() for path in host.folder.glob("dask-logs/*.err"))
    assert "Registered to:" in logs
    assert "tls://" in logs
    assert "tcp://" not in logs
    assert not list(host.folder.rglob("tls.key"))


def test_the_commands_status_is_passed_on(slurm):
    host, env = slurm
    host.finish([*ON_SLURM, "hylord-dist", "inspect", "absent.zarr"], env, status=2)


def test_cancelling_the_job_cancels_its_workers(slurm):
    host, env = slurm
    wait_until(lambda: not queue(host, env), "an empty queue")
    script = " ".join(["exec", *ON_SLURM, "sleep", str(PATIENCE)])
    job = host.finish(["sbatch", "--parsable", "--wrap", script], env).stdout.strip()
    wait_until(lambda: len(queue(host, env)) == 3, "the workers' jobs")
    host.finish(["scancel", job], env)
    wait_until(lambda: not queue(host, env), "the workers' jobs to end")
    workers = host.finish(["squeue", "-h", "--states=all", "--name=dask-worker", "-o%i %T"], env)
    assert "FAILED" not in workers.stdout
