"""Jobs on `dask scheduler` and `dask worker` processes."""

import os
import signal
from collections import Counter

import pytest
from distributed import WorkerPlugin

from tests.services.dask_cluster import DaskCluster
from tests.services.processes import PATIENCE, finish, free_port, kill, running, wait_until
from tests.services.s3_server import ACCESS_KEY, SECRET_KEY
from tests.services.watched import requests, watch, watched


def cluster_for(project, folder, **options):
    return DaskCluster(folder, **options, **project.settings)


@pytest.mark.parametrize("tls", [False, True], ids=["tcp", "tls"])
def test_from_text_on_s3_to_a_result_on_s3(on_s3, tmp_path, tls):
    with cluster_for(on_s3, tmp_path, tls=tls) as cluster:
        cluster.start(workers=2)
        on_s3.deliver(a=0, b=1, c=2)
        with cluster.recording() as first_tasks:
            first = on_s3.nightly(cluster.env)
        on_s3.deliver(d=3)
        with cluster.recording() as second_tasks:
            second = on_s3.nightly(cluster.env)
        on_s3.assert_complete()

        assert len({worker for _, worker in first_tasks}) == 2
        assert {"stage_job", "reduce_tile", "_solve_corrected"} <= {t for t, _ in first_tasks}
        assert [task for task, _ in second_tasks].count("stage_job") == 1
        assert "3 samples are up to date, and 1 are" in second.stderr

        written = b"".join(on_s3.files.cat(on_s3.files.glob(f"{on_s3.root}/**/zarr.json")).values())
        told = [first.stderr, second.stderr, cluster.logs(), written.decode()]
        told += [str(on_s3.opened(store)[name].data) for store, name in texts_of(on_s3)]
        assert not [text for text in told if SECRET_KEY in text or ACCESS_KEY in text]


def texts_of(project):
    for store in project.cohort, project.result:
        variables = project.opened(store).variables
        yield from ((store, name) for name in variables if variables[name].dtype.kind in "OTU")


def test_text_on_s3_is_solved_through_scratch_on_s3(on_s3, tmp_path):
    on_s3.deliver(a=0, b=1)
    scratch = f"{on_s3.root}/scratch"
    with cluster_for(on_s3, tmp_path) as cluster:
        run = "run", "-r", on_s3.reference, on_s3.incoming, "-o", on_s3.result
        on_s3.command(*run, "--scratch", scratch, env=cluster.start(workers=2).env)
    assert on_s3.solved() == on_s3.delivered
    assert not on_s3.files.find(scratch)


class DieAfterTask(WorkerPlugin):
    """The first worker to end such a task dies before it can tell the scheduler."""

    def __init__(self, task, marker):
        self.task, self.marker = task, marker

    def transition(self, key, start, finish, **details):
        if start == "executing" and str(key).startswith(self.task) and not self.marker.exists():
            self.marker.touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)


def test_workers_that_die_in_each_stage_change_no_answer(project, tmp_path):
    project.deliver(**{f"sample_{number}": number % 4 for number in range(10)})
    stages = ["stage_job", "reduce_tile", "_solve_corrected"]
    with cluster_for(project, tmp_path) as cluster:
        cluster.start(workers=5)
        # This one dies with a sample half written.
        first = min(cluster.client.nthreads())
        cluster.client.run(watch, project.root, tmp_path / "requests", 3, workers=[first])
        for stage in stages:
            cluster.client.register_plugin(DieAfterTask(stage, tmp_path / stage))
        project.nightly(cluster.env)
        ends = Counter(worker.poll() for worker in cluster.workers.values())
    assert all((tmp_path / stage).exists() for stage in stages)
    assert ends == {-signal.SIGKILL: 4, None: 1}
    project.assert_complete()


def test_a_job_is_repeated_while_workers_still_write_for_a_killed_one(on_disk, tmp_path):
    on_disk.deliver(**{f"sample_{number}": number % 4 for number in range(8)})
    log = tmp_path / "requests"
    with cluster_for(on_disk, tmp_path) as cluster:
        cluster.start(workers=2).client.run(watch, on_disk.root, log)
        with running(["hylord-nightly", *on_disk.places], tmp_path / "job.log", cluster.env):
            wait_until(lambda: requests(log, "write"), "the workers to write", 0.005)
        on_disk.nightly(cluster.env)
    assert on_disk.stored() == on_disk.solved() == on_disk.delivered


