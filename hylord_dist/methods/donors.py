"""Sorted-cell samples seen as cell types, pooled as they are read."""

import copy
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.donors import pool_donors
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.values import Values
from hylord_dist.store.table import EVERY, Table


class PooledDonors(Table):
    """A column for each cell type. `like` is a reference whose arrays the columns must have."""

    def __init__(
        self, name: str, samples: Table, donors: Mapping[str, Sequence[int]], like: Table | None
    ) -> None:
        super().__init__(name, list(donors), samples.sites)
        self.samples = samples
        self.donors = list(donors.values())
        self.has_depth = samples.has_depth and (like is None or like.has_depth)
        self.has_spread = like is None or like.has_spread
        self.quantity = samples.quantity

    def keys(self, rows: slice) -> Keys:
        return self.samples.keys(rows)

    def features(self) -> NDArray:
        return self.samples.features()

    def read(self, rows: slice | NDArray[np.int64] = EVERY, columns: slice = EVERY) -> Values:
        pooled = [pool_donors(self.samples.select(d).read(rows)) for d in self.donors[columns]]
        if not pooled:
            return self.samples.read(rows, slice(0))
        signal, *others = map(np.concatenate, zip(*(part.arrays() for part in pooled), strict=True))
        spread = others.pop() if self.has_spread else None
        values = Values(signal, others[0] if self.samples.has_depth else None, spread)
        return values if self.has_depth else Values(values.levels(), None, spread)

    def select(self, columns: Sequence[int], names: Sequence[str] | None = None) -> Self:
        chosen = copy.copy(self)
        chosen.columns = tuple(names or [self.columns[column] for column in columns])
        chosen.donors = [self.donors[column] for column in columns]
        return chosen

    def fingerprints(self) -> None:
        return None
