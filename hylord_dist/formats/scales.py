"""Whether a table holds fractions, percentages or expression, checked on every value."""

import threading

import numpy as np
from numpy.typing import NDArray

from hylord_dist.errors import InputError, redact
from hylord_dist.formats.blocks import Block, Fault, Scan
from hylord_dist.formats.source import Reading

EXPRESSION_SCALES = ("log2", "linear", "expression")
# The scale of a layout that is defined in percent, when the user has not said so too.
USUAL_PERCENT = "usual percent"

_M_VALUES = "M-values and logits must first be turned into beta values"
_RANGES = {
    None: (100.0, f"a methylation level. {_M_VALUES}; for expression give --scale log2 or linear"),
    USUAL_PERCENT: (100.0, "a percentage between 0 and 100. Mend it, or write NA"),
    "percent": (100.0, "a percentage between 0 and 100. Mend it, or write NA"),
    "fraction": (1.0, "a fraction between 0 and 1. Mend it, or check --scale"),
    "depth": (np.inf, "a number of reads. Mend it, or write NA"),
}
# No log2 expression value is this high, and some site of any real table in percent is.
_PLAIN_PERCENT = 40.0


class Scale:
    """Follows the values of one pass over a table."""

    def __init__(self, stated: str | None, columns: NDArray[np.uint32]) -> None:
        self._stated, self._columns = stated, columns
        self._divisor = 100.0 if stated in ("percent", USUAL_PERCENT) else 1.0
        self._lock = threading.Lock()
        self._highest = np.zeros(len(columns), np.float32)
        self._above_one = self._above_zero = 0
        self._peak: Fault | None = None

    def levels(self, block: Block, numbers: NDArray[np.float64]) -> NDArray[np.float32]:
        """The last columns of `numbers`, checked."""
        shape = len(self._columns), len(block.rows)
        levels = block.array("levels", shape[0] * shape[1], np.float32).reshape(shape)
        if not levels.size:
            return levels
        levels[:] = numbers[-shape[0] :, : shape[1]]
        if self._divisor != 1:
            levels /= self._divisor
        if self._stated in EXPRESSION_SCALES:
            return levels
        most, meaning = _RANGES[self._stated]
        highest = np.fmax.reduce(levels, axis=1, initial=0)
        if np.fmin.reduce(levels, axis=None) < 0 or highest.max() > most / self._divisor:
            outside = (levels < 0) | (levels > most / self._divisor)
            raise self._fault(block, outside, f"is not {meaning}.")
        with self._lock:
            if self._stated is None:
                self._note_spread(block, levels, highest.max())
            np.maximum(self._highest, highest, out=self._highest)
        return levels

    def reading(self, found: Scan) -> Reading:
        reading = Reading(found.rows, dict(found.set_aside))
        if self._stated in EXPRESSION_SCALES:
            reading.quantity = self._stated
        elif self._stated == USUAL_PERCENT and 0 < self._highest.max(initial=0) <= np.float32(0.01):
            raise InputError(
                f"{redact(found.body.url)} has a layout that holds percentages, but no value is "
                "above 1. Give --scale fraction or --scale percent."
            )
        elif self._peak:
            in_fractions = (self._highest > 0) & (self._highest <= 1) & (found.rows >= 20)
            if (
                self._highest.max() < _PLAIN_PERCENT
                or self._above_one < self._above_zero / 4
                or in_fractions.any()
            ):
                raise found.explain(self._peak)
            reading.divisor = 100.0
        return reading

    def _note_spread(self, block: Block, levels: NDArray[np.float32], highest: float) -> None:
        self._above_zero += int(np.count_nonzero(levels > 0))
        if highest > 1:
            self._above_one += int(np.count_nonzero(levels > 1))
        if highest > self._highest.max(initial=1):
            self._peak = self._fault(
                block,
                levels == highest,
                "is too high for a fraction, but the table is not plainly in percent throughout. "
                "Mend the value, or give --scale percent, log2 or linear.",
            )

    def _fault(self, block: Block, where: NDArray[np.bool_], problem: str) -> Fault:
        row = where.any(axis=0).argmax()
        return block.fault(block.rows[row] + self._columns[where[:, row].argmax()], problem)
