"""What a result says of the cell types themselves: how distinct they are, and what was learned."""

from dataclasses import dataclass
from math import ceil

import numpy as np
import xarray as xr

from hylord_dist.report.estimates import Floats, texts

HEAT_MAP_SITES = 300
HEAT_MAP_GENES = 60
SITE_LABELS = ("feature", "chrom", "position", "mark")


@dataclass(frozen=True)
class Heat:
    """A labelled matrix for a heat map."""

    rows: list[str]
    columns: list[str]
    values: Floats
    named_columns: bool = True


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


def learned_heat(result: xr.Dataset) -> Heat | None:
    """Every type's levels at some of the result's sites, by the unknown type that they mark."""
    if "profile" not in result or "learned" not in result:
        return None
    profile = result["profile"].transpose("cell_type", "site").dropna("cell_type", how="all")
    learned = result["learned"].sel(cell_type=profile["cell_type"]).to_numpy()
    profile = profile.dropna("site", how="all")
    if not learned.any():
        return None
    levels = profile.to_numpy().astype(np.float64)
    departures = np.nan_to_num(levels[learned] - np.nanmedian(levels, axis=0))
    marked = np.abs(departures).argmax(axis=0)
    order = np.lexsort((departures[marked, np.arange(len(marked))], marked))
    shown = order[:: ceil(len(order) / HEAT_MAP_SITES)]
    parts = [texts(profile[name][shown]) for name in SITE_LABELS if name in profile.coords]
    sites = [" ".join(part[place] for part in parts) for place in range(len(shown))]
    return Heat(texts(profile["cell_type"]), sites, levels[:, shown], named_columns=False)


def atlas_matches(result: xr.Dataset, count: int) -> dict[str, list[tuple[str, float]]]:
    """For each unknown type, the atlas's types that correlate best with it."""
    if "atlas_correlation" not in result:
        return {}
    table = result["atlas_correlation"].transpose("cell_type", ...).to_pandas()
    return {str(name): list(row.dropna().nlargest(count).items()) for name, row in table.iterrows()}
