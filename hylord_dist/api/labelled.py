"""xarray and pandas objects as tables, and sites as xarray coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from hylord_dist.engine.arrays import ArrayTable
from hylord_dist.errors import InputError
from hylord_dist.formats.words import code_meaning
from hylord_dist.kernels import keys as k
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.sites import SITES_PER_CHUNK
from hylord_dist.store.schema import ATTRIBUTE
from hylord_dist.store.table import METHYLATION

COLUMN_DIMENSIONS = ("sample", "cell_type")
CONTIG_NAMES = ("chrom", "contig", "chromosome", "chr")
POSITION_NAMES = ("position", "start")


def table_of(data: Any, name: str, *, scale: str | None = None, depth: Any = None) -> ArrayTable:
    """Labels are read at once, and values stay as lazy as they are."""
    data = _as_xarray(data, name)
    described = data.attrs.get(ATTRIBUTE, {})
    arrays = _value_arrays(data, name)
    if depth is not None:
        arrays["depth"] = _depths_like(_as_xarray(depth, name), next(iter(arrays.values())), name)
    first = next(iter(arrays.values()))
    column_dimension, site_dimension = _dimensions(first, name)
    columns = (
        [str(first.name or name)] if column_dimension is None else _names(first, column_dimension)
    )
    if described.get("replacing"):
        raise InputError(
            f"A sample of the {name} is being replaced. Pass the store's path instead."
        )

    values = {
        key: array.transpose(..., site_dimension).data if column_dimension else array.data[None]
        for key, array in arrays.items()
    }
    if scale == "percent" and "level" in values:
        values["level"] = values["level"] / 100
    contigs, labels = site_labels(data, site_dimension, name)
    if contigs is not None and not (labels[1:] > labels[:-1]).all():
        order = np.argsort(labels, kind="stable")
        labels, values = labels[order], {key: array[:, order] for key, array in values.items()}
        if len(repeated := labels[1:][labels[1:] == labels[:-1]]):
            raise InputError(f"The {name} has the site {k.describe(repeated[0], contigs)} twice.")
    quantity = described.get("quantity", METHYLATION)
    if scale in ("log2", "linear") or (scale == "expression" and quantity == METHYLATION):
        quantity = scale
    if contigs is None and quantity == METHYLATION and not (index := pd.Index(labels)).is_unique:
        raise InputError(f"The {name} has the feature {index[index.duplicated()][0]!r} twice.")
    chunk = max(first.variable.chunksizes.get(site_dimension, [SITES_PER_CHUNK]))
    return ArrayTable(
        f"the {name}",
        columns,
        labels,
        values,
        contigs=contigs,
        strands=described.get("strands"),
        quantity=quantity,
        chunk=min(chunk, SITES_PER_CHUNK),
    )


def site_labels(data: Any, dimension: Any, name: str) -> tuple[tuple[str, ...] | None, NDArray]:
    """Contigs and keys, or None and feature names."""

    def along(*names: str) -> NDArray | None:
        for found in (n for n in names if n in data.coords and data[n].dims == (dimension,)):
            # Labels are needed to plan the graph, so they do not wait for the caller's scheduler.
            return (
                data[found].variable.to_base_variable().compute(scheduler="synchronous").to_numpy()
            )
        return None

    if not data.sizes[dimension]:
        raise InputError(f"The {name} has no sites.")
    positions, numbers = along(*POSITION_NAMES), along("contig_index")
    spelled = along(*CONTIG_NAMES)
    if positions is None or (numbers is None and spelled is None):
        features = along("feature", dimension)
        if features is None:
            raise InputError(
                f"The {name} has no labels along {dimension!r}, and sites are never matched by row "
                "number. Give it the coordinates chrom, position and mark, or feature names."
            )
        return None, features if features.dtype.kind in "iu" else features.astype(object)
    if spelled is not None:
        numbers, names = pd.factorize(spelled, use_na_sentinel=False)
    elif "contig" in data.coords:
        names = data["contig"].to_numpy()
    elif not (names := data["contig_index"].attrs.get("contigs")):
        raise InputError(f"The {name} lacks its contig names. Pass the Dataset, not one variable.")
    assert numbers is not None
    if not (
        (positions >= 0) & (positions < k.MAX_POSITION) & (positions % 1 == 0) & (numbers >= 0)
    ).all():
        raise InputError(
            f"The {name} has a position that is no whole number from 0 (a lost chunk?)."
        )
    names = list(map(str, names))
    contigs = k.ordered_contigs(names)
    numbers = k.contig_numbers(names, contigs)[numbers]
    ends = along("end")
    if ends is not None and (ends - positions > 2).any():
        regions = zip(numbers, positions.astype(int), ends.astype(int), strict=True)
        return None, np.array([f"{contigs[n]}:{start}-{end}" for n, start, end in regions], object)
    return contigs, k.pack(numbers, positions, _marks(along("mark"), name))


def site_coordinates(keys: Keys, contigs: Sequence[str]) -> dict[str, tuple[str, NDArray]]:
    return {
        "chrom": ("site", np.array(contigs, object)[k.contig_of(keys)]),
        "position": ("site", k.position_of(keys)),
        "mark": ("site", np.array(k.MARK_NAMES, object)[k.mark_of(keys)]),
    }


def _marks(marks: NDArray | None, name: str) -> NDArray | int:
    if marks is None:
        return k.TOTAL
    codes, spellings = pd.factorize(marks, use_na_sentinel=False)
    numbers = []
    for spelling in spellings:
        try:
            number = spelling if marks.dtype.kind in "iu" else code_meaning(str(spelling))
            numbers.append(range(len(k.MARK_NAMES)).index(number))  # type: ignore[arg-type]
        except ValueError:
            raise InputError(
                f"The {name} has the mark {spelling!r}; marks are m, h and C."
            ) from None
    return np.array(numbers)[codes]


def _as_xarray(data: Any, name: str) -> xr.DataArray | xr.Dataset:
    if isinstance(data, pd.DataFrame):
        return xr.DataArray(data.rename_axis(columns="sample"), dims=("site", "sample"))
    if isinstance(data, pd.Series):
        return xr.DataArray(data, dims=["site"])
    if not isinstance(data, xr.DataArray | xr.Dataset):
        raise InputError(f"The {name} must be a path, or an xarray or pandas object with labels.")
    return data


def _value_arrays(data: xr.DataArray | xr.Dataset, name: str) -> dict[str, xr.DataArray]:
    if isinstance(data, xr.DataArray):
        return {"level": data}
    others = {key: data[key] for key in ("depth", "spread") if key in data}
    signals = [key for key in data.data_vars if key not in others]
    if "modified" in signals and "depth" in others:
        return {"modified": data["modified"]} | others
    if "level" in signals or len(signals) == 1:
        return {"level": data["level" if "level" in signals else signals[0]]} | others
    raise InputError(
        f"The {name} has the variables {', '.join(map(str, data.data_vars))}. It needs `level`, "
        "with `depth` if that is known, or `modified` and `depth`."
    )


def _depths_like(depth: Any, levels: xr.DataArray, name: str) -> xr.DataArray:
    try:
        if set(depth.dims) - set(levels.dims):
            raise ValueError(f"its dimensions are {depth.dims}")
        depth, _ = xr.align(depth, levels, join="right")
    except ValueError as error:
        raise InputError(f"The depth does not have the labels of the {name}: {error}") from None
    return depth.broadcast_like(levels)


def _dimensions(array: xr.DataArray, name: str) -> tuple[Any, Any]:
    """The dimensions of the columns and of the sites. Unless names say, columns come last."""
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu":
        raise InputError(
            f"The {name} must hold numbers over sites and samples or cell types, but holds "
            f"{array.dtype} over {array.dims}."
        )
    if array.ndim == 1:
        return None, array.dims[0]
    first, second = array.dims
    columns_first = first in COLUMN_DIMENSIONS or second in ("site", "feature", "gene")
    return (first, second) if columns_first else (second, first)


def _names(array: xr.DataArray, dimension: Any) -> list[str]:
    if dimension in array.coords:
        return list(map(str, array[dimension].to_numpy()))
    return [f"{dimension}_{number + 1}" for number in range(array.sizes[dimension])]
