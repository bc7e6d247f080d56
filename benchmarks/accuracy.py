"""Accuracy of the default method beside HyLoRD's objective, in percentage points.

    python -m benchmarks.accuracy [--data DIR] [--simulator SCRIPT] [--seeds 3] [--only PATTERN]

DIR holds the public methylation sets. SCRIPT writes a nanopore cohort as bedMethyl files, and takes
the options --cpgs, --samples, --sorted and --seed. Without them, those tables are left out.
"""

import argparse
import logging
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.timing import OURS, heading, row
from hylord_dist import deconvolve
from hylord_dist.kernels.keys import contig_of, position_of
from hylord_dist.kernels.values import Values
from hylord_dist.simulate import Assay, Cohort, simulate

EXACT = Assay(None)
MISCALLED = Assay(false_calls=0.04, missed_calls=0.08)
OVERDISPERSED = Assay(overdispersion=0.05)


def cases(data: Path | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Changes to 50,000 sites and 12 cell types, with everything at 30×."""
    yield "as stated", {}
    for depth in (0.2, 2, 100):
        yield f"samples at {depth}×", {"bulk": Assay(depth)}
    yield "reference at 10×", {"reference": Assay(10)}
    yield "reference at 100×", {"reference": Assay(100)}
    yield "exact reference", {"reference": EXACT}
    yield "samples at 0.2×, reference at 10×", {"bulk": Assay(0.2), "reference": Assay(10)}
    yield "samples at 0.2×, exact reference", {"bulk": Assay(0.2), "reference": EXACT}
    yield "samples at 100×, reference at 10×", {"bulk": Assay(100), "reference": Assay(10)}
    yield "samples at 100×, exact reference", {"bulk": Assay(100), "reference": EXACT}
    for types in (2, 39):
        yield f"{types} types", {"cell_types": types}
        yield f"{types} types, exact reference", {"cell_types": types, "reference": EXACT}
    for sites in (300, 3000, 2_000_000):
        size = {"sites": sites, "samples": 4 if sites > 10**6 else 48}
        yield f"{sites:,} sites", size
        yield f"{sites:,} sites, exact reference", size | {"reference": EXACT}
    yield "4% and 8% calling errors", {"bulk": MISCALLED}
    yield "overdispersion of 0.05", {"bulk": OVERDISPERSED, "reference": OVERDISPERSED}
    yield "overdispersion, exact reference", {"bulk": OVERDISPERSED, "reference": EXACT}
    yield "donors differ by 0.4 logits", {"donor_spread": 0.4}
    yield "reads span 50 sites, at 10×", {"bulk": Assay(10, read_span=50)}
    yield "5% outliers", {"bulk": Assay(outliers=0.05)}
    arrays = {"bulk": Assay(None, 0.05, 0.05, 0.01), "reference": Assay(None, overdispersion=0.01)}
    yield "arrays, shifted, with donors", arrays | {"donor_spread": 0.2}
    atlases = {
        "Loyfer atlas": "loyfer_wgbs_atlas/reference.tsv.gz",
        "Lee atlas": "brain_references/reference_lee.tsv.gz",
        "Salas atlas": "salas_blood_mixtures/reference.tsv.gz",
    }
    for name, path in atlases.items() if data else ():
        assert data is not None
        atlas = {"profiles": table(data / path).dropna().to_numpy().T}
        yield f"{name}, at 10×", atlas | {"reference": Assay(10)}
        yield f"{name}, exact", atlas | {"reference": EXACT}
        yield f"{name}, calling errors, donors", atlas | {"bulk": MISCALLED, "donor_spread": 0.3}


def table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", index_col=0)


def dataset(cohort: Cohort, values: Values, dimension: str) -> xr.Dataset:
    arrays = {"level": values.signal}
    if values.depth is not None:
        arrays = {"modified": values.signal, "depth": values.depth}
    return xr.Dataset(
        {name: ((dimension, "site"), array) for name, array in arrays.items()},
        {
            dimension: list(cohort.samples if dimension == "sample" else cohort.cell_types),
            "chrom": ("site", np.array(cohort.contigs)[contig_of(cohort.keys)]),
            "position": ("site", position_of(cohort.keys)),
        },
    )


def score(result: xr.Dataset, truth: np.ndarray) -> dict[str, float]:
    """A sample with no number is scored as if it had been given equal shares."""
    found = result["proportion"].fillna(1 / truth.shape[1]).to_numpy()
    lower, upper = result["lower"].fillna(0).to_numpy(), result["upper"].fillna(1).to_numpy()
    return {
        "squares": np.mean((found - truth) ** 2),
        "cover": np.mean((lower <= truth) & (truth <= upper)),
        "width": np.mean(upper - lower),
    }


def summary(scores: list[dict[str, float]], intervals: bool = True) -> str:
    if not scores:
        return ""
    mean = pd.DataFrame(scores).mean()
    error = f"{100 * mean['squares'] ** 0.5:.2f}"
    return f"{error} ({mean['cover']:.0%}, {100 * mean['width']:.1f})" if intervals else error


def grid(data: Path | None, seeds: int, only: str) -> None:
    """HyLoRD's objective is given every covered site, which its own depth filter would not be."""
    heading("Case", "`hylord`", "Reference with depths", "Without")
    for name, options in cases(data):
        if not re.search(only, name):
            continue
        plain, with_depths, without = [], [], []
        for seed in range(seeds):
            cohort = simulate(
                **{"sites": 50_000, "cell_types": 12, "samples": 12} | options, seed=seed
            )
            bulk, truth = dataset(cohort, cohort.bulk, "sample"), cohort.proportions
            levels = dataset(cohort, Values(cohort.reference.levels()), "cell_type")
            plain.append(score(deconvolve(bulk, levels, method="hylord", min_read_depth=0), truth))
            without.append(score(deconvolve(bulk, levels), truth))
            if cohort.reference.depth is not None:
                counts = dataset(cohort, cohort.reference, "cell_type")
                with_depths.append(score(deconvolve(bulk, counts), truth))
        row(name, summary(plain, intervals=False), summary(with_depths), summary(without))


def genome(simulator: Path, seeds: int) -> None:
    heading("Seed", "`hylord`", "Reference from sorted cells", "Reference without depths")
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            options = ["--cpgs", "500000", "--samples", "12", "--sorted", "--seed", str(seed)]
            subprocess.run([sys.executable, simulator, folder, *options], check=True)
            truth = table(folder / "truth.tsv")
            bulk = [folder / "bulk" / f"{sample}.bed" for sample in truth.index]
            cells = [folder / "sorted" / f"{cell_type}.bed" for cell_type in truth.columns]
            store = folder / "reference.zarr"
            subprocess.run(
                [*OURS, "reference", "-o", store, *cells], check=True, capture_output=True
            )
            matrix = {
                "reference": folder / "reference.bed",
                "cell_type_list": folder / "cell_types.txt",
            }
            runs = matrix | {"method": "hylord"}, {"reference": store}, matrix
            plain, *others = ([score(deconvolve(bulk, **run), truth.to_numpy())] for run in runs)
            row(seed, summary(plain, intervals=False), *map(summary, others))


def published(folder: Path, groups: pd.Series | None = None) -> None:
    """Real mixtures, beside the estimates that were published with them."""
    truth = table(folder / "truth.tsv")
    files: dict[str, Any] = {name: folder / f"{name}.tsv.gz" for name in ("bulk", "reference")}
    if (folder / "bulk_depth.tsv.gz").exists():
        files["depth"] = folder / "bulk_depth.tsv.gz"
        files["reference_depth"] = folder / "reference_depth.tsv.gz"
    estimates = {
        "**hylord-dist**": deconvolve(**files)["proportion"].to_pandas(),
        "`hylord`": deconvolve(**files, method="hylord", min_read_depth=0)[
            "proportion"
        ].to_pandas(),
    }
    for method, rows in table(next(folder.glob("peer_estimates.tsv*"))).groupby("method"):
        estimates[str(method)] = rows.set_index("sample")
    errors = {}
    for method, found in estimates.items():
        grouped = found if groups is None else found.T.groupby(groups).sum().T
        errors[method] = (
            100 * np.mean((grouped.loc[truth.index, truth.columns] - truth) ** 2) ** 0.5
        )
    heading(folder.name, "RMSE")
    for method in sorted(errors, key=errors.__getitem__):
        row(method, f"{errors[method]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path)
    parser.add_argument("--simulator", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", default="", help="run the grid's cases that match this pattern")
    options = parser.parse_args()
    logging.getLogger("hylord_dist").setLevel(logging.ERROR)
    print("RMSE, and in brackets the coverage and mean width of the 95% intervals.")
    if options.simulator:
        genome(options.simulator, options.seeds)
    grid(options.data, options.seeds, options.only)
    if options.data:
        published(options.data / "salas_blood_mixtures")
        tumours = options.data / "metdecode_tumour_spikein"
        published(tumours, table(tumours / "groups.tsv")["group"])


if __name__ == "__main__":
    main()
