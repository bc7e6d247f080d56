"""Solves the samples of a run against a reference that has all their cell types."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from operator import getitem
from typing import TYPE_CHECKING, Any

import dask
import numpy as np

from hylord_dist.api.answer import Answer
from hylord_dist.api.cohorts import Cohorts
from hylord_dist.api.result import join_samples, log_problems, with_notes
from hylord_dist.engine.align import Alignment
from hylord_dist.engine.compute import compute
from hylord_dist.methods.reference_based import VARIABLES, estimate
from hylord_dist.report.table import Proportions

if TYPE_CHECKING:
    import xarray as xr

Estimates = tuple[Alignment, dict[str, Any]]


@dataclass(frozen=True)
class Solver:
    cohorts: Cohorts
    align: Callable[..., Alignment]
    method: str
    reference_depth: float | None
    lazy: bool

    def answer(self, attributes: dict[str, Any]) -> Answer:
        parts, notes, failed = self._solve(()), self.cohorts.notes, self.cohorts.failed

        def dataset() -> "xr.Dataset":
            estimates = join_samples([_dataset(*part) for part in parts])
            return with_notes(estimates, notes, failed).assign_attrs(attributes)

        if self.lazy:
            return Answer(dataset)
        cell_types = parts[0][0].cell_types
        rows = {
            name: ([np.nan] * len(cell_types), str(error), "") for name, error in failed.items()
        }
        for alignment, arrays in parts:
            columns = (arrays[name].tolist() for name in ("proportion", "status", "flag"))
            rows.update(zip(alignment.samples, zip(*columns, strict=True), strict=True))
        proportions, statuses, flags = zip(*(rows[name] for name in notes), strict=True)
        attributes["samples_failed"] = failures = log_problems(list(notes), statuses, flags)
        return Answer(dataset, failures, Proportions(list(notes), cell_types, proportions))

    def all_but(self, skipped: Collection[str]) -> list["xr.Dataset"]:
        return [_dataset(*part) for part in self._solve(skipped)]

    def _solve(self, skipped: Collection[str]) -> list[Estimates]:
        parts = []
        for table, reference in self.cohorts.pairs:
            wanted = [column for column, name in enumerate(table.columns) if name not in skipped]
            if not wanted:
                continue
            alignment = self.align(table.select(wanted) if skipped else table, reference)
            batches = estimate(alignment, method=self.method, reference_depth=self.reference_depth)
            count = len(alignment.cell_types)
            parts.append(
                (alignment, _lazy_arrays(batches, count) if self.lazy else _arrays(batches))
            )
        return parts


def _arrays(batches: Sequence[tuple[slice, Any]]) -> dict[str, Any]:
    results = compute(*(task for _, task in batches), label="Solving")
    arrays = {name: np.concatenate([result[name] for result in results]) for name in VARIABLES}
    return arrays | {"separation": results[0]["separation"]}


def _lazy_arrays(batches: Sequence[tuple[slice, Any]], cell_types: int) -> dict[str, Any]:
    import dask.array as da

    def part(name: str, samples: slice, task: Any) -> Any:
        dtype, by_type = VARIABLES[name]
        shape = (samples.stop - samples.start, cell_types)[: 1 + by_type]
        return da.from_delayed(dask.delayed(getitem)(task, name), shape, dtype)

    arrays = {name: da.concatenate([part(name, *batch) for batch in batches]) for name in VARIABLES}
    separation = dask.delayed(getitem)(batches[0][1], "separation")
    return arrays | {"separation": da.from_delayed(separation, (cell_types,) * 2, np.float64)}


def _dataset(alignment: Alignment, arrays: dict[str, Any]) -> "xr.Dataset":
    import xarray as xr

    labels = {"sample": alignment.samples, "cell_type": alignment.cell_types}
    variables = {name: (list(labels)[: array.ndim], array) for name, array in arrays.items()}
    variables["separation"] = ["cell_type", "other_cell_type"], arrays["separation"]
    labels["other_cell_type"] = alignment.cell_types
    return xr.Dataset(
        variables,
        {name: np.array(texts, object) for name, texts in labels.items()},
    )
