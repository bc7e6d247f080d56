"""Timing, and the tables in which the benchmarks print it."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

OURS = [sys.executable, "-m", "hylord_dist"]
# A process inherits its parent's peak memory, so a small one starts and measures each command.
LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - started, usage.ru_maxrss, file=sys.stderr)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str


def measure(*command: object, repeats: int = 1, env: dict[str, str] | None = None) -> Cost:
    """The fastest of some runs of a whole process, with its peak resident memory."""
    costs = []
    for _ in range(repeats):
        done = subprocess.run(
            [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)],
            capture_output=True,
            text=True,
            env=os.environ | (env or {}),
        )
        if done.returncode:
            raise SystemExit(f"{' '.join(map(str, command[:8]))} failed:\n{done.stderr}")
        elapsed, kibibytes = done.stderr.split()[-2:]
        costs.append(Cost(float(elapsed), int(kibibytes) * 1024, done.stdout))
    return min(costs)


def seconds(function: Callable[[], object], repeats: int = 1) -> float:
    """The fastest of some calls."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def reading_seconds(paths: Iterable[Path]) -> float:
    """What one thread needs to read the bytes of files and stores, and do nothing with them."""
    files = [file for path in paths for file in [path, *path.rglob("*")] if file.is_file()]
    buffer = bytearray(1 << 20)

    def read() -> None:
        for file in files:
            with file.open("rb", buffering=0) as stream:
                while stream.readinto(buffer):
                    pass

    return seconds(read, repeats=2)


def heading(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def folder_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="holds simulate.py")
    parser.add_argument("--work", type=Path, help="keep the inputs here, and reuse them")
    return parser


@contextmanager
def work_folder(kept: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = (kept or Path(temporary)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        yield folder


def simulated(shared: Path, folder: Path, *options: object) -> Path:
    if not (folder / "truth.tsv").exists():
        measure(sys.executable, shared / "simulate.py", folder, *options)
    return folder
