"""What a result says of the cell types themselves: how distinct they are, and what was learned."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from hylord_dist.report.estimates import Floats, texts

LEVEL_BINS = 20
HEAT_MAP_GENES = 60


@dataclass(frozen=True)
class Heat:
    """A labelled matrix for a heat map."""

    rows: list[str]
    columns: list[str]
    values: Floats


def separation_of(result: xr.Dataset) -> Heat | None:
    """The differences between the reference's types, ordered so that alike ones are neighbours."""
    if "separation" not in result:
        return None
    from scipy.cluster.hierarchy import leaves_list, linkage

    data = result["separation"].transpose("cell_type", "other_cell_type")
    if "other_cell_type" in data.coords:
        data = data.reindex(other_cell_type=data["cell_type"].to_numpy())
    values = np.where(np.eye(len(data), dtype=bool), np.nan, data.to_numpy())
    known = np.flatnonzero(np.isfinite(values).any(axis=1))
    if len(known) < 2:
        return None
    pairs = values[np.ix_(known, known)][np.triu_indices(len(known), 1)]
    tree = linkage(np.nan_to_num(pairs, nan=np.nanmax(pairs)), "average", optimal_ordering=True)
    order = known[leaves_list(tree)]
    names = texts(data["cell_type"][order])
    return Heat(names, names, values[np.ix_(order, order)])


def closest_pairs(separation: Heat, count: int) -> list[tuple[str, str, float]]:
    rows, columns = np.triu_indices(len(separation.rows), 1)
    values = separation.values[rows, columns]
    return [
        (separation.rows[rows[pair]], separation.columns[columns[pair]], float(values[pair]))
        for pair in np.argsort(values, stable=True)[:count]
        if np.isfinite(values[pair])
    ]


def signatures_of(result: xr.Dataset) -> dict[str, list[str]]:
    """Each cell type's signature genes, the best first."""
    if "signature_gene" not in result:
        return {}
    genes = result["signature_gene"].transpose("cell_type", ...)
    return {
        name: list(filter(None, texts(row)))
        for name, row in zip(texts(result["cell_type"]), genes, strict=True)
    }


def signature_heat(result: xr.Dataset) -> Heat | None:
    """The share of each leading signature gene's expression that each cell type has."""
    genes_per_type = max(HEAT_MAP_GENES // result.sizes["cell_type"], 1)
    genes = [gene for best in signatures_of(result).values() for gene in best[:genes_per_type]]
    if not genes or "profile" not in result:
        return None
    profiles = result["profile"].sel(gene=genes).transpose("cell_type", "gene")
    shares = profiles / profiles.sum("cell_type")
    return Heat(texts(result["cell_type"]), genes, shares.to_numpy())


def level_histograms(result: xr.Dataset) -> dict[str, Floats]:
    """For each learned methylation profile, the share of its sites in each step of level."""
    if "profile" not in result or "gene" in result["profile"].dims:
        return {}
    profiles = result["profile"].transpose(..., "site")
    histograms = {}
    for name, levels in zip(texts(profiles[profiles.dims[0]]), profiles.to_numpy(), strict=True):
        counts, _ = np.histogram(levels[np.isfinite(levels)].clip(0, 1), LEVEL_BINS, (0, 1))
        if counts.any():
            histograms[name] = counts / counts.sum()
    return histograms
