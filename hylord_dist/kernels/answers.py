"""From a batch's sums to its proportions, intervals, quality figures and flags."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.corrected import Fit
from hylord_dist.kernels.least_squares import Floats, Squares, tangled_types
from hylord_dist.kernels.moments import Guess, Moments
from hylord_dist.kernels.qp import solve_qp

Answers = dict[str, NDArray]

OK = "ok"
# The reference explains a sample badly below this slope of the sample on the fit,
LEAST_SCALE = 0.6
# or above this standard deviation of the residual, beyond sampling noise.
MOST_RESIDUAL = 0.15
MOST_UNEXPLAINED = 0.08
WIDE_INTERVAL = 0.3
HOPELESS_ERROR = 0.25


def _blank(
    sums: Squares | Moments, gram: Floats, least_sites: int, names: Sequence[str], has_depth: bool
) -> Answers:
    """Answers without numbers, whose status says which samples can be solved."""
    samples = len(sums.sites)
    answers: Answers = {
        name: np.full((samples, len(names)), np.nan) for name in ("proportion", "lower", "upper")
    }
    for name in ("mean_depth", "residual_ratio", "residual_sd", "unexplained", "scale"):
        answers[name] = np.full(samples, np.nan)
    for name, text in (("status", OK), ("flag", ""), ("solver_status", "")):
        answers[name] = np.full(samples, text, object)
    answers["sites_used"] = sums.sites.astype(np.int64)
    if has_depth:
        np.divide(sums.depth, sums.sites, out=answers["mean_depth"], where=sums.sites > 0)
    for sample, tangled in enumerate(tangled_types(gram)):
        if sums.sites[sample] < least_sites:
            answers["status"][sample] = "too few sites"
        elif tangled.any():
            answers["status"][sample] = f"cannot tell apart: {', '.join(np.array(names)[tangled])}"
    return answers


def _solve_each(answers: Answers, grams: Floats, crosses: Floats, **constraints: object) -> Floats:
    solutions = np.full(crosses.shape, np.nan)
    for sample in np.flatnonzero(answers["status"] == OK):
        solution = solve_qp(grams[sample], crosses[sample], **constraints)
        answers["solver_status"][sample] = solution.status
        if solution.solved:
            solutions[sample] = solution.x
        else:
            answers["status"][sample] = "the solver failed"
    return solutions


def plain_answers(sums: Squares, names: Sequence[str], has_depth: bool) -> Answers:
    """HyLoRD's estimate has no intervals: its bias is usually many times its standard error."""
    gram, cross = sums.gram[:, :-1, :-1], sums.gram[:, :-1, -1]
    answers = _blank(sums, gram, len(names) - 1, names, has_depth)
    shares = answers["proportion"] = _solve_each(answers, gram, cross)
    mixture = np.column_stack([shares, -np.ones(len(shares))])
    squares = np.einsum("sj,sjk,sk->s", mixture, sums.gram, mixture).clip(0)
    answers["residual_sd"] = (
        np.sqrt((squares - sums.sampling).clip(0) / sums.sites.clip(1))
        if has_depth
        else np.sqrt(squares / sums.sites.clip(1))
    )
    if has_depth:
        np.divide(squares, sums.sampling, out=answers["residual_ratio"], where=sums.sampling > 0)
    return answers


def corrected_answers(
    moments: Moments, guess: Guess, names: Sequence[str], has_depth: bool
) -> Answers:
    count = len(names)
    fit = Fit(moments, guess)
    centring = np.eye(count) - 1 / count
    gram = centring @ fit.overlap[:, :count, :count] @ centring + moments.gram[:, :count, :count]
    answers = _blank(moments, gram, count + 1, names, has_depth)
    errors = fit.standard_errors()
    hopeless = (errors.min(axis=1) > HOPELESS_ERROR) & (answers["status"] == OK)
    answers["status"][hopeless] = "too little data"

    problem = fit.final()
    # Each unknown is scaled to unit curvature, which suits the solver.
    units = 1 / np.sqrt(np.einsum("sii->si", problem.gram))
    units[:, -1] = 1
    lower = np.r_[np.zeros(count), np.full(3, -np.inf), 0]
    upper = np.r_[np.full(count + 3, np.inf), 1]
    scaled = problem.gram * units[:, :, None] * units[:, None, :], problem.cross * units
    x = units * _solve_each(answers, *scaled, lower=lower, upper=upper, sums_to_one=None)
    amounts = x[:, :count] + 1e-12
    shares = answers["proportion"] = amounts / amounts.sum(axis=1, keepdims=True)

    freedom = fit.left.freedom[:, None]
    reach = errors * (2.0 + 2.4 / freedom + 3 / freedom**2 + 5.3 / freedom**3)
    answers["lower"], answers["upper"] = (shares - reach).clip(0), (shares + reach).clip(max=1)

    left = fit.residual(x)
    explained = left.bulk + left.known + fit.noise_share * left.extra
    if has_depth:
        np.divide(left.seen, explained, out=answers["residual_ratio"], where=explained > 0)
    answers["residual_sd"] = np.sqrt((left.seen - explained).clip(0) / (fit.weight + 1e-300))
    answers["scale"] = fit.x[:, :count].sum(axis=1) + fit.x[:, -2]
    answers["unexplained"] = fit.x[:, -2] / answers["scale"]
    return answers