@pytest.mark.parametrize(("method", "passes"), [("hylord", 1), ("corrected", 2)])
def test_each_chunk_of_the_cohort_is_read_once_in_each_pass(on_disk, tmp_path, method, passes):
    """The second pass is the corrected method's pilot, which reads at most four chunks' sites."""
    on_disk.deliver(a=0, b=1, c=2)
    on_disk.command(*on_disk.ingest)
    log = tmp_path / "requests"
    with cluster_for(on_disk, tmp_path) as cluster:
        cluster.start(workers=2).client.run(watch, on_disk.root, log)
        finish(watched(on_disk, log, *on_disk.update, "--method", method), cluster.env)
    reads = Counter(requests(log, "read"))
    chunks = on_disk.files.glob(f"{on_disk.cohort}/*/c/*/*")
    assert len(chunks) == 3 * 2 * 2
    assert min(reads[chunk] for chunk in chunks) == 1
    assert max(reads[chunk] for chunk in chunks) == passes


def test_a_job_gives_up_without_a_scheduler(on_disk):
    on_disk.deliver(a=0)
    absent = f"tcp://127.0.0.1:{free_port()}"
    done = on_disk.command(*on_disk.ingest, "--scheduler", absent, "--wait", 2, status=75)
    assert absent in done.stderr


def test_a_job_gives_up_when_no_worker_comes(on_disk, tmp_path):
    on_disk.deliver(a=0)
    with cluster_for(on_disk, tmp_path) as cluster:
        env = cluster.start(workers=0).env
        done = on_disk.command(*on_disk.ingest, "--wait", 2, env=env, status=75)
    assert "worker" in done.stderr
    assert not on_disk.files.exists(on_disk.cohort)


@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_a_job_gives_up_when_its_cluster_is_lost(on_disk, tmp_path, lost):
    on_disk.deliver(a=0)
    on_disk.nightly()
    on_disk.deliver(**{f"sample_{number}": number % 4 for number in range(8)})
    log, output = tmp_path / "requests", tmp_path / "job.log"
    with cluster_for(on_disk, tmp_path) as cluster:
        cluster.start(workers=1).client.run(watch, on_disk.root, log)
        cluster.client.close()
        with running(["hylord-dist", *on_disk.ingest, "--wait", 5], output, cluster.env) as job:
            wait_until(lambda: requests(log, "write"), "the worker to write", 0.005)
            kill(cluster.scheduler if lost == "scheduler" else cluster.workers["worker-0"])
            assert job.wait(PATIENCE) == 75, output.read_text()
    assert "Traceback" not in output.read_text()
    assert on_disk.stored() == {"a": 0}
    on_disk.nightly()
    on_disk.assert_complete()


def test_a_client_without_the_certificate_is_turned_away(on_disk, tmp_path):
    on_disk.deliver(a=0)
    (tmp_path / "other").mkdir()
    with DaskCluster(tmp_path, tls=True) as cluster, DaskCluster(tmp_path / "other", True) as other:
        address = "--scheduler", cluster.start(workers=1).address, "--wait", 60
        for env in other.env, on_disk.env:
            assert "TLS" in on_disk.command(*on_disk.ingest, *address, env=env, status=2).stderr
    assert not on_disk.stored()


def test_a_worker_with_another_release_is_refused(on_disk, tmp_path):
    on_disk.deliver(a=0)
    with cluster_for(on_disk, tmp_path) as cluster:
        env = cluster.start(workers=0).env
        (installed := tmp_path / "hylord_dist-0.0.dist-info").mkdir()
        (installed / "METADATA").write_text("Name: hylord-dist\nVersion: 0.0\n")
        cluster.env = env | {"PYTHONPATH": str(tmp_path)}
        cluster.add_worker()
        assert "version 0.0" in on_disk.command(*on_disk.ingest, env=env, status=2).stderr
