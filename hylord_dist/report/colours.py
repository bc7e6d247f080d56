"""A colour and a hatch for each cell type, so that no two of up to 56 rest on hue alone."""

from dataclasses import dataclass

import numpy as np

from hylord_dist.report.estimates import Estimates

# From Paul Tol's muted scheme for colour-blind readers, with dark and light taking turns.
DARK_AND_LIGHT = (
    ("#332288", "#88ccee"),
    ("#117733", "#ddcc77"),
    ("#882255", "#44aa99"),
    ("#aa4499", "#999933"),
)
COLOURS = tuple(colour for pair in DARK_AND_LIGHT for colour in pair)
# As matplotlib spells them.
HATCHES = ("", "/", ".", "\\", "x", "|", "+")
INK, PAPER, MUTED = "#1c2330", "#ffffff", "#c9ced6"
FAILED, FLAGGED = "#b42318", "#b45309"
# From the least to the most, in heat maps.
SHADES = ("#f4f7fb", "#88ccee", "#332288")


@dataclass(frozen=True)
class Style:
    """`ink` shows on `colour`, as hatching or as text."""

    colour: str
    hatch: str
    ink: str


def style_at(place: int) -> Style:
    turn, colour = divmod(place, len(COLOURS))
    return Style(COLOURS[colour], HATCHES[turn % len(HATCHES)], INK if colour % 2 else PAPER)


def type_styles(estimates: Estimates) -> dict[int, Style]:
    """Each cell type's column and style, in the order to draw them.

    A few types keep the reference's order, and so their colours from one result to the next. Of
    more, the most abundant come first and have the plain colours.
    """
    order = np.arange(len(estimates.cell_types))
    if len(order) > len(COLOURS):
        order = np.argsort(-estimates.means, stable=True)
    return {column: style_at(place) for place, column in enumerate(order.tolist())}
