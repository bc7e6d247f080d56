"""Runs an estimator on arrays, through the real engine."""

import dask
import numpy as np

from hylord_dist.engine.align import align
from hylord_dist.engine.arrays import ArrayTable
from hylord_dist.kernels.keys import METHYL, pack
from hylord_dist.kernels.values import Values
from hylord_dist.methods.reference_based import VARIABLES, estimate


def table(name, values, sites=None, chunk=1 << 18):
    """`sites` keeps only those rows, so that the others are absent rather than uncovered."""
    keys = pack(0, 100 + 50 * np.arange(values.signal.shape[1]), METHYL)
    if sites is not None:
        values, keys = values.at(sites), keys[sites]
    names = ("level",) if values.depth is None else ("modified", "depth", "spread")
    columns = [f"{name}_{number + 1}" for number in range(len(values.signal))]
    arrays = dict(zip(names, values.arrays(), strict=False))
    return ArrayTable(name, columns, keys, arrays, contigs=("chr1",), chunk=chunk)


def run(
    bulk, reference, method="corrected", *, sites=None, chunk=1 << 18, scheduler="sync", **more
):
    alignment = align(table("sample", bulk, sites, chunk), table("type", reference, chunk=chunk))
    tasks = [task for _, task in estimate(alignment, method=method, **more)]
    parts = dask.compute(*tasks, scheduler=scheduler)
    joined = {name: np.concatenate([part[name] for part in parts]) for name in VARIABLES}
    return joined | {"separation": parts[0]["separation"]}


def levels(values):
    return Values(values.levels())


def only(values, kept):
    return Values(values.signal * kept, values.depth * kept)


def rmse(result, truth):
    return np.sqrt(np.mean((result["proportion"] - truth) ** 2))


def coverage(result, truth):
    return np.mean((result["lower"] <= truth) & (truth <= result["upper"]))
