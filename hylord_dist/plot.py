"""The report's figures for matplotlib.

Each function takes a result or its path, draws on `ax` or on a new figure, and returns the axes.
Proportions are plotted as fractions and labelled as percentages.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from hylord_dist.api.report import Result, loaded
from hylord_dist.errors import InputError
from hylord_dist.report import colours, grouping, profiles
from hylord_dist.report.colours import Style, type_styles
from hylord_dist.report.estimates import Estimates, Floats, estimates_of, truth_for
from hylord_dist.report.quality import fit_axes, measures_of

__all__ = [
    "accuracy",
    "cell_types",
    "composition",
    "fit",
    "intervals",
    "learned_profiles",
    "separation",
    "signatures",
]

# Names are never read as mathematics or as TeX.
_VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
_LONGEST_NAME = 36
_LEGEND_ROWS = 20
_MARKERS = "os^Dv<>"


def composition(result: Result, *, by: str | None = None, ax: Axes | None = None) -> Axes:
    """Stacked bars of the samples, grouped by the metadata field `by`."""
    estimates = estimates_of(loaded(result))
    groups, styles = grouping.groups_of(estimates, by), type_styles(estimates)
    bars = [bar for group in groups for bar in group.bars]
    named = len(estimates.samples) <= grouping.MOST_NAMED
    gap = max(len(bars) / 80, 0.4)
    x = np.arange(len(bars)) + gap * np.repeat(range(len(groups)), [len(g.bars) for g in groups])
    ax = ax or _new_axes(min(3 + 0.4 * len(bars), 10) + 1.8 * (1 + len(styles) // _LEGEND_ROWS), 5)

    means = np.array([estimates.proportion[bar].mean(axis=0) for bar in bars])
    failed = np.isnan(means).any(axis=1)
    half = 0.44 if named else 0.5
    floors = np.zeros(len(bars))
    for column, style in styles.items():
        tops = floors + np.where(failed, 0, means[:, column])
        _band(ax, x, half, floors, tops, **_fill(style))
        floors = tops
    keys = [(Patch(**_fill(style)), estimates.cell_types[c]) for c, style in styles.items()][::-1]
    has_flag = estimates.flagged
    flagged = np.array([has_flag[bar].any() for bar in bars])
    _band(ax, x, half, np.zeros(len(x)), failed * 1.0, facecolor=colours.MUTED, alpha=0.35)
    for chosen, marker, colour, name in (
        (failed, "x", colours.FAILED, "failed"),
        (flagged, "^", colours.FLAGGED, "flagged"),
    ):
        if chosen.any():
            keys.append(
                (ax.scatter(x[chosen], [-0.02] * chosen.sum(), 14, colour, marker=marker), name)
            )
    ax.set(xlim=(x[0] - 0.6, x[-1] + 0.6), ylim=(-0.04 * (failed | flagged).any(), 1), xticks=[])
    _percentages(ax.yaxis, "Proportion")
    if named:
        _name_ticks(ax.xaxis, x, [estimates.samples[bar[0]] for bar in bars], rotation=90)
    elif (pooled := max(map(len, bars))) > 1:
        ax.set_xlabel(f"Each bar is the mean of up to {pooled:,} neighbouring samples")
    if by is not None:
        spans = np.split(x, np.cumsum([len(group.bars) for group in groups])[:-1])
        titles = [f"{_short(group.name)} ({group.size:,})" for group in groups]
        crowded = any(len(s) / len(bars) < len(t) / 70 for s, t in zip(spans, titles, strict=True))
        for span, title in zip(spans, titles, strict=True):
            ax.text(
                span.mean(),
                1.015,
                title,
                ha="center",
                va="bottom",
                rotation=90 * crowded,
                **_VERBATIM,
            )
    _legend(ax, keys)
    return ax


def cell_types(result: Result, *, by: str | None = None, ax: Axes | None = None) -> Axes:
    """Each cell type's spread in each group: the quartiles, with whiskers to the extremes."""
    estimates = estimates_of(loaded(result))
    groups, styles = grouping.groups_of(estimates, by), type_styles(estimates)
    ax = ax or _new_axes(8, min(1.2 + len(styles) * (0.16 + 0.12 * len(groups)), 30))
    step, keys = 0.8 / len(groups), []
    for number, group in enumerate(groups):
        keys.append((Patch(**_fill(colours.style_at(number))), f"{group.name} ({group.size:,})"))
        if not len(group.solved):
            continue
        least, low, median, high, most = group.quartiles[list(styles)].T
        y = np.arange(len(styles)) - 0.4 + (number + 0.5) * step
        style = colours.style_at(number)
        ax.hlines(y, least, most, colours.INK, linewidth=0.8, zorder=1)
        ax.barh(y, high - low, 0.85 * step, low, zorder=2, **_fill(style))
        ax.vlines(median, y - 0.42 * step, y + 0.42 * step, colours.PAPER, linewidth=2.4, zorder=3)
        ax.vlines(median, y - 0.42 * step, y + 0.42 * step, colours.INK, linewidth=1, zorder=4)
    _name_rows(ax, [estimates.cell_types[column] for column in styles])
    if by is not None:
        _legend(ax, keys)
    return ax


