"""The command line, with a note of each request to storage and, if asked, a sudden death.

Usage: python -m tests.services.watched ROOT LOG FATAL_WRITE PAUSE_AT ARGUMENT...
"""

import itertools
import os
import signal
import sys
import threading
from contextlib import contextmanager
from fnmatch import fnmatch

from hylord_dist.cli.main import main
from tests.services.processes import running

CHANGES = ("os.rename", "os.remove", "os.rmdir")
S3_READS = {"get_object": "read", "head_object": "look", "list_objects_v2": "look"}


def watch(root, log, fatal_write=0, pause_at=""):
    """Add `read`, `write` or `look` and a path to `log`.

    Die just before that write, counted from 1. Stop before the first note that fits the pattern.
    """
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    writes, fits = itertools.count(1), itertools.count(1)

    def note(kind, path):
        os.write(descriptor, f"{kind} {path}\n".encode())
        if kind == "write" and next(writes) == fatal_write:
            os.kill(os.getpid(), signal.SIGKILL)
        if fnmatch(f"{kind} {path}", pause_at) and next(fits) == 1:
            signal.pthread_kill(threading.get_ident(), signal.SIGSTOP)

    def on_disk(event, details):
        # rmtree names what it removes relative to a descriptor.
        if event in CHANGES and (str(details[0]).startswith(root) or details[-1] != -1):
            note("write", details[0])
        elif event == "open" and str(details[0]).startswith(root):
            note("write" if details[2] & os.O_WRONLY else "read", details[0])

    def on_s3(filesystem, method, *arguments, **options):
        note(S3_READS.get(method, "write"), options.get("Key", options.get("Prefix")))
        return call_s3(filesystem, method, *arguments, **options)

    if root.startswith("s3://"):
        from s3fs import S3FileSystem

        call_s3, S3FileSystem._call_s3 = S3FileSystem._call_s3, on_s3
    else:
        sys.addaudithook(on_disk)


def watched(project, log, *arguments, fatal_write=0, pause_at=""):
    return [sys.executable, "-m", __name__, project.root, log, fatal_write, pause_at, *arguments]


@contextmanager
def paused(project, arguments, pause_at, output, env):
    """A job that is suspended just before a request. SIGCONT lets it go on."""
    command = watched(project, os.devnull, *arguments, pause_at=pause_at)
    with running(command, output, env) as job:
        state = os.waitid(os.P_PID, job.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert state.si_code == os.CLD_STOPPED, output.read_text()
        yield job


def requests(log, kind):
    lines = log.read_text().splitlines() if log.exists() else []
    return [line.partition(" ")[2] for line in lines if line.startswith(kind)]


if __name__ == "__main__":
    watch(sys.argv.pop(1), sys.argv.pop(1), int(sys.argv.pop(1)), sys.argv.pop(1))
    main()
