"""A result as text."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from math import isnan
from typing import TYPE_CHECKING, NamedTuple, Self

from hylord_dist.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Proportions(NamedTuple):
    samples: Sequence[str]
    cell_types: Sequence[str]
    rows: Sequence[Sequence[float]]

    @classmethod
    def of(cls, result: "xr.Dataset") -> Self:
        proportions = result["proportion"].transpose("sample", "cell_type")
        samples, cell_types = (proportions[name].to_numpy().tolist() for name in proportions.dims)
        return cls(samples, cell_types, proportions.to_numpy().tolist())


def as_text(name: object) -> str:
    """A name that a spreadsheet will not run as a formula."""
    return f"'{name}" if str(name).lstrip(" ").startswith(FORMULA_STARTS) else str(name)


def delimited(rows: Iterable[Iterable[object]], separator: str = "\t") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def proportion_table(table: Proportions, separator: str = "\t") -> str:
    samples, cell_types, proportions = table
    rows = (
        [sample, *("NA" if isnan(value) else f"{abs(value):.6f}" for value in values)]
        for sample, values in zip(samples, proportions, strict=True)
    )
    return delimited([["sample", *cell_types], *rows], separator)


def hylord_table(table: Proportions) -> str:
    samples, cell_types, proportions = table
    require_one_sample(len(samples))
    percentages = (f"{round(100 * abs(value), 2):g}" for value in proportions[0])
    return delimited(zip(cell_types, percentages, strict=True))


def require_one_sample(count: int) -> None:
    if count > 1:
        raise InputError(
            f"HyLoRD's format holds one sample, and there are {count:,}. Leave out --format hylord."
        )


def summary_table(summary: "xr.Dataset") -> str:
    """The attributes as `# name: value` lines, and then a row for each sample or cell type."""

    def shown(value: object) -> str:
        plain = isinstance(value, str) and value.isprintable()
        return str(value) if plain else json.dumps(value, ensure_ascii=False)

    (dimension,) = summary.dims
    names = [dimension, *(name for name in summary.variables if name != dimension)]
    columns = (summary[name].to_numpy().tolist() for name in names)
    rows = (
        [
            float(f"{cell:.4g}") if isinstance(cell, float) and cell % 1 else _whole(cell)
            for cell in row
        ]
        for row in zip(*columns, strict=True)
    )
    lines = [f"# {name}: {shown(value)}\n" for name, value in summary.attrs.items()]
    return "".join(lines) + delimited([names, *rows])


def _whole(cell: object) -> object:
    return int(cell) if isinstance(cell, float) else cell
