"""`kill -9` of the whole nightly job, again and again."""

import itertools
import random
import signal
import subprocess
import time
from contextlib import suppress

from hylord_dist.store.lock import LOCK
from tests.services.processes import PATIENCE, finish, kill, running
from tests.services.watched import requests, watched

KILLS = 50
NIGHTS_PER_PROJECT = 3
TRIES = 3


class Killer:
    """Kills at a random time or, since most of the time nothing is written, at a random write."""

    def __init__(self, folder):
        self.log = folder / "requests"
        self.random = random.Random(0)
        self.kills = 0
        self.last_whole_run = {"ingest": (60, 2.0), "run": (60, 2.0)}

    def interrupt(self, project, arguments):
        writes, seconds = self.last_whole_run[arguments[0]]
        timed = self.random.random() < 1 / 3
        fatal_write = 0 if timed else self.random.randint(1, writes)
        command = watched(project, self.log, *arguments, fatal_write=fatal_write)
        output = self.log.with_name("job.log")
        with running(command, output, project.env) as job:
            with suppress(subprocess.TimeoutExpired):
                job.wait(self.random.uniform(0.3, 1) * seconds if timed else PATIENCE)
            kill(job)
        assert job.returncode in (0, -signal.SIGKILL), output.read_text()
        self.kills += job.returncode != 0
        # Waiting out each lease would take an hour. test_writers.py lets one expire.
        for store in (project.cohort, project.result) if project.storage_options else ():
            for claim in project.files.find(f"{store}/{LOCK}"):
                project.files.rm_file(claim)
        return job.returncode != 0

    def complete(self, project, arguments):
        self.log.unlink(missing_ok=True)
        started = time.monotonic()
        finish(watched(project, self.log, *arguments), project.env)
        seconds = time.monotonic() - started
        most_writes = max(self.last_whole_run[arguments[0]][0], len(requests(self.log, "write")))
        self.last_whole_run[arguments[0]] = most_writes, seconds


def assert_nothing_lost(before, after, delivered):
    assert before.keys() <= after.keys()
    for name, specimen in after.items():
        assert specimen in (before.get(name), delivered[name])


def test_fifty_kills_lose_nothing(new_project, tmp_path):
    killer = Killer(tmp_path)
    for night in itertools.cycle(range(NIGHTS_PER_PROJECT)):
        if killer.kills >= KILLS:
            break
        if night == 0:
            project = new_project()
        project.deliver(changing=night, **{f"new_{night}": night + 1})
        steps = ([*project.ingest, "--replace"], project.stored), (project.update, project.solved)
        for arguments, look in steps:
            held = look()
            for _ in range(TRIES):
                killed = killer.interrupt(project, arguments)
                before, held = held, look()
                assert_nothing_lost(before, held, project.delivered)
                if not killed:
                    break
            if held and arguments[0] == "ingest":
                project.command("inspect", "--verify", project.cohort)
            killer.complete(project, arguments)
        project.assert_complete()
