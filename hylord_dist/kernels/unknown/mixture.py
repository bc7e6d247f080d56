"""Fits the samples' shares and the unknown types' states together, by expectation maximisation.

A site's levels over the samples follow a multivariate t distribution about what the shares and the
states predict. Its covariance is learned, so it holds the samples' own noise and all that they
have in common: the reference's noise, and the unknown types' departures from their two levels.
"""

from dataclasses import dataclass

import numpy as np

from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.unknown.states import Landscape, urn_chances

FREEDOM = 6.0
# A table of chances leans on the coarser table above it as if by this many sites.
BORROWED_SITES = 10
# Where one known type stands alone, this much of the belief that the unknown types side with the
# rest is never given up. It settles what the samples leave open, and yields to what they show.
SIDES_WITH_REST = 0.3
# The same where all known types agree, lest the tails of the noise pass for a scarce cell type.
FOLLOWS_ALL = 0.7
# A site counts half where an unknown type is this many variances from its state's level.
STRAY_VARIANCES = 3.0
# Standard deviations of a platform's offset and gain, and of a share, before any site is seen.
OFFSET_SD, GAIN_SD, SHARE_SD = 0.03, 0.05, 0.5
LEAST_VARIANCE = 1e-7
FILLINGS = 4


@dataclass(frozen=True)
class Mixture:
    """`coefficients` has a row for each sample: an offset, known types, then unknown types."""

    states: Floats
    coefficients: Floats
    covariance: Floats
    # By pattern of known states and joint state.
    chances: Floats
    # By site: the chance of each joint state, the weight in the regression and the log density.
    posterior: Floats
    weights: Floats
    log_density: Floats
    iterations: int
    converged: bool

    @property
    def count(self) -> int:
        return self.states.shape[1]

    @property
    def shares(self) -> Floats:
        """Those of the unknown types, before they are scaled to a whole."""
        return self.coefficients[:, self.coefficients.shape[1] - self.count :]

    @property
    def high(self) -> Floats:
        """Each unknown type's chance of being high at each site."""
        return self.states.T @ self.posterior

    def separation(self, span: float) -> Floats:
        """For each unknown type, the distance between its states in standard errors at a site."""
        information = self.shares.T @ np.linalg.solve(self.covariance, self.shares)
        return span / np.sqrt(np.diag(np.linalg.inv(information + 1e-9 * np.eye(self.count))))


def columns(sites: Landscape, high: Floats) -> tuple[Floats, Floats]:
    """The instruments and the regressors, given each unknown type's chance of being high."""
    return np.vstack([sites.instruments, high]), np.vstack(
        [sites.known, sites.low + sites.gap * high]
    )


def state_covariance(states: Floats, posterior: Floats, weights: Floats) -> Floats:
    """The weighted sum over sites of the doubt about the states."""
    high = states.T @ posterior
    return (states.T * (posterior @ weights)) @ states - (high * weights) @ high.T


