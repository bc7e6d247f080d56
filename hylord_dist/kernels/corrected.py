"""Solves the default estimator from its moments, for many samples at once.

The unknowns are an amount for each cell type, an offset for each mark, an amount of no known cell
type, and the share of the reference's extra scatter that is noise. docs/methods.md derives it.
"""

from typing import NamedTuple

import numpy as np

from hylord_dist.kernels.instruments import (
    EXTRA_TILT,
    HYDROXY_MARK,
    KNOWN_TILT,
    LEVEL_COLUMNS,
    MEAN,
    OTHER_MARK,
    STRIPES,
    TYPICAL,
)
from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.moments import (
    COUNT,
    SAMPLING,
    SQUARES,
    UNCUT,
    UNITS,
    WHOLE_SQUARES,
    Guess,
    Moments,
)

# Standard deviations before the data are seen.
SHARE_PRIOR = 0.5
OFFSET_PRIOR = 0.03
SCALE_PRIOR = 0.05
STRANGER_PRIOR = 0.1
# Shifts and strangers are fitted only as far as they lower chi-square by more than this.
SHIFT_EVIDENCE = 6.0
STRANGER_EVIDENCE = 6.0

# How wrong a correction for noise may be, as a share of itself.
CONTRAST_ERROR = 0.05
PLAIN_ERROR = 0.01
EXTRA_ERROR = 0.25
# The part of unexplained noise, in standard deviations, that does not average out over sites.
SHARED_ERROR = 0.15
MAX_NOISE_SHARE = 1.2
LEAST_VARIANCE = 1e-10


class Problem(NamedTuple):
    """Minimise ½ xᵀ gram x − crossᵀx. The first unknowns are amounts, and the last is in [0, 1]."""

    gram: Floats
    cross: Floats


class Residual(NamedTuple):
    """Weighted sums of squares over plain sites: what is seen, and what each source explains."""

    seen: Floats
    robust: Floats
    bulk: Floats
    known: Floats
    extra: Floats
    freedom: Floats


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]


def _outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]


def _diagonal(matrices: Floats) -> Floats:
    return np.einsum("...ii->...i", matrices)


def _solve(matrices: Floats, vectors: Floats) -> Floats:
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]


