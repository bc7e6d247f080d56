"""From a batch's sums to its proportions, intervals, quality figures and flags."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hylord_dist.kernels.corrected import Fit
from hylord_dist.kernels.equations import Equations
from hylord_dist.kernels.least_squares import Floats, Squares, tangled_types
from hylord_dist.kernels.moments import Guess, Moments
from hylord_dist.kernels.qp import solve_qp

Answers = dict[str, NDArray]

# For each variable of a result, its type and whether it has a cell type axis.
VARIABLES: dict[str, tuple[DTypeLike, bool]] = {
    "proportion": (np.float64, True),
    "lower": (np.float64, True),
    "upper": (np.float64, True),
    "status": (object, False),
    "flag": (object, False),
    "sites_used": (np.int64, False),
    "mean_depth": (np.float64, False),
    "residual_ratio": (np.float64, False),
    "residual_sd": (np.float64, False),
    "scale": (np.float64, False),
    "unexplained": (np.float64, False),
    "solver_status": (object, False),
}

OK = "ok"
POOR_FIT = "poor fit"
MISSING_TYPE = "a cell type may be missing from the reference"
NOISY_REFERENCE = "the reference has much noise of unknown size"
IMPRECISE = "imprecise"

ROUNDS = 4
# A fit is poor if the sample follows it with a slope below this, or strays further than that.
POOR_SCALE, POOR_RESIDUAL = 0.6, 0.15
# A missing type is suspected if this share is unexplained, less three standard errors.
SUSPECT_SHORTFALL = 0.03
MOST_NOISE = 0.2
WIDE_INTERVAL = 0.3
# With no share known better than this, the data say no more than the constraints do.
HOPELESS_ERROR = 0.25


def plain_answers(sums: Squares, names: Sequence[str], has_depth: bool) -> Answers:
    """HyLoRD's estimate has no intervals, since its bias is often many times its standard error."""
    gram, cross = sums.gram[:, :-1, :-1], sums.gram[:, :-1, -1]
    answers = _screen(sums, gram, len(names) - 1, names, has_depth)
    _solve_each(answers, gram, cross)
    difference = np.column_stack([answers["proportion"], -np.ones(len(gram))])
    squares = np.einsum("sj,sjk,sk->s", difference, sums.gram, difference).clip(0)
    sampling = sums.sampling * has_depth
    _report_residual(answers, squares, sampling, sums.sites.clip(1), has_depth)
    # Here the residual includes the reference's noise, which is about 0.1 at 10×.
    _flag(answers, answers["residual_sd"] > 1.5 * POOR_RESIDUAL, POOR_FIT)
    return answers


def corrected_answers(
    moments: Moments, guess: Guess, stated_share: float, names: Sequence[str], has_depth: bool
) -> Answers:
    count, equations = len(names), Equations(moments, guess)
    centring = np.eye(count) - 1 / count
    gram = centring @ equations.overlap[:, :count, :count] @ centring
    answers = _screen(moments, gram + moments.gram[:, :count, :count], count + 1, names, has_depth)
    fit = Fit(equations, ROUNDS, stated_share)
    errors, left = fit.standard_errors(), equations.residual(fit.x)
    explained = left.explained(fit.noise_share)
    _report_residual(answers, left.seen, explained, equations.weight, has_depth)
    answers["scale"] = fit.scale
    # Of two types, neither has a marker that is not the other's too.
    answers["unexplained"], shortfall_error = np.where(count > 2, fit.shortfall(), np.nan)

    beyond_chance = (left.without_outliers - left.margin - explained) / equations.weight
    poor = (fit.scale < POOR_SCALE) | (beyond_chance > POOR_RESIDUAL**2)
    hopeless = (errors.min(axis=1) > HOPELESS_ERROR) & ~poor & (answers["status"] == OK)
    answers["status"][hopeless] = "too little data"
    _solve_each(answers, *fit.simplex_problem())

    # The error is that of the fit without bounds, so a share of zero keeps an honest upper limit.
    reach = errors * _quantile(left.freedom)[:, None]
    answers["lower"] = (answers["proportion"] - reach).clip(0, 1)
    answers["upper"] = (answers["proportion"] + reach).clip(0, 1)
    _flag(answers, poor, POOR_FIT)
    _flag(answers, fit.noisiness() > MOST_NOISE, NOISY_REFERENCE)
    _flag(answers, answers["unexplained"] - 3 * shortfall_error > SUSPECT_SHORTFALL, MISSING_TYPE)
    flag_imprecise(answers)
    for name in ("residual_ratio", "residual_sd", "scale", "unexplained"):
        answers[name][answers["status"] != OK] = np.nan
    return answers


def flag_imprecise(answers: Answers) -> None:
    _flag(answers, (answers["upper"] - answers["lower"]).max(axis=1) > WIDE_INTERVAL, IMPRECISE)


def _quantile(freedom: Floats) -> Floats:
    """Student's t at 97.5%, within a few percent, and never below its value for 60 degrees."""
    return 2.0 + 2.4 / freedom + 3 / freedom**2 + 5.3 / freedom**3


def _screen(
    sums: Squares | Moments, gram: Floats, least_sites: int, names: Sequence[str], has_depth: bool
) -> Answers:
    """Answers without numbers, whose status says which samples can be solved."""
    answers: Answers = {
        name: np.full(gram.shape[: 1 + by_type], "" if dtype is object else np.nan, dtype)
        for name, (dtype, by_type) in VARIABLES.items()
        if name != "sites_used"
    }
    answers["sites_used"] = sums.sites.astype(np.int64)
    np.divide(sums.depth, sums.sites, out=answers["mean_depth"], where=has_depth & (sums.sites > 0))
    for sample, tangled in enumerate(tangled_types(gram)):
        if sums.sites[sample] < least_sites:
            status = f"too few sites to decide ({sums.sites[sample]:.0f})"
        elif tangled.any():
            status = f"its sites cannot tell apart {', '.join(np.array(names)[tangled])}"
        else:
            status = OK
        answers["status"][sample] = status
    return answers


def _solve_each(answers: Answers, grams: Floats, crosses: Floats) -> None:
    for sample in np.flatnonzero(answers["status"] == OK):
        solution = solve_qp(grams[sample], crosses[sample])
        answers["solver_status"][sample] = solution.status
        if solution.solved:
            answers["proportion"][sample] = solution.x
        else:
            answers["status"][sample] = f"the solver failed ({solution.status})"


def _report_residual(
    answers: Answers, squares: Floats, explained: Floats, weight: Floats, has_depth: bool
) -> None:
    answers["residual_sd"] = np.sqrt((squares - explained).clip(0) / weight)
    np.divide(squares, explained, out=answers["residual_ratio"], where=has_depth & (explained > 0))


def _flag(answers: Answers, chosen: NDArray[np.bool_], cause: str) -> None:
    """A sample keeps the first flag that it is given."""
    answers["flag"][chosen & (answers["flag"] == "") & (answers["status"] == OK)] = cause
