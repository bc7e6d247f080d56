"""Every command and its Python function, at three sizes, beside the cost of reading the input.

python -m benchmarks.commands
"""

import logging
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hylord_dist
from benchmarks.timing import (
    OURS,
    folder_options,
    heading,
    measure,
    reading_seconds,
    row,
    seconds,
    simulated,
    work_folder,
)

# CpGs of the methylation inputs, and genes and samples of the expression matrix.
SIZES = {
    "small": (5_000, 1_000, 12),
    "usual": (200_000, 20_000, 60),
    "10×": (2_000_000, 20_000, 600),
}
Case = tuple[list[Path], list[object], Callable[[], Any]]


def expression_matrix(path: Path, genes: int, samples: int) -> Path:
    rng = np.random.default_rng(7)
    mixed = rng.lognormal(5, 1.5, (genes, 4)) @ rng.dirichlet(np.ones(4), samples).T
    matrix = pd.DataFrame(mixed * rng.lognormal(0, 0.05, mixed.shape))
    matrix.add_prefix("sample_").add_prefix("gene_", axis=0).round(2).to_csv(path, sep="\t")
    return path


def cases(data: Path, matrix: Path, out: Path) -> dict[str, Case]:
    """In an order in which each finds the stores that it needs in `data`."""
    reference, cohort, result = (
        data / f"{name}.zarr" for name in ("reference", "cohort", "result")
    )
    bulk, pure, page, cpgs = data / "bulk", data / "sorted", out / "report.html", out / "cpgs.bed"
    hylord_dist.build_reference(pure, reference)
    hylord_dist.ingest(bulk, cohort, sites=reference)
    hylord_dist.save(hylord_dist.deconvolve(cohort, reference), result, force=True)
    store = out / "store.zarr"
    return {
        "reference": (
            [pure],
            ["reference", "-o", store, pure],
            partial(hylord_dist.build_reference, pure, store),
        ),
        "ingest": (
            [bulk],
            ["ingest", "--sites", reference, "-o", store, bulk],
            partial(hylord_dist.ingest, bulk, store, sites=reference),
        ),
        "run, text": (
            [bulk, reference],
            ["run", "-r", reference, bulk],
            partial(hylord_dist.deconvolve, bulk, reference),
        ),
        "run, stores": (
            [cohort, reference],
            ["run", "-r", reference, cohort],
            partial(hylord_dist.deconvolve, cohort, reference),
        ),
        "run, 1 unknown type": (
            [cohort, reference],
            ["run", "-r", reference, cohort, "--additional-cell-types", 1],
            partial(hylord_dist.deconvolve, cohort, reference, additional_cell_types=1),
        ),
        "markers": (
            [reference],
            ["markers", reference, "--top", 1000, "-o", cpgs],
            partial(hylord_dist.markers, reference, 1000, output=cpgs),
        ),
        "inspect --verify": (
            [cohort],
            ["inspect", "--verify", cohort],
            partial(hylord_dist.inspect, cohort, verify=True),
        ),
        "complete": (
            [matrix],
            ["complete", matrix, "--cell-types", 4],
            partial(hylord_dist.complete, matrix, cell_types=4),
        ),
        "report": (
            [result],
            ["report", result, "-o", page],
            partial(hylord_dist.write_report, result, page),
        ),
        "demo": ([], ["demo", "-o", out / "demo"], partial(hylord_dist.demo, out / "demo")),
    }


def main() -> None:
    options = folder_options(__doc__).parse_args()
    logging.getLogger("hylord_dist").setLevel(logging.ERROR)
    cells: dict[str, list[str]] = {}
    with work_folder(options.work) as work:
        out = work / "out"
        for cpgs, genes, samples in SIZES.values():
            shape = "--cpgs", cpgs, "--cell-types", 7, "--hidden", 1, "--samples", 10, "--depth", 15
            data = simulated(
                options.shared, work / f"commands_{cpgs}", *shape, "--sorted", "--seed", 11
            )
            matrix = expression_matrix(data / "expression.tsv", genes, samples)
            for name, (inputs, arguments, function) in cases(data, matrix, out).items():
                times = []
                # The function is timed on its second call, as in a notebook that is in use.
                for call in (partial(measure, *OURS, *arguments), function, function):
                    shutil.rmtree(out, ignore_errors=True)
                    times.append(seconds(call))
                floor = reading_seconds(inputs)
                cells.setdefault(name, []).append(f"{times[0]:.1f} / {times[2]:.2f} / {floor:.3f}")
    heading("Seconds: command / function / reading", *SIZES)
    for name, timings in cells.items():
        row(f"`{name}`", *timings)


if __name__ == "__main__":
    main()
