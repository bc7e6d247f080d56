"""The default estimator's moments, laid out as equations in its unknowns, for many samples at once.

The unknowns are an amount for each cell type, an offset for each mark, and how much of the
reference's extra scatter is noise. The amounts sum to the scale. The instruments, one for each
equation, are the contrasts, the centred profiles, the mean level and the two marks.
"""

from typing import NamedTuple

import numpy as np

from hylord_dist.kernels import instruments as site
from hylord_dist.kernels import moments as kept
from hylord_dist.kernels.instruments import LEVEL_COLUMNS, STRIPES
from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.moments import Guess, Moments

# Noise of unknown size is uneven, and the entries that stand out are the noisier ones.
TAIL_NOISE = 1.1
# A type counts half toward the shortfall when its private markers measure its share this well.
USEFUL_ERROR = 0.1
TINY = 1e-100


def times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]


def diagonal(matrices: Floats) -> Floats:
    """A view that can be written to."""
    return np.einsum("...ii->...i", matrices)


class Residual(NamedTuple):
    """Weighted sums of squares over plain sites: what is seen, and what each source would add."""

    seen: Floats
    without_outliers: Floats
    bulk: Floats
    known: Floats
    extra: Floats
    freedom: Floats

    @property
    def margin(self) -> Floats:
        """Two standard errors of `seen`, with tails a little heavier than normal."""
        return 2 * np.sqrt(3 / self.freedom) * self.seen

    def explained(self, noise_share: Floats) -> Floats:
        return self.bulk + self.known + noise_share * self.extra


