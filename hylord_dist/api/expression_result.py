"""What `complete` found, as an xarray Dataset."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from hylord_dist.api.result import OK
from hylord_dist.methods.expression.complete import Estimate
from hylord_dist.methods.expression.matrix import Matrix
from hylord_dist.methods.expression.summary import Summary
from hylord_dist.report.table import delimited
from hylord_dist.store.folder import folder_and_key


def complete_result(
    matrix: Matrix,
    estimate: Estimate,
    summary: Summary,
    order: NDArray[np.intp],
    cell_types: Sequence[str],
) -> xr.Dataset:
    grid = ("sample", "cell_type")
    used = np.zeros(len(matrix.genes), bool)
    used[estimate.genes] = True
    blank = np.isnan(summary.proportions).any(axis=0)
    variables: dict[str, Any] = {
        "proportion": (grid, summary.proportions.T),
        "status": ("sample", np.where(blank, "no marker gene is expressed", OK).astype(object)),
        "flag": ("sample", summary.flags),
        "log_residual": ("sample", summary.log_residuals),
        "residual_ratio": ("sample", summary.residual_ratios),
        "sample_scale": ("sample", summary.sample_scales),
        "profile": (("gene", "cell_type"), summary.profiles),
        "gene_used": ("gene", used),
        "signature_gene": (("cell_type", "signature_rank"), summary.signatures),
    }
    if summary.spread is not None:
        variables["spread"] = (grid, summary.spread.T)
    if search := estimate.search:
        numbers = estimate.cluster_numbers[search.combinations]
        gene_clusters = np.full(len(matrix.genes), -1)
        gene_clusters[estimate.genes] = estimate.gene_clusters
        variables |= {
            "unscaled_proportion": (grid, estimate.amounts[order].T),
            "cluster": ("cell_type", numbers[estimate.chosen][order]),
            "gene_cluster": ("gene", gene_clusters),
            "combination_clusters": (("combination", "member"), numbers),
            "sum_to_one_error": ("combination", search.sum_to_one_error),
            "log_frobenius": ("combination", search.log_frobenius),
        }
    coordinates = {
        "sample": matrix.samples,
        "cell_type": np.array(cell_types, object),
        "gene": matrix.genes,
    }
    attributes = {
        "log_frobenius": summary.log_frobenius,
        "suggested_cell_types": estimate.suggested_types,
        "library_sizes_equalised": estimate.equalised,
        "saturated_genes": estimate.saturated_genes,
    }
    return xr.Dataset(variables, coordinates, attributes)


def profile_rows(result: xr.Dataset) -> Iterator[Sequence[object]]:
    """W, as `run -r` takes it."""
    yield ["gene", *result["cell_type"].to_numpy()]
    for gene, levels in zip(result["gene"].to_numpy(), result["profile"].to_numpy(), strict=True):
        yield [gene, *_rounded(levels)]


def signature_rows(result: xr.Dataset) -> Iterator[Sequence[object]]:
    """Each type's signature genes, best first, as `--markers` takes them."""
    yield ["cell_type", "gene"]
    names, signatures = result["cell_type"].to_numpy(), result["signature_gene"].to_numpy()
    for cell_type, genes in zip(names, signatures, strict=True):
        yield from ([cell_type, gene] for gene in genes if gene)


def score_rows(result: xr.Dataset) -> Iterator[Sequence[object]]:
    """ClusDec's table, with each combination as `--combination` takes it."""
    yield ["clusters", "sum_to_one_error", "log_frobenius"]
    names = ("combination_clusters", "sum_to_one_error", "log_frobenius")
    for clusters, *scores in zip(*(result[name].to_numpy() for name in names), strict=True):
        yield [",".join(map(str, clusters)), *_rounded(scores)]


def save_rows(rows: Iterable[Sequence[object]], path: str) -> None:
    folder, key = folder_and_key(path)
    folder.put(key, delimited(rows, "," if key.lower().endswith(".csv") else "\t").encode())


def _rounded(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.6g}") for value in values]
