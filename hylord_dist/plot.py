"""The report's figures for matplotlib.

Each function takes a result or its path, draws on `ax` or on a new figure, and returns the axes.
Proportions are plotted as fractions and labelled as percentages.
"""

from typing import TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from hylord_dist.api.report import Result, loaded
from hylord_dist.errors import InputError
from hylord_dist.report import colours, drawing, grouping, profiles
from hylord_dist.report.colours import type_styles
from hylord_dist.report.estimates import Estimates, estimates_of, truth_for
from hylord_dist.report.quality import fit_axes, measures_of

__all__ = [
    "accuracy",
    "cell_types",
    "composition",
    "fit",
    "heat_map",
    "intervals",
    "learned_profiles",
    "separation",
    "signatures",
]

Found = TypeVar("Found")

_MARKERS = "os^Dv<>"


def composition(result: Result, *, by: str | None = None, ax: Axes | None = None) -> Axes:
    """Stacked bars of the samples, grouped by the metadata field `by`."""
    estimates = estimates_of(loaded(result))
    columns, styles = drawing.Columns(estimates, by), type_styles(estimates)
    ax = ax or drawing.new_axes(
        columns.width + drawing.legend_width(estimates.cell_types), 4.5 + columns.labels_height
    )
    half = 0.44 if columns.named else 0.5
    floors = np.zeros(len(columns.x))
    drawing.band(
        ax,
        columns.x,
        half,
        floors,
        columns.failed * 1.0,
        color=colours.MUTED,
        alpha=0.6,
        linewidth=0,
    )
    keys: list[drawing.Key] = []
    for column, style in styles.items():
        tops = floors + np.where(columns.failed, 0, columns.means[:, column])
        band = drawing.band(ax, columns.x, half, floors, tops, **drawing.fill(style))
        keys.insert(0, (band, estimates.cell_types[column]))
        floors = tops
    marks = columns.annotate(ax, marks_at=-0.02)
    ax.set_ylim(-0.04 if marks else 0, 1)
    drawing.percentages(ax.yaxis, "Proportion")
    drawing.legend(ax, keys + marks)
    return ax


def heat_map(result: Result, *, by: str | None = None, ax: Axes | None = None) -> Axes:
    """The same as `composition` with a named row for each cell type, which suits many types."""
    estimates = estimates_of(loaded(result))
    columns, order = drawing.Columns(estimates, by), list(type_styles(estimates))
    ax = ax or drawing.new_axes(
        columns.width + 2 + drawing.room_for(estimates.cell_types),
        min(2.3 + 0.13 * len(order), 30) + columns.labels_height,
    )
    # A square root lets rare cell types show beside common ones.
    scale = PowerNorm(0.5, 0, np.nanmax(columns.means, initial=1e-3))
    for span in columns.spans:
        edges = np.append(columns.x[span], columns.x[span][-1] + 1) - 0.5
        rows = np.arange(len(order) + 1) - 0.5
        mesh = ax.pcolormesh(
            edges, rows, columns.means[span][:, order].T, cmap=drawing.SHADES, norm=scale
        )
    marks = columns.annotate(ax, marks_at=len(order) - 0.1)
    ax.set_ylim(len(order) + (0.3 if marks else -0.5), -0.5)
    drawing.name_ticks(ax.yaxis, range(len(order)), [estimates.cell_types[row] for row in order])
    ax.figure.colorbar(
        mesh, ax=ax, label="Proportion", format=PercentFormatter(1), shrink=0.6, anchor=(0, 0)
    )
    if marks:
        drawing.legend(ax, marks)
    return ax


def cell_types(result: Result, *, by: str | None = None, ax: Axes | None = None) -> Axes:
    """Each cell type's spread in each group: the quartiles, with whiskers to the extremes."""
    estimates = estimates_of(loaded(result))
    groups, styles = grouping.groups_of(estimates, by), type_styles(estimates)
    ax = ax or drawing.new_axes(
        5.5
        + drawing.room_for(estimates.cell_types)
        + drawing.legend_width([group.name for group in groups]),
        min(1.2 + len(styles) * (0.16 + 0.12 * len(groups)), 30),
    )
    step, keys = 0.8 / len(groups), []
    for number, group in enumerate(groups):
        keys.append(
            (Patch(**drawing.fill(colours.style_at(number))), f"{group.name} ({group.size:,})")
        )
        if not len(group.solved):
            continue
        least, low, median, high, most = group.quartiles[list(styles)].T
        y = np.arange(len(styles)) - 0.4 + (number + 0.5) * step
        style = colours.style_at(number)
        ax.hlines(y, least, most, colours.INK, linewidth=0.8, zorder=1)
        ax.barh(y, high - low, 0.85 * step, low, zorder=2, **drawing.fill(style))
        ax.vlines(median, y - 0.42 * step, y + 0.42 * step, colours.PAPER, linewidth=2.4, zorder=3)
        ax.vlines(median, y - 0.42 * step, y + 0.42 * step, colours.INK, linewidth=1, zorder=4)
    drawing.name_rows(ax, [estimates.cell_types[column] for column in styles])
    if by is not None:
        drawing.legend(ax, keys)
    return ax


