"""A genomic site as one sortable integer: contig, position, strand and mark, high bits first."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Keys = NDArray[np.int64]

STRAND_SHIFT = 2
POSITION_SHIFT = 4
CONTIG_SHIFT = 37
ONE_BASE = 1 << POSITION_SHIFT
POSITION_BITS = ~(ONE_BASE - 1)
MAX_POSITION = 2**32 - 1
MAX_CONTIGS = 2**22
LAST_KEY = MAX_CONTIGS << CONTIG_SHIFT

# TOTAL is 5mC and 5hmC together, as bisulfite, arrays and modkit's code C measure them.
HYDROXY, METHYL, TOTAL = 0, 1, 2
MARK_NAMES = ("h", "m", "C")
MARK_BITS = 3

# FORWARD also stands for a row that already holds both strands. An UNLABELLED row is one
# cytosine, which may be either strand's.
FORWARD, REVERSE, UNLABELLED = 0, 1, 2
STRAND_BITS = 3 << STRAND_SHIFT


def pack(
    contig: ArrayLike, position: ArrayLike, mark: ArrayLike = 0, strand: ArrayLike = 0
) -> Keys:
    """Keys for zero-based positions on contigs that are numbered by some list of names."""
    parts = np.broadcast_arrays(contig, position, strand, mark)
    keys = parts[0].astype(np.int64)
    widths = CONTIG_SHIFT - POSITION_SHIFT, POSITION_SHIFT - STRAND_SHIFT, STRAND_SHIFT
    for part, width in zip(parts[1:], widths, strict=True):
        keys <<= width
        np.bitwise_or(keys, part, out=keys, dtype=np.int64, casting="unsafe")
    return keys


def contig_of(keys: Keys) -> Keys:
    return keys >> CONTIG_SHIFT


def position_of(keys: Keys) -> Keys:
    return (keys & ((1 << CONTIG_SHIFT) - 1)) >> POSITION_SHIFT


def mark_of(keys: Keys) -> NDArray[np.int8]:
    return keys.astype(np.int8) & np.int8(MARK_BITS)


def strand_of(keys: Keys) -> Keys:
    return (keys & STRAND_BITS) >> STRAND_SHIFT


def on_forward_strand(keys: Keys) -> Keys:
    """Keys without strands, in which each reverse row has moved to its CpG's first base."""
    return (keys & ~STRAND_BITS) - (strand_of(keys) == REVERSE) * ONE_BASE


def canonical_contig(name: str) -> str:
    """One spelling for `chr1` and `1`, and for `chrM` and `MT`."""
    bare = name[3:] if name[:3].lower() == "chr" and len(name) > 3 else name
    if bare.upper() in ("M", "MT"):
        return "M"
    return bare.upper() if bare in ("x", "y", "w", "z") else bare


def contig_rank(name: str) -> tuple[int, int, str]:
    """Sorts contigs as 1, 2, ..., X, Y, M and then the rest, whatever their spelling."""
    bare = canonical_contig(name)
    if re.fullmatch("[0-9]{1,9}", bare):
        return 0, int(bare), bare
    return (1, "XYM".index(bare), bare) if bare in ("X", "Y", "M") else (2, 0, bare)


def ordered_contigs(*lists: Iterable[str]) -> tuple[str, ...]:
    """Each contig of the lists once, in rank order, under its first spelling."""
    spellings: dict[str, str] = {}
    for names in lists:
        for name in names:
            spellings.setdefault(canonical_contig(name), name)
    return tuple(sorted(spellings.values(), key=contig_rank))


def contig_numbers(names: Sequence[str], among: Sequence[str]) -> Keys:
    """The place of each name in a list that holds them all."""
    numbers = {canonical_contig(name): number for number, name in enumerate(among)}
    return np.array([numbers[canonical_contig(name)] for name in names], np.int64)


def renumber(keys: Keys, numbers: Keys) -> Keys:
    """Move contig i to `numbers[i]`. Between two ordered lists this keeps sorted keys sorted."""
    steps = (numbers - np.arange(len(numbers))) << CONTIG_SHIFT
    if not steps.any():
        return keys
    return keys + (steps[0] if len(steps) == 1 else steps[contig_of(keys)])


def span_before_renumbering(low: int, high: int, numbers: Keys) -> tuple[int, int]:
    """The span of the keys that lie in [low, high) once renumbered by ascending `numbers`."""

    def before(bound: int) -> int:
        contig = int(np.searchsorted(numbers, bound >> CONTIG_SHIFT))
        present = contig < len(numbers) and numbers[contig] == bound >> CONTIG_SHIFT
        return contig << CONTIG_SHIFT | (bound & ((1 << CONTIG_SHIFT) - 1) if present else 0)

    return before(low), before(high)


def describe(key: int, contigs: Sequence[str]) -> str:
    """A site as messages show it, such as `chr1:10468 m`."""
    position = position_of(np.array([key]))[0]
    return f"{contigs[key >> CONTIG_SHIFT]}:{position} {MARK_NAMES[key & MARK_BITS]}"
