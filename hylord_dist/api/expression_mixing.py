"""The mixing model X = WH, for simulations."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hylord_dist.errors import InputError


def mix(
    profiles: Any,
    proportions: Any,
    *,
    noise: float = 0.0,
    library_size: float | None = None,
    seed: int = 0,
) -> xr.DataArray:
    """The linear expression of mixtures, X = WH, over (gene, sample).

    `profiles` is W: genes by cell types, on the linear scale. `proportions` is H. As a plain array
    it is cell types by samples; where both have labels, cell types are matched by name and H may
    lie either way, as the `proportion` of a result does.

    `noise` is the standard deviation of each value's natural logarithm; it keeps the means.
    With `library_size`, each sample becomes Poisson counts with that expected total.
    """
    w, h = _frame(profiles, "profiles", "gene"), _frame(proportions, "proportions", "sample")
    labelled = not isinstance(w.columns, pd.RangeIndex)
    if labelled and set(h.columns) == set(w.columns) and not isinstance(h.columns, pd.RangeIndex):
        h = h.T
    if labelled and not isinstance(h.index, pd.RangeIndex):
        if not w.columns.is_unique or sorted(map(str, h.index)) != sorted(map(str, w.columns)):
            raise InputError(
                f"The profiles have the cell types {', '.join(map(str, w.columns))}. The "
                "proportions must name each of them once."
            )
        h = h.loc[w.columns]
    if w.shape[1] != len(h):
        raise InputError(
            f"The profiles are {len(w)} genes by {w.shape[1]} cell types, so the proportions must "
            f"be {w.shape[1]} cell types by samples, not {len(h)} by {h.shape[1]}."
        )
    if not noise >= 0 or not (library_size is None or library_size > 0):
        raise InputError("The noise must not be negative, and the library size must be positive.")

    random = np.random.default_rng(seed)
    values = w.to_numpy() @ h.to_numpy()
    if noise:
        values *= random.lognormal(-(noise**2) / 2, noise, values.shape)
    if library_size is not None:
        values = random.poisson(values / np.maximum(values.sum(axis=0), 1e-300) * library_size)
    coordinates = {"gene": _labels(w.index, "gene"), "sample": _labels(h.columns, "sample")}
    return xr.DataArray(values, coordinates, ("gene", "sample"), name="expression")


def _frame(data: Any, name: str, other: str) -> pd.DataFrame:
    if np.ndim(data) != 2:
        raise InputError(f"The {name} must have two dimensions, {other}s and cell types.")
    if isinstance(data, xr.DataArray):
        if "cell_type" in data.dims:
            order = (..., "cell_type") if other == "gene" else ("cell_type", ...)
            data = data.transpose(*order)
        data = data.to_pandas()
    frame = pd.DataFrame(data, dtype=float)
    if not (np.isfinite(frame) & (frame >= 0)).all(axis=None):
        raise InputError(f"The {name} hold a negative or missing value. Give linear values.")
    return frame


def _labels(index: pd.Index, kind: str) -> np.ndarray:
    if isinstance(index, pd.RangeIndex):
        return np.array([f"{kind}_{number + 1}" for number in index], object)
    return index.to_numpy(object)
