"""Decides how many unknown types the samples show, and learns their states."""

import logging
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hylord_dist.engine.align import Alignment
from hylord_dist.errors import InputError
from hylord_dist.kernels.unknown.search import (
    CLEAR_SEPARATION,
    Candidate,
    Evidence,
    best_fit,
    by_assumption,
)
from hylord_dist.kernels.unknown.sites import Excerpt, highest_priorities
from hylord_dist.kernels.unknown.states import Landscape, joint_states, landscape_of
from hylord_dist.kernels.unknown.variety import directions
from hylord_dist.methods.unknown.passes import Selection, plan_selection, select_sites

log = logging.getLogger(__name__)

MAX_UNKNOWN = 20
MAX_AUTOMATIC = 10
# The search for a start runs on this many sites of each size.
SEARCH_SITES = 8000
SITES_PER_TYPE = 10
# A type that is found only by assumption must make up this much of the cohort.
LEAST_ASSUMED_SHARE = 0.04

IDENTICAL_MIXTURES = (
    "The samples are identical mixtures, as far as their noise lets one tell, so they cannot "
    "separate unknown cell types. Add samples whose composition differs, or give a reference and "
    "ask for one additional type."
)

Wanted = int | Literal["auto"]


@dataclass(frozen=True)
class Lesson:
    """`fit` has the unknown types that were found; where none was, it has one by assumption."""

    selection: Selection
    excerpt: Excerpt
    teachers: NDArray[np.intp]
    fit: Candidate
    found: int
    assumed: bool
    evidence: dict[int, Evidence]

    @property
    def faint(self) -> bool:
        """Whether some of the types that were found cannot be clearly told from the others."""
        return self.found > 1 and self.fit.separation < CLEAR_SEPARATION


def check_request(alignment: Alignment, wanted: Wanted) -> range:
    """The numbers of unknown types to try."""
    samples, known = len(alignment.samples), len(alignment.cell_types)
    if not known and samples == 1:
        raise InputError(
            "One sample and no reference cannot be deconvolved: any profiles that average to the "
            "sample fit it equally well. Give a reference with -r, or more samples."
        )
    if wanted == "auto":
        return range(1 if known else 2, min(samples, MAX_AUTOMATIC) + 1)
    if wanted > MAX_UNKNOWN:
        raise InputError(
            f"At most {MAX_UNKNOWN} additional cell types can be fitted, not {wanted}."
        )
    if wanted > samples:
        raise InputError(
            f"{wanted} unknown cell types cannot be told apart with {samples} "
            f"sample{'s' * (samples > 1)}: there are more unknown types than samples. Ask for "
            f"{samples} at most, or add samples."
        )
    if not known and wanted == 1:
        raise InputError(
            "With no reference, one cell type would be the whole of every sample. Ask for at "
            "least 2 additional cell types, or give a reference with -r."
        )
    return range(1 if known else 2, wanted + 1)


def learn(
    alignment: Alignment,
    wanted: Wanted,
    *,
    iterations: int,
    threshold: float,
    expected: bool,
) -> Lesson:
    """`expected` says that the user's bounds call for an unknown type."""
    counts = check_request(alignment, wanted)
    widest = 0 if wanted == "auto" else len(joint_states(wanted))
    selection = plan_selection(alignment, widest)
    excerpt, teachers = _with_enough_data(select_sites(alignment, selection), alignment, counts)
    counts = counts[: len(teachers) - counts.start + 1]
    held, multiplicity = highest_priorities(excerpt.sizes, excerpt.rows, selection.limit)
    searched, search_multiplicity = highest_priorities(excerpt.sizes, excerpt.rows, SEARCH_SITES)
    excerpt, searched = excerpt.at(held), np.searchsorted(held, searched)
    every = landscape_of(excerpt, multiplicity, selection.hydroxy)
    if every.span < 0.05:
        raise InputError(
            "The levels hardly vary from site to site, so they say nothing of cell types. Check "
            "that the files hold methylation, and their scale."
        )
    known = every.known_count
    counts = range(counts.start, directions(excerpt, multiplicity, counts[-1] - 1) + 2)
    if counts.stop == 2 and (not known or wanted not in (1, "auto")):
        raise InputError(IDENTICAL_MIXTURES)
    fits, evidence = _search(every.at(searched, search_multiplicity), counts, wanted == "auto")
    found = max((count for count in evidence if evidence[count].supported), default=0)
    if selection.hydroxy and not found:
        raise InputError(
            "5hmC alone shows no unknown cell type here, and is too faint to rule one out. Use "
            "the 5mC rows as well."
        )
    if not known and not found:
        raise InputError(IDENTICAL_MIXTURES)

    assumed = not found
    if assumed and known >= 3:
        fit = by_assumption(every)
        found = int(expected or fit.share >= LEAST_ASSUMED_SHARE)
    else:
        fit = fits[max(found, 1)].widened(every, searched).refined(iterations, threshold)
        found = found or int(expected)
    return Lesson(selection, excerpt, selection.samples[teachers], fit, found, assumed, evidence)


def _with_enough_data(
    excerpt: Excerpt, alignment: Alignment, counts: range
) -> tuple[Excerpt, NDArray[np.intp]]:
    """Samples with very few sites get an answer of their own, but teach nothing."""
    covered = np.count_nonzero(excerpt.weights, axis=1)
    needed = SITES_PER_TYPE * (len(alignment.cell_types) + counts.start)
    teachers = np.flatnonzero(covered >= max(needed, covered.max() / 20))
    if len(teachers) < counts.start:
        raise InputError(
            f"Too few sites to learn unknown cell types: {counts.start} or more samples need "
            f"{needed} sites each that the reference has too, and the best has {covered.max()}. "
            "Use more sites, or a lower --min-read-depth."
        )
    excerpt = replace(excerpt, levels=excerpt.levels[teachers], weights=excerpt.weights[teachers])
    return excerpt.at(np.flatnonzero(excerpt.weights.any(axis=0))), teachers


def _search(
    sites: Landscape, counts: range, automatic: bool
) -> tuple[dict[int, Candidate], dict[int, Evidence]]:
    fits: dict[int, Candidate] = {}
    evidence: dict[int, Evidence] = {}

    expected = not automatic and (sites.known_count < 3 or by_assumption(sites).share > 0)

    def judge(count: int) -> bool:
        for needed in sorted({count - 1, count} - set(fits)):
            fits[needed] = best_fit(sites, needed, fits.get(needed - 1))
        evidence[count] = fits[count].evidence_over(fits[count - 1], expected)
        log.debug(f"{count} unknown types: {evidence[count]}")
        return evidence[count].supported

    if automatic:
        # Several types seen as one may show no clear states, so one failure is not the end.
        failures = 0
        for count in counts:
            failures = 0 if judge(count) else failures + 1
            if failures == 2:
                break
    else:
        any(map(judge, reversed(counts)))
    return fits, dict(sorted(evidence.items()))
