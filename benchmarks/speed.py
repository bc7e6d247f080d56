"""Whole processes beside HyLoRD and beside plain Dask, and then the sizes that might hide a cliff.

    python -m benchmarks.speed --hylord PATH/TO/hylord

It needs polars, about 30 GB of disk, and a quarter of an hour on two cores.
"""

import io
import os
import random
import shutil
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from isal import igzip

from benchmarks.timing import (
    OURS,
    Cost,
    folder_options,
    heading,
    measure,
    reading_seconds,
    row,
    simulated,
    work_folder,
)

CPGS = 2_500_000
# Twelve copies on new contigs are 30 million CpGs, a little more than a human genome has.
GENOME_COPIES = 12
REPEATS = 3


def mebibytes(cost: Cost) -> str:
    return f"{cost.peak_bytes / 2**20:,.0f} MiB"


def ours(*arguments: object, repeats: int = 1) -> Cost:
    return measure(*OURS, *arguments, repeats=repeats)


def fresh(store: Path) -> Path:
    shutil.rmtree(store, ignore_errors=True)
    return store


def linked(files: list[Path], folder: Path, count: int) -> Path:
    """A cohort that uses the same files under many names."""
    if not folder.exists():
        folder.mkdir()
        for number, file in enumerate(islice(cycle(files), count)):
            (folder / f"sample_{number:04}.bed").symlink_to(file)
    return folder


def against_peers(hylord: Path, shared: Path, data: Path) -> None:
    reference, samples = data / "reference.bed", sorted((data / "bulk").glob("*.bed"))
    peer = measure(hylord, "-t", os.cpu_count(), "-r", reference, samples[0], repeats=REPEATS)
    heading("Job", "Method", "Time", "Memory", "Peer", "Its time", "Its memory", "Ratio")

    def compare(job: str, name: str, rival: Cost, *arguments: object) -> pd.DataFrame:
        for method in ("corrected", "hylord"):
            cost = ours("run", "--method", method, *arguments, repeats=REPEATS)
            theirs = name, f"{rival.seconds:.1f} s", mebibytes(rival)
            ratio = f"{rival.seconds / cost.seconds:.1f}×"
            row(job, method, f"{cost.seconds:.2f} s", mebibytes(cost), *theirs, ratio)
        return pd.read_csv(io.StringIO(cost.output), sep="\t", index_col=0)

    found = compare("1 sample from text", "HyLoRD", peer, "-r", reference, samples[0])
    printed = [float(line.split("\t")[1]) for line in peer.output.splitlines() if "\t" in line]
    np.testing.assert_allclose(100 * found.iloc[0], printed, atol=0.011)
    every = peer._replace(seconds=peer.seconds * len(samples))
    compare(
        "16 samples from text", "HyLoRD, 16 times its one run", every, "-r", reference, *samples
    )

    textbook = [sys.executable, shared / "textbook.py"]
    if not (data / "textbook_128.zarr").exists():
        measure(*textbook, "ingest", reference, *samples, fresh(data / "textbook.zarr"))
        stored = xr.open_zarr(data / "textbook.zarr", consolidated=False)
        stored = xr.concat([stored] * 8, "sample", data_vars="minimal")
        stored.to_zarr(data / "textbook_128.zarr", consolidated=False)
    rival = measure(*textbook, "run", data / "textbook_128.zarr", repeats=REPEATS)
    ours("reference", "-o", data / "reference.zarr", reference)
    cohort = data / "cohort_128.zarr"
    ours("ingest", "--sites", reference, "-o", cohort, linked(samples, data / "128", 128))
    found = compare(
        "128 samples from stores", "textbook.py", rival, "-r", data / "reference.zarr", cohort
    )
    expected = pd.read_csv(io.StringIO(rival.output), sep="\t", header=None, index_col=0)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def timed(job: str, inputs: list[Path], *arguments: object) -> None:
    floor = reading_seconds(inputs)
    cost = ours(*arguments)
    row(job, f"{cost.seconds:.1f} s", mebibytes(cost), f"{floor:.2f} s")


def run(job: str, reference: Path, bulk: Path, *options: object) -> None:
    timed(job, [reference, bulk], "run", "-r", reference, bulk, *options)


def enlarged(source: Path, target: Path, copies: int, shuffle: bool = False) -> Path:
    if target.exists():
        return target
    text = b"\n" + source.read_bytes()[:-1]
    with target.open("wb") as file:
        if shuffle:
            # Each line takes a turn on every copy, so any stretch of the file spans the genome.
            lines = text.split(b"\nchr")[1:]
            random.Random(0).shuffle(lines)
            for turn in range(copies):
                names = islice(cycle([b"c%d_" % n for n in range(copies)]), turn, None)
                file.writelines(map(b"%s%s\n".__mod__, zip(names, lines, strict=False)))
        else:
            for copy in range(copies):
                file.write(text.replace(b"\nchr", b"\nc%d_" % copy)[1:] + b"\n")
    return target


