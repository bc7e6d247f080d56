"""`run` with additional cell types: the fit, its evidence and its profiles as one result."""

import logging
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from hylord_dist.api import inputs
from hylord_dist.api.cohorts import gather_cohorts
from hylord_dist.api.inputs import Data, Location
from hylord_dist.api.labelled import site_coordinates
from hylord_dist.api.unknown_bounds import read_limits
from hylord_dist.engine.align import Alignment, align
from hylord_dist.engine.compute import one_blas_thread
from hylord_dist.engine.ingest import ingest_jobs
from hylord_dist.engine.jobs import Job, is_store
from hylord_dist.engine.matching import Manifest
from hylord_dist.errors import InputError
from hylord_dist.kernels.least_squares import Floats
from hylord_dist.kernels.noise import Singles
from hylord_dist.kernels.unknown.profiles import learn_profiles, standing_out
from hylord_dist.kernels.unknown.search import Evidence
from hylord_dist.kernels.unknown.sites import BEST_READS
from hylord_dist.kernels.values import Values
from hylord_dist.methods.unknown.learn import Lesson, Wanted, check_request, learn
from hylord_dist.methods.unknown.profiles import LearnedReference, rank_against
from hylord_dist.methods.unknown.solve import solve
from hylord_dist.store.folder import Folder, absolute, folder_at
from hylord_dist.store.reader import read_header
from hylord_dist.store.schema import REFERENCE
from hylord_dist.store.table import Table

log = logging.getLogger(__name__)

DEFAULT_ITERATIONS = 100
DEFAULT_THRESHOLD = 2e-4
REPORTED_SITES = 2000
# A reference of no more sites than this has none to spare.
WHOLE_PROFILE_SITES = 5000
LEAST_ATLAS_SITES = 20

BY_STATES = "Each unknown type is mostly low or high at a site, at the levels of other cell types."
BY_MAJORITY = (
    "Where one known type differs from all the others, the unknown type is like the others."
)


def fit_unknown_types(
    alignment: Alignment,
    *,
    additional: Wanted,
    names: Sequence[str],
    max_iterations: int | None,
    convergence_threshold: float | None,
    reference_depth: float | None,
    bounds: "Data | None",
    atlas: "Data | None",
    profiles: Location | None,
    scratch: Folder,
    manifest: Manifest | None,
    force: bool,
) -> xr.Dataset:
    """Estimates for the reference's types and for `additional` more, named by `names` at first."""
    iterations = DEFAULT_ITERATIONS if max_iterations is None else max_iterations
    threshold = DEFAULT_THRESHOLD if convergence_threshold is None else convergence_threshold
    if iterations < 1 or not threshold >= 0:
        raise InputError("--max-iterations must be at least 1, and the threshold at least 0.")
    known, most = len(alignment.cell_types), check_request(alignment, additional)[-1]
    cell_types = inputs.unnamed_cell_types([*alignment.cell_types, *names], known + most)
    if repeated := [name for name in cell_types if cell_types.count(name) > 1]:
        raise InputError(f"Two cell types are named {repeated[0]!r}. Rename the additional one.")
    limits = read_limits(bounds, alignment.samples, cell_types, known)
    destination = None if profiles is None else _destination(profiles, force)
    library = None if atlas is None else _atlas(atlas, scratch)

    with one_blas_thread():
        lesson = learn(
            alignment,
            additional,
            iterations=iterations,
            threshold=threshold,
            expected=bounds is not None and bool(limits.lower.any() or (limits.upper < 1).any()),
        )
        found = cell_types[: known + lesson.found]
        if additional == "auto" and not limits.lower[:, len(found) : -1].any():
            cell_types, limits = found, limits.of(slice(None), np.r_[: len(found), -1])
        answers = solve(alignment, lesson, limits, reference_depth)
        proportions = answers["proportion"][:, : len(found)]
        result = _dataset(alignment, lesson, answers, cell_types)
        if lesson.found:
            levels = _held_profiles(lesson, proportions)
            result = result.merge(_reported_profiles(alignment, lesson, levels, cell_types))
    _tell(lesson, len(cell_types) - known, additional == "auto")

    if destination is not None or (library is not None and lesson.found):
        learned = LearnedReference(alignment, proportions, found, scratch / uuid.uuid4().hex)
        if destination is not None:
            whole = alignment.site_count <= WHOLE_PROFILE_SITES or lesson.fit.sites.of_markers
            _save(learned if whole else learned.at_telling_sites(known), destination)
        if library is not None and lesson.found:
            unknown = learned.select(range(known, len(found)))
            result = _with_ranking(result, unknown, library, scratch, manifest)
    return result


def _destination(path: Location, force: bool) -> Folder:
    if not is_store(absolute(path)):
        raise InputError("Profiles are saved as a store. Give --save-profiles a name in .zarr.")
    folder = folder_at(path)
    if read_header(folder, REFERENCE) and not force:
        raise InputError(f"{folder} already exists. Pass --force to replace it.")
    return folder


def _atlas(data: "Data", scratch: Folder) -> Table:
    atlas = inputs.open_reference(data, scratch)
    if len(atlas.columns) < 2:
        raise InputError(f"{atlas.name} has one cell type. An atlas to rank against needs two.")
    return atlas


