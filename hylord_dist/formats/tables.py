"""Tables of levels, with a column for each sample or cell type."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hylord_dist.errors import InputError, redact
from hylord_dist.formats.blocks import Block, scan
from hylord_dist.formats.calls import MAX_DEPTH
from hylord_dist.formats.head import Body
from hylord_dist.formats.layouts import Layout
from hylord_dist.formats.scales import Scale
from hylord_dist.formats.sites import place_columns, read_sites
from hylord_dist.formats.source import Piece, Reading
from hylord_dist.kernels.keys import MAX_POSITION
from hylord_dist.kernels.values import Values

MAX_FEATURES = 5_000_000
MAX_FEATURE_NAME = 1000
# Rows that are no features, and why.
_NOT_FEATURES = {"": "no name"} | dict.fromkeys(("Total", "TOTAL", "total", "Grand Total"), "total")

_EPIC_V2 = re.compile(r"^((?:cg|ch\.|rs|nv)[-.\w]+)_[TB][CO][12]\d+$")


def probe_name(name: str) -> str:
    """A probe without the suffix that EPIC v2 gives each of its copies."""
    return _EPIC_V2.sub(r"\1", name) if "_" in name else name


@dataclass(frozen=True)
class Table:
    """Rows are sites where `sites` describes them, and otherwise features named by `labels`.

    `labels` is one column of names, or three that bound a region. With `depth_columns`, the values
    are counts of modified reads.
    """

    body: Body
    layout: str
    columns: tuple[str | None, ...]
    value_columns: tuple[int, ...]
    scale: str | None
    sites: Layout | None = None
    labels: tuple[int, ...] = (0,)
    depth_columns: tuple[int, ...] = ()
    separate_marks: bool = False
    # A GEO series matrix closes with a marker, so a cut at the end of a line shows.
    closed_by_comment: bool = False

    @property
    def url(self) -> str:
        return self.body.url

    @property
    def genomic(self) -> bool:
        return self.sites is not None

    @property
    def has_depth(self) -> bool:
        return bool(self.depth_columns)

    def read(self, receive: Callable[[Piece], None], threads: int = 1) -> Reading:
        measured = np.array(self.value_columns + self.depth_columns, np.uint32)
        places = place_columns(self.sites) if self.sites else self.labels[1:]
        wanted = np.array([*places, *measured], np.uint32)
        scale = Scale("depth" if self.has_depth else self.scale, measured)
        sizes: list[int] = []

        def handle(block: Block) -> None:
            numbers = block.numbers(wanted)
            levels = scale.levels(block, numbers)
            values = self._counts(block, levels) if self.has_depth else Values(levels)
            if self.sites:
                receive(_site_piece(block, self.sites, numbers, values))
                return
            sizes.append(len(block.rows))
            if sum(sizes) > MAX_FEATURES:
                raise InputError(
                    f"{redact(self.url)} has over {MAX_FEATURES:,} named rows, which is the limit. "
                    "Give per-site values as columns of chromosome, start and end."
                )
            receive(self._feature_piece(block, numbers, values))

        found = scan(self.body, handle, threads)
        if self.closed_by_comment and not found.comments:
            raise InputError(
                f"{redact(self.url)} is cut short: it lacks the line !series_matrix_table_end. "
                "Download it again."
            )
        return scale.reading(found)

    def _counts(self, block: Block, levels: NDArray[np.float32]) -> Values:
        modified, depth = np.split(levels, 2)
        impossible = (modified > depth) | (depth >= MAX_DEPTH)
        if impossible.any():
            row, pair = np.argwhere(impossible.T)[0]
            raise block.fault(
                block.rows[row] + self.value_columns[pair],
                f"is an impossible count at a depth of {depth[pair, row]:g}. Mend the row.",
            )
        # Some atlases hold fractional counts.
        counts = np.rint(np.where(np.isnan(modified + depth), 0, (modified, depth)))
        return Values(*counts.astype(np.uint32))

    def _feature_piece(self, block: Block, numbers: NDArray[np.float64], values: Values) -> Piece:
        fields = block.rows + self.labels[0]
        names = block.cells(fields)
        if max(map(len, names)) > MAX_FEATURE_NAME:
            raise block.fault(
                fields[np.argmax([len(name) for name in names])],
                f"is past the limit of {MAX_FEATURE_NAME:,} characters for a name. Shorten it.",
            )
        if len(self.labels) == 1:
            features = [probe_name(name) for name in names]
        else:
            features = self._regions(block, names, numbers[:2, : len(names)].T)
        if not _NOT_FEATURES.keys().isdisjoint(names):
            block.set_aside.update(_NOT_FEATURES[name] for name in names if name in _NOT_FEATURES)
            kept = np.flatnonzero([name not in _NOT_FEATURES for name in names])
            features, values = [features[row] for row in kept], values.at(kept)
        return Piece(block.order, values, features=features)

    def _regions(self, block: Block, contigs: list[str], bounds: NDArray[np.float64]) -> list[str]:
        sound = (bounds >= 0) & (bounds <= MAX_POSITION) & (bounds == np.floor(bounds))
        sound[:, 1] &= ~(bounds[:, 1] < bounds[:, 0])
        if not sound.all():
            row, side = np.argwhere(~sound)[0]
            raise block.fault(
                block.rows[row] + self.labels[1 + side],
                f"is not the {('start', 'end')[side]} of a region. Mend or remove the row.",
            )
        pairs = bounds.astype(np.int64).tolist()
        return [f"{name}:{start}-{end}" for name, (start, end) in zip(contigs, pairs, strict=True)]


def _site_piece(
    block: Block, layout: Layout, numbers: NDArray[np.float64], values: Values
) -> Piece:
    sites = read_sites(block, layout, numbers)
    keys = sites.keys
    if keys.min() < 0:
        kept = np.flatnonzero(keys >= 0)
        keys, values = keys[kept], values.at(kept)
    return Piece(block.order, values, keys, sites.contigs)
