"""Axes, labels and legends that the matplotlib figures share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import PercentFormatter

from hylord_dist.report import colours, grouping, profiles
from hylord_dist.report.colours import Style
from hylord_dist.report.estimates import Estimates, Floats

# Names are never read as mathematics or as TeX.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
LONGEST_NAME = 36
LEGEND_ROWS = 21
SHADES = LinearSegmentedColormap.from_list("shades", colours.SHADES)

Key = tuple[Artist, str]


class Columns:
    """A cohort's bars along an x axis, with a gap between groups."""

    def __init__(self, estimates: Estimates, by: str | None) -> None:
        groups = grouping.groups_of(estimates, by)
        bars = [bar for group in groups for bar in group.bars]
        counts, flagged = [len(group.bars) for group in groups], estimates.flagged
        gap = max(len(bars) / 80, 0.4)
        self.x = np.arange(len(bars)) + gap * np.repeat(range(len(groups)), counts)
        self.spans = np.split(np.arange(len(bars)), np.cumsum(counts)[:-1])
        self.titles = [f"{short(group.name)} ({group.size:,})" for group in groups] if by else []
        self.means = np.array([estimates.proportion[bar].mean(axis=0) for bar in bars])
        self.failed = np.isnan(self.means).any(axis=1)
        self.flagged = np.array([flagged[bar].any() for bar in bars])
        self.named = len(estimates.samples) <= grouping.MOST_NAMED
        self.names = [estimates.samples[bar[0]] for bar in bars]
        self.pooled = max(map(len, bars))
        self.width = min(2 + 0.4 * len(bars), 10)
        self.crowded = any(
            self.width * count / len(bars) < room_for([title])
            for count, title in zip(counts, self.titles, strict=False)
        )
        self.labels_height = self.named * room_for(self.names) + self.crowded * room_for(
            self.titles
        )

    def annotate(self, ax: Axes, marks_at: float) -> list[Key]:
        """Name the samples and groups, and mark the failed and flagged. Returns those marks."""
        ax.set(xlim=(self.x[0] - 0.6, self.x[-1] + 0.6), xticks=[])
        if self.named:
            name_ticks(ax.xaxis, self.x, self.names, rotation=90)
        elif self.pooled > 1:
            ax.set_xlabel(f"Each column is the mean of up to {self.pooled:,} neighbouring samples")
        look: dict[str, Any] = {
            "ha": "center",
            "va": "bottom",
            "rotation": 90 * self.crowded,
        } | VERBATIM
        for span, title in zip(self.spans, self.titles, strict=False):
            ax.text(self.x[span].mean(), 1.015, title, transform=ax.get_xaxis_transform(), **look)
        return [
            (ax.scatter(self.x[chosen], [marks_at] * chosen.sum(), 14, colour, marker=mark), name)
            for chosen, mark, colour, name in (
                (self.failed, "x", colours.FAILED, "failed"),
                (self.flagged, "^", colours.FLAGGED, "flagged"),
            )
            if chosen.any()
        ]


def new_axes(width: float, height: float) -> Axes:
    from matplotlib import pyplot

    _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def fill(style: Style) -> dict[str, Any]:
    hatch = 3 * style.hatch or None
    return {"facecolor": style.colour, "hatch": hatch, "edgecolor": style.ink, "linewidth": 0}


def band(ax: Axes, x: Floats, half: float, lows: Floats, highs: Floats, **look: Any) -> Artist:
    """A row of boxes as one shape, which draws far faster than a patch for each."""
    edges = np.column_stack([x - half, x + half]).ravel()
    lower, upper = (np.column_stack([ends, lows]).ravel()[:-1] for ends in (lows, highs))
    return ax.stairs(upper, edges, baseline=lower, fill=True, **look)


def dot_area(count: int) -> float:
    return 24 if count <= grouping.MOST_BARS else 5


def short(name: str) -> str:
    name, kept = " ".join(name.split()), LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:kept]}…{name[1 - kept :]}"


def percentages(axis: Axis, label: str) -> None:
    axis.set_major_formatter(PercentFormatter(1))
    axis.set_label_text(label)


def name_ticks(axis: Axis, places: Iterable[float], names: Sequence[str], **look: Any) -> None:
    size = "small" if len(names) <= 30 else "x-small"
    axis.set_ticks(list(places), list(map(short, names)), fontsize=size, **VERBATIM, **look)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    name_ticks(ax.yaxis, range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_xlim(left=0)
    percentages(ax.xaxis, "Proportion")


def room_for(names: Iterable[str]) -> float:
    """About how many inches the longest name takes."""
    return 0.075 * max((len(short(name)) for name in names), default=0)


def legend_width(names: Sequence[str]) -> float:
    return (0.7 + room_for(names)) * (1 + len(names) // LEGEND_ROWS)


def legend(ax: Axes, keys: Sequence[Key], **look: Any) -> None:
    # The names go in afterwards, because a legend would drop those that start with "_".
    box = ax.legend(
        [handle for handle, _ in keys],
        [" "] * len(keys),
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        ncols=1 + (len(keys) - 1) // LEGEND_ROWS,
        fontsize="small",
        frameon=False,
        handleheight=1.1,
        labelspacing=0.3,
        **look,
    )
    for text, (_, name) in zip(box.get_texts(), keys, strict=True):
        text.set(text=short(name), **VERBATIM)


def heat_map(ax: Axes | None, heat: profiles.Heat, label: str) -> Axes:
    named = heat.columns if heat.named_columns else []
    width = min(3.5 + 0.15 * len(named), 22) if named else 9
    height = min(2.3 + 0.15 * len(heat.rows), 20)
    ax = ax or new_axes(width + room_for(heat.rows), height + room_for(named))
    image = ax.imshow(heat.values, SHADES, vmin=0, aspect="auto", interpolation="nearest")
    name_ticks(ax.xaxis, range(len(named)), named, rotation=90)
    name_ticks(ax.yaxis, range(len(heat.rows)), heat.rows)
    ax.figure.colorbar(image, ax=ax, label=label, format=PercentFormatter(1))
    return ax
