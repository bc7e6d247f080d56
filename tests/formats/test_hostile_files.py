import gzip
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hylord_dist.formats.head import MAX_COLUMNS, MAX_LINE
from tests.formats.writers import Call, modkit

ROOT = Path(__file__).parents[2]
ROW = (modkit(Call("chr1", 5, "+", 1, 2)) + "\n").encode()

# The cap leaves 256 MiB above what the interpreter has mapped once the kernels are loaded.
UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from hylord_dist.errors import InputError
from hylord_dist.formats.recognise import open_source

open_source(sys.argv[1]).read(lambda piece: None)
mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + (256 << 20),) * 2)
for path in sys.argv[2:]:
    try:
        print("read", open_source(path).read(lambda piece: None))
    except InputError as error:
        print(error)
"""


def python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_damaged_files_with_every_index_checked(tmp_path):
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    outcomes = python("-W", "error::RuntimeWarning", "-m", "tests.formats.fuzz", 2000, **checked)
    assert "read" in outcomes
    assert "refused" in outcomes


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_files_past_the_limits_are_refused_under_a_memory_cap(write):
    def bomb(head, unit):
        """Ten gigabytes once expanded."""
        return gzip.compress(head) + gzip.compress(unit * (10**7 // len(unit))) * 1000

    wide = MAX_COLUMNS + 1
    files = [
        (bomb(b"", b"x"), "line 1: the line is longer"),
        (bomb(ROW * 200, b"7"), "line 201: the line is longer"),
        (bomb(b"", b"\n"), "past the limit"),
        (bomb(b"", b"# a comment\n"), "past the limit"),
        (bomb(ROW, b",,,\n"), "past the limit"),
        (bomb(ROW * 200, b"\n"), "expands"),
        (bomb(b"", ROW), "expands"),
        (bomb(b"id\ta\n", b"cg1\t0.5\n"), "named rows"),
        (b"x" * (MAX_LINE + 1) + b"\n", "the line is longer"),
        (b"id" + b"\ts" * wide + b"\n" + (b"cg" + b"\t0" * wide + b"\n") * 20, "limit is 50,000"),
        ((b"cg" + b"\t10" * 600_000 + b"\n") * 20, "limit is 50,000"),
    ]
    paths = [write(content, f"file{index}") for index, (content, _) in enumerate(files)]
    messages = python("-c", UNDER_A_CAP, write(ROW), *paths).splitlines()
    for message, (_, expected) in zip(messages, files, strict=True):
        assert expected in message
