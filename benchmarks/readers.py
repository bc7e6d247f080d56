"""Each layout's reading time per byte, as a ratio to bedMethyl's in the same run.

From the root of the repository: python -m benchmarks.readers [--megabytes N]
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hylord_dist.formats.recognise import open_source
from tests.formats.writers import WRITERS, cpg_sites, sequence, tabs

# Files are made of repeats of this many rows: far more than a branch predictor can learn.
DISTINCT_ROWS = 200_000
HUMAN = tuple(f"chr{number}" for number in range(1, 23))


def examples() -> Iterator[tuple[str, str, str, str]]:
    """A title, a layout, a head and some rows."""
    rng = np.random.default_rng(0)
    sites = cpg_sites(DISTINCT_ROWS // 2, rng, HUMAN)
    calls = sequence(sites, rng.beta(0.6, 0.3, len(sites)), rng)
    for title, writer in WRITERS.items():
        text = writer.text(calls[writer.forms[0]])
        yield title, writer.layout, writer.head, text.removeprefix(writer.head)
    shuffled = [calls["stranded"][row] for row in rng.permutation(len(calls["stranded"]))]
    yield "modkit, shuffled", "modkit", "", WRITERS["modkit"].text(shuffled)

    percents = np.char.mod("%.2f", 100 * rng.beta(0.6, 0.3, (len(sites), 12))).tolist()
    rows = (tabs(c, at, at + 1, "m", *row) for (c, at), row in zip(sites, percents, strict=True))
    yield "HyLoRD reference, 12 types", "hylord", "", "\n".join(rows) + "\n"
    for digits in (4, 15):
        betas = np.char.mod(f"%.{digits}f", rng.random((1000, 500))).tolist()
        head = tabs("probe", *(f"sample_{column}" for column in range(500))) + "\n"
        text = "".join(tabs(f"cg{row:08}", *cells) + "\n" for row, cells in enumerate(betas))
        yield f"matrix, 500 samples, {digits} decimals", "matrix", head, text


def seconds_per_byte(path: Path, layout: str) -> float:
    """One pass on one thread, in CPU time."""
    began = time.process_time()
    open_source(str(path), layout=layout).read(lambda piece: None)
    return (time.process_time() - began) / path.stat().st_size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100, help="the size of each file")
    size = parser.parse_args().megabytes * 10**6
    print(f"{'layout':36}{'MB/s':>7}{'time per byte':>15}")
    with tempfile.TemporaryDirectory() as folder:
        baseline = Path(folder) / "modkit"
        for title, layout, head, rows in examples():
            path = baseline if title == "modkit" else Path(folder) / "other"
            path.write_text(head + rows * (size // len(rows) + 1))
            # In turns, so that a change in the machine's speed touches both alike.
            passes = [
                (seconds_per_byte(path, layout), seconds_per_byte(baseline, "modkit"))
                for _ in range(5)
            ]
            cost, usual = np.min(passes, axis=0)
            print(f"{title:36}{1e-6 / cost:7.0f}{cost / usual:14.2f}×", flush=True)


if __name__ == "__main__":
    main()
