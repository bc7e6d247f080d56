"""In how many independent ways a cohort's samples differ, which limits the types it can show.

The mixture cannot judge that: given a type too many, it will fit some sample's noise with it.
"""

import numpy as np
from scipy.special import chdtri

from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.noise import Singles
from hylord_dist.kernels.unknown.sites import Excerpt

# A direction is looked for among this many sites where the samples differ most, then among more.
TELLING_SITES = (300, 2000)
# How far beyond the reach of noise the differences must be, in consistency or else in strength.
CONSISTENT, STRONG = 1.1, 1.3


def directions(excerpt: Excerpt, multiplicity: Floats, most: int) -> int:
    """Counts no further than `most`."""
    weights = excerpt.weights
    mean = (weights * excerpt.levels).sum(axis=0) / weights.sum(axis=0)
    departures = (excerpt.levels - mean) * np.sqrt(weights / (mean * (1 - mean) + 0.02))
    for found in range(most):
        axis = _direction(departures, multiplicity, len(weights) - 1 - found)
        if axis is None:
            return found
        departures -= np.outer(axis, axis @ departures)
    return most


def _direction(departures: Singles, multiplicity: Floats, freedom: int) -> Floats | None:
    """Noise points anywhere among the `freedom` dimensions, and sampling says how far it goes."""
    squares = np.einsum("si,si->i", departures, departures)
    order = np.argsort(-squares, stable=True)[: len(squares) // 4]
    for top in (order[:count] for count in TELLING_SITES):
        points = departures[:, top] / np.sqrt(squares[top] + 1e-12)
        spreads, axes = np.linalg.eigh(points @ points.T * freedom / len(top))
        tail = multiplicity[top].sum() / multiplicity.sum() / 2
        consistent = spreads[-1] > CONSISTENT * (1 + np.sqrt(freedom / len(top))) ** 2
        if consistent or np.median(squares[top]) > STRONG * chdtri(freedom, tail):
            return axes[:, -1]
    return None
