"""Jobs that meet at one store."""

import signal
from contextlib import ExitStack

import pytest

from tests.services.processes import PATIENCE, finish, running
from tests.services.watched import paused, watched

SHORT_LEASE = {"HYLORD_DIST_LEASE_SECONDS": "10"}
STAGING = "write *.staging/*/depth/*"


def test_jobs_that_start_together_all_succeed(project, tmp_path):
    project.deliver(a=0, b=1, c=2, d=3)
    script = (
        'hylord-dist ingest --sites "$1" -o "$3" "$2$5.bed" && hylord-nightly "$1" "$2" "$3" "$4"'
    )
    with ExitStack() as stack:
        jobs = {
            name: stack.enter_context(
                running(
                    ["sh", "-c", script, "-", *project.places, name], tmp_path / name, project.env
                )
            )
            for name in project.delivered
        }
        for name, job in jobs.items():
            assert job.wait(PATIENCE) == 0, (tmp_path / name).read_text()
    project.assert_complete()
    assert project.opened(project.cohort).sizes["sample"] == 4


def test_a_second_writer_is_refused_after_its_wait(project, tmp_path):
    project.deliver(a=0, b=1, c=2, d=3)
    long_lease = project.env | {"HYLORD_DIST_LEASE_SECONDS": str(2 * PATIENCE)}
    with paused(project, project.ingest, STAGING, tmp_path / "job.log", long_lease) as first:
        assert "Another job" in project.command(*project.ingest, "--wait", 1, status=75).stderr
        first.send_signal(signal.SIGCONT)
        assert first.wait(PATIENCE) == 0
    assert project.stored() == project.delivered


def test_a_dead_writer_does_not_block_the_next(project, tmp_path):
    project.deliver(a=0, b=1)
    dying = watched(project, tmp_path / "requests", *project.ingest, fatal_write=5)
    finish(dying, project.env | SHORT_LEASE, status=-signal.SIGKILL)
    assert project.files.find(f"{project.cohort}/.lock")
    project.nightly()
    project.assert_complete()


@pytest.mark.parametrize(
    "moment",
    [STAGING, "write cohort.zarr/depth/c/1/0", "write */sample/c/0", "write cohort.zarr/zarr.json"],
    ids=["staging", "values", "names", "root"],
)
def test_a_writer_that_wakes_after_its_lease_has_passed_on_changes_nothing(on_s3, tmp_path, moment):
    on_s3.deliver(first=0)
    on_s3.command(*on_s3.ingest)
    on_s3.deliver(late=1)
    output = tmp_path / "job.log"
    with paused(on_s3, on_s3.ingest, moment, output, on_s3.env | SHORT_LEASE) as sleeper:
        # This sample takes the row that the sleeper was about to fill.
        on_s3.deliver(early=2)
        on_s3.command(*on_s3.ingest)
        sleeper.send_signal(signal.SIGCONT)
        assert sleeper.wait(PATIENCE) == 75, output.read_text()
    assert on_s3.stored() == on_s3.delivered


def test_a_cancelled_job_frees_the_store_at_once(on_s3, tmp_path):
    on_s3.deliver(a=0, b=1, c=2, d=3)
    with paused(on_s3, on_s3.ingest, STAGING, tmp_path / "job.log", on_s3.env) as job:
        job.terminate()
        job.send_signal(signal.SIGCONT)
        assert job.wait(PATIENCE) == 128 + signal.SIGTERM
    on_s3.command(*on_s3.ingest, "--wait", 0)
    assert on_s3.stored() == on_s3.delivered
