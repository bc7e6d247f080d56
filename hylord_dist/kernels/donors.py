"""One cell type's profile from the samples of several donors."""

import numpy as np

from hylord_dist.kernels.values import Values


def pool_donors(donors: Values) -> Values:
    """One column, whose `spread` is the variance that differences of donors add to its level.

    The estimate is DerSimonian and Laird's. It is not cut off at zero, which would overstate the
    noise once it is summed over sites. It is zero where fewer than two donors cover a site.
    """
    covered = donors.covered()
    weights = (covered if donors.depth is None else donors.depth).astype(np.float64)
    levels = np.where(covered, donors.levels(), 0)
    total, squares = weights.sum(axis=0), (weights**2).sum(axis=0)
    others = covered.sum(axis=0) - 1
    with np.errstate(invalid="ignore", divide="ignore"):
        level = (weights * levels).sum(axis=0) / total
        scatter = (weights * (levels - level) ** 2).sum(axis=0)
        if donors.depth is not None:
            scatter -= others * level * (1 - level) * total / (total - 1)
        between = scatter / (total - squares / total)
        spread = np.where(others > 0, between * squares / total**2, 0).astype(np.float32)
    if donors.depth is None:
        return Values(level.astype(np.float32)[None], None, spread[None])
    modified, depth = (array.sum(axis=0, dtype=array.dtype)[None] for array in donors.arrays()[:2])
    return Values(modified, depth, spread[None])