def intervals(result: Result, sample: str | None = None, *, ax: Axes | None = None) -> Axes:
    """One sample's proportions and 95% intervals. A result of one sample needs no `sample`."""
    estimates = estimates_of(loaded(result))
    row = _row_of(estimates, sample)
    styles, shares = type_styles(estimates), estimates.proportion[row]
    order = np.argsort(-shares, stable=True)
    ax = ax or drawing.new_axes(
        5.5 + drawing.room_for(estimates.cell_types), 1.3 + 0.26 * len(order)
    )
    notes = [estimates.problems[row] or estimates.flags[row]]
    if estimates.solved[row]:
        for place, column in enumerate(order.tolist()):
            ax.barh(place, shares[column], 0.7, **drawing.fill(styles[column]))
        ends = estimates.lower[row, order], estimates.upper[row, order]
        if np.isfinite(ends).any():
            ax.hlines(range(len(order)), *ends, colours.PAPER, linewidth=3.2)
            ax.hlines(range(len(order)), *ends, colours.INK, linewidth=1.2)
        else:
            notes.append("no intervals")
    drawing.name_rows(ax, [estimates.cell_types[column] for column in order])
    title = ": ".join(
        filter(None, [drawing.short(estimates.samples[row]), ", ".join(filter(None, notes))])
    )
    ax.set_title(title, loc="left", **drawing.VERBATIM)
    return ax


def fit(result: Result, *, ax: Axes | None = None) -> Axes:
    """Each sample's residual against its depth, with the flagged samples marked."""
    result = loaded(result)
    estimates = estimates_of(result)
    amount, misfit = _required(fit_axes(measures_of(result)), "figures of fit")
    ax = ax or drawing.new_axes(6, 4)
    plain, flagged = estimates.solved & ~estimates.flagged, estimates.flagged
    ax.scatter(
        amount.values[plain], misfit.values[plain], drawing.dot_area(len(plain)), colours.COLOURS[0]
    )
    if flagged.any():
        marks = ax.scatter(
            amount.values[flagged], misfit.values[flagged], 24, colours.FLAGGED, marker="^"
        )
        drawing.legend(ax, [(marks, "flagged")])
    ax.update_datalim([(0, 0)])
    ax.set(xlabel=amount.label, ylabel=misfit.label)
    return ax


def accuracy(
    result: Result, truth: pd.DataFrame | xr.DataArray | None = None, *, ax: Axes | None = None
) -> Axes:
    """Estimated against true proportions.

    `truth` holds fractions, as samples × cell types, and is matched to the result by name. The
    default is the result's `true_proportion`.
    """
    result = loaded(result)
    estimates, true = estimates_of(result), truth_for(result, truth)
    styles, known = type_styles(estimates), np.isfinite(true + estimates.proportion)
    error = _required(estimates.error_from(true), "estimate whose truth is known")
    ax = ax or drawing.new_axes(4.8 + drawing.legend_width(estimates.cell_types), 4.8)
    keys = []
    for column, style in styles.items():
        if (rows := known[:, column]).any():
            points = true[rows, column], estimates.proportion[rows, column]
            marker = _MARKERS[colours.HATCHES.index(style.hatch)]
            marks = ax.scatter(*points, drawing.dot_area(known.sum()), style.colour, marker=marker)
            keys.append((marks, estimates.cell_types[column]))
    ax.axline((0, 0), slope=1, color=colours.INK, linewidth=0.8, zorder=0)
    most = max(true[known].max(), estimates.proportion[known].max(), 0.01)
    ax.set(xlim=(-0.02 * most, 1.04 * most), ylim=(-0.02 * most, 1.04 * most), aspect="equal")
    ax.set_title(f"RMS error {100 * error:.2f} points, over {known.sum():,} values", loc="left")
    drawing.percentages(ax.xaxis, "True")
    drawing.percentages(ax.yaxis, "Estimated")
    drawing.legend(ax, keys, markerscale=(24 / drawing.dot_area(known.sum())) ** 0.5)
    return ax


def separation(result: Result, *, ax: Axes | None = None) -> Axes:
    """How far apart the reference's profiles lie. Pale pairs are hard to tell apart."""
    heat = _required(profiles.separation_of(loaded(result)), "`separation` of a reference")
    return drawing.heat_map(ax, heat, "RMS difference in level")


def signatures(result: Result, *, ax: Axes | None = None) -> Axes:
    """The share of each leading signature gene's expression in each cell type."""
    heat = _required(profiles.signature_heat(loaded(result)), "signature genes")
    return drawing.heat_map(ax, heat, "Share of expression")


def learned_profiles(result: Result, *, ax: Axes | None = None) -> Axes:
    """Every type's methylation at the sites where the unknown types stand out most."""
    heat = _required(profiles.learned_heat(loaded(result)), "learned methylation profile")
    return drawing.heat_map(ax, heat, "Methylation")


def _required(found: Found | None, what: str) -> Found:
    if found is None:
        raise InputError(f"This result holds no {what}, so there is nothing to plot.")
    return found


def _row_of(estimates: Estimates, sample: str | None) -> int:
    if sample is None and len(estimates.samples) == 1:
        return 0
    if sample is None or str(sample) not in estimates.samples:
        given = "" if sample is None else f"There is no sample {sample!r}. "
        raise InputError(f"{given}Name one of the samples, such as {estimates.samples[0]!r}.")
    return estimates.samples.index(str(sample))
