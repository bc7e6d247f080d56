"""Many non-negative least-squares problems that share one Gram matrix.

Block principal pivoting guesses which unknowns are free and flips the wrong guesses. Each guess
is a K × K matrix that thousands of genes share, so it is worked out once and kept.
"""

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.compiled import compiled

# Makes a singular Gram matrix solvable, and is far below the precision of any measurement.
RIDGE = 1e-11
KEPT_GUESSES = 1021


def nonnegative_solutions(
    gram: NDArray[np.floating], cross: NDArray[np.floating]
) -> NDArray[np.float64]:
    """For each row c of `cross`, the x ≥ 0 of least ½ xᵀ gram x − cᵀx. At most 62 unknowns."""
    lengths = np.sqrt(np.diagonal(gram), dtype=np.float64)
    lengths[lengths == 0] = 1.0
    return _pivot(
        np.ascontiguousarray(gram, np.float64), np.ascontiguousarray(cross, np.float64), lengths
    )


@compiled
def _tabulate(gram: NDArray, lengths: NDArray, free: int, table: NDArray) -> None:
    """The map from c to the free unknowns' values and the other unknowns' gradients."""
    size = len(gram)
    for i in range(size):
        for j in range(size):
            table[i, j] = gram[i, j] / (lengths[i] * lengths[j])
        table[i, i] = 1.0 + RIDGE
    for k in range(size):
        if free >> k & 1:
            inverse = 1.0 / max(table[k, k], RIDGE)
            for j in range(size):
                table[k, j] *= -inverse
            table[k, k] = inverse
            for i in range(size):
                if i != k:
                    factor, table[i, k] = table[i, k], 0.0
                    for j in range(size):
                        table[i, j] += factor * table[k, j]
    for j in range(size):
        for i in range(size):
            if not free >> j & 1:
                table[i, j] = -1.0 if i == j else 0.0
            table[i, j] /= lengths[i] * lengths[j]


@compiled
def _pivot(gram: NDArray, cross: NDArray, lengths: NDArray) -> NDArray:
    rows, size = cross.shape
    slots = min(1 << size, KEPT_GUESSES)
    tables = np.empty((slots, size, size))
    held = np.full(slots, -1)
    solutions = np.empty((rows, size))
    for row in range(rows):
        free = (1 << size) - 1
        fewest, patience = size + 1, 3
        # Rounding can make a degenerate problem cycle between equally good answers.
        for _ in range(50 * size):
            slot = free if free < slots else free % slots
            if held[slot] != free:
                _tabulate(gram, lengths, free, tables[slot])
                held[slot] = free
            wrong = count = 0
            for i in range(size):
                value = 0.0
                for j in range(size):
                    value += tables[slot, i, j] * cross[row, j]
                solutions[row, i] = max(value, 0.0) * (free >> i & 1)
                wrong |= (value < 0) << i
                count += value < 0
            if count == 0:
                break
            if count < fewest:
                fewest, patience = count, 3
            patience -= 1
            # Flipping only the first wrong guess is slow, but always ends.
            free ^= wrong if patience >= 0 else wrong & -wrong
    return solutions