class Equations:
    """`scores − products · change(x) + (known + noise share × extra) · amounts` has mean zero.

    `overlap` is the covariance of the scores, for residuals of unit weighted variance.
    """

    def __init__(self, moments: Moments, guess: Guess) -> None:
        self.moments, self.guess = moments, guess
        self.count = count = moments.features.shape[1]
        self.sites = moments.totals[:, kept.COUNT]
        width = count + LEVEL_COLUMNS
        # From the unknowns to the coefficients of the design's columns.
        self.mapping = np.eye(width)
        self.mapping[count:] = np.roll(self.mapping[count:], 1, axis=0)
        self.mapping[count + site.MEAN] = [1] * count + [0, 0, 0]

        self.features = moments.features.sum(axis=2)
        products, squares, _ = np.split(self.features, [width, width + count], axis=2)
        shared, gram = moments.features[:, :, 0, :width], moments.gram[:, :width, :width]
        self.products = np.concatenate([products, gram], axis=1)
        self.contrasts = diagonal(products[:, :, :count]).clip(0) + TINY
        self.overlap = np.block([[squares, shared], [shared.mT, gram]])

        slopes = np.zeros((width, count))
        slopes[:count], slopes[count + site.MEAN] = np.eye(count) - 1 / count, 1 / count
        tilts, noise = moments.gram[:, :width, count:, None], moments.noise[:, None]
        plain_known = slopes * noise[:, :, :count] + tilts[:, :, site.KNOWN_TILT]
        plain_extra = slopes * noise[:, :, count:] + tilts[:, :, site.EXTRA_TILT]
        known, extra = self._contrast_noise(site.OWN_KNOWN)
        self.known = np.concatenate([known, plain_known], axis=1)
        self.extra = np.concatenate([TAIL_NOISE * extra, plain_extra], axis=1)

        by_stripe = moments.contrast_scores[:, :, kept.SCORE], moments.plain_scores[:, :, :-1]
        self.stripe_scores = np.concatenate(by_stripe, axis=2)
        self.scores = self.stripe_scores.sum(axis=1)

        # The plain sites' weight, and how their levels vary between sites and among types.
        levels = gram[:, count:, count:]
        marks = diagonal(levels)[:, 1:] + TINY
        self.weight = marks.sum(axis=1)
        self.between = (levels[:, 0, 0] - (levels[:, 0, 1:] ** 2 / marks).sum(axis=1)).clip(0)
        self.within = diagonal(gram)[:, :count].mean(axis=1)

    def _contrast_noise(self, first: int) -> tuple[Floats, Floats]:
        """Known and extra noise, shaped (sample, contrast, type), from four features.

        What comes from the other types at a site is shared out as their noise is over all sites.
        """
        count, features = self.count, self.features[:, :, first : first + 4, None]
        matrices = []
        for kind, noise in enumerate(np.split(self.moments.noise.clip(TINY), 2, axis=1)):
            portions = noise[:, None] * (1 - np.eye(count))
            portions /= portions.sum(axis=2, keepdims=True)
            matrices.append(
                features[:, :, kind] * np.eye(count) + features[:, :, 2 + kind] * portions
            )
        return matrices[0], matrices[1]

    def start(self) -> Floats:
        """The guess as unknowns, or plain least squares where the guess knew nothing."""
        count, x = self.count, self.guess.coefficients.copy()
        x[:, count:-1], x[:, -1] = self.guess.coefficients[:, count + 1 :], 0
        blind = np.isinf(self.guess.doubt)
        ridge = (1e-4 * self.within[blind, None, None] + 1e-9) * np.eye(count)
        gram, scores = (
            self.moments.gram[blind, :count, :count],
            self.scores[blind, count : 2 * count],
        )
        step = np.linalg.solve(gram + ridge, scores[:, :, None])[:, :, 0]
        x[blind, :count] += step - step.mean(axis=1, keepdims=True)
        return x

    def change(self, x: Floats) -> Floats:
        return x @ self.mapping.T - self.guess.coefficients

    def residual(self, x: Floats) -> Residual:
        totals, noise, count = self.moments.totals, self.moments.noise, self.count
        change = self.change(x)
        slope = 2 * self.scores[:, count:] - times(self.products[:, count:], change)
        gain = (change * slope).sum(axis=1)
        squares = x[:, :count].clip(0, 1) ** 2
        freedom = np.maximum(self.sites - count, 1)
        return Residual(
            seen=(totals[:, kept.WHOLE_SQUARES] - gain).clip(0) * self.sites / freedom,
            without_outliers=(totals[:, kept.SQUARES] - gain).clip(0) * self.sites / freedom,
            bulk=totals[:, kept.SAMPLING],
            known=(squares * noise[:, :count]).sum(axis=1).clip(0),
            extra=(squares * noise[:, count:]).sum(axis=1),
            freedom=freedom,
        )

    def stripe_variance(self, influence: Floats) -> Floats:
        """The variance of `influence · scores`, from how the stripes of the genome disagree."""
        plain = np.repeat(self.moments.plain_scores[:, :, -1:], len(self.mapping), axis=2)
        information = np.concatenate(
            [self.moments.contrast_scores[:, :, kept.INFORMATION], plain], 2
        )
        # The total score is the guess's error, and each stripe holds its portion of that.
        portions = information / (information.sum(axis=1, keepdims=True) + TINY)
        departures = self.stripe_scores - portions * self.scores[:, None]
        return ((departures @ influence.mT) ** 2).sum(axis=1) * STRIPES / (STRIPES - 1)

    def shortfall(
        self, x: Floats, trust: Floats, noise_share: Floats, variance: Floats
    ) -> tuple[Floats, Floats]:
        """By how much the shares that private markers imply fall short of one, and its error.

        The share of a type that the reference lacks goes to its relatives, whose private markers
        do not bear it out.
        """
        count, features, change = self.count, self.features, self.change(x)
        known, extra = self._contrast_noise(site.PRIVATE_NOISE)
        noise = trust[:, None, None] * known + noise_share[:, None, None] * extra
        correction = times(noise, x[:, :count])
        scores = self.moments.contrast_scores[:, :, kept.PRIVATE_SCORE].sum(axis=1)
        scores += correction - features[:, :, site.AT_OWN] * change[:, :count]
        scores -= times(features[:, :, site.AT_TYPICAL : site.AT_ITSELF], change[:, count:])
        slopes = (features[:, :, site.AT_OWN] - diagonal(noise)).clip(0)
        variances = variance[:, None] * features[:, :, site.AT_ITSELF]
        gains = slopes / (slopes**2 + variances / USEFUL_ERROR**2 + TINY)
        # Noise also decides which markers look private, and that is not corrected.
        selection = (gains * diagonal(noise) * x[:, :count]).sum(axis=1) / 3
        # Nor is the change since the guess followed in the other types' levels.
        drift = (change[:, :count] ** 2).sum(axis=1) / 3
        error = np.sqrt((gains**2 * variances).sum(axis=1) + selection**2 + drift**2)
        return -(gains * scores).sum(axis=1), error
