"""Storage that fills up, goes away, refuses the keys or loses an object."""

import os
import signal

import pytest

from tests.services.private_host import private_host
from tests.services.processes import PATIENCE, kill
from tests.services.project import Project
from tests.services.s3_server import S3Server
from tests.services.watched import paused

PAGE = 4096


@pytest.fixture
def small_disk(tmp_path):
    with private_host(tmp_path) as host:
        host.path("/run/disk").mkdir()
        host.finish(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", "/run/disk"])
        yield host.path("/run/disk")


def leave_free(disk, pages):
    (disk / "ballast").write_bytes(b"")
    (disk / "ballast").write_bytes(bytes((os.statvfs(disk).f_bavail - pages) * PAGE))


def test_a_full_disk_is_a_clear_error_and_leaves_the_stores_whole(specimens, small_disk):
    project = Project(specimens, small_disk / "study")
    project.incoming = project.places[1] = project.ingest[-1] = str(specimens.files[0])
    project.nightly()
    project.ingest[-1] = specimens.files[1]
    before, after = {"specimen_0": 0}, {"specimen_0": 0, "specimen_1": 1}
    needed = project.files.du(f"{project.cohort}/depth") // PAGE
    for pages in 0, needed // 2, needed + 8:
        leave_free(small_disk, pages)
        assert "No space left" in project.command(*project.ingest, status=75).stderr
        assert project.stored() == before
    leave_free(small_disk, 10 * needed)
    project.command(*project.ingest)
    for pages in 0, 1:
        leave_free(small_disk, pages)
        assert "No space left" in project.command(*project.update, status=75).stderr
        assert project.solved() == before
    (small_disk / "ballast").unlink()
    project.command(*project.update)
    assert project.stored() == project.solved() == after


def test_a_full_temporary_folder_is_a_clear_error(on_disk, small_disk):
    on_disk.deliver(a=0)
    leave_free(small_disk, 2)
    env = on_disk.env | {"TMPDIR": str(small_disk)}
    done = on_disk.command("run", "-r", on_disk.reference, on_disk.incoming, env=env, status=75)
    assert "No space left" in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(
    ("step", "moment"),
    [
        ("ingest", "read incoming/*"),
        ("ingest", "write */sample/c/0"),
        ("update", "write */lower/c*"),
    ],
    ids=["reading", "committing", "publishing"],
)
def test_an_outage_is_a_clear_error_and_leaves_the_stores_whole(specimens, tmp_path, step, moment):
    with S3Server(tmp_path) as s3:
        s3.start()
        project = Project(specimens, s3.new_bucket(), s3)
        project.deliver(a=0)
        project.nightly()
        project.deliver(b=1)
        if step == "update":
            project.command(*project.ingest)
        output = tmp_path / "job.log"
        env = project.env | {"HYLORD_DIST_LEASE_SECONDS": "15", "AWS_MAX_ATTEMPTS": "1"}
        with paused(project, getattr(project, step), moment, output, env) as job:
            kill(s3.process)
            job.send_signal(signal.SIGCONT)
            assert job.wait(PATIENCE) == 75, output.read_text()
        assert project.root in output.read_text().splitlines()[-1]
        assert "Traceback" not in output.read_text()

        s3.start()
        assert project.stored() == (project.delivered if step == "update" else {"a": 0})
        assert project.solved() == {"a": 0}
        project.nightly()
        project.assert_complete()


def test_wrong_keys_are_a_clear_error_that_does_not_show_them(on_s3):
    on_s3.deliver(a=0)
    env = on_s3.env | {"AWS_SECRET_ACCESS_KEY": "a-mistyped-secret"}
    for arguments in on_s3.ingest, on_s3.update:
        message = on_s3.command(*arguments, env=env, status=2).stderr
        assert on_s3.root in message
        assert "a-mistyped-secret" not in message


def test_no_keys_and_no_bucket_are_mistakes_not_outages(on_s3):
    on_s3.deliver(a=0)
    env = {name: text for name, text in on_s3.env.items() if "ACCESS_KEY" not in name}
    assert "credentials" in on_s3.command(*on_s3.ingest, env=env, status=2).stderr
    done = on_s3.command("ingest", "-o", "s3://mistyped/cohort.zarr", on_s3.incoming, status=2)
    assert "bucket" in done.stderr


def test_a_lost_or_damaged_chunk_is_named_by_a_cluster(on_s3):
    on_s3.deliver(a=0, b=1)
    on_s3.command(*on_s3.ingest)
    lost, damaged = f"{on_s3.cohort}/depth/c/0/1", f"{on_s3.cohort}/modified/c/1/0"
    on_s3.files.rm_file(lost)
    assert lost in on_s3.command(*on_s3.update, "--workers", 2, status=4).stderr
    data = bytearray(on_s3.files.cat(damaged))
    data[len(data) // 2] ^= 1
    on_s3.files.pipe(damaged, bytes(data))
    message = on_s3.command("inspect", "--verify", on_s3.cohort, status=4).stderr
    assert lost in message
    assert damaged in message
    assert not on_s3.solved()


def test_a_bad_file_never_keeps_the_others_from_being_solved(on_s3):
    on_s3.deliver(a=0)
    on_s3.files.pipe(f"{on_s3.incoming}bad.bed", b"not what was ordered\n")
    on_s3.command(*on_s3.ingest, status=3)
    done = on_s3.nightly(status=None)
    assert done.returncode in (2, 3)
    assert "bad.bed" in done.stderr
    on_s3.assert_complete()
