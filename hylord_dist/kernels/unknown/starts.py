"""First guesses at the unknown types. Each suits other data, and the likelihood picks among them.

A guess is the coefficients, and each unknown type's state at each site.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.unknown.mixture import Mixture, columns, regress
from hylord_dist.kernels.unknown.states import Landscape

Guess = tuple[Floats, Floats]

ANCHOR_SITES = (2000, 4000, 500)
# A split follows one of this many directions, which the sites that are fitted worst suggest.
SPLITS, WORST_SITES = 3, 200


def filled_levels(sites: Landscape) -> Floats:
    return sites.filled(np.average(sites.levels, axis=0, weights=sites.emphasis))


def majority_weights(sites: Landscape) -> Floats:
    """The sites where an unknown type can be trusted to side with the rest."""
    highs = sites.pattern_highs[sites.pattern]
    differing = np.minimum(highs, sites.known_count - highs)
    # In a list of markers, the sites where no known type differs are there for the missing types.
    trusted = (differing == 1) | ((differing == 0) & (not sites.of_markers))
    return sites.multiplicity * sites.precision * (trusted + 1e-3)


def with_the_majority(sites: Landscape) -> Guess:
    high = sites.majority[None]
    return regress(sites, filled_levels(sites), high, majority_weights(sites)), high


def from_anchors(sites: Landscape, count: int, attempt: int) -> Guess:
    """Where some unknown types leave the majority, the samples show the sum of their shares.

    Such sites are clustered, and the clusters that are no sum of others are the single types.
    """
    known, levels = sites.known_count, filled_levels(sites)
    base = sites.low + sites.gap * sites.majority
    rough = with_the_majority(sites)[0] if known else np.tile([0.0, 1.0], (len(levels), 1))
    departures = levels - rough @ np.vstack([sites.known, base])
    departures *= (1 - 2 * sites.majority) / np.maximum(sites.gap, sites.span / 2)
    # Without a reference a site's own level is not known, so only the samples' differences count.
    varying = departures if known else departures - departures.mean(axis=0)
    axes = np.linalg.eigh(varying @ varying.T)[1][:, -(count if known else count - 1) :]
    points = varying.T @ axes
    lengths = np.linalg.norm(points, axis=1) + 1e-9
    order = np.argsort(-lengths * ((departures.sum(axis=0) > 0) | (known == 0)), stable=True)
    top = order[: min(max(len(order) // (8 if known else 1), 1), ANCHOR_SITES[attempt])]
    members = _clusters(points[top] / lengths[top, None], lengths[top] ** 2, 3 * count + attempt)
    sizes = members.sum(axis=1)
    weights = members[sizes >= sizes.mean() / 6] * lengths[top] ** 2
    sums = weights @ departures[:, top].T / weights.sum(axis=1, keepdims=True)
    sums = np.maximum(sums if known else np.vstack([sums, 1 - sums]), 1e-3)
    shares = sums[_corners(sums / sums.sum(axis=1, keepdims=True), count)].T

    total = shares.sum(axis=1, keepdims=True)
    shares /= np.maximum(total, 1) if known else total
    rest = np.maximum(rough[:, 1:-1], 1e-3)
    rest *= np.maximum(1 - total, 0) / np.maximum(rest.sum(axis=1, keepdims=True), 1e-9)
    coefficients = np.column_stack([rough[:, 0], rest, shares])
    high = np.tile(sites.majority, (count, 1))
    residuals = levels - coefficients @ columns(sites, high)[1]
    moves = np.linalg.solve(shares.T @ shares + 0.01 * np.eye(count), shares.T @ residuals)
    return coefficients, (moves > (0.5 - high) * sites.gap).astype(float)


def _clusters(points: Floats, weights: Floats, count: int) -> NDArray[np.bool_]:
    """Weighted k-means, as a (cluster, point) table of membership."""
    rng = np.random.default_rng(count)
    seeds, distances = [], np.full(len(points), 4.0)
    for _ in range(count):
        chances = distances * weights + 1e-30
        seeds.append(points[rng.choice(len(points), p=chances / chances.sum())])
        distances = np.minimum(distances, ((points - seeds[-1]) ** 2).sum(axis=1))
    centres = np.array(seeds)
    for _ in range(15):
        nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        members = nearest == np.arange(count)[:, None]
        centres = (members * weights) @ points / (members @ weights + 1e-30)[:, None]
    return members


def _corners(points: Floats, count: int) -> list[int]:
    """Successive projection: each corner is the point farthest from the span of those before."""
    corners = []
    for _ in range(count):
        corners.append(int((points**2).sum(axis=1).argmax()))
        corner = points[corners[-1]]
        points = points - np.outer(points @ corner, corner) / (corner @ corner + 1e-30)
    return corners


def from_independent_parts(sites: Landscape, count: int) -> Guess:
    """Independent component analysis of what the known profiles do not explain."""
    levels, weights = filled_levels(sites), sites.multiplicity / sites.multiplicity.sum()
    weighted = sites.known * weights
    explained = np.linalg.lstsq(weighted @ sites.known.T, weighted @ levels.T)[0].T @ sites.known
    residuals = levels - explained
    variances, axes = np.linalg.eigh((residuals * weights) @ residuals.T)
    deviations, axes = np.sqrt(np.maximum(variances[-count:], 1e-12)), axes[:, -count:]
    white, rotation = (axes / deviations).T @ residuals, np.eye(count)
    for _ in range(30):
        bent = np.tanh(rotation @ white)
        step = (bent * weights) @ white.T - ((1 - bent**2) @ weights)[:, None] * rotation
        left, _, right = np.linalg.svd(step)
        rotation = left @ right
    # No share is negative, which settles each part's sign.
    parts = np.sign(rotation @ (axes * deviations).sum(axis=0))[:, None] * rotation @ white
    # A heavy-tailed part follows the majority at all but a few sites.
    bars = np.maximum(np.quantile(np.abs(parts), 0.995, axis=1) / 2, 3) * (parts**4 @ weights > 3)
    high = np.where(np.abs(parts) > bars[:, None], parts > 0, sites.majority).astype(float)
    return regress(sites, levels, high, sites.multiplicity * sites.precision), high


def from_splits(sites: Landscape, fewer: Mixture) -> Iterator[Guess]:
    """Two relatives may have been fitted as one type.

    Where only one of them leaves the majority, the residuals all lie along one line, and their
    sign tells which one it is.
    """
    levels, leaving = filled_levels(sites), 1 - 2 * sites.majority
    whitening = np.linalg.inv(np.linalg.cholesky(fewer.covariance))
    shares = whitening @ fewer.shares
    residuals = whitening @ (levels - fewer.coefficients @ columns(sites, fewer.high)[1]) * leaving
    moves = np.linalg.lstsq(shares, residuals)[0]
    residuals = (residuals - shares @ moves) / np.sqrt(sites.variance)
    moves = moves * sites.gap + (fewer.high - sites.majority) * leaving * sites.gap**2
    lengths = np.linalg.norm(residuals, axis=0) + 1e-12
    worst = np.argsort(-lengths, stable=True)[:WORST_SITES]
    points = residuals[:, worst] / lengths[worst]
    for axis in np.linalg.eigh(points @ points.T)[1].T[-SPLITS:]:
        scores = axis @ residuals
        # About three standard deviations.
        apart = np.abs(scores) > 4.5 * np.median(np.abs(scores))
        parent = moves[:, apart].sum(axis=1).argmax()
        high = np.vstack([fewer.high, fewer.high[parent]]).round()
        high[:, apart] = sites.majority[apart]
        for child, side in ((parent, scores > 0), (-1, scores < 0)):
            high[child, apart & side] += leaving[apart & side]
        yield regress(sites, levels, high, sites.multiplicity * sites.precision), high