def whole_genome(data: Path) -> None:
    sample = data / "bulk/sample_1.bed"
    for copies in (GENOME_COPIES // 2, GENOME_COPIES):
        size = f"{copies * CPGS // 10**6}M CpGs"
        table = enlarged(data / "reference.bed", data / f"reference_x{copies}.bed", copies)
        bulk = enlarged(sample, data / f"sample_x{copies}.bed", copies)
        run(f"{size}, 1 sample from text", table, bulk)
    reference, cohort = fresh(data / "genome_reference.zarr"), fresh(data / "genome_cohort.zarr")
    timed(f"{size}, `reference` from a table", [table], "reference", "-o", reference, table)
    shuffled = enlarged(sample, data / "shuffled.bed", copies, shuffle=True)
    run(f"{size}, 1 shuffled sample, stored reference", reference, shuffled)
    files = linked([bulk], data / "genomes", 12)
    timed(f"{size}, `ingest` of 12", [files], "ingest", "--sites", reference, "-o", cohort, files)
    run(f"{size}, 12 samples from stores", reference, cohort)
    built = fresh(data / "built.zarr")
    timed(f"{size}, `reference` from 12 sorted types", [files], "reference", "-o", built, files)
    markers = "markers", reference, "--top", 10_000, "-o", data / "genome_cpgs.bed", "--force"
    timed(f"{size}, `markers`", [reference], *markers)


def other_sizes(shared: Path, data: Path) -> None:
    work, sample, reference = data.parent, data / "bulk/sample_1.bed", data / "reference.zarr"
    ours("reference", "-o", reference, data / "reference.bed")
    with sample.open("rb") as plain, igzip.open(data / "sample.bed.gz", "wb") as packed:
        shutil.copyfileobj(plain, packed)
    run("1 sample, plain, stored reference", reference, sample)
    run("1 sample, gzip, stored reference", reference, data / "sample.bed.gz")

    cohort = data / "cohort_128.zarr"
    ours("ingest", "-o", cohort, linked(sorted((data / "bulk").glob("*.bed")), data / "128", 128))
    ours("markers", reference, "--top", 10_000, "-o", data / "cpgs.bed", "--force")
    run("128 samples from stores, a 10,000-CpG list", reference, cohort, "-c", data / "cpgs.bed")

    for types in (12, 39):
        options = "--cpgs", 500_000, "--cell-types", types, "--samples", 4
        folder = simulated(shared, work / f"types_{types}", *options)
        files = linked(sorted((folder / "bulk").iterdir()), folder / "128", 128)
        ours("reference", "-o", folder / "reference.zarr", folder / "reference.bed")
        ours("ingest", "--sites", folder / "reference.zarr", "-o", folder / "cohort.zarr", files)
        run(
            f"{types} types, 128 samples of 1M rows",
            folder / "reference.zarr",
            folder / "cohort.zarr",
        )

    folder = simulated(shared, work / "many", "--cpgs", 50_000, "--samples", 50)
    files = linked(sorted((folder / "bulk").iterdir()), folder / "5000", 5000)
    table, cohort = folder / "reference.bed", fresh(folder / "cohort.zarr")
    timed(
        "5,000 samples of 100,000 rows, `ingest`",
        [files],
        "ingest",
        "--sites",
        table,
        "-o",
        cohort,
        files,
    )
    run("5,000 samples of 100,000 rows, from a store", table, cohort)

    tiny = shared / "data/hylord/reference.bed", shared / "data/hylord/sample_1.bed"
    run("6,000 rows", *tiny)
    with tempfile.TemporaryDirectory() as empty:
        cost = measure(*OURS, "run", "-r", *tiny, env={"NUMBA_CACHE_DIR": empty})
    row("6,000 rows, the first run after installing", f"{cost.seconds:.1f} s", mebibytes(cost), "")
    cost = ours("--help", repeats=REPEATS)
    row("`--help`", f"{cost.seconds:.2f} s", mebibytes(cost), "")


def main() -> None:
    parser = folder_options(__doc__)
    parser.add_argument("--hylord", type=Path, required=True, help="a HyLoRD binary")
    parts = ["peers", "sizes", "genome"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    with work_folder(options.work) as work:
        data = simulated(options.shared, work / "big", "--cpgs", CPGS, "--samples", 16)
        if "peers" in options.parts:
            against_peers(options.hylord, options.shared, data)
        heading("Job", "Time", "Memory", "Reading the bytes")
        if "sizes" in options.parts:
            other_sizes(options.shared, data)
        if "genome" in options.parts:
            whole_genome(data)


if __name__ == "__main__":
    main()
