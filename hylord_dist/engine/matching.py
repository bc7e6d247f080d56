"""Matches named features, and explains an overlap that is missing or wrong."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hylord_dist.errors import InputError
from hylord_dist.kernels import keys as k
from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.overlap import Overlap
from hylord_dist.kernels.pairing import Pairs, Rows
from hylord_dist.store.table import RowSource

REGION = re.compile(r"(.+):([0-9]{1,10})-([0-9]{1,10})")
Manifest = Mapping[str, tuple[str, int]]


def match_features(source: NDArray, target: NDArray) -> Pairs:
    """Pair rows by name: exactly if possible, else in any letter case, with or without chr."""
    if np.array_equal(source, target):
        return Pairs.of(*[np.arange(len(source))] * 2)
    names = list(map(str, target))
    exact = {name: row for row, name in enumerate(names)}
    loose = {_loosely(name): row for row, name in enumerate(names)}
    rows = np.fromiter(
        (exact[n] if n in exact else loose.get(_loosely(n), -1) for n in map(str, source)), np.int64
    )
    # A loose match never joins a row that has an exact one.
    exactly = np.fromiter((name in exact for name in map(str, source)), bool)
    rows[~exactly & np.isin(rows, rows[exactly])] = -1
    return Pairs.of(np.flatnonzero(rows >= 0), rows[rows >= 0])


def _loosely(name: str) -> str:
    return name.casefold().removeprefix("chr") if ":" in name else name.casefold()


class Intervals(NamedTuple):
    """The stretch of the genome that each of some features measures."""

    rows: Rows
    contigs: tuple[str, ...]
    starts: Keys
    stops: Keys


def locate_features(table: RowSource, manifest: Manifest | None) -> Intervals:
    """Place features that are named as regions, and probes that the manifest lists."""
    found = []
    for row, name in enumerate(map(str, table.features())):
        if manifest and name in manifest:
            contig, position = manifest[name]
            found.append((row, contig, position, position + 2))
        elif (region := REGION.fullmatch(name)) and int(region[2]) < int(
            region[3]
        ) <= k.MAX_POSITION:
            found.append((row, region[1], int(region[2]), int(region[3])))
    if not found:
        remedy = (
            "The manifest lists none of them" if manifest else "Give their places with --manifest"
        )
        raise InputError(
            f"{table.name} has {table.describe_rows()}, which must be placed in the genome to "
            f"meet per-site calls. {remedy}."
        )
    rows, names, starts, stops = zip(*found, strict=True)
    contigs = k.ordered_contigs(dict.fromkeys(names))
    numbers = k.contig_numbers(names, contigs)
    return Intervals(np.array(rows), contigs, k.pack(numbers, starts), k.pack(numbers, stops))


def check_overlap(
    sample: RowSource, reference: RowSource, matched: int, overlap: Overlap | None = None
) -> None:
    if overlap is not None and (fault := overlap.fault()):
        raise InputError(
            f"{sample.name} does not fit {reference.name}: {fault}. Use the same genome build and "
            "coordinates for both, or name the file's true layout with --layout."
        )
    if not matched:
        raise InputError(
            f"{sample.name} shares no site with {reference.name}. It has {sample.describe_rows()}; "
            f"{reference.name} has {reference.describe_rows()}."
        )