def intervals(result: Result, sample: str | None = None, *, ax: Axes | None = None) -> Axes:
    """One sample's proportions and 95% intervals. A result of one sample needs no `sample`."""
    estimates = estimates_of(loaded(result))
    row = _row_of(estimates, sample)
    styles, shares = type_styles(estimates), estimates.proportion[row]
    order = np.argsort(-shares, stable=True)
    ax = ax or _new_axes(6.5, 1.3 + 0.26 * len(order))
    notes = [estimates.problems[row] or estimates.flags[row]]
    if estimates.solved[row]:
        for place, column in enumerate(order.tolist()):
            ax.barh(place, shares[column], 0.7, **_fill(styles[column]))
        ends = estimates.lower[row, order], estimates.upper[row, order]
        if np.isfinite(ends).any():
            ax.hlines(range(len(order)), *ends, colours.PAPER, linewidth=3.2)
            ax.hlines(range(len(order)), *ends, colours.INK, linewidth=1.2)
        else:
            notes.append("no intervals")
    _name_rows(ax, [estimates.cell_types[column] for column in order])
    title = ": ".join(
        filter(None, [_short(estimates.samples[row]), ", ".join(filter(None, notes))])
    )
    ax.set_title(title, loc="left", wrap=False, **_VERBATIM)
    return ax


