"""From signals, each known up to a factor of its own, to proportions."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from hylord_dist.kernels.expression.dsa import unit_sum_factors


def signal_shares(expression: NDArray, signals: NDArray[np.float64]) -> NDArray[np.float64]:
    """The signals scaled to the part of each sample's total that they account for.

    That part is the sum of a type's profile. Clipping noisy levels at zero would inflate it for a
    rare type, so they may be negative, but the sum is at least what is sure to be there.
    """
    inverse = np.linalg.pinv(signals @ signals.T, 1e-12, hermitian=True)
    cross = expression @ signals.T
    profiles = cross @ inverse
    squares = np.einsum("gs,gs->g", expression, expression, dtype=np.float64)
    misfits = np.maximum(squares - (profiles * cross).sum(axis=1), 0)
    errors = np.outer(misfits / max(signals.shape[1] - len(signals), 1), inverse.diagonal()) ** 0.5
    sure = np.maximum(profiles - 2 * errors, 0).sum(axis=0)
    return np.maximum(profiles.sum(axis=0), sure)[:, None] * signals


def totals_follow_composition(amounts: NDArray[np.float64], totals: NDArray[np.float64]) -> bool:
    """Whether samples differ in total because some cell types give more signal than others.

    Then the totals tell each type's scale. Otherwise they are library sizes, and tell nothing.
    """
    freedom = amounts.shape[1] - len(amounts)
    factors = unit_sum_factors(amounts)
    if freedom < 1 or not factors.all():
        return False
    # The upper 95% confidence bound of the variance that composition leaves unexplained.
    unexplained = ((factors @ amounts - 1) ** 2).sum() / (2 * gammaincinv(freedom / 2, 0.05))
    return bool(unexplained < 0.5 * (totals / totals.mean()).var(ddof=1))
