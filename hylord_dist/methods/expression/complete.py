"""The three ways to H without a reference, and what follows from H whichever found it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hylord_dist.errors import InputError
from hylord_dist.kernels.expression.dsa import unit_sum_factors
from hylord_dist.kernels.expression.kmeans import cosine_kmeans
from hylord_dist.kernels.expression.saturation import undo_saturation
from hylord_dist.kernels.expression.scaling import signal_shares, totals_follow_composition
from hylord_dist.kernels.expression.subspace import independent_patterns, suggest_types
from hylord_dist.methods.expression.clusdec import Search, check_search_size, search_clusters
from hylord_dist.methods.expression.matrix import Matrix, most_expressed
from hylord_dist.methods.expression.simplex import corner_signals

log = logging.getLogger(__name__)

LIBRARY_SIZES = ("auto", "equalise", "keep")


@dataclass(frozen=True)
class Settings:
    cell_types: int
    top_genes: int
    library_sizes: str = "auto"


@dataclass(frozen=True)
class Estimate:
    """X is about W @ amounts × library_sizes, and each sample's amounts sum to about one."""

    amounts: NDArray[np.float64]
    library_sizes: NDArray[np.float64]
    # The rows that were used, most expressed first.
    genes: NDArray[np.intp]
    suggested_types: int
    equalised: bool
    saturated_genes: int = 0
    spread: NDArray[np.float64] | None = None
    # ClusDec's clusters: their numbers, each used gene's, and the chosen row of the search.
    search: Search | None = None
    cluster_numbers: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, int))
    gene_clusters: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, int))
    chosen: int = 0


def by_corners(matrix: Matrix, settings: Settings) -> Estimate:
    return _by_signals(matrix, settings, None)


def by_markers(matrix: Matrix, settings: Settings, markers: Sequence[NDArray[np.intp]]) -> Estimate:
    """DSA. `markers` holds each type's rows."""
    return _by_signals(matrix, settings, markers)


def _by_signals(
    matrix: Matrix, settings: Settings, markers: Sequence[NDArray[np.intp]] | None
) -> Estimate:
    types = settings.cell_types
    genes = most_expressed(matrix.values / matrix.totals().astype("f4"), 1e-6, settings.top_genes)
    if markers is not None:
        genes = np.concatenate([genes, np.setdiff1d(np.concatenate(markers), genes)])
    expression = matrix.values[genes]
    suggested = _check_variation(matrix, expression, types, searching=markers is None)
    _require_patterns(matrix, expression, types)

    # Shares are of the whole signal, however few genes are used to find the types.
    others = np.delete(matrix.values, genes, axis=0).sum(axis=0, dtype=np.float64)
    # Rounded intensities are whole numbers too, but their background is never zero.
    sequenced = not matrix.values.all() and matrix.whole_numbers()
    straightened = None if sequenced else undo_saturation(expression, types)
    saturated = 0
    if straightened is not None:
        saturated = int((straightened != expression).any(axis=1).sum())
        log.info(f"{matrix.name}: array saturation is undone in {saturated:,} genes")
        expression = straightened
    expression = np.vstack([expression, others.astype(np.float32)])
    totals = expression.sum(axis=0, dtype=np.float64)
    expression /= totals
    if markers is None:
        amounts, spread = corner_signals(expression, types)
    else:
        places = (np.flatnonzero(np.isin(genes, rows)) for rows in markers)
        signals = [expression[rows].mean(axis=0, dtype=np.float64) for rows in places]
        amounts, spread = signal_shares(expression, np.array(signals)), None

    # Arrays are always normalised to each other, so their totals say nothing of the cells.
    if settings.library_sizes == "keep" or (
        settings.library_sizes == "auto"
        and not saturated
        and totals_follow_composition(amounts * totals, totals)
    ):
        factors = unit_sum_factors(amounts * totals)[:, None] * totals
        spread = None if spread is None else spread * factors
        return Estimate(
            amounts * factors, np.ones_like(totals), genes, suggested, False, saturated, spread
        )
    return Estimate(amounts, totals / totals.mean(), genes, suggested, True, saturated, spread)


def by_clusters(
    matrix: Matrix,
    settings: Settings,
    clusters: int | Mapping[str, int],
    combination: Sequence[int] | None,
    seed: int,
) -> Estimate:
    """ClusDec. `clusters` is their number, or each gene's cluster."""
    types = settings.cell_types
    equalised = settings.library_sizes == "equalise" or (
        settings.library_sizes == "auto" and matrix.whole_numbers()
    )
    sizes = matrix.totals() / matrix.totals().mean() if equalised else np.ones(len(matrix.samples))
    values = matrix.values / sizes.astype(np.float32)
    genes = most_expressed(values, matrix.pseudocount, settings.top_genes)
    if not isinstance(clusters, int):
        genes = most_expressed(values, matrix.pseudocount, len(values))
        genes = genes[[gene in clusters for gene in matrix.genes[genes]]]
    suggested = _check_variation(matrix, values[genes], types, searching=True)
    # ClusDec works on 2^x + 1, where x is the logarithm that it takes.
    expression = values[genes].astype(np.float64) + (matrix.pseudocount + 1)
    if isinstance(clusters, int):
        assigned = cosine_kmeans(expression, min(clusters, len(genes)), seed) + 1
    else:
        assigned = np.array([clusters[gene] for gene in matrix.genes[genes]])
    numbers, labels = np.unique(assigned, return_inverse=True)
    check_search_size(len(numbers), types)
    if combination is not None and (absent := set(combination) - set(numbers.tolist())):
        raise InputError(
            f"There is no cluster {min(absent)}. Clusters are numbered from {numbers[0]} to "
            f"{numbers[-1]}."
        )

    search = search_clusters(expression, labels, types)
    if combination is None:
        chosen = search.log_frobenius.argmin()
    else:
        chosen = (numbers[search.combinations] == sorted(combination)).all(axis=1).argmax()
    return Estimate(
        search.proportions(int(chosen)),
        sizes,
        genes,
        suggested,
        equalised,
        search=search,
        cluster_numbers=numbers,
        gene_clusters=assigned,
        chosen=int(chosen),
    )


def _check_variation(matrix: Matrix, expression: NDArray, types: int, searching: bool) -> int:
    """The suggested number of types. Markers can follow variation that a search cannot find."""
    if len(expression) < types:
        raise InputError(
            f"{matrix.name}: {len(expression)} expressed genes cannot tell {types} cell types "
            "apart. Give more genes, or ask for fewer cell types."
        )
    totals = expression.sum(axis=0, dtype=np.float64)
    if not totals.all():
        raise InputError(
            f"{matrix.name}: the sample {matrix.samples[totals.argmin()]!r} expresses none of the "
            f"{len(expression):,} genes in use. Leave it out with --samples, or use more genes."
        )
    suggested = suggest_types(expression / totals.astype(np.float32))
    if suggested == 1 and searching:
        raise InputError(
            f"{matrix.name}: the samples do not vary in composition beyond noise, so nothing tells "
            "the cell types apart. Add samples of other compositions, or `run` with a reference."
        )
    return suggested


def _require_patterns(matrix: Matrix, expression: NDArray, types: int) -> None:
    if (rank := independent_patterns(expression, types)) < types:
        raise InputError(
            f"{matrix.name}: the samples do not vary enough for {types} cell types: all are exact "
            f"mixtures of {rank} of them. Ask for fewer cell types, or add other samples."
        )