def normal_equations(
    sites: Landscape,
    high: Floats,
    weights: Floats,
    variance: float,
    doubts: tuple[Floats, Floats] | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Two-stage least squares with the priors: gram · coefficients = projector · levels + pull.

    The instruments are states, not levels, so that neither the reference's noise nor a faint
    likeness between a known and an unknown type moves the answer. `doubts` is what uncertain states
    add to the products of instruments, and to those of instruments and regressors.
    """
    instruments, regressors = columns(sites, high)
    weighted = instruments * weights
    own, mixed = weighted @ instruments.T, weighted @ regressors.T
    if doubts is not None and (count := len(doubts[0])):
        own[-count:, -count:] += doubts[0]
        mixed[-count:, -count:] += doubts[1]
    first_stage = np.linalg.solve(own + 1e-6 * np.eye(len(own)), mixed) / variance
    prior = coefficient_prior(len(regressors))
    pull = prior[:, 1:].mean(axis=1)
    return mixed.T @ first_stage + prior, first_stage.T @ weighted, pull


def coefficient_prior(size: int) -> Floats:
    """The precision of the belief in no offset, a gain of one and equal shares."""
    types = np.arange(size) > 0
    return np.outer(types, types) / GAIN_SD**2 + np.diag(np.where(types, SHARE_SD, OFFSET_SD) ** -2)


def regress(
    sites: Landscape,
    levels: Floats,
    high: Floats,
    weights: Floats,
    variance: float = 0.005,
    doubts: tuple[Floats, Floats] | None = None,
) -> Floats:
    gram, projector, pull = normal_equations(sites, high, weights, variance, doubts)
    return np.linalg.solve(gram, projector @ levels.T + pull[:, None]).T.astype(float)


def start_from(sites: Landscape, states: Floats, coefficients: Floats, high: Floats) -> Mixture:
    residuals = sites.emphasis * (sites.levels - coefficients @ columns(sites, high)[1])
    covariance = (residuals * sites.multiplicity / sites.variance) @ residuals.T
    covariance = covariance / sites.multiplicity.sum() + LEAST_VARIANCE * np.eye(len(covariance))
    nearest = (states.sum(axis=1)[:, None] - 2 * states @ high).argmin(axis=0)
    posterior = (np.arange(len(states))[:, None] == nearest).astype(float)
    chances = urn_chances(sites.guides, states)[sites.pattern_highs]
    blank = np.zeros(len(nearest))
    return Mixture(states, coefficients, covariance, chances, posterior, blank, blank, 0, False)


def refine(sites: Landscape, start: Mixture, iterations: int, threshold: float) -> Mixture:
    """Iterate until no coefficient moves by more than `threshold`."""
    mixture = start
    for iteration in range(iterations):
        # Filling anew each time would let a site with uneven depths swing between two states.
        if iteration < FILLINGS:
            fitted = mixture.coefficients @ columns(sites, mixture.high)[1]
            levels = sites.filled(fitted)
        mixture = _iterate(sites, levels, mixture, threshold)
        if mixture.converged:
            break
    return mixture


def _iterate(sites: Landscape, levels: Floats, last: Mixture, threshold: float) -> Mixture:
    states, shares, gap, samples = last.states, last.shares, sites.gap, len(last.covariance)
    residuals = levels - last.coefficients @ columns(sites, np.zeros((last.count, len(gap))))[1]
    inverse = np.linalg.inv(last.covariance)
    information = shares.T @ inverse @ shares
    scores = shares.T @ inverse @ residuals
    distances = np.outer(np.einsum("zk,kl,zl->z", states, information, states), gap**2)
    distances += np.einsum("si,si->i", inverse @ residuals, residuals) - states @ (2 * gap * scores)
    stretch = 1 + np.maximum(distances, 0) / (FREEDOM * sites.variance)
    nearest = stretch.min(axis=0)
    posterior = last.chances.T[:, sites.pattern] * (nearest / stretch) ** ((FREEDOM + samples) / 2)
    total = posterior.sum(axis=0)
    posterior /= total
    log_density = np.log(total) - (FREEDOM + samples) / 2 * np.log(nearest)
    log_density += np.linalg.slogdet(inverse)[1] / 2
    chances = _chances(sites, states, posterior)

    posterior *= (1 + samples / FREEDOM) / stretch
    trust = posterior.sum(axis=0)
    posterior /= trust
    high = states.T @ posterior
    # Trust depends on the level, and would tilt the regression if it were applied to every site.
    weights = sites.multiplicity * sites.precision * np.minimum(2.5 * trust, 1)
    # Where the states are barely resolved, a site that strays shows skewed noise and must count.
    resolved = np.interp(last.separation(sites.span).min(initial=9), (4, 6), (0, 1))
    if sites.known_count and last.count and (strength := 1 if sites.of_markers else resolved):
        stray = scores - information @ (gap * high)
        stray *= np.linalg.inv(information + 1e-9 * np.eye(last.count)) @ stray
        weights /= 1 + strength * stray.mean(axis=0) * trust / (STRAY_VARIANCES * sites.variance)
    doubts = (
        state_covariance(states, posterior, weights),
        state_covariance(states, posterior, weights * gap),
    )
    variance = np.trace(last.covariance) / samples
    coefficients = regress(sites, levels, high, weights, variance, doubts)

    residuals = levels - coefficients @ columns(sites, high)[1]
    shares = coefficients[:, sites.known_count + 1 :]
    trust *= sites.multiplicity
    residuals *= np.sqrt(trust / sites.variance)
    doubt = state_covariance(states, posterior, trust / sites.variance * gap**2)
    covariance = (residuals @ residuals.T + shares @ doubt @ shares.T) / trust.sum()
    # With few sites for each sample, a free covariance would fit their noise.
    covariance += (np.diag(covariance) * samples / len(gap) + LEAST_VARIANCE) * np.eye(samples)
    converged = bool(np.abs(coefficients - last.coefficients).max() <= threshold)
    return Mixture(
        states,
        coefficients,
        covariance,
        chances,
        posterior,
        weights,
        log_density,
        last.iterations + 1,
        converged,
    )


def _chances(sites: Landscape, states: Floats, posterior: Floats) -> Floats:
    """Each pattern's table leans on that of all patterns with as many high types."""
    known, highs = sites.guides, sites.pattern_highs
    urn = urn_chances(known, states)
    counts = np.column_stack(
        [np.bincount(sites.pattern, row * sites.multiplicity, len(highs)) for row in posterior]
    )
    pooled = (highs == np.arange(known + 1)[:, None]) @ counts + BORROWED_SITES * urn
    pooled /= pooled.sum(axis=1, keepdims=True)
    chances = counts + BORROWED_SITES * pooled[highs]
    chances /= chances.sum(axis=1, keepdims=True)
    if known >= 3:
        differing = np.minimum(highs, known - highs)
        kept = SIDES_WITH_REST * (differing == 1)
        kept += FOLLOWS_ALL * ((differing == 0) & (not sites.of_markers))
        chances += kept[:, None] * (urn[highs] - chances)
    return chances
