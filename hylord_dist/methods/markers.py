"""Chooses informative sites of a reference, in two blockwise passes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hylord_dist.engine.align import Alignment
from hylord_dist.engine.compute import compute
from hylord_dist.engine.reduce import sum_tiles
from hylord_dist.engine.tiles import Tile
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.markers import Candidates, find_candidates, hard_pairs, squared_distances

# Contrasts share their best sites, so each lists this many times its even share.
OVERSUPPLY = 4


class Markers(NamedTuple):
    keys: Keys
    contrasts: NDArray
    scores: NDArray[np.float32]


def choose_markers(alignment: Alignment, count: int) -> Markers:
    no_samples, types = slice(0), alignment.cell_types
    (distances,) = compute(sum_tiles(alignment, _distances, no_samples), label="Comparing types")
    pairs = hard_pairs(distances)
    names = np.array([*types, *(f"{types[a]} against {types[b]}" for a, b in pairs)], object)
    limit = count // len(names) + 1
    while True:
        limit *= OVERSUPPLY
        task = sum_tiles(alignment, _candidates, no_samples, pairs, limit)
        (candidates,) = compute(task, label="Ranking sites")
        keys, contrasts, scores = candidates.taken_in_turns(count)
        if len(keys) == count or candidates.exhausted:
            return Markers(keys, names[contrasts], scores)


def _distances(tile: Tile) -> NDArray[np.float64]:
    return squared_distances(tile.reference)


def _candidates(tile: Tile, pairs: list[tuple[int, int]], limit: int) -> Candidates:
    return find_candidates(tile.reference, tile.keys, pairs, limit)
