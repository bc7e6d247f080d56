"""Tells a true overlap of two sets of sites from one by chance or off by one base."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels import keys as k
from hylord_dist.kernels.keys import Keys

# How far a sample's row lies after a reference site. The last four measure chance.
SHIFTS = np.array([0, -1, 1, -12, -7, 8, 13])
PROBES = 1024
# Evenly spaced sites hit at any shift, so chance is only suspected where few sites are shared.
SUSPECT_SHARE = 0.25
ENOUGH_HITS = 12
# Where this share of rows with known strands agree as they stand, no shift is tried.
SURE_SHARE = 0.9


@dataclass
class Overlap:
    probes: int = 0
    hits: NDArray[np.int64] = field(default_factory=lambda: np.zeros(len(SHIFTS), np.int64))
    unlabelled: bool = False

    def __add__(self, other: "Overlap") -> "Overlap":
        return Overlap(
            self.probes + other.probes, self.hits + other.hits, self.unlabelled or other.unlabelled
        )

    def fault(self) -> str | None:
        """What is wrong with the sample's coordinates, if the overlap shows anything."""
        exact, before, after = self.hits[:3]
        chance = self.hits[3:].mean()
        significant = max(ENOUGH_HITS, 3 * chance)
        # Unlabelled reverse rows rightly lie one base after a site, but never only before it.
        too_low = (
            before > 3 * after and 2 * before > exact if self.unlabelled else before > 3 * exact
        )
        if too_low and before > significant:
            return "its positions are one base too low, an off-by-one in the coordinates"
        if after > 3 * exact and after > significant:
            return "its positions are one base too high, an off-by-one in the coordinates"
        if (
            self.hits[3:].sum() >= ENOUGH_HITS
            and exact < SUSPECT_SHARE * self.probes
            and exact < 2 * chance + 2 * np.sqrt(chance)
        ):
            return "no more positions agree than would by chance, as with another genome build"
        return None


def measure_overlap(sample: Keys, reference: Keys) -> Overlap:
    """Look some rows of the smaller side up in the larger, at each shift."""
    if not len(sample) or not len(reference):
        return Overlap()
    few, many, sign = (
        (sample, reference, -1) if len(sample) < len(reference) else (reference, sample, 1)
    )
    probes = few[:: len(few) // PROBES | 1]
    positions = np.unique(probes[k.strand_of(probes) != k.REVERSE] & k.POSITION_BITS)
    unlabelled = bool(k.strand_of(sample[:1])[0] == k.UNLABELLED)
    hits = np.zeros(len(SHIFTS), np.int64)
    for place, shift in enumerate(SHIFTS):
        wanted = positions + sign * k.ONE_BASE * shift
        found = many.take(np.searchsorted(many, wanted), mode="clip")
        hits[place] = np.sum(
            (found & k.POSITION_BITS == wanted) & (k.strand_of(found) != k.REVERSE)
        )
        if hits[0] > SURE_SHARE * len(positions) and not unlabelled:
            break
    return Overlap(len(positions), hits, unlabelled)
