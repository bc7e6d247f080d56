"""Cohorts with hidden cell types, and how far an answer is from their truth."""

import numpy as np

from benchmarks.unknown_types import in_memory


def cohort(hidden, **options):
    sizes = {"sites": 20_000, "cell_types": 6, "samples": 10, "seed": 0}
    return in_memory("cohort", hidden, **sizes | options)


def rmse(case, result):
    return case.errors(result["proportion"].to_numpy())["squares"] ** 0.5


def covered(case, result):
    truth = case.paired(result["proportion"].to_numpy())
    return (result["lower"].to_numpy() <= truth) & (truth <= result["upper"].to_numpy())


def unknown_total(result):
    return np.asarray(result["proportion"].sel(cell_type=result["learned"]).sum("cell_type"))
