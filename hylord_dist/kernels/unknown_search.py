"""The best fit with a given number of unknown types, and the evidence for that number."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels import unknown_starts as starts
from hylord_dist.kernels.unknown_mixture import Mixture, refine, regress, start_from
from hylord_dist.kernels.unknown_states import Landscape, joint_states

TRIAL_ITERATIONS = 8
SEARCH_ITERATIONS = 30
SEARCH_THRESHOLD = 1e-3

# Below these, a further type is what the tails of the noise would give.
LEAST_SEPARATION = 2.2
LEAST_SHARE = 0.02
LEAST_SCORE = 3.0
# Real data never quite fit, so a type needs one of these too: clear states, or a clear gain.
CLEAR_SEPARATION = 3.3
CLEAR_SCORE = 8.0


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
    def merit(self) -> tuple[bool, bool, float]:
        """No share clearly negative; every type distinct; and then the log likelihood."""
        negative = np.minimum(self.mixture.coefficients[:, 1:], 0).mean(axis=0).min()
        distinct = self.separation >= LEAST_SEPARATION and self.share >= LEAST_SHARE
        return negative > -0.04, distinct, self.sites.multiplicity @ self.mixture.log_density

    def refined(self, iterations: int, threshold: float = SEARCH_THRESHOLD) -> Self:
        return type(self)(self.sites, refine(self.sites, self.mixture, iterations, threshold))

    def widened(self, every: Landscape, own: NDArray[np.intp]) -> Self:
        """The same fit on `every` site, of which it has so far seen `own`."""
        every = every if self.sites.guides == every.guides else every.unguided()
        states, seen = self.mixture.states, self.mixture.posterior
        posterior = (states.mean(axis=1)[:, None] == every.majority).astype(float)
        posterior[:, own] = seen
        return type(self)(every, replace(self.mixture, posterior=posterior, iterations=0))

    def evidence_over(self, fewer: "Candidate") -> Evidence:
        gains = self.sites.multiplicity * (self.mixture.log_density - fewer.mixture.log_density)
        score = gains.sum() / (np.linalg.norm(gains) + 1e-9)
        clear = self.separation >= CLEAR_SEPARATION
        # One sample's noise has tails that look like states, and no other sample to refute them.
        alone = len(self.mixture.shares) == 1 and not self.sites.of_markers
        supported = all(self.merit[:2]) and score >= LEAST_SCORE
        supported &= clear or (score >= CLEAR_SCORE and not alone)
        return Evidence(gains.sum(), score, self.separation, self.share, bool(supported))


def best_fit(sites: Landscape, count: int) -> Candidate:
    tried = (candidate.refined(TRIAL_ITERATIONS) for candidate in _candidates(sites, count))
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
