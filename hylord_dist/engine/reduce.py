"""Graphs that apply a function to every tile, and add the results up."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any

import dask
from dask.delayed import Delayed

from hylord_dist.engine.align import Alignment
from hylord_dist.engine.compute import one_blas_thread
from hylord_dist.engine.tiles import Block, Rules
from hylord_dist.store.table import Table

FAN_IN = 4


def reduce_tile(
    function: Callable[..., Any],
    samples: slice,
    block: Block,
    bulk: Table,
    reference: Table,
    rules: Rules,
    *args: Any,
) -> Any:
    with one_blas_thread():
        return function(block.load(bulk, reference, rules, samples), *args)


def add_up(*parts: Any) -> Any:
    return reduce(add, parts)


def map_tiles(
    alignment: Alignment,
    function: Callable[..., Any],
    samples: slice,
    *args: Any,
    blocks: Sequence[Block] | None = None,
) -> list[Delayed]:
    """`function(tile, *args)` for each block. A tile may have no sites."""
    samples = slice(*samples.indices(len(alignment.samples))[:2])
    task = dask.delayed(reduce_tile)
    return [
        task(function, samples, *alignment.task_inputs(block, samples), *args)
        for block in (alignment.blocks if blocks is None else blocks)
    ]


def sum_tiles(
    alignment: Alignment,
    function: Callable[..., Any],
    samples: slice,
    *args: Any,
    blocks: Sequence[Block] | None = None,
) -> Delayed:
    """The sum of `map_tiles`, added in a fixed order so that every scheduler gives the same."""
    parts = map_tiles(alignment, function, samples, *args, blocks=blocks)
    task = dask.delayed(add_up)
    while len(parts) > 1:
        parts = [task(*parts[first : first + FAN_IN]) for first in range(0, len(parts), FAN_IN)]
    return parts[0]
