"""Measurements of some columns (samples or cell types) at some sites."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Values:
    """Arrays shaped (column, site).

    With `depth` (uint32), `signal` counts modified calls (uint32, or float32 where it was derived
    from a level) and depth 0 means missing. Without it, `signal` is a float32 level and NaN means
    missing. `spread` (float32, references only) is the variance that differences between donors
    add to a level, beyond its sampling noise.
    """

    signal: NDArray
    depth: NDArray[np.uint32] | None = None
    spread: NDArray[np.float32] | None = None

    def levels(self) -> NDArray[np.float32]:
        """Fractions, with NaN where there is no measurement."""
        if self.depth is None:
            return self.signal
        with np.errstate(invalid="ignore"):
            return np.divide(self.signal, self.depth, dtype=np.float32)

    def covered(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.signal) if self.depth is None else self.depth > 0

    def arrays(self) -> list[NDArray]:
        return [array for array in (self.signal, self.depth, self.spread) if array is not None]

    def apply(self, function: Callable[[NDArray], NDArray]) -> "Values":
        """The same change of shape, made to each array."""
        parts = (self.signal, self.depth, self.spread)
        signal, depth, spread = (None if part is None else function(part) for part in parts)
        assert signal is not None
        return Values(signal, depth, spread)

    def at(self, sites: slice | NDArray[np.integer]) -> "Values":
        if isinstance(sites, slice):
            return self.apply(lambda array: array[:, sites])
        return self.apply(lambda array: array.take(sites, axis=1))


def join_sites(parts: list[Values]) -> Values:
    """Consecutive stretches of sites as one."""
    if len(parts) == 1:
        return parts[0]
    stretches = zip(*(part.arrays() for part in parts), strict=True)
    return parts[0].apply(lambda _: np.concatenate(next(stretches), axis=1))