class Fit:
    """The moment equations of some samples: `target − slopes · x` has mean zero at the truth."""

    def __init__(self, moments: Moments, guess: Guess, rounds: int = 3) -> None:
        self.moments, self.guess = moments, guess
        samples, count = moments.features.shape[:2]
        self.count = count
        self.mapping = np.eye(count + LEVEL_COLUMNS, count + LEVEL_COLUMNS)
        # From (amounts, offset, offset, stranger, noise share) to the design's coefficients.
        self.mapping[count:] = np.roll(self.mapping[count:], 1, axis=0)
        self.mapping[count + MEAN] = [1] * count + [0, 0, 1, 0]
        self._assemble()

        self.x = np.zeros((samples, count + LEVEL_COLUMNS))
        self.x[:, :count] = 1 / count
        self.x[:, :-1] += _times(
            np.linalg.pinv(self.mapping[:, :-1]), guess.coefficients - self.x @ self.mapping.T
        )
        self.noise_share = np.zeros(samples)
        self._linearise(first=True)
        for _ in range(rounds):
            self._step()
            self._linearise(first=False)
        self._step()

    def _assemble(self) -> None:
        """Instruments are the contrasts, then the centred profiles, the mean and the marks."""
        moments, count = self.moments, self.count
        width, plain = count + LEVEL_COLUMNS, count + TYPICAL
        cuts = np.cumsum([width, count, count, count])
        products, squares, known, extra, sizes = np.split(moments.features.sum(axis=2), cuts, -1)
        shared = moments.features[:, :, 0, :plain]
        gram = moments.gram[:, :plain]
        self.products = np.concatenate([products, gram[:, :, :width]], axis=1)
        self.overlap = np.block([[squares, shared], [shared.mT, gram[:, :, :plain]]])

        slopes = np.zeros((plain, count))
        slopes[:count], slopes[count + MEAN] = np.eye(count) - 1 / count, 1 / count
        variances = moments.noise[:, None, :count], moments.noise[:, None, count:]
        tilts = gram[:, :, count + KNOWN_TILT, None], gram[:, :, count + EXTRA_TILT, None]
        self.known, self.extra = (
            np.concatenate([part, slopes * variance + tilt], axis=1)
            for part, variance, tilt in zip((known, extra), variances, tilts, strict=True)
        )
        self.stripe_scores = np.concatenate(
            [moments.contrast_scores[:, :, 0], moments.plain_scores[:, :, :plain]], axis=2
        )
        self.scores = self.stripe_scores.sum(axis=1)
        self.weight = (
            gram[:, count + OTHER_MARK, count + OTHER_MARK]
            + gram[:, count + HYDROXY_MARK, count + HYDROXY_MARK]
        )
        plain_sizes = np.sqrt(self.weight[:, None] * _diagonal(gram[:, :, :plain]))
        self.sizes = np.concatenate([sizes[:, :, 0], plain_sizes], axis=1)

    @property
    def amounts(self) -> Floats:
        return self.x[:, : self.count]

    def residual(self, x: Floats) -> Residual:
        moments, count = self.moments, self.count
        width = count + LEVEL_COLUMNS
        change = x @ self.mapping.T - self.guess.coefficients
        scores = moments.plain_scores.sum(axis=1)[:, :width]
        gain = (change * (2 * scores - _times(moments.gram[:, :width, :width], change))).sum(axis=1)
        squares = x[:, :count].clip(0, 1) ** 2
        freedom = np.maximum(moments.totals[:, COUNT] - count, 1)
        inflation = np.maximum(moments.totals[:, COUNT], 1) / freedom
        return Residual(
            seen=(moments.totals[:, WHOLE_SQUARES] - gain).clip(0) * inflation,
            robust=(moments.totals[:, SQUARES] - gain).clip(0) * inflation,
            bulk=moments.totals[:, SAMPLING],
            known=(squares * moments.noise[:, :count]).sum(axis=1).clip(0),
            extra=(squares * moments.noise[:, count:]).sum(axis=1),
            freedom=freedom,
        )

    def _linearise(self, first: bool) -> None:
        """Weigh the equations and bound the corrections, at the present estimate."""
        count, sites = self.count, self.moments.totals[:, COUNT]
        self.left = left = self.residual(self.x)
        margin = 2 * np.sqrt(3 / left.freedom) * left.seen
        # Never correct for more noise than the residual shows.
        trust = np.minimum((left.seen + margin) / (left.known + 1e-300), 1)
        beyond = left.seen - left.bulk - left.known
        self.ceiling = np.clip((beyond + margin) / (left.extra + 1e-300), 0, MAX_NOISE_SHARE)
        noise_share = np.minimum(self.noise_share, self.ceiling)
        unexplained = left.robust - left.bulk - left.known - noise_share * left.extra - margin
        # A few sites can look less noisy than their depths allow.
        squares = np.maximum(left.robust, np.minimum(left.bulk, left.robust + 4 * margin))
        self.variance = np.where(sites > count, squares / np.maximum(sites, 1), 1) + LEAST_VARIANCE

        amounts = self.amounts.clip(0, 1)
        known = trust[:, None, None] * self.known
        self.slopes = self.products @ self.mapping
        self.slopes[:, :, :count] -= known + noise_share[:, None, None] * self.extra
        by_noise = _times(self.extra, amounts)
        self.slopes[:, :, -1] = -by_noise * self.ceiling[:, None]
        self.target = self.scores + _times(self.products, self.guess.coefficients)
        self.target -= by_noise * noise_share[:, None]

        self.sampling = self.variance[:, None, None] * self.overlap
        errors = self.sampling.copy()
        diagonal = _diagonal(errors)
        diagonal += 1e-3 * diagonal + 1e-6 * self.variance[:, None]
        diagonal += (SHARED_ERROR * self.sizes) ** 2 * (
            unexplained.clip(0) / (self.weight + 1e-300)
        )[:, None]
        doubtful = self.ceiling / 2 if first else noise_share
        for rows, error in ((slice(count), CONTRAST_ERROR), (slice(count, None), PLAIN_ERROR)):
            wrong = (
                error * known[:, rows] + EXTRA_ERROR * doubtful[:, None, None] * self.extra[:, rows]
            )
            wrong *= amounts[:, None]
            errors[:, rows, rows] += wrong @ wrong.mT + _outer(wrong.sum(axis=2)) * (
                rows.stop is not None
            )
        self.weighted = np.linalg.solve(errors, self.slopes).mT
        self.data = Problem(self.weighted @ self.slopes, _times(self.weighted, self.target))

    def _problem(self, share: Floats, shift: Floats, stranger: Floats) -> Problem:
        """The data with priors. Each argument scales the variance of a prior."""
        count = self.count
        gram, cross = self.data.gram.copy(), self.data.cross.copy()
        gram[:, :count, :count] += (np.eye(count) - 1 / count) / (share * SHARE_PRIOR**2)[
            :, None, None
        ]
        scale = self.mapping[count + MEAN]
        gram += _outer(scale) / (shift * SCALE_PRIOR**2)[:, None, None]
        cross += scale / (shift * SCALE_PRIOR**2)[:, None]
        diagonal = _diagonal(gram)
        diagonal[:, count : count + 2] += 1 / (shift * OFFSET_PRIOR**2)[:, None]
        diagonal[:, -2] += 1 / (stranger * STRANGER_PRIOR**2)
        # Evenly spread over [0, 1], nearly.
        diagonal[:, -1] += 8
        cross[:, -1] += 4
        return Problem(gram, cross)

    def _step(self) -> None:
        ones = np.ones(len(self.x))
        self.open = self._problem(ones, ones, ones)
        self.x = _solve(*self.open)
        self.noise_share = self.x[:, -1].clip(0, 1) * self.ceiling

    def _share_covariance(self, covariance: Floats) -> Floats:
        """The variance of each share, from the covariance of the unknowns."""
        slopes = self._share_slopes()
        return _diagonal(slopes @ covariance[:, : self.count, : self.count] @ slopes.mT)

    def _share_slopes(self) -> Floats:
        total = np.maximum(self.amounts.sum(axis=1), 1e-3)[:, None, None]
        return (np.eye(self.count) - (self.amounts[:, :, None] / total).clip(0, 1)) / total

    def next_guess(self) -> Guess:
        left, count = self.residual(self.x), self.count
        purity = (self.amounts.clip(0, 1) ** 2).sum(axis=1).clip(max=1)
        units = self.moments.totals[:, UNITS]
        excess = (left.robust - left.bulk - left.known).clip(0) / (units + 1e-300) + 1e-7
        doubt = _diagonal(np.linalg.inv(self.open.gram))[:, :count].max(axis=1)
        enough = self.moments.totals[:, COUNT] > 3 * count
        return Guess(
            self.x @ self.mapping.T,
            np.where(enough, excess, self.guess.excess),
            purity,
            np.where(enough, doubt, np.inf),
        )

    def final(self) -> Problem:
        """The problem with priors as tight as the data allow, which spares needless unknowns."""
        count, x = self.count, self.x
        covariance = np.linalg.inv(self.open.gram)

        def needed(directions: Floats, expected: Floats, evidence: float) -> Floats:
            offset = x @ directions.T - expected
            chi_square = (offset * _solve(directions @ covariance @ directions.T, offset)).sum(
                axis=1
            )
            return np.clip(1 - evidence / (chi_square + 1e-300), 0, 1) ** 2 + 1e-4

        shift = needed(self.mapping[count : count + TYPICAL], np.array([1.0, 0, 0]), SHIFT_EVIDENCE)
        stranger = needed(self.mapping[-1:], np.zeros(1), STRANGER_EVIDENCE)
        # Shares are drawn together by as much as their spread is noise (James and Stein).
        spread = np.var(self.amounts.clip(0, 1), axis=1, ddof=1)
        share = np.maximum(spread, 1 / count**2) / SHARE_PRIOR**2
        return self._problem(share, shift, stranger)

    def standard_errors(self) -> Floats:
        """Of the shares: the model's, raised where stripes of the genome disagree by more."""
        moments, count = self.moments, self.count
        covariance = np.linalg.inv(self.open.gram)
        influence = self._share_slopes() @ (covariance @ self.weighted)[:, :count]
        plain_weight = np.repeat(moments.plain_scores[:, :, -1:], count + TYPICAL, axis=2)
        information = np.concatenate([moments.contrast_scores[:, :, 1], plain_weight], axis=2)
        portions = information / (information.sum(axis=1, keepdims=True) + 1e-300)
        departures = self.stripe_scores - portions * self.scores[:, None]
        seen = ((departures @ influence.mT) ** 2).sum(axis=1) * STRIPES / (STRIPES - 1)
        expected = _diagonal(influence @ self.sampling @ influence.mT)
        variance = self._share_covariance(covariance) + (seen - expected).clip(0)
        # Sites whose weight was cut say less about the slope than their weight suggests.
        uncut = (moments.totals[:, UNCUT] + 1e-300) / (self.weight + 1e-300)
        return np.sqrt(variance) / np.maximum(uncut, 0.5)[:, None]
