"""Solves the default estimator's equations by generalised least squares. See docs/methods.md."""

from typing import NamedTuple

import numpy as np

from hylord_dist.kernels.equations import TINY, Equations, diagonal, times
from hylord_dist.kernels.instruments import LEVEL_COLUMNS, SIZE
from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.moments import UNCUT, UNITS, Guess

# Standard deviations before the data are seen: of a share, and of the noise between its bounds.
SHARE_PRIOR = 0.5
NOISE_PRIOR = 0.3
# Kinds of platform shift: the chance of each, and the standard deviations of its scale and offset.
SHIFTS = np.array([[0.5, 3e-4, 3e-4], [0.2, 3e-4, 0.02], [0.28, 0.08, 0.04], [0.02, 0.5, 0.1]])
# Scatter is a trimmed mean, so noise with heavy tails can exceed it.
MAX_NOISE_SHARE = 2.0
# The sample's depths are taken to explain at least this much of what they should.
SAMPLING_SLACK = 0.95

# How wrong a correction may be, as a share of itself: for known noise in the contrasts and in the
# profiles, and for extra noise in any one type and in the contrasts.
CONTRAST_ERROR, PLAIN_ERROR, EXTRA_ERROR, TAIL_ERROR = 0.05, 0.02, 0.2, 0.15
# The last of those grows by this multiple of the share of the contrasts that is extra noise.
TAIL_GROWTH = 5.0
# Unexplained noise does not all average out. These multiples of its standard deviation stay: in a
# type's markers, in the trend with a site's mean level, and in the scale that markers suggest.
MARKER_BIAS, LEVEL_BIAS, SCALE_BIAS = 0.05, 0.3, 8.0

LEAST_VARIANCE = 1e-8
LEAST_SCALE = 0.2


class Problem(NamedTuple):
    """For each sample, minimise ½ xᵀ gram x − crossᵀx."""

    gram: Floats
    cross: Floats


def _divide(matrices: Floats, columns: Floats) -> Floats:
    return np.linalg.solve(matrices, columns).astype(np.float64, copy=False)


def _solve(matrices: Floats, vectors: Floats) -> Floats:
    return _divide(matrices, vectors[..., None])[..., 0]


