"""The unknown types' levels at each site, given the samples' proportions."""

from collections.abc import Iterable

import numpy as np

from hylord_dist.kernels.least_squares import Floats, distances
from hylord_dist.kernels.noise import Singles
from hylord_dist.kernels.unknown.search import Candidate
from hylord_dist.kernels.unknown.sites import levels_and_weights
from hylord_dist.kernels.values import Values

# The prior has heavy tails: a level is near the site's typical one, unless the samples say not.
FIRST_SD, USUAL_SD = 0.3, 0.05
ROUNDS = 3


def learn_profiles(
    reference: Singles, groups: Iterable[tuple[Floats, Values]], count: int
) -> tuple[Singles, Singles]:
    """Levels in [0, 1], and the reads that they are worth, from groups of (proportions, samples).

    A site that no sample has, or that a known type lacks, has the level NaN.
    """
    known, sites = reference.shape
    gram = np.zeros((count * count, sites), np.float32)
    cross, totals = np.zeros((count, sites), np.float32), np.zeros((2, sites), np.float32)
    for proportions, bulk in groups:
        levels, weights = levels_and_weights(bulk)
        weights[np.isnan(proportions).any(axis=1)] = 0
        proportions = np.nan_to_num(proportions).astype(np.float32)
        shares = proportions[:, known:]
        totals += weights.sum(axis=0), np.einsum("si,si->i", weights, levels)
        gram += np.einsum("sj,sk->jks", shares, shares).reshape(len(gram), -1) @ weights
        cross += shares.T @ (weights * (levels - proportions[:, :known] @ reference))

    seen = np.flatnonzero((totals[0] > 0) & ~np.isnan(reference).any(axis=0))
    mean = totals[1, seen] / totals[0, seen]
    typical = np.median(reference[:, seen], axis=0) if known else mean
    per_read = 1 / (mean * (1 - mean) + 0.05)[:, None]
    information = gram.T[seen].reshape(-1, count, count) * per_read[..., None]
    evidence = cross.T[seen] * per_read - information.sum(axis=2) * typical[:, None]
    variances = np.full(evidence.shape, FIRST_SD**2, np.float32)
    for _ in range(ROUNDS):
        system = information + np.eye(count, dtype=np.float32) / variances[..., None]
        offsets = np.linalg.solve(system, evidence[..., None])[..., 0]
        variances = USUAL_SD**2 + offsets**2
    levels, reads = np.full_like(cross, np.nan), np.zeros_like(cross)
    levels[:, seen] = np.clip(typical + offsets.T, 0, 1)
    reads[:, seen] = (np.einsum("ikk->ik", system) / per_read).T
    return levels, reads


def standing_out(profiles: Singles) -> Singles:
    """How far each profile is from the middle one at each site."""
    return np.abs(profiles - np.median(profiles, axis=0))


def separation_of(fit: Candidate, steps: Singles) -> Floats:
    """The root mean square difference of each pair of types, less the reference's noise.

    Unknown types enter by their states, since their learned levels hold that noise, magnified.
    """
    sites, high = fit.sites, fit.mixture.high
    reference, weights = sites.known[1:], sites.multiplicity / sites.multiplicity.sum()
    profiles = np.vstack([reference, sites.low + sites.gap * high])
    excess = np.vstack([reference * (1 - reference) * steps, high * (high - 1) * sites.gap**2])
    return distances((profiles * weights) @ profiles.T, excess @ weights)


def likeness_sums(profiles: Singles, atlas: Singles) -> Floats:
    """Products of all the columns about the atlas's mean at each site, and of a constant."""
    columns = np.vstack([profiles, atlas]) - atlas.mean(axis=0)
    columns = np.vstack([columns, np.ones(columns.shape[1])])
    columns = columns[:, ~np.isnan(columns).any(axis=0)]
    return columns @ columns.T


def likeness(sums: Floats, count: int) -> Floats:
    """The correlation of each profile with each atlas type, in how they depart from the mean."""
    covariance = sums[:-1, :-1] - np.outer(sums[-1, :-1], sums[-1, :-1]) / sums[-1, -1]
    deviations = np.sqrt(np.diag(covariance).clip(1e-12))
    return (covariance / np.outer(deviations, deviations))[:count, count:]
