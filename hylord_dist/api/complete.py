"""Complete deconvolution: proportions and profiles from gene expression alone."""

import logging
import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hylord_dist.api import expression_inputs as files
from hylord_dist.api.expression_mixing import mix
from hylord_dist.api.expression_result import complete_result
from hylord_dist.api.inputs import Data, Location, Names, open_rows, unnamed_cell_types
from hylord_dist.api.result import OK, provenance, warn_of_problems, with_notes
from hylord_dist.errors import InputError
from hylord_dist.methods.expression import prepare
from hylord_dist.methods.expression.clusdec import check_search_size
from hylord_dist.methods.expression.complete import (
    LIBRARY_SIZES,
    Settings,
    by_clusters,
    by_corners,
    by_markers,
)
from hylord_dist.methods.expression.matrix import Matrix
from hylord_dist.methods.expression.scale import SCALES, recognise_scale, to_linear
from hylord_dist.methods.expression.summary import summarise

__all__ = ["complete", "mix"]

log = logging.getLogger(__name__)

TOP_GENES = {"simplex": 20_000, "clusdec": 10_000, "dsa": 20_000}
DEFAULT_CLUSTERS = 10
MAX_CELL_TYPES = 50


def complete(
    matrix: "Data | np.ndarray",
    cell_types: int | None = None,
    *,
    method: str | None = None,
    scale: str | None = None,
    samples: Names | None = None,
    annotation: Location | Mapping[str, str] | None = None,
    gene_column: str | None = None,
    top_genes: int | None = None,
    library_sizes: str = "auto",
    markers: Location | Mapping[str, Sequence[str]] | None = None,
    clusters: int | Location | Mapping[str, int] | None = None,
    combination: Sequence[int] | None = None,
    seed: int = 0,
    scale_factors: Sequence[float] | Mapping[str, float] | None = None,
) -> xr.Dataset:
    """Find proportions H and profiles W with X ≈ WH, for a genes × samples matrix X.

    Args:
        matrix: a table file, a store, a DataFrame, an xarray object or an array.
        cell_types: how many there are. `markers` makes it unnecessary.
        method: "simplex" (the default), "clusdec" (implied by `clusters`) or "dsa" (by `markers`).
        scale: "log2" or "linear". Needed only where the values do not make it plain.
        samples: the names of the columns to use, or a file with one on each line.
        annotation: each probe's gene, or a table of them with its genes in `gene_column`.
        top_genes: how many of the most expressed genes find H. W covers all genes.
        library_sizes: "equalise" or "keep" the samples' totals; "auto" decides from the data.
        markers: each cell type's marker genes, or a file of such pairs.
        clusters: how many clusters ClusDec makes, or each gene's cluster, or a file of them.
        combination: the clusters to use instead of the best ones.
        seed: the start of ClusDec's k-means.
        scale_factors: each type's signal per cell, in the result's order or by name. They turn
            shares of signal into shares of cells.

    Returns:
        A Dataset with `proportion`, `profile`, `signature_gene` and quality figures.
    """
    options = dict(locals())
    method = _method(method, markers, clusters, combination)
    _require_choice("--scale", scale, (None, *SCALES))
    _require_choice("--library-sizes", library_sizes, LIBRARY_SIZES)
    top_genes = TOP_GENES[method] if top_genes is None else _whole("--top-genes", top_genes, 2)
    if method != "dsa":
        types = _type_count(cell_types)
    if method == "clusdec":
        grouping = _grouping(clusters, combination, types)

    given, stated, notes = _read(matrix, scale, samples)
    if isinstance(annotation, str | os.PathLike):
        annotation = files.read_annotation(annotation, gene_column)
    if annotation is not None:
        given = prepare.annotate(given, annotation)
    if isinstance(markers, str | os.PathLike):
        markers = files.read_markers(markers, set(given.genes))
    if markers is not None:
        types = _type_count(len(markers))
        if cell_types not in (None, types):
            raise InputError(f"The markers name {types} cell types. Leave out --cell-types.")
    names = unnamed_cell_types(list(map(str, markers or [])), types)
    factors = files.scale_factors_for(scale_factors, names)

    _require_samples(given, types, "samples")
    scale = stated or recognise_scale(given, types)
    prepared = prepare.collapse_genes(to_linear(given, scale))
    statuses = prepare.sample_statuses(prepared)
    prepared = prepared.of_samples(statuses == OK)
    _require_samples(prepared, types, "samples that are not empty or mostly missing")
    prepared = prepare.without_gaps(prepared, types)
    log.info(f"{given.name}: {len(prepared.genes):,} genes, {scale} values, {method} method")

    settings = Settings(types, top_genes, library_sizes)
    if markers is not None:
        estimate = by_markers(prepared, settings, files.marker_rows(prepared, markers))
    elif method == "clusdec":
        estimate = by_clusters(prepared, settings, grouping, combination, _whole("--seed", seed, 0))
    else:
        estimate = by_corners(prepared, settings)
    order = np.arange(types) if markers else np.argsort(-estimate.amounts.sum(axis=1), stable=True)
    summary = summarise(prepared, estimate, order, factors)
    result = with_notes(
        complete_result(prepared, estimate, summary, order, names),
        {name: notes[name] for name in given.samples},
        {
            name: InputError(why)
            for name, why in zip(given.samples, statuses, strict=True)
            if why != OK
        },
    )
    result.attrs |= {"method": method, "scale": scale} | provenance("complete", options)
    log.info(
        f"Log Frobenius norm {summary.log_frobenius:.6g} on {len(estimate.genes):,} genes; "
        f"the data suggest {estimate.suggested_types} cell types"
    )
    return result.assign_attrs(samples_failed=warn_of_problems(result))