def _dataset(
    alignment: Alignment, lesson: Lesson, answers: dict[str, Any], cell_types: Sequence[str]
) -> xr.Dataset:
    labels = {"sample": alignment.samples, "cell_type": cell_types}
    variables = {name: (list(labels)[: array.ndim], array) for name, array in answers.items()}
    variables["separation"] = ["cell_type", "other_cell_type"], answers["separation"]
    variables["learned"] = ["cell_type"], np.arange(len(cell_types)) >= len(alignment.cell_types)
    for name, values in zip(
        Evidence._fields, zip(*lesson.evidence.values(), strict=True), strict=True
    ):
        variables[f"evidence_{name}"] = ["unknown_count"], np.array(values)
    coordinates = {name: np.array(texts, object) for name, texts in labels.items()}
    coordinates["other_cell_type"] = coordinates["cell_type"]
    mixture = lesson.fit.mixture
    attributes = {
        "unknown_types_found": lesson.found,
        "converged": mixture.converged or not lesson.found,
        "iterations": mixture.iterations,
        "assumption": BY_MAJORITY
        if lesson.assumed and lesson.fit.sites.known_count >= 3
        else BY_STATES,
    }
    return xr.Dataset(variables, coordinates | {"unknown_count": list(lesson.evidence)}, attributes)


def _held_profiles(lesson: Lesson, proportions: Floats) -> Singles:
    """The known and the learned types, at the sites of the fit."""
    excerpt = lesson.excerpt
    reads = excerpt.weights / np.maximum(1 - excerpt.weights / BEST_READS, 1e-3)
    bulk = Values(excerpt.levels * reads.round(), reads.round().astype(np.uint32))
    learned, _ = learn_profiles(
        excerpt.reference, [(proportions[lesson.teachers], bulk)], lesson.found
    )
    return np.vstack([excerpt.reference, learned])


def _reported_profiles(
    alignment: Alignment, lesson: Lesson, profiles: Singles, cell_types: Sequence[str]
) -> xr.Dataset:
    """Every type's levels at the sites where the unknown types stand out most."""
    distances = np.nan_to_num(standing_out(profiles)[-lesson.found :].max(axis=0), nan=-1)
    sites = np.sort(np.argsort(-distances, stable=True)[:REPORTED_SITES])
    levels = np.full((len(sites), len(cell_types)), np.nan, np.float32)
    levels[:, : len(profiles)] = profiles[:, sites].T
    keys = lesson.excerpt.keys[sites]
    coordinates: dict[str, Any]
    if alignment.contigs is None:
        coordinates = {"feature": ("site", alignment.reference.features()[keys].astype(object))}
    else:
        coordinates = site_coordinates(keys, alignment.contigs)
    return xr.Dataset({"profile": (("site", "cell_type"), levels)}, coordinates)


def _tell(lesson: Lesson, reported: int, automatic: bool) -> None:
    found, mixture = lesson.found, lesson.fit.mixture
    if not lesson.fit.sites.known_count:
        log.info(
            f"The samples show {found} cell types. With no reference, each may be a blend of "
            "types whose shares vary too little to tell them apart."
        )
    elif automatic:
        log.info(f"The samples show {found} cell type{'s' * (found != 1)} beyond the reference")
    if found < reported and not automatic:
        log.warning(
            f"The samples show only {found} of the {reported} additional cell types. The rest get "
            "a share of 0: they are absent, too scarce to see, or part of a type that was found."
        )
    if lesson.faint:
        log.warning(
            "An unknown type is faint, so the split between the unknown types may be wrong. Ask "
            "for fewer types, or add samples."
        )
    if found and lesson.assumed and lesson.fit.sites.known_count >= 3:
        log.info(f"The unknown type's share rests on an assumption. {BY_MAJORITY}")
    if found and not mixture.converged:
        log.warning(
            f"The fit did not converge in {mixture.iterations} iterations. Raise --max-iterations "
            "or --convergence-threshold."
        )


def _save(learned: Table, folder: Folder) -> None:
    if read_header(folder, REFERENCE):
        folder.remove()
    outcome = ingest_jobs([Job.of_table(learned)], folder, REFERENCE, sites=learned)
    for error in outcome.failed.values():
        raise error
    log.info(f"Wrote {len(learned.columns)} profiles to {folder}")


def _with_ranking(
    result: xr.Dataset, unknown: Table, atlas: Table, scratch: Folder, manifest: Manifest | None
) -> xr.Dataset:
    cohorts = gather_cohorts([Job.of_table(unknown)], atlas, scratch, manifest, together=True)
    correlations, sites = rank_against(align(*cohorts.pairs[0]))
    if sites < LEAST_ATLAS_SITES:
        raise InputError(
            f"{atlas.name} has only {sites} complete sites in common with the learned profiles. "
            "Name an atlas of the same genome build and kind of sites."
        )
    types = np.array(atlas.columns, object)
    for name, row in zip(unknown.columns, correlations, strict=True):
        best = ", ".join(f"{types[k]} ({row[k]:.2f})" for k in np.argsort(-row, stable=True)[:3])
        log.info(f"{name} is most like {best}")
    labels = {"cell_type": np.array(unknown.columns, object), "atlas_cell_type": types}
    ranking = xr.DataArray(correlations, labels).reindex(cell_type=result["cell_type"])
    matches = dict(zip(unknown.columns, types[correlations.argmax(axis=1)], strict=True))
    best_matches = np.array([matches.get(name, "") for name in result["cell_type"].values], object)
    return result.assign(
        atlas_correlation=ranking, atlas_match=("cell_type", best_matches)
    ).assign_attrs(atlas_sites=sites)
