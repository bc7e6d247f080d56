"""Each sample's proportions and intervals, once the unknown types' states have been learned."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.noise import Singles
from hylord_dist.kernels.qp import Solution, solve_qp
from hylord_dist.kernels.unknown.mixture import (
    coefficient_prior,
    columns,
    normal_equations,
    state_covariance,
)
from hylord_dist.kernels.unknown.search import Candidate

# Standard deviations: of the distance between an unknown type's two levels and of a platform's
# gain, as shares of the reference's; and of a sample's total once those are allowed for.
OWN_SPAN_SD, SHARED_GAIN_SD, TOTAL_SD = 0.07, 0.03, 0.01
# Neighbouring sites share reads, so this many in a row count as one draw.
NEIGHBOURS = 8
# The part of an unknown type's share that may belong to another type, or the reverse, has the
# standard deviation LEAK / separation, between these limits.
LEAK, LEAK_LIMITS = 0.4, (0.04, 0.25)
# The same part, as it is taken to be when negative amounts show a leak; and the least error of one.
LEAK_SD, LEAST_ERROR = 0.1, 0.005
NEWTON_STEPS = 6


class Rough(NamedTuple):
    """One sample's regression. The matrices are over the cell types' coefficients."""

    coefficients: Floats
    curvature_inverse: Floats
    covariance: Floats
    residual_ratio: float
    residual_sd: float


@dataclass(frozen=True)
class Limits:
    """Bounds, by sample and cell type. The last column is for the unknown types together."""

    lower: Floats
    upper: Floats

    def of(self, samples: slice | NDArray | int, types: slice | NDArray = slice(None)) -> "Limits":
        return Limits(self.lower[samples][..., types], self.upper[samples][..., types])


def regress_sample(
    fit: Candidate,
    levels: Singles,
    reads: Singles,
    *,
    shaped_states: bool,
    genomic: bool,
    has_depth: bool,
) -> Rough:
    """`shaped_states` says that the sample's own noise had a say in the learned states."""
    sites, mixture = fit.sites, fit.mixture
    high = mixture.high
    typical = float(np.average(reads, weights=sites.multiplicity * (reads > 0)))
    weights = mixture.weights / sites.precision * reads / typical
    doubts = None
    if shaped_states:
        own, mixed = (
            state_covariance(mixture.states, mixture.posterior, w)
            for w in (weights, weights * sites.gap)
        )
        doubts = own, mixed
    gram, projector, pull = normal_equations(sites, high, weights, 0.15 / typical, doubts)
    inverse = np.linalg.inv(gram).astype(float)
    coefficients = inverse @ (projector @ levels + pull)

    fitted = coefficients @ columns(sites, high)[1]
    residuals = levels - fitted
    starts = np.arange(0, len(levels), NEIGHBOURS if genomic else 1)
    scores = np.add.reduceat(projector * residuals, starts, axis=1)
    # What the sites leave open is known only as well as the priors say.
    covariance = inverse @ (scores @ scores.T + coefficient_prior(len(gram))) @ inverse

    counted = sites.multiplicity * reads
    squares = float(counted @ residuals**2)
    sampling = (sites.multiplicity * (reads > 0)) @ np.clip(fitted * (1 - fitted), 1e-3, None)
    excess = np.sqrt(max(squares - sampling * has_depth, 0) / counted.sum())
    return Rough(
        coefficients[1:],
        inverse[1:, 1:],
        covariance[1:, 1:],
        float(squares / sampling) if has_depth else np.nan,
        excess,
    )


def calibration(fit: Candidate) -> Floats:
    """The matrix that turns any sample's coefficients into amounts of the cell types."""
    factors = _factors(fit)
    return factors[:, None] * _repayment(fit, fit.mixture.coefficients[:, 1:] * factors)


def _repayment(fit: Candidate, amounts: Floats) -> Floats:
    """Undoes the least leak into the unknown types that explains the negative amounts."""
    sites, mixture = fit.sites, fit.mixture
    variance = np.trace(mixture.covariance) / len(amounts)
    gram = normal_equations(sites, mixture.high, mixture.weights, variance)[0]
    errors = np.hypot(np.sqrt(np.diag(np.linalg.inv(gram))[1:]), LEAST_ERROR)
    unknown, matrix = amounts[:, sites.known_count :], np.eye(len(errors))
    for column, error in enumerate(errors):
        room, leak = amounts[:, column] + error, np.zeros(mixture.count)
        prior = (error / LEAK_SD) ** 2 * np.eye(mixture.count)
        for _ in range(NEWTON_STEPS):
            short = room + unknown @ leak < 0
            shares = unknown[short]
            leak = np.linalg.solve(shares.T @ shares + prior, -shares.T @ room[short])
        matrix[sites.known_count :, column] += leak
    return matrix