class Fit:
    """The solution `x`, with no bounds on the amounts. Its last entry is noise share / ceiling."""

    def __init__(self, equations: Equations, rounds: int, stated_share: float = 0) -> None:
        """`stated_share` is the share of the extra scatter that the user says is noise."""
        self.stated_share = stated_share
        self.equations, self.count = equations, equations.count
        # The scale, and each offset at a level that is usual for its mark.
        usual = np.array([[1, 0, 0], [0.5, 1, 0], [0.1, 0, 1]])
        self.shifts, self.no_shift = usual @ equations.mapping[self.count :], usual[:, 0]
        self.x = equations.start()
        self.noise_share = np.full(len(self.x), 0.5)
        loose = np.full(len(self.x), SHARE_PRIOR**2)
        for _ in range(rounds):
            self._judge_noise()
            self._linearise()
            likely_shift, possible_shift = self._shift_variances(loose)
            # Shares are drawn together as far as their spread is noise, after James and Stein.
            spread = np.var(self.amounts.clip(0, 1), axis=1, ddof=1)
            self._step(self._with_priors(spread.clip(1 / self.count**2), likely_shift))
        gram = self._with_priors(loose, possible_shift).gram
        self.covariance = _divide(gram, np.eye(gram.shape[-1])[None])

    @property
    def amounts(self) -> Floats:
        return self.x[:, : self.count]

    @property
    def scale(self) -> Floats:
        return self.amounts.sum(axis=1)

    def _judge_noise(self) -> None:
        """Split the residual among its sources. Never correct for more noise than it shows."""
        equations, sites = self.equations, self.equations.sites
        left = equations.residual(self.x)
        most = left.seen + left.margin
        # Mixtures made from the reference's own reads share its noise, and need no correction.
        bulk = left.bulk * np.isfinite(equations.guess.doubt)
        shown = ((left.seen - bulk) / (left.known + TINY)).clip(0, 1)
        possible = (2 * (most - SAMPLING_SLACK * bulk) / (left.known + TINY) - 1).clip(0, 1)
        self.trust = np.where(sites > self.count, shown + (1 - shown) * possible, 1)
        room = (most - left.bulk - left.known) / (left.extra + TINY)
        self.ceiling = room.clip(0, MAX_NOISE_SHARE)
        self.noise_share = np.minimum(self.noise_share, self.ceiling)
        squares = left.without_outliers
        beyond = (squares - left.margin - left.explained(self.noise_share)).clip(0)
        self.unexplained = beyond / equations.weight
        # This is near one on arrays, and small where depths account for the residual.
        self.unexplained_share = (1 - (left.bulk + left.known) / (squares + TINY)).clip(0)
        # A few sites can look less noisy than their depths allow.
        squares = np.maximum(squares, np.minimum(left.bulk, squares + 4 * left.margin))
        self.variance = np.where(sites > self.count, squares / sites.clip(1), 1) + LEAST_VARIANCE

    def _linearise(self) -> None:
        """Weigh the equations by their errors, about the present estimate."""
        equations, count, amounts = self.equations, self.count, self.amounts.clip(0, 1)
        known = self.trust[:, None, None] * equations.known
        extra = self.noise_share[:, None, None] * equations.extra
        slopes = equations.products @ equations.mapping
        slopes[:, :, :count] -= known + extra
        slopes[:, :, -1] = -times(equations.extra, amounts) * self.ceiling[:, None]
        target = equations.scores + times(equations.products, equations.guess.coefficients)
        target -= times(extra, amounts)

        errors = self.variance[:, None, None] * equations.overlap
        # Contrasts can nearly repeat the profiles, and a mark or a type's contrasts can be absent.
        own = diagonal(errors)
        own += 1e-3 * own + 1e-6 * self.variance[:, None]
        level_bias = (LEVEL_BIAS * self.unexplained_share**3) ** 2 * self.unexplained
        own[:, -LEVEL_COLUMNS] += level_bias * equations.weight * equations.between
        known, extra = known * amounts[:, None], extra * amounts[:, None]
        errors += EXTRA_ERROR**2 * extra @ extra.mT
        errors[:, count:, count:] += PLAIN_ERROR**2 * known[:, count:] @ known[:, count:].mT
        # The contrasts' corrections may be wrong for each type, and for all together.
        wrong = (CONTRAST_ERROR * known + TAIL_ERROR * extra)[:, :count]
        errors[:, :count, :count] += wrong @ (np.eye(count) + 1) @ wrong.mT

        self.weighted = _divide(errors, slopes).mT
        self.data = Problem(self.weighted @ slopes, times(self.weighted, target))

    def _with_priors(self, share_variance: Floats, shift_variance: Floats) -> Problem:
        count = self.count
        precision = self.shifts.T / shift_variance[..., None, :]
        gram = self.data.gram + precision @ self.shifts
        gram[:, :count, :count] += (np.eye(count) - 1 / count) / share_variance[:, None, None]
        gram[:, -1, -1] += 1 / NOISE_PRIOR**2
        cross = self.data.cross + precision @ self.no_shift
        cross[:, -1] += (self.stated_share / (self.ceiling + TINY)).clip(max=1) / NOISE_PRIOR**2
        return Problem(gram, cross)

    def _shift_variances(self, share_variance: Floats) -> tuple[Floats, Floats]:
        """Priors for the shift, for the estimate and for its error, from each kind's evidence.

        A free shift costs precision, so it is fitted only as far as the data ask for one.
        """
        kinds = SHIFTS[:, [1, 2, 2]] ** 2
        widest = self._with_priors(share_variance, kinds[-1])
        response = _divide(widest.gram, self.shifts.T[None]).mT
        shift = (times(response, widest.cross) - self.no_shift)[:, None]
        spread = response @ self.shifts.T
        # Where every site is a marker, the scale rests on small differences among the markers.
        markers = (self.equations.within / (self.equations.between + TINY)).clip(0, 1)
        bias = (SCALE_BIAS * markers * self.unexplained_share**3) ** 2 * self.unexplained
        spread[:, 0, 0] += bias.clip(max=0.1**2)

        tightening = (1 / kinds - 1 / kinds[-1])[:, :, None] * np.eye(LEVEL_COLUMNS)
        widened = np.eye(LEVEL_COLUMNS) + tightening @ spread[:, None]
        misfit = (shift * _solve(widened, times(tightening, shift))).sum(axis=2)
        evidence = -(misfit + np.linalg.slogdet(widened)[1] + np.log(kinds).sum(axis=1)) / 2
        chances = SHIFTS[:, 0] * np.exp(evidence - evidence.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        # Platforms that disagree site by site may be offset by as much.
        offsets = self.unexplained[:, None] * [0, 1, 1]
        return np.exp(chances @ np.log(kinds)) + offsets, chances @ kinds + offsets

    def _step(self, problem: Problem) -> None:
        """Solve, holding the noise share at any bound that it would cross."""
        self.problem = gram, cross = problem
        free = _solve(gram, cross)[:, -1]
        hold = np.where(free == free.clip(0, 1), 0, 1e8 * gram[:, -1, -1])
        gram[:, -1, -1] += hold
        cross[:, -1] += hold * free.clip(0, 1)
        self.x = _solve(gram, cross)
        self.noise_share = self.x[:, -1].clip(0, 1) * self.ceiling

    def simplex_problem(self) -> Problem:
        """The problem in the shares alone, with the best scale, offsets and noise for each."""
        count, amounts = self.count, self.amounts.clip(1e-9)
        unknowns = np.zeros((len(amounts), count + LEVEL_COLUMNS, count + LEVEL_COLUMNS + 1))
        unknowns[:, :count, :count] = np.eye(count) * self.scale.clip(LEAST_SCALE)[:, None, None]
        unknowns[:, :count, count] = amounts / amounts.sum(axis=1, keepdims=True)
        unknowns[:, count:, count + 1 :] = np.eye(LEVEL_COLUMNS)
        gram = unknowns.mT @ self.problem.gram @ unknowns
        cross = times(unknowns.mT, self.problem.cross)
        best = _divide(gram[:, count:, count:], gram[:, count:, :count]).mT
        reduced = gram[:, :count, :count] - best @ gram[:, count:, :count]
        return Problem((reduced + reduced.mT) / 2, cross[:, :count] - times(best, cross[:, count:]))

    def next_guess(self) -> Guess:
        equations = self.equations
        left, units = equations.residual(self.x), equations.moments.totals[:, UNITS] + TINY
        excess = (left.without_outliers - left.explained(self.noise_share)).clip(0) / units
        enough = equations.sites > 3 * self.count
        return Guess(
            coefficients=self.x @ equations.mapping.T,
            noise=self.noise_share * left.extra / units,
            excess=np.where(enough, excess + 1e-7, equations.guess.excess),
            squares=self.amounts.clip(0, 1) ** 2,
            doubt=np.where(enough, diagonal(self.covariance)[:, : self.count].max(axis=1), np.inf),
        )

    def noisiness(self) -> Floats:
        """The share of the contrasts that is noise of which the reference gave no word."""
        extra = self.noise_share * diagonal(self.equations.extra[:, : self.count]).sum(axis=1)
        return (extra / self.equations.contrasts.sum(axis=1)).clip(0, 1)

    def standard_errors(self) -> Floats:
        """Of the shares: the model's, raised where stripes of the genome disagree by more."""
        equations, count = self.equations, self.count
        scale = self.scale.clip(1e-3)[:, None, None]
        to_shares = (np.eye(count) - (self.amounts[:, :, None] / scale).clip(0, 1)) / scale
        variance = diagonal(to_shares @ self.covariance[:, :count, :count] @ to_shares.mT)
        influence = to_shares @ (self.covariance @ self.weighted)[:, :count]
        expected = self.variance[:, None] * diagonal(influence @ equations.overlap @ influence.mT)
        variance = variance + (equations.stripe_variance(influence) - expected).clip(0)
        # Sites whose weight was cut say less about the slope than their weight suggests.
        variance /= (equations.moments.totals[:, UNCUT] / equations.weight).clip(0.5, 1)[
            :, None
        ] ** 2

        extra = self.noise_share[:, None, None] * equations.extra[:, :count]
        correction = times(influence[:, :, :count], times(extra, self.amounts.clip(0, 1)))
        variance += (TAIL_GROWTH * self.noisiness()[:, None] * correction) ** 2
        leverage = (equations.features[:, :, SIZE] / equations.contrasts).clip(max=20)
        return np.sqrt(variance + MARKER_BIAS**2 * self.unexplained[:, None] * leverage**2)

    def shortfall(self) -> tuple[Floats, Floats]:
        """The share that no cell type's private markers account for, and its standard error."""
        amount, error = self.equations.shortfall(
            self.x, self.trust, self.noise_share, self.variance
        )
        return amount / self.scale.clip(LEAST_SCALE), error / self.scale.clip(LEAST_SCALE)