def fit(result: Result, *, ax: Axes | None = None) -> Axes:
    """Each sample's residual against its depth, with the flagged samples marked."""
    result = loaded(result)
    estimates = estimates_of(result)
    amount, misfit = _required(fit_axes(measures_of(result)), "figures of fit")
    ax = ax or _new_axes(6, 4)
    plain, flagged = estimates.solved & ~estimates.flagged, estimates.flagged
    ax.scatter(
        amount.values[plain], misfit.values[plain], _dot_area(len(plain)), colours.COLOURS[0]
    )
    if flagged.any():
        marks = ax.scatter(
            amount.values[flagged], misfit.values[flagged], 24, colours.FLAGGED, marker="^"
        )
        _legend(ax, [(marks, "flagged")])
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
    ax = ax or _new_axes(4.8 + 1.8 * (1 + len(styles) // _LEGEND_ROWS), 4.8)
    keys = []
    for column, style in styles.items():
        if (rows := known[:, column]).any():
            points = true[rows, column], estimates.proportion[rows, column]
            marker = _MARKERS[colours.HATCHES.index(style.hatch)]
            marks = ax.scatter(*points, _dot_area(known.sum()), style.colour, marker=marker)
            keys.append((marks, estimates.cell_types[column]))
    ax.axline((0, 0), slope=1, color=colours.INK, linewidth=0.8, zorder=0)
    most = max(true[known].max(), estimates.proportion[known].max(), 0.01)
    ax.set(xlim=(-0.02 * most, 1.04 * most), ylim=(-0.02 * most, 1.04 * most), aspect="equal")
    ax.set_title(f"RMS error {100 * error:.2f} points, over {known.sum():,} values", loc="left")
    _percentages(ax.xaxis, "True")
    _percentages(ax.yaxis, "Estimated")
    _legend(ax, keys, markerscale=(24 / _dot_area(known.sum())) ** 0.5)
    return ax


def separation(result: Result, *, ax: Axes | None = None) -> Axes:
    """How far apart the reference's profiles lie. Pale pairs are hard to tell apart."""
    heat = _required(profiles.separation_of(loaded(result)), "`separation` of a reference")
    return _heat_map(ax, heat, "RMS difference in level")


def signatures(result: Result, *, ax: Axes | None = None) -> Axes:
    """The share of each leading signature gene's expression in each cell type."""
    heat = _required(profiles.signature_heat(loaded(result)), "signature genes")
    return _heat_map(ax, heat, "Share of expression")


def learned_profiles(result: Result, *, ax: Axes | None = None) -> Axes:
    """How the methylation levels of each unknown cell type are distributed."""
    result = loaded(result)
    estimates = estimates_of(result)
    histograms = _required(profiles.level_histograms(result) or None, "learned methylation profile")
    ax = ax or _new_axes(7.5, 4)
    keys = []
    for column, style in type_styles(estimates).items():
        if (name := estimates.cell_types[column]) in histograms:
            edges = np.linspace(0, 1, len(histograms[name]) + 1)
            keys.append((ax.stairs(histograms[name], edges, color=style.colour, linewidth=2), name))
    _percentages(ax.xaxis, "Methylation level")
    _percentages(ax.yaxis, "Sites")
    _legend(ax, keys)
    return ax


def _required(found: Any, what: str) -> Any:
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


def _new_axes(width: float, height: float) -> Axes:
    from matplotlib import pyplot

    _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _fill(style: Style) -> dict[str, Any]:
    hatch = 3 * style.hatch or None
    return {"facecolor": style.colour, "hatch": hatch, "edgecolor": style.ink, "linewidth": 0}


def _band(ax: Axes, x: Floats, half: float, lows: Floats, highs: Floats, **look: Any) -> None:
    """A row of boxes as one shape, which draws far faster than a patch for each."""
    edges = np.column_stack([x - half, x + half]).ravel()
    lower, upper = (np.column_stack([ends, lows]).ravel()[:-1] for ends in (lows, highs))
    ax.stairs(upper, edges, baseline=lower, fill=True, **look)


def _dot_area(count: int) -> float:
    return 24 if count <= grouping.MOST_BARS else 5


def _short(name: str) -> str:
    name, kept = " ".join(name.split()), _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:kept]}…{name[1 - kept :]}"


def _percentages(axis: Axis, label: str) -> None:
    axis.set_major_formatter(PercentFormatter(1))
    axis.set_label_text(label)


def _name_ticks(axis: Axis, places: Iterable[float], names: Sequence[str], **look: Any) -> None:
    size = "small" if len(names) <= 30 else "x-small"
    axis.set_ticks(list(places), list(map(_short, names)), fontsize=size, **_VERBATIM, **look)


def _name_rows(ax: Axes, names: Sequence[str]) -> None:
    _name_ticks(ax.yaxis, range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_xlim(left=0)
    _percentages(ax.xaxis, "Proportion")


def _legend(ax: Axes, keys: Sequence[tuple[Artist, str]], **look: Any) -> None:
    # The names go in afterwards, because a legend would drop those that start with "_".
    legend = ax.legend(
        [handle for handle, _ in keys],
        [" "] * len(keys),
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        ncols=1 + (len(keys) - 1) // (_LEGEND_ROWS + 1),
        fontsize="small",
        frameon=False,
        handleheight=1.1,
        labelspacing=0.3,
        **look,
    )
    for text, (_, name) in zip(legend.get_texts(), keys, strict=True):
        text.set(text=_short(name), **_VERBATIM)


def _heat_map(ax: Axes | None, heat: profiles.Heat, label: str) -> Axes:
    ax = ax or _new_axes(
        min(4.5 + 0.15 * len(heat.columns), 24), min(3 + 0.15 * len(heat.rows), 22)
    )
    shades = LinearSegmentedColormap.from_list("shades", colours.SHADES)
    image = ax.imshow(heat.values, shades, vmin=0, aspect="auto", interpolation="nearest")
    _name_ticks(ax.xaxis, range(len(heat.columns)), heat.columns, rotation=90)
    _name_ticks(ax.yaxis, range(len(heat.rows)), heat.rows)
    ax.figure.colorbar(image, ax=ax, label=label, format=PercentFormatter(1))
    return ax
