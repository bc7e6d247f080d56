"""Accuracy and speed of `complete`.

    python -m benchmarks.expression accuracy --data DIR     DIR holds GSE19830 and GSE118767_*
    python -m benchmarks.expression speed --data DIR [--clusdec CHECKOUT]

With a checkout of ctlab/ClusDec at b597bf1, and Rscript with NMF and amap, `speed` also times the
original's search.
"""

import argparse
import logging
import subprocess
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from benchmarks.timing import seconds
from hylord_dist import complete, mix
from hylord_dist.methods.expression.clusdec import search_clusters

DATA_SETS = ("GSE19830", "GSE118767_cellmix", "GSE118767_rnamix")
FAMILIES = ("markers", "folds", "lognormal", "uniform", "counts", "donors")
COMPOSITIONS = ("even", "one rare", "dominated")

ORIGINAL_SEARCH = """
suppressMessages({library(NMF); library(amap); library(parallel)})
arguments <- commandArgs(TRUE)
for (file in list.files(file.path(arguments[1], "R"), full.names = TRUE)) source(file)
set.seed(31)
clustered <- suppressMessages(preprocessDataset(arguments[2], k = 10))
cat(system.time(suppressMessages(clusdecAccuracy(clustered, 3)))[["elapsed"]])
"""


def rmse(found: np.ndarray, truth: np.ndarray) -> float:
    """Under the best matching of cell types. Both are (sample, cell type)."""
    errors = ((np.asarray(found)[:, :, None] - np.asarray(truth)[:, None]) ** 2).mean(axis=0)
    return float(errors[linear_sum_assignment(errors)].mean() ** 0.5)


def simulate(
    family: str, types: int, composition: str = "even", seed: int = 0, genes: int = 4000
) -> tuple[np.ndarray, np.ndarray]:
    """X as (gene, sample), and the proportions as (sample, cell type)."""
    random = np.random.default_rng([seed, types, *f"{family} {composition}".encode()])
    samples, noise = random.choice([24, 40, 80]), random.choice([0.05, 0.15, 0.3])
    falling = 0.55 ** np.arange(types)
    concentrations = {
        "even": np.ones(types),
        "one rare": np.append(np.full(types - 1, 3.0), 0.1 * (types - 1)),
        "dominated": 30 * falling / falling.sum(),
    }
    truth = random.dirichlet(concentrations[composition], samples)
    levels = random.lognormal(5, 1.5, (genes, 1))
    owners = np.repeat(np.eye(types), random.choice([10, 40]), axis=0)
    profiles = levels * random.lognormal(0, 0.5, (genes, types))
    if family == "markers":
        profiles[: len(owners)] *= np.maximum(owners, 0.005)
    elif family == "folds":
        profiles[: len(owners)] *= 1 + 19 * owners
    elif family == "lognormal":
        profiles = random.lognormal(5, random.choice([1, 2]), (genes, types))
    elif family == "uniform":
        profiles = random.dirichlet(np.ones(types), genes) * random.uniform(200, 1e4, (genes, 1))
    else:
        profiles = levels * random.gamma(0.7, size=(genes, types))
        profiles *= 100 * genes / profiles.sum(axis=0)
    values = mix(profiles, truth.T, noise=noise, seed=seed).to_numpy()
    if family == "donors":
        # Genes that move together for reasons other than composition, and a batch effect.
        for size in (8, 8, 60, 60):
            strength = random.uniform(0.3, 1, (size, 1))
            values[random.choice(genes, size)] *= np.exp(strength * random.normal(size=samples))
        values *= np.exp(0.05 * np.outer(random.normal(size=genes), random.normal(size=samples)))
    if family in ("counts", "donors"):
        values = random.poisson(values * random.lognormal(0, 0.4, samples))
    return values, truth


def accuracy(data: Path, seeds: int) -> None:
    print("data\tdefault\tclusdec\tsuggested types")
    for name in DATA_SETS:
        truth = pd.read_csv(data / name / "truth.tsv", sep="\t", index_col=0)
        results = [complete(data / name / "bulk.tsv.gz", 3, method=m) for m in (None, "clusdec")]
        errors = [
            rmse(result["proportion"].sel(sample=truth.index.values), truth) for result in results
        ]
        print(f"{name}\t{errors[0]:.3f}\t{errors[1]:.3f}\t{results[0].suggested_cell_types}")
    rows = []
    for family, types, composition, seed in product(
        FAMILIES, range(2, 9), COMPOSITIONS, range(seeds)
    ):
        values, truth = simulate(family, types, composition, seed)
        results = [complete(values, types, method=m) for m in (None, "clusdec")]
        errors = [rmse(result["proportion"], truth) for result in results]
        right = results[0].suggested_cell_types == types
        rows.append((family, types, composition, *errors, errors[0] <= errors[1], right))
    groups = ["family", "types", "composition"]
    table = pd.DataFrame(rows, columns=[*groups, "default", "clusdec", "better", "suggested"])
    table = table.set_index(groups)
    for group in groups:
        print(f"\n{table.groupby(group).mean().round(3).to_string()}")
    print(f"\nAll {len(table)}:\n{table.mean().round(3).to_string()}")


def speed(data: Path, checkout: Path | None, rscript: str) -> None:
    bulk = data / "GSE19830" / "bulk.tsv.gz"
    logs = pd.read_csv(bulk, sep="\t", index_col=0)
    labels = pd.read_csv(bulk.with_name("oracle_k10_clusters.tsv.gz"), sep="\t", index_col=0)
    expression = 2 ** logs.loc[labels.index].to_numpy() + 1
    search = seconds(partial(search_clusters, expression, labels["cluster"].to_numpy() - 1, 3), 5)
    whole = seconds(partial(complete, bulk, 3, clusters=10), 3)
    print(f"search of 120 combinations\t{search:.3f} s")
    print(f"the same with reading, k-means and the result\t{whole:.3f} s")
    if checkout:
        command = [rscript, "-e", ORIGINAL_SEARCH, str(checkout), str(bulk)]
        original = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        print(
            f"ClusDec's search\t{original:.2f} s\t{original / search:.0f}x\t{original / whole:.0f}x"
        )
    print(f"default method on GSE19830\t{seconds(partial(complete, bulk, 3)):.2f} s")
    print(f"15,504 combinations\t{seconds(partial(complete, bulk, 5, clusters=20)):.1f} s")

    random = np.random.default_rng(0)
    profiles = random.lognormal(3, 2, (60_000, 1)) * random.gamma(0.7, size=(60_000, 8))
    truth = random.dirichlet(np.ones(8), 2000)
    large = mix(profiles, truth.T, noise=0.2).astype(np.float32)
    results = []
    elapsed = seconds(lambda: results.append(complete(large, 8)))
    error = rmse(results[0]["proportion"], truth)
    print(f"60,000 genes, 2,000 samples, 8 types\t{elapsed:.1f} s\tRMSE {error:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "speed"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--clusdec", type=Path)
    parser.add_argument("--rscript", default="Rscript")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    if arguments.what == "accuracy":
        accuracy(arguments.data, arguments.seeds)
    else:
        speed(arguments.data, arguments.clusdec, arguments.rscript)


if __name__ == "__main__":
    main()
