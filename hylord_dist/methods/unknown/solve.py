"""Every sample's answer, from what was learned of the unknown types."""

from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from numpy.typing import NDArray

from hylord_dist.engine.align import Alignment
from hylord_dist.engine.compute import compute, one_blas_thread
from hylord_dist.errors import InputError
from hylord_dist.kernels.answers import (
    HOPELESS_ERROR,
    OK,
    POOR_FIT,
    POOR_RESIDUAL,
    POOR_SCALE,
    VARIABLES,
    Answers,
    flag_imprecise,
)
from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.unknown import shares
from hylord_dist.kernels.unknown.profiles import separation_of
from hylord_dist.kernels.unknown.search import Candidate
from hylord_dist.kernels.unknown.shares import Limits
from hylord_dist.methods import reference_based
from hylord_dist.methods.unknown.learn import SITES_PER_TYPE, Lesson
from hylord_dist.methods.unknown.passes import TEACHERS, Gathered, gather, slices

HOPELESS_SCALE = 0.2
STANDARD_ERRORS = 1.96


@dataclass(frozen=True)
class Recipe:
    """What a task needs to solve any sample. `order` lists the fit's types as they are reported."""

    fit: Candidate
    teachers: NDArray[np.intp]
    order: NDArray[np.intp]
    factors: Floats
    purity: float
    genomic: bool
    has_depth: bool


def solve(
    alignment: Alignment, lesson: Lesson, limits: Limits, reference_depth: float | None
) -> Answers:
    """Arrays by sample, and by cell type where they have two axes; and the `separation`.

    `limits` has a column for each type to report. Those that were not found get a share of zero,
    and an interval that reaches as far as they could hide.
    """
    known, fit = len(alignment.cell_types), lesson.fit
    fitted = known + fit.mixture.count
    if limits.lower[:, known + lesson.found : -1].any():
        raise InputError(
            f"The bounds call for more unknown cell types than the {lesson.found} that the samples "
            "show. Bound their sum in a `purity` column, or ask for fewer types."
        )
    if lesson.found:
        answers = _solve_all(alignment, lesson, limits.of(slice(None), np.r_[:fitted, -1]))
        answers = _with_doubt(answers, lesson, limits)
    else:
        answers = _solve_all(alignment, lesson, _unbounded(limits, fitted))
        answers = _without_unknown(alignment, lesson, answers, limits, reference_depth)
    flag_imprecise(answers)
    return answers


def _with_doubt(answers: Answers, lesson: Lesson, limits: Limits) -> Answers:
    """A type that was not found, or only faintly, may be any part of one that was."""
    known, fitted = lesson.fit.sites.known_count, answers["lower"].shape[1]
    missing, own = limits.lower.shape[1] - 1 - fitted, limits.of(slice(None), slice(known, fitted))
    hidden = answers["upper"][:, known:].max(axis=1)
    if missing or lesson.faint:
        answers["lower"][:, known:] = np.minimum(answers["lower"][:, known:], own.lower)
    if lesson.faint:
        answers["upper"][:, known:] = np.minimum(hidden[:, None], own.upper)
    return _with_absent(answers, missing, hidden)


def _unbounded(limits: Limits, types: int) -> Limits:
    return Limits(*np.multiply.outer([0.0, 1.0], np.ones((len(limits.lower), types + 1))))


