"""How well each site sets a cell type apart from all others, or from one similar type."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.values import Values

# A difference counts as far as it exceeds this many standard errors.
STANDARD_ERRORS = 2
NEIGHBOURS = 2


def complete_sites(reference: Values) -> tuple[NDArray[np.int64], NDArray, NDArray]:
    """The sites that every type covers, with their levels and the variances of those."""
    sites = np.flatnonzero(reference.covered().all(axis=0))
    reference = reference.at(sites)
    levels = reference.levels()
    variances = np.zeros_like(levels)
    if reference.depth is not None:
        # Two added calls of each kind keep a shallow 0% or 100% from looking exact.
        reads = reference.depth.astype(np.float32) + 4
        smoothed = (reference.signal.astype(np.float32) + 2) / reads
        variances = smoothed * (1 - smoothed) / reads
    if reference.spread is not None:
        variances += reference.spread.clip(min=0)
    return sites, levels, variances


def squared_distances(reference: Values) -> NDArray[np.float64]:
    """Between each two types, less what noise adds."""
    _, levels, variances = complete_sites(reference)
    centred = levels - levels.mean(axis=0)
    gram = (centred @ centred.T).astype(np.float64)
    own = gram.diagonal() - variances.sum(axis=1, dtype=np.float64)
    return own[:, None] + own - 2 * gram


def hard_pairs(distances: NDArray[np.float64]) -> list[tuple[int, int]]:
    """Each type with its nearest others, the closest pairs first."""
    distances = np.where(np.eye(len(distances), dtype=bool), np.inf, distances)
    nearest = distances.argsort(axis=1, kind="stable")[:, : min(NEIGHBOURS, len(distances) - 1)]
    pairs = {(min(a, b), max(a, b)) for a, row in enumerate(nearest.tolist()) for b in row}
    return sorted(pairs, key=lambda pair: (distances[pair], pair))


@dataclass(frozen=True)
class Candidates:
    """For each contrast, the best `limit` sites and their scores, best first."""

    limit: int
    lists: list[tuple[Keys, NDArray[np.float32]]]

    def __add__(self, other: "Candidates") -> "Candidates":
        merged = [
            _best(np.append(keys, more_keys), np.append(scores, more_scores), self.limit)
            for (keys, scores), (more_keys, more_scores) in zip(
                self.lists, other.lists, strict=True
            )
        ]
        return Candidates(self.limit, merged)

    @property
    def exhausted(self) -> bool:
        return all(len(keys) < self.limit for keys, _ in self.lists)

    def taken_in_turns(self, count: int) -> tuple[Keys, NDArray[np.int64], NDArray[np.float32]]:
        """Up to `count` distinct keys in ascending order, with the contrast and score of each."""
        keys, scores = map(np.concatenate, zip(*self.lists, strict=True))
        lengths = [len(keys) for keys, _ in self.lists]
        contrasts = np.repeat(np.arange(len(lengths)), lengths)
        turns = np.argsort(np.concatenate([np.arange(n) for n in lengths]), kind="stable")
        _, first_turns = np.unique(keys[turns], return_index=True)
        chosen = turns[np.sort(first_turns)[:count]]
        chosen = chosen[np.argsort(keys[chosen])]
        return keys[chosen], contrasts[chosen], scores[chosen]


def find_candidates(
    reference: Values, keys: Keys, pairs: Sequence[tuple[int, int]], limit: int
) -> Candidates:
    """The contrasts are each type against all the others, and then the pairs."""
    sites, levels, variances = complete_sites(reference)
    keys = keys[sites]
    return Candidates(limit, [_best(keys, s, limit) for s in _scores(levels, variances, pairs)])


def _scores(
    levels: NDArray, variances: NDArray, pairs: Sequence[tuple[int, int]]
) -> Iterator[NDArray]:
    second_lowest, second_highest = _runner_up(levels), -_runner_up(-levels)
    typical = variances.mean(axis=0)
    for level, variance in zip(levels, variances, strict=True):
        margin = np.maximum(second_lowest - level, level - second_highest)
        yield margin - STANDARD_ERRORS * np.sqrt(variance + typical)
    for a, b in pairs:
        yield np.abs(levels[a] - levels[b]) - STANDARD_ERRORS * np.sqrt(variances[a] + variances[b])


def _runner_up(levels: NDArray) -> NDArray:
    """The second lowest of each site."""
    lowest, second = levels[0].copy(), np.full_like(levels[0], np.inf)
    for level in levels[1:]:
        np.minimum(second, np.maximum(lowest, level), out=second)
        np.minimum(lowest, level, out=lowest)
    return second


def _best(keys: Keys, scores: NDArray, limit: int) -> tuple[Keys, NDArray[np.float32]]:
    kept = np.flatnonzero(scores > 0)
    if len(kept) > limit:
        kept = kept[scores[kept] >= np.partition(scores[kept], -limit)[-limit]]
    # Ties are broken by a scramble of the key, so that they do not all go to the first contig.
    scrambled = keys[kept].astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    kept = kept[np.lexsort((scrambled, -scores[kept]))[:limit]]
    return keys[kept], scores[kept]