def _read(
    data: Any, scale: str | None, samples: Names | None
) -> tuple[Matrix, str | None, dict[str, Any]]:
    """The matrix, its scale if the caller or a store states it, and notes on its samples."""
    if isinstance(samples, str | os.PathLike):
        samples = files.read_sample_names(samples)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        data = pd.DataFrame(data, copy=False).rename(
            index=lambda row: f"gene_{row + 1}", columns=lambda column: f"sample_{column + 1}"
        )
    with open_rows(data, "matrix", scale=scale or "expression") as rows:
        names = None if samples is None else list(map(str, samples))
        return files.matrix_of(rows, names), files.scale_of(rows, scale), files.notes_of(rows, {})


def _method(method: str | None, markers: object, clusters: object, combination: object) -> str:
    _require_choice("--method", method, (None, *TOP_GENES))
    searches = clusters is not None or combination is not None
    method = method or ("dsa" if markers is not None else "clusdec" if searches else "simplex")
    if searches and method != "clusdec":
        raise InputError(f"Clusters belong to --method clusdec, not {method}. Leave out one.")
    if (markers is not None) != (method == "dsa"):
        raise InputError("--markers and --method dsa go together. Give --markers, or neither.")
    return method


def _grouping(clusters: Any, combination: Sequence[int] | None, types: int) -> int | dict[str, int]:
    if combination is not None and not len(set(combination)) == len(combination) == types:
        raise InputError(f"--combination must name {types} different clusters, one for each type.")
    if isinstance(clusters, str | os.PathLike):
        return files.read_gene_clusters(clusters)
    if hasattr(clusters, "items"):
        return {str(gene): _whole("A cluster", number, 0) for gene, number in clusters.items()}
    count = max(DEFAULT_CLUSTERS, types + 2) if clusters is None else clusters
    check_search_size(_whole("--clusters", count, 0), types)
    return int(count)


def _type_count(count: int | None) -> int:
    if not isinstance(count, Integral) or not 2 <= count <= MAX_CELL_TYPES:
        raise InputError(
            f"Give --cell-types between 2 and {MAX_CELL_TYPES}, or --markers of as many types"
            + ("." if count is None else f", not {count!r}.")
        )
    return int(count)


def _require_samples(matrix: Matrix, types: int, kind: str) -> None:
    if len(matrix.samples) < types:
        raise InputError(
            f"{matrix.name} has {len(matrix.samples)} {kind}, and {types} cell types need at least "
            "as many. Add samples, ask for fewer types, or use `run` with a reference."
        )


def _require_choice(option: str, value: object, choices: Sequence[str | None]) -> None:
    if value not in choices:
        raise InputError(f"{option} is one of {', '.join(filter(None, choices))}, not {value!r}.")


def _whole(option: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{option} must be a whole number from {least}, not {value!r}.")
    return int(value)
