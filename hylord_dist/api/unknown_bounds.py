"""Known purities, and bounds on cell types, from a user's table."""

import logging
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hylord_dist.api.inputs import Data
from hylord_dist.errors import InputError, redact
from hylord_dist.formats.head import folded, is_missing, is_number, read_lines, shown, split_cells
from hylord_dist.formats.lists import MAX_LIST
from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.unknown.shares import Limits
from hylord_dist.store.folder import absolute

log = logging.getLogger(__name__)

PURITY = "purity"
# Shares that were rounded before they were typed may miss a whole by this much.
ROUNDING = 1e-6

# Where a row stands, for messages, and its cells.
Row = tuple[str, list[str]]


def read_limits(
    data: "Data | None", samples: Sequence[str], cell_types: Sequence[str], known: int
) -> Limits:
    """The column `sample`, or else the first, names samples. Others are TYPE[_min|_max]."""
    shape = len(samples), len(cell_types) + 1
    limits = Limits(np.zeros(shape), np.ones(shape))
    if data is None:
        return limits
    is_file = isinstance(data, str | os.PathLike)
    (place, header), *rows = _tidied(list(_file_rows(data) if is_file else _object_rows(data)))
    while header and not header[-1]:
        header.pop()
    targets = [_target(place, name, cell_types) for name in header[1:]]
    if not targets or len(set(targets)) < len(targets):
        raise InputError(
            f"{place}: the header must name the samples' column, and then each bounded column "
            f"once, such as `{PURITY}`."
        )
    numbers = {name: number for number, name in enumerate(samples)}
    listed: dict[str, None] = {}
    for row_place, (sample, *cells) in rows:
        if any(cells[len(targets) :]) or sample in listed:
            fault = "is listed twice" if sample in listed else "has more fields than the header"
            raise InputError(f"{row_place}: {shown(sample)} {fault}. Correct the row.")
        listed[sample] = None
        if sample not in numbers:
            continue
        lower, upper = limits.lower[numbers[sample]], limits.upper[numbers[sample]]
        for (column, side), cell in zip(targets, cells, strict=False):
            if cell and not is_missing(cell):
                share = _share(row_place, cell)
                lower[column] = max(lower[column], 0 if side == "max" else share)
                upper[column] = min(upper[column], 1 if side == "min" else share)
        if len(cell_types) == known + 1:
            lower[known:], upper[known:] = lower[known:].max(), upper[known:].min()
        if not _feasible(lower, upper, known):
            raise InputError(
                f"{row_place}: no proportions that add up to 1 keep to the bounds of "
                f"{shown(sample)}. Widen them."
            )
    strangers = [name for name in listed if name not in numbers]
    if len(strangers) == len(listed):
        raise InputError(
            f"{place}: the rows below name none of the samples, which are named like "
            f"{shown(samples[0])}. Put those names in the first column."
        )
    if strangers:
        log.warning(
            f"The bounds name {len(strangers):,} other samples, such as {shown(strangers[0])}"
        )
    return limits


def _tidied(rows: list[Row]) -> list[Row]:
    """The table from its header on, with the samples first and no empty column."""
    rows = rows[next((number for number, (_, cells) in enumerate(rows) if any(cells[1:])), 0) :]
    names = [folded(name) for name in rows[0][1]]
    used = sorted({column for _, cells in rows for column, cell in enumerate(cells) if cell})
    if "sample" in names:
        used.sort(key=lambda column: column != names.index("sample"))
    padded = [(place, [*cells, *[""] * len(names)]) for place, cells in rows]
    return [(place, [cells[c] for c in used if c < len(cells)]) for place, cells in padded]


def _file_rows(location: Any) -> Iterator[Row]:
    name = redact(os.fspath(location))
    lines = read_lines(absolute(location), MAX_LIST)
    kept = [line for line in lines if line.text.strip(",; \t\r\n") and line.text[0] != "#"]
    if not kept:
        raise InputError(f"{name} is empty. Check that it is the right file.")
    separator = next((s for s in "\t;," if any(s in line.text for line in kept)), " ")
    return ((f"{name}, line {line.number}", split_cells(line.text, separator)) for line in kept)


def _object_rows(data: "Data") -> Iterator[Row]:
    import pandas as pd
    import xarray as xr

    frame: pd.DataFrame
    if isinstance(data, xr.DataArray):
        data = (
            data.to_dataset("cell_type")
            if data.ndim > 1
            else data.to_dataset(name=data.name or PURITY)
        )
    if isinstance(data, xr.Dataset) and list(data.dims) == ["sample"]:
        frame = data.reset_coords(drop=True).to_dataframe()
    elif isinstance(data, pd.DataFrame):
        frame = data.set_index("sample") if "sample" in data else data
    else:
        raise InputError("Bounds must be a file, a DataFrame, or xarray variables over `sample`.")
    yield "The bounds", ["sample", *map(str, frame.columns)]
    for sample, *cells in frame.itertuples():
        yield "The bounds", [str(sample), *("" if pd.isna(cell) else str(cell) for cell in cells)]


def _target(place: str, name: str, cell_types: Sequence[str]) -> tuple[int, str]:
    """The column of the limits, and which side of it: min, max or both."""
    labels = [*cell_types, PURITY]
    for spelling in (str, folded):
        spelled, (stem, _, side) = list(map(spelling, labels)), spelling(name).rpartition("_")
        for label, sides in ((spelling(name), "both"), (stem, side)):
            if sides in ("both", "min", "max") and spelled.count(label) == 1:
                return spelled.index(label), sides
    raise InputError(
        f"{place}: the column {shown(name)} is no cell type. Name it {PURITY} or one of "
        f"{', '.join(cell_types)}, with _min or _max after it for a bound."
    )


def _share(place: str, cell: str) -> float:
    text = cell.removesuffix("%").strip().replace(",", ".")
    share = float(text) / (100 if cell.endswith("%") else 1) if is_number(text) else math.nan
    if not 0 <= share <= 1:
        raise InputError(
            f"{place}: {shown(cell)} is no share. Write a fraction such as 0.35, or 35%."
        )
    return share


def _feasible(lower: Floats, upper: Floats, known: int) -> bool:
    least = max(lower[-1], lower[known:-1].sum(), 1 - upper[:known].sum())
    most = min(upper[-1], upper[known:-1].sum(), 1 - lower[:known].sum())
    return bool((lower <= upper).all() and least <= most + ROUNDING)