def _factors(fit: Candidate) -> Floats:
    """Factors for the coefficients, so that every sample's add up to about one.

    They make up for an unknown type whose two levels are closer or further apart than usual.
    """
    known, mixture = fit.sites.known_count, fit.mixture
    totals = np.column_stack([mixture.coefficients[:, 1 : known + 1].sum(axis=1), mixture.shares])
    prior = np.diag(np.r_[0, np.full(mixture.count, OWN_SPAN_SD**2)]) + SHARED_GAIN_SD**2
    spread = totals @ prior @ totals.T + TOTAL_SD**2 * np.eye(len(totals))
    factors = 1 + prior @ totals.T @ np.linalg.solve(spread, 1 - totals.sum(axis=1))
    return np.r_[np.full(known, factors[0]), factors[1:]]


def purity_factor(purities: Floats, limits: Limits) -> float:
    """How far estimated purities fall short of the known ones, which also corrects the others."""
    exact = limits.lower[:, -1] == limits.upper[:, -1]
    estimates, prior = purities[exact], 0.01
    return float((estimates @ limits.lower[exact, -1] + prior) / (estimates @ estimates + prior))


def proportions(
    rough: Rough, factors: Floats, purity: float, known: int, limits: Limits
) -> tuple[Solution, Floats]:
    """The nearest proportions that keep to the limits, and their standard errors from sampling."""
    amounts = rough.coefficients @ factors
    free = amounts / amounts.sum()
    slopes = (np.eye(len(free)) - free[:, None]) @ factors.T / amounts.sum()
    errors = np.sqrt(np.einsum("jk,kl,jl->j", slopes, rough.covariance, slopes).clip(0))
    spread = slopes @ rough.curvature_inverse @ slopes.T
    gram = np.linalg.inv(spread + np.trace(spread) + 1e-12)
    unknown = np.arange(len(free)) >= known
    total = np.clip(free @ unknown * purity, limits.lower[-1], limits.upper[-1])
    if 0 < known < len(free) and 0 < free @ unknown < 1:
        # A wrong scale of the unknown types takes from the known ones in proportion.
        free = free * np.where(unknown, total / (free @ unknown), (1 - total) / (free @ ~unknown))
    box = {"lower": limits.lower[:-1], "upper": limits.upper[:-1]}
    solution = solve_qp(gram, gram @ free, **box)
    total = np.clip(solution.x @ unknown, limits.lower[-1], limits.upper[-1])
    if abs(total - solution.x @ unknown) > 1e-9:
        stiffness = 1e7 * np.trace(gram)
        gram, cross = gram + stiffness * np.outer(unknown, unknown), gram @ free
        solution = solve_qp(gram, cross + stiffness * total * unknown, **box)
    return solution, errors


def identification_errors(fit: Candidate, shares: Floats, residual_sd: float) -> Floats:
    """Standard errors for what no number of sites settles, for one sample's `shares`.

    An unknown type may lean toward any other, or have milder levels than is assumed. The less
    cleanly its states separate, the more of that would go unseen.
    """
    known = fit.sites.known_count
    leaks = np.clip(LEAK / fit.mixture.separation(fit.sites.span), *LEAK_LIMITS)
    unknown = np.maximum(shares[known:], 0.02) * leaks
    variances = np.full(len(shares), unknown @ unknown)
    variances[:known] /= max(np.sqrt(known), 1)
    variances[known:] += unknown**2
    if not known:
        variances /= np.sqrt(len(shares))
    else:
        # Sites are picked where the reference looks different, and noise makes some of them so.
        contrasts = shares[:known] - shares[:known].mean()
        variances[:known] += (8 * fit.sites.scatter**2 * contrasts) ** 2
    if fit.sites.of_markers:
        # Markers were chosen in one set of donors, and all those of a type can be off in others.
        variances = 2 * variances + (residual_sd / 3) ** 2
    return np.sqrt(variances)
