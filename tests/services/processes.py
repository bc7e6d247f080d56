"""Starting, awaiting and ending the programs that these tests need."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
DEPLOY = REPOSITORY / "deploy"
# Only a broken test waits this long, so it allows for a very busy machine.
PATIENCE = 300


def require_services(*programs):
    # Watched commands import this module, and should start as fast as real ones.
    import pytest

    if not os.environ.get("HYLORD_DIST_SERVICES"):
        pytest.skip("needs servers or minutes: .ci/run runs it, with HYLORD_DIST_SERVICES=1")
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.fail(f"not installed: {', '.join(missing)}")


def environment(**settings):
    """This process's environment without its cluster, proxy or cloud account."""
    foreign = ("AWS_", "DASK_", "FSSPEC_", "KUBE", "MINIO_", "SLURM_", "HTTP_PROXY", "HTTPS_PROXY")
    kept = {name: text for name, text in os.environ.items() if not name.upper().startswith(foreign)}
    return kept | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), str(DEPLOY), kept["PATH"]]),
        "PYTHONPATH": str(REPOSITORY),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        **settings,
    }


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what, interval=0.1):
    deadline = time.monotonic() + PATIENCE
    while not (answer := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(interval)
    return answer


def finish(command, env=None, status=0, **options):
    """Run a command to its end, and insist on its exit status unless that is None."""
    done = subprocess.run(
        list(map(str, command)),
        env=env or environment(),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        **options,
    )
    assert status in (None, done.returncode), f"{command}: {done.returncode}\n{done.stderr}"
    return done


def kill(process):
    """`kill -9` for a process and everything that it started."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def running(command, log, env=None):
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            env=env or environment(),
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        kill(process)
