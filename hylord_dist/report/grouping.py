"""How samples are grouped, ordered and pooled into bars, on the page and in matplotlib alike."""

import re
from collections import Counter
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd

from hylord_dist.errors import InputError
from hylord_dist.report.colours import type_styles
from hylord_dist.report.estimates import Estimates, Floats, Indices

MOST_GROUPS = 24
# Up to this many groups come in the order of the sample sheet, and more by name.
MOST_UNSORTED_GROUPS = 6
QUANTILE_GROUPS = 4
# Up to this many samples keep their order and are named; more are sorted by composition.
MOST_NAMED = 60
# Up to this many samples have a bar and a dot each.
MOST_BARS = 240
LEAST_BARS_IN_GROUP = 8
NOT_GIVEN = "(not given)"
MISSING_NUMBERS = ("", "na", "n/a", "nan")


@dataclass(frozen=True)
class Group:
    """Each of the `bars` lists the samples that it averages. Failed samples have their own bars.

    `quartiles` is (cell type, 5): the least, the three quartiles and the most of the `solved`.
    """

    name: str
    size: int
    solved: Indices
    bars: list[Indices]
    quartiles: Floats


def useful_fields(estimates: Estimates) -> list[str]:
    """The fields that gather samples into several groups: categories first, and then ranges."""
    count, categories, ranges = len(estimates.samples), [], []
    for field, values in estimates.metadata.items():
        distinct = len(set(values))
        if _is_measurement(values):
            ranges.append(field)
        elif 1 < distinct < count and (distinct <= MOST_GROUPS or distinct <= count / 5):
            categories.append(field)
    return categories + ranges


def groups_of(estimates: Estimates, by: str | None) -> list[Group]:
    if by is not None and by not in estimates.metadata:
        fields = ", ".join(map(repr, estimates.metadata)) or "none; they come from a sample sheet"
        raise InputError(f"The samples have no field {by!r}. Their fields are: {fields}.")
    count, solved = len(estimates.samples), estimates.solved
    members = [("", np.arange(count))] if by is None else _split(estimates.metadata[by])
    type_order, groups = list(type_styles(estimates)), []
    for name, rows in members:
        good, failed = rows[solved[rows]], rows[~solved[rows]]
        if count > MOST_NAMED:
            good = good[_by_composition(estimates.proportion[good][:, type_order])]
        bars_wanted = max(MOST_BARS * len(rows) / count, LEAST_BARS_IN_GROUP)
        bar_size = 1 if count <= MOST_BARS else ceil(len(rows) / bars_wanted)
        bars = [
            bar
            for part in (good, failed)
            if len(part)
            for bar in np.array_split(part, ceil(len(part) / bar_size))
        ]
        quartiles = np.full((len(estimates.cell_types), 5), np.nan)
        if len(good):
            quartiles = np.quantile(estimates.proportion[good], np.linspace(0, 1, 5), axis=0).T
        groups.append(Group(name, len(rows), good, bars, quartiles))
    return groups


def _by_composition(proportions: Floats) -> Indices:
    """By the largest cell type, and then by its share."""
    return np.lexsort((-proportions.max(axis=1), proportions.argmax(axis=1)))


def _numbers(values: list[str]) -> Floats | None:
    numbers = np.asarray(pd.to_numeric(pd.Series(values, dtype=object), errors="coerce"), float)
    others = {values[row].lower() for row in np.flatnonzero(~np.isfinite(numbers))}
    return numbers if others <= set(MISSING_NUMBERS) else None


def _is_measurement(values: list[str]) -> bool:
    """Ages are; batch numbers, which repeat, are not."""
    limit = min(MOST_GROUPS, max(len(values) / 2, 2 * QUANTILE_GROUPS - 1))
    return len(set(values)) > limit and _numbers(values) is not None


def _split(values: list[str]) -> list[tuple[str, Indices]]:
    numbers = _numbers(values)
    labels = np.array(values, object)
    given = labels != "" if numbers is None else np.isfinite(numbers)
    if numbers is not None and _is_measurement(values):
        edges = np.nanquantile(numbers, np.linspace(0, 1, QUANTILE_GROUPS + 1)[1:-1])
        places = np.where(given, np.searchsorted(edges, numbers), -1)
        parts = [np.flatnonzero(places == place) for place in np.unique(places[given])]
        groups = [(_range_name(numbers[rows]), rows) for rows in parts]
    else:
        counts = Counter(labels[given])
        kept = set(counts)
        if len(counts) > MOST_GROUPS:
            kept = {name for name, _ in counts.most_common(MOST_GROUPS - 1)}
        names = [name for name in counts if name in kept]
        if numbers is not None:
            names.sort(key=float)
        elif len(names) > MOST_UNSORTED_GROUPS:
            names.sort(key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name.lower()))
        groups = [(name, np.flatnonzero(labels == name)) for name in names]
        rest = np.flatnonzero(given & [label not in kept for label in values])
        groups.append((f"({len(counts) - len(kept):,} others)", rest))
    groups.append((NOT_GIVEN, np.flatnonzero(~given)))
    return [(name, rows) for name, rows in groups if len(rows)]


def _range_name(numbers: Floats) -> str:
    return " to ".join(dict.fromkeys(f"{end:.10g}" for end in (numbers.min(), numbers.max())))
