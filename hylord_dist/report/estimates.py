"""What every table and figure reads from a result, whichever method made it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from hylord_dist.errors import InputError, redact

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

GRID = ("sample", "cell_type")


@dataclass(frozen=True)
class Estimates:
    """The arrays are (sample, cell type), with NaN where the result has no number.

    `problems` says why each failed sample has no estimate, and is "" for the others.
    """

    samples: list[str]
    cell_types: list[str]
    proportion: Floats
    lower: Floats
    upper: Floats
    problems: list[str]
    flags: list[str]
    metadata: dict[str, list[str]]

    @property
    def solved(self) -> NDArray[np.bool_]:
        return np.isfinite(self.proportion.sum(axis=1))

    @property
    def flagged(self) -> NDArray[np.bool_]:
        return self.solved & np.array([bool(flag) for flag in self.flags])

    @property
    def means(self) -> Floats:
        solved = self.proportion[self.solved]
        return solved.mean(axis=0) if len(solved) else np.full(len(self.cell_types), np.nan)

    def error_from(self, truth: Floats) -> float | None:
        """The root mean square error where both are known."""
        errors = (self.proportion - truth)[np.isfinite(self.proportion + truth)]
        return float(np.sqrt(np.mean(errors**2))) if len(errors) else None


def checked(result: xr.Dataset) -> xr.Dataset:
    """The result in memory."""
    if not isinstance(result, xr.Dataset) or "proportion" not in result:
        raise InputError(
            f"This {type(result).__name__} is not a result, which is a Dataset with `proportion`. "
            "Pass what deconvolve, complete or open_result returns."
        )
    if set(result["proportion"].dims) != set(GRID) or not result["proportion"].size:
        raise InputError(
            "The result needs at least one sample and one cell type, as dimensions. Select with "
            "lists, as in result.sel(sample=[name])."
        )
    return result.compute()


def texts(data: xr.DataArray) -> list[str]:
    return ["" if pd.isna(value) else str(value) for value in data.to_numpy().tolist()]


def metadata_names(result: xr.Dataset) -> dict[str, str]:
    """Each field's coordinate. Coordinates that the user has added count as fields too."""
    fields = {name: field for field, name in result.attrs.get("metadata", {}).items()}
    return {
        fields.get(name, str(name)): str(name)
        for name in dict.fromkeys([*fields, *result.coords])
        if name != "sample" and name in result.coords and result[name].dims == ("sample",)
    }


def grid_of(result: xr.Dataset, name: str) -> Floats:
    if name not in result:
        return np.full([result.sizes[dimension] for dimension in GRID], np.nan)
    return result[name].transpose(*GRID).to_numpy().astype(np.float64)


def truth_for(result: xr.Dataset, truth: pd.DataFrame | xr.DataArray | None) -> Floats:
    """True proportions on the result's grid. A name that is not the result's is a mistake."""
    if truth is None:
        return grid_of(result, "true_proportion")
    table = pd.DataFrame(truth.to_pandas() if isinstance(truth, xr.DataArray) else truth)
    table = table.rename(index=str, columns=str)
    samples, cell_types = (texts(result[name]) for name in GRID)
    if table.index.isin(cell_types).sum() > table.columns.isin(cell_types).sum():
        table = table.T
    if strangers := [name for name in table.columns if name not in cell_types]:
        raise InputError(
            f"The truth has the cell type {strangers[0]!r}, and the result has "
            f"{', '.join(cell_types)}. Rename or drop that column; the samples go in the index."
        )
    if table.index.has_duplicates or table.columns.has_duplicates:
        raise InputError("The truth names a sample or a cell type twice. Give each once.")
    if not table.index.isin(samples).any():
        raise InputError(f"The truth's index has none of the samples, such as {samples[0]!r}.")
    values = table.reindex(index=samples, columns=cell_types).to_numpy(float, na_value=np.nan)
    if (outside := values[(values < 0) | (values > 1.001)]).size:
        raise InputError(f"The truth holds {outside[0]:g}. Give fractions, from 0 to 1.")
    return values


def estimates_of(result: xr.Dataset) -> Estimates:
    result = checked(result)
    proportion = grid_of(result, "proportion")
    statuses, flags = (
        texts(result[name]) if name in result else [""] * len(proportion)
        for name in ("status", "flag")
    )
    problems = [
        "" if solved else "no estimate" if status in ("", "ok") else redact(status)
        for solved, status in zip(np.isfinite(proportion.sum(axis=1)), statuses, strict=True)
    ]
    return Estimates(
        texts(result["sample"]),
        texts(result["cell_type"]),
        proportion,
        grid_of(result, "lower"),
        grid_of(result, "upper"),
        problems,
        flags,
        {
            field: list(map(redact, texts(result[name])))
            for field, name in metadata_names(result).items()
        },
    )
