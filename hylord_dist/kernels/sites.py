"""A summary of a table's rows, small enough to travel with every task."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels import keys as k
from hylord_dist.kernels.keys import Keys

SITES_PER_CHUNK = 2**18

# Whether a site is a whole CpG or one cytosine. UNKNOWN rows came from files that do not say.
MERGED, APART, UNKNOWN = "merged", "apart", "unknown"
# The cytosines of two CpGs are never neighbours, so a share of neighbours shows separate strands.
APART_NEIGHBOUR_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Sites:
    """Sorted genomic sites, or named features when `contigs` is None."""

    count: int
    chunk: int
    digest: str
    contigs: tuple[str, ...] | None = None
    marks: tuple[int, ...] = (k.TOTAL,)
    strands: str = MERGED
    # The first and the last key of each chunk.
    edges: Keys = field(default_factory=lambda: np.empty((0, 2), np.int64))

    @property
    def genomic(self) -> bool:
        return self.contigs is not None

    @property
    def chunk_count(self) -> int:
        return -(-self.count // self.chunk)

    def chunk_rows(self, chunk: int) -> slice:
        return slice(chunk * self.chunk, min((chunk + 1) * self.chunk, self.count))

    def rows_around(self, low: int, high: int) -> slice:
        """The rows of every chunk that may hold a key in [low, high)."""
        first = int(np.searchsorted(self.edges[:, 1], low))
        stop = max(first, int(np.searchsorted(self.edges[:, 0], high)))
        return slice(min(first * self.chunk, self.count), min(stop * self.chunk, self.count))


def checksum(array: NDArray) -> int:
    return google_crc32c.value(np.ascontiguousarray(array).view(np.uint8))


def digest_of(parts: Iterable[object]) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:32]


def summarise_features(features: Sequence[str] | NDArray, chunk: int) -> Sites:
    return Sites(len(features), max(1, min(chunk, len(features))), digest_of(features))


def summarise_keys(
    chunks: Iterable[Keys], contigs: tuple[str, ...], strands: str | None = None
) -> Sites:
    """Summarise sorted keys, given in chunks of one size but for the last.

    Without `strands`, and where it is UNKNOWN, the positions show whether strands are apart.
    """
    sizes, checksums = [], []
    edges: list[tuple[int, int]] = []
    marks = np.zeros(len(k.MARK_NAMES), bool)
    positions = neighbours = 0
    for keys in chunks:
        steps = np.diff(keys >> k.POSITION_SHIFT)
        joint = (keys[0] >> k.POSITION_SHIFT) - (edges[-1][1] >> k.POSITION_SHIFT) if edges else -1
        positions += int(np.count_nonzero(steps) + (joint != 0))
        neighbours += int(np.count_nonzero(steps == 1) + (joint == 1))
        chunk_marks = k.mark_of(keys)
        marks |= [(chunk_marks == mark).any() for mark in range(len(marks))]
        sizes.append(len(keys))
        edges.append((keys[0], keys[-1]))
        checksums.append(checksum(keys))
    if strands in (None, UNKNOWN) and neighbours > APART_NEIGHBOUR_SHARE * positions:
        strands = APART
    return Sites(
        count=sum(sizes),
        chunk=max(sizes, default=1),
        digest=digest_of([*map(k.canonical_contig, contigs), *checksums]),
        contigs=contigs,
        marks=tuple(np.flatnonzero(marks).tolist()),
        strands=strands or MERGED,
        edges=np.array(edges, np.int64).reshape(-1, 2),
    )
