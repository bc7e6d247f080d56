"""Columns of values over sites or features, wherever they are held."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels import keys as k
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.sites import MERGED, Sites
from hylord_dist.kernels.values import Values

EVERY = slice(None)
METHYLATION = "methylation"


class RowSource(ABC):
    """Rows that can be copied into a store. Keys and features may repeat."""

    name: str
    columns: tuple[str, ...]
    has_depth: bool
    has_spread: bool = False
    quantity: str = METHYLATION
    contigs: tuple[str, ...] | None
    # MERGED, APART or UNKNOWN; None where only the positions can tell.
    strands: str | None
    row_count: int

    @abstractmethod
    def features(self) -> NDArray:
        """The name of each row, where there are no contigs."""

    @abstractmethod
    def read(self, rows: slice | NDArray[np.int64] = EVERY, columns: slice = EVERY) -> Values: ...

    @abstractmethod
    def cuts(self) -> Keys:
        """Ascending keys that cut the rows into windows of about one chunk."""

    @abstractmethod
    def between(self, low: int, high: int, columns: slice) -> tuple[Keys, Values]:
        """The rows with keys in [low, high), sorted."""

    def describe_rows(self) -> str:
        """What the rows look like, for a message about sites that do not match."""
        if self.contigs is None:
            return f"{self.row_count:,} features such as {', '.join(map(str, self.features()[:3]))}"
        cuts = [*self.cuts(), k.LAST_KEY, k.LAST_KEY]
        keys, _ = self.between(0, int(cuts[1]), slice(0))
        examples = ", ".join(k.describe(key, self.contigs) for key in keys[:3].tolist())
        contigs = ", ".join(self.contigs[:3]) + (", ..." if len(self.contigs) > 3 else "")
        return f"{self.row_count:,} rows such as {examples} (contigs {contigs})"


class Table(RowSource):
    """A row source whose rows are distinct, and sorted if they are genomic."""

    def __init__(self, name: str, columns: Sequence[str], sites: Sites) -> None:
        self.name = name
        self.columns = tuple(columns)
        self.sites = sites
        self.contigs = sites.contigs
        self.strands = sites.strands
        self.row_count = sites.count

    @abstractmethod
    def keys(self, rows: slice) -> Keys: ...

    @abstractmethod
    def select(self, columns: Sequence[int], names: Sequence[str] | None = None) -> Self:
        """Some of the columns, under other names if any are given."""

    @abstractmethod
    def fingerprints(self) -> list[str] | None:
        """For each column, a text that changes when its values do, if that is known."""

    def locate(self, low: int, high: int) -> tuple[slice, Keys]:
        """The rows with keys in [low, high), and their keys."""
        around = self.sites.rows_around(low, high)
        keys = self.keys(around)
        first, stop = np.searchsorted(keys, [low, high]).tolist()
        return slice(around.start + first, around.start + stop), keys[first:stop]

    def with_strands(self, keys: Keys) -> Keys:
        """Mark keys as single cytosines, unless this table's strands are known to be merged."""
        return keys if self.sites.strands == MERGED else keys | k.UNLABELLED << k.STRAND_SHIFT

    def cuts(self) -> Keys:
        return self.sites.edges[:, 0]

    def between(self, low: int, high: int, columns: slice) -> tuple[Keys, Values]:
        rows, keys = self.locate(low, high)
        return self.with_strands(keys), self.read(rows, columns)