def _solve_all(alignment: Alignment, lesson: Lesson, limits: Limits) -> Answers:
    recipe = _recipe(lesson, limits, alignment)
    shared = dask.delayed(recipe, traverse=False)
    rows = dask.delayed(lesson.excerpt.rows, traverse=False)
    tasks = [
        dask.delayed(_solve_batch)(
            gather(alignment, lesson.selection, rows, batch), batch, shared, limits.of(batch)
        )
        for batch in slices(0, len(alignment.samples), TEACHERS // 4)
    ]
    answers = _joined(compute(*tasks, label="Solving"))
    reach = STANDARD_ERRORS * answers.pop("error")
    answers["lower"] = np.maximum(answers["proportion"] - reach, limits.lower[:, :-1])
    answers["upper"] = np.minimum(answers["proportion"] + reach, limits.upper[:, :-1])
    separation = separation_of(lesson.fit, lesson.excerpt.steps)
    return answers | {"separation": separation[np.ix_(recipe.order, recipe.order)]}


def _joined(parts: tuple[Answers, ...]) -> Answers:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _recipe(lesson: Lesson, limits: Limits, alignment: Alignment) -> Recipe:
    """The most abundant type comes first, unless the bounds say which is which."""
    fit, known = lesson.fit, lesson.fit.sites.known_count
    factors = shares.calibration(fit)
    amounts = fit.mixture.coefficients[:, 1:] @ factors
    unknown = (amounts / np.maximum(amounts.sum(axis=1, keepdims=True), HOPELESS_SCALE))[:, known:]
    order = np.argsort(-unknown.mean(axis=0), stable=True)
    taught = limits.of(lesson.teachers)
    lower, upper = taught.lower[:, known:-1, None], taught.upper[:, known:-1, None]
    if len(order) > 1 and (lower.any() or (upper < 1).any()):
        from scipy.optimize import linear_sum_assignment

        ranked = unknown[:, None, order].clip(0, 1)
        misses = ((ranked.clip(lower, upper) - ranked) ** 2).sum(axis=0)
        ranks = np.arange(len(order))
        order = order[
            linear_sum_assignment(misses + 1e-9 * np.subtract.outer(ranks, ranks) ** 2)[1]
        ]
    purity = shares.purity_factor(unknown.sum(axis=1), taught)
    return Recipe(
        fit,
        lesson.teachers,
        np.r_[:known, known + order],
        factors,
        purity,
        alignment.genomic,
        alignment.bulk_has_depth,
    )


def _solve_batch(bulk: Gathered, batch: slice, recipe: Recipe, limits: Limits) -> Answers:
    count, types = len(bulk.levels), len(recipe.order)
    covered, reads = bulk.totals.T
    answers: Answers = {
        **{name: np.full((count, types), np.nan) for name in ("proportion", "error")},
        **{name: np.full(count, np.nan) for name in ("residual_ratio", "residual_sd", "scale")},
        **{name: np.full(count, "", object) for name in ("status", "flag", "solver_status")},
        "sites_used": covered.astype(np.int64),
        "mean_depth": reads / np.maximum(covered, 1),
    }
    fit_order = np.r_[np.argsort(recipe.order), types]
    with one_blas_thread():
        for place in range(count):
            answer = _solve_sample(
                bulk,
                place,
                batch.start + place in recipe.teachers,
                recipe,
                limits.of(place, fit_order),
            )
            for name, value in answer.items():
                answers[name][place] = value
    return answers


def _solve_sample(
    bulk: Gathered, place: int, taught: bool, recipe: Recipe, limits: Limits
) -> dict[str, Any]:
    fit, order, weights = recipe.fit, recipe.order, bulk.weights[place]
    if np.count_nonzero(weights) < SITES_PER_TYPE * len(order) // 2:
        return {"status": "too few sites"}
    rough = shares.regress_sample(
        fit,
        bulk.levels[place],
        weights,
        shaped_states=taught,
        genomic=recipe.genomic,
        has_depth=recipe.has_depth,
    )
    scale = (rough.coefficients @ recipe.factors).sum()
    quality = {
        "residual_ratio": rough.residual_ratio,
        "residual_sd": rough.residual_sd,
        "scale": scale,
    }
    if scale < HOPELESS_SCALE:
        return quality | {"status": "unlike any mixture of the cell types"}
    known = fit.sites.known_count
    solution, noise = shares.proportions(rough, recipe.factors, recipe.purity, known, limits)
    if noise.min() > HOPELESS_ERROR:
        return quality | {"status": "too little data"}
    if not solution.solved:
        return quality | {"status": "the solver failed", "solver_status": solution.status}
    error = np.hypot(noise, shares.identification_errors(fit, solution.x, rough.residual_sd))
    return quality | {
        "status": OK,
        "flag": POOR_FIT if scale < POOR_SCALE or rough.residual_sd > POOR_RESIDUAL else "",
        "solver_status": solution.status,
        "proportion": solution.x[order],
        "error": error[order],
    }


def _without_unknown(
    alignment: Alignment, lesson: Lesson, assumed: Answers, limits: Limits, depth: float | None
) -> Answers:
    """The reference explains the samples, so its own estimator answers."""
    known, mixture = len(alignment.cell_types), lesson.fit.mixture
    hidden = assumed["upper"][:, -1]
    if known < 3:
        # With no rest to side with, only a share large enough to show its states is ruled out.
        hidden = np.maximum(hidden, min(3 * np.sqrt(np.diag(mixture.covariance).mean()), 1))
    if known == 1:
        whole = assumed["proportion"].sum(axis=1, keepdims=True).round()
        answers = assumed | dict.fromkeys(("proportion", "lower", "upper"), whole)
    else:
        batches = reference_based.estimate(alignment, method="corrected", reference_depth=depth)
        results = compute(*(task for _, task in batches), label="Solving")
        answers = _joined(tuple({n: r[n] for n in VARIABLES} for r in results))
    answers["separation"] = assumed["separation"][:known, :known]
    hidden = np.nan_to_num(hidden, nan=1)
    answers["lower"] = answers["lower"] * (1 - hidden[:, None])
    return _with_absent(answers, limits.lower.shape[1] - 1 - known, hidden)


def _with_absent(answers: Answers, count: int, hidden: Floats) -> Answers:
    zeros = np.repeat(answers["proportion"][:, :1] * 0, count, axis=1)
    added = {"proportion": zeros, "lower": zeros, "upper": zeros + hidden[:, None]}
    separation = np.pad(answers["separation"], (0, count), constant_values=np.nan)
    padded = {name: np.hstack([answers[name], added[name]]) for name in added}
    return answers | padded | {"separation": separation}
