"""Sites and levels as the lines of HyLoRD's CpG list and reference matrix."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels import keys as k
from hylord_dist.kernels.keys import Keys

STEPS_IN_WHOLE = 100_000


def bed_lines(keys: Keys, contigs: Sequence[str], levels: NDArray | None = None) -> bytes:
    """BED4, followed by any `levels` (column, site) in percent."""
    positions = k.position_of(keys)
    fields = [
        _padded(contigs)[k.contig_of(keys)],
        _digits(positions),
        _digits(positions + 1),
        _padded([f"\t{name}" for name in k.MARK_NAMES])[k.mark_of(keys)],
    ]
    for column in [] if levels is None else levels:
        fields.append(_percentages()[np.rint(column.clip(0, 1) * STEPS_IN_WHOLE).astype(int)])
    # Every field has a fixed width, padded with zero bytes that are dropped at the end.
    table = np.hstack([*fields, np.full((len(keys), 1), ord("\n"), np.uint8)])
    return table[table != 0].tobytes()


def _padded(texts: Sequence[str]) -> NDArray[np.uint8]:
    return np.array([text.encode() for text in texts]).view(np.uint8).reshape(len(texts), -1)


@cache
def _percentages() -> NDArray[np.uint8]:
    return _padded([f"\t{100 * step / STEPS_IN_WHOLE:.3f}" for step in range(STEPS_IN_WHOLE + 1)])


def _digits(numbers: Keys) -> NDArray[np.uint8]:
    field = np.full((len(numbers), 11), ord("\t"), np.uint8)
    for place in range(10, 0, -1):
        field[:, place] = np.where((numbers > 0) | (place == 10), numbers % 10 + ord("0"), 0)
        numbers = numbers // 10
    return field
