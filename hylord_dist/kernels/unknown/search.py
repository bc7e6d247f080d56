"""The best fit with a given number of unknown types, and the evidence for that number."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.unknown import starts
from hylord_dist.kernels.unknown.mixture import Mixture, refine, regress, start_from
from hylord_dist.kernels.unknown.states import Landscape, joint_states

TRIAL_ITERATIONS = 8
SEARCH_ITERATIONS = 30
SEARCH_THRESHOLD = 1e-3

# Below these, a further type is what the tails of the noise would give.
LEAST_SEPARATION = 2.0
LEAST_SHARE = 0.02
LEAST_SCORE = 3.0
# Real data never quite fit, so a type needs one of these too: clear states, or a clear gain.
CLEAR_SEPARATION = 3.3
CLEAR_SCORE = 8.0
# The tails of one sample's noise look like states, with no other sample to refute them.
SEPARATION_ALONE = 4.0
# In a marker list of fewer types, too many markers are shared with relatives for the assumption.
MANY = 10


class Evidence(NamedTuple):
    """What a fit has over the fit with one type less."""

    # The rise in the log likelihood, and that in standard errors.
    gain: float
    score: float
    # Of the least distinct and of the scarcest unknown type.
    separation: float
    share: float
    supported: bool


@dataclass(frozen=True)
class Candidate:
    sites: Landscape
    mixture: Mixture

    @property
    def separation(self) -> float:
        return float(self.mixture.separation(self.sites.span).min(initial=np.inf))

    @property
    def share(self) -> float:
        return float(self.mixture.shares.mean(axis=0).min(initial=1))

    @property
    def plausible(self) -> bool:
        """Whether no share is clearly negative, and types fitted as unrelated came out so."""
        sites = self.sites
        if sites.guides < sites.known_count:
            products = np.cov(sites.majority, self.mixture.high, aweights=sites.multiplicity)
            if (products[0, 1:] ** 2 > 0.15 * products[0, 0] * np.diag(products)[1:]).any():
                return False
        return bool(np.minimum(self.mixture.coefficients[:, 1:], 0).mean(axis=0).min() > -0.04)

    @property
    def merit(self) -> tuple[bool, bool, float]:
        distinct = self.separation >= LEAST_SEPARATION and self.share >= LEAST_SHARE
        return self.plausible, distinct, float(self.sites.multiplicity @ self.mixture.log_density)

    def refined(self, iterations: int, threshold: float = SEARCH_THRESHOLD) -> Self:
        return type(self)(self.sites, refine(self.sites, self.mixture, iterations, threshold))

    def widened(self, every: Landscape, own: NDArray[np.intp]) -> Self:
        """The same fit on `every` site, of which it has so far seen `own`."""
        every = every if self.sites.guides == every.guides else every.unguided()
        states, seen = self.mixture.states, self.mixture.posterior
        posterior = (states.mean(axis=1)[:, None] == every.majority).astype(float)
        posterior[:, own] = seen
        return type(self)(every, replace(self.mixture, posterior=posterior, iterations=0))

    def evidence_over(self, fewer: "Candidate", expected: bool) -> Evidence:
        """Less is asked of a type that there is other reason to expect."""
        sites, separation = self.sites, self.separation
        gains = sites.multiplicity * (self.mixture.log_density - fewer.mixture.log_density)
        score = gains.sum() / (np.linalg.norm(gains) + 1e-9)
        supported = all(self.merit[:2]) and score >= LEAST_SCORE
        if self.mixture.count == 1 and sites.known_count >= (MANY if sites.of_markers else 3):
            # The assumption that the type sides with the rest does better than blurred states.
            alone = len(self.mixture.shares) == 1
            needed = SEPARATION_ALONE if alone else 0 if sites.of_markers else CLEAR_SEPARATION
            supported &= separation >= needed
        if not expected:
            supported &= separation >= CLEAR_SEPARATION or score >= CLEAR_SCORE
        return Evidence(gains.sum(), score, separation, self.share, bool(supported))


def best_fit(sites: Landscape, count: int, fewer: Candidate | None) -> Candidate:
    """`fewer` is the fit with one type less, if there is one yet."""
    best = _best_of(_candidates(sites, count))
    if fewer is None or count < 2:
        return best
    sites, states = fewer.sites, joint_states(count)
    guesses = starts.from_splits(sites, fewer.mixture)
    split = _best_of(Candidate(sites, start_from(sites, states, *guess)) for guess in guesses)
    return max(best, split, key=lambda candidate: candidate.merit)


def _best_of(candidates: Iterator[Candidate]) -> Candidate:
    tried = (candidate.refined(TRIAL_ITERATIONS) for candidate in candidates)
    return max(tried, key=lambda candidate: candidate.merit).refined(SEARCH_ITERATIONS)


def by_assumption(sites: Landscape) -> Candidate:
    """One unknown type whose states the samples cannot show, and that sides with the rest."""
    mixture = start_from(sites, joint_states(1), *starts.with_the_majority(sites))
    weights = starts.majority_weights(sites)
    return Candidate(sites, replace(mixture, weights=weights, iterations=1, converged=True))


def _candidates(sites: Landscape, count: int) -> Iterator[Candidate]:
    states, known = joint_states(count), sites.known_count

    def candidate(sites: Landscape, guess: starts.Guess) -> Candidate:
        return Candidate(sites, start_from(sites, states, *guess))

    if count == 0 or (count == 1 and not known):
        high, weights = np.tile(sites.majority, (count, 1)), sites.multiplicity * sites.precision
        yield candidate(sites, (regress(sites, starts.filled_levels(sites), high, weights), high))
        return
    if count == 1 and known >= 3:
        yield candidate(sites, starts.with_the_majority(sites))
    for attempt in range(1 if count == 1 else len(starts.ANCHOR_SITES)):
        yield candidate(sites, starts.from_anchors(sites, count, attempt))
    guess = starts.from_independent_parts(sites, count)
    yield candidate(sites, guess)
    if known:
        yield candidate(sites.unguided(), guess)
