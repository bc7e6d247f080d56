"""The figures that a result holds for each sample, and what they mean."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from hylord_dist.report.estimates import Floats

MEANINGS = {
    "sites_used": ("Sites used", "Sites or genes that both the sample and the reference have."),
    "mean_depth": ("Mean depth", "Reads at each site used."),
    "residual_sd": (
        "Residual",
        "The standard deviation of the levels around the fit, beyond sampling noise.",
    ),
    "log_residual": ("Log residual", "The root mean square error of the fit, in log expression."),
    "residual_ratio": ("Residual ratio", "The residual over what is expected. Near 1 is good."),
    "unexplained": (
        "Unexplained",
        "An estimate of the share that no cell type accounts for. Noise can make it negative.",
    ),
    "scale": ("Scale", "The slope of the sample on the fit. Near 1 is good."),
    "sample_scale": ("Sample scale", "The sample's total signal, relative to the profiles."),
    "solver_status": ("Solver", "How the solver ended."),
    "rows_read": ("Rows read", "Rows in the sample's files."),
    "rows_matched": ("Rows matched", "Rows at sites of the store."),
    "source": ("Source", "The files that the sample was read from."),
    "checksum": ("Checksum", "Of the sample's sites and values."),
}
MISFITS = ("residual_sd", "log_residual", "unexplained", "residual_ratio")
AMOUNTS = ("mean_depth", "sites_used")


@dataclass(frozen=True)
class Measure:
    label: str
    meaning: str
    values: np.ndarray


def measures_of(result: xr.Dataset) -> dict[str, Measure]:
    """Every per-sample variable that has any value, but for the status and the flag."""
    measures = {}
    for name in dict.fromkeys([*MEANINGS, *sorted(map(str, result.data_vars))]):
        if name in ("status", "flag") or name not in result.data_vars:
            continue
        data = result[name]
        if data.dims == ("sample",) and (data.notnull() & (data != "")).any():
            label, meaning = MEANINGS.get(name, (name.replace("_", " ").capitalize(), ""))
            measures[name] = Measure(label, meaning, data.to_numpy())
    return measures


def fit_axes(measures: dict[str, Measure]) -> tuple[Measure, Measure] | None:
    """How much data each sample had, and how far it lies from its fit."""
    misfit = next((measures[name] for name in MISFITS if name in measures), None)
    if misfit is None:
        return None
    numbers: Floats = np.arange(1.0, len(misfit.values) + 1)
    amount = next((measures[name] for name in AMOUNTS if _varies(measures.get(name))), None)
    return amount or Measure("Sample number", "", numbers), misfit


def _varies(amount: Measure | None) -> bool:
    """Against an amount that all samples share, their dots would hide each other."""
    return amount is not None and np.nanmin(amount.values) < 0.9 * np.nanmax(amount.values)
