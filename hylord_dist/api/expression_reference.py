"""`run` with an expression reference."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from hylord_dist.api import inputs
from hylord_dist.api.deconvolve import MAX_CELL_TYPES
from hylord_dist.api.expression_inputs import matrix_of, notes_of, scale_factors_for, scale_of
from hylord_dist.api.result import join_samples, provenance, warn_of_problems, with_notes
from hylord_dist.engine.compute import threads_for_each
from hylord_dist.engine.ingest import refuse_repeated_names
from hylord_dist.errors import InputError
from hylord_dist.kernels.expression.signatures import reference_markers
from hylord_dist.methods.expression.matrix import Matrix
from hylord_dist.methods.expression.prepare import collapse_genes
from hylord_dist.methods.expression.reference import MARKERS_PER_TYPE, POOR_FIT, fit_samples
from hylord_dist.methods.expression.scale import (
    HIGHEST_LOG2,
    spread_like_logarithms,
    to_linear,
)

log = logging.getLogger(__name__)

# Options of `run` that only methylation has, at the values that leave them unused.
METHYLATION_OPTIONS = {
    "method": "corrected",
    "signal": "both",
    "additional_cell_types": 0,
    "cpg_list": None,
    "min_read_depth": None,
    "max_read_depth": None,
    "depth": None,
    "reference_depth": None,
    "manifest": None,
}


def run_on_expression(options: Mapping[str, Any]) -> xr.Dataset:
    """`deconvolve`, for its own options. Genes may repeat in any table, and are matched by name."""
    for name, unused in METHYLATION_OPTIONS.items():
        if options[name] is not unused and (unused is None or options[name] != unused):
            raise InputError(
                f"--{name.replace('_', '-')} does not apply to gene expression. Leave it out; "
                "without a reference, use `complete`."
            )
    scale = options["scale"]
    given = inputs.sample_jobs(
        options["bulk"], options["sample_sheet"], layout=options["layout"], scale=scale
    )
    jobs = [job.opened() for job in given]
    refuse_repeated_names(jobs)
    known, reference_scale = _read_reference(options)
    factors = scale_factors_for(options["scale_factors"], list(known.samples))
    parts = []
    notes: dict[str, dict[str, Any]] = {}
    for job in jobs:
        with job.rows(threads_for_each(1)) as (rows, *_):
            samples = collapse_genes(to_linear(matrix_of(rows), scale_of(rows, scale) or scale))
            notes |= notes_of(rows, job.metadata)
        parts.append(_fit(samples, known, factors))
    result = with_notes(join_samples(parts), notes, {})
    return result.assign_attrs(
        provenance("run", options),
        method="expression",
        reference_scale=reference_scale,
        samples_failed=warn_of_problems(result),
    )


def _read_reference(options: Mapping[str, Any]) -> tuple[Matrix, str]:
    stated = options["reference_scale"]
    job = inputs.one_job(options["reference"], "reference", scale=stated or "expression")
    job = inputs.with_cell_type_names(job, inputs.read_names(options["cell_type_list"]))
    with job.rows(threads_for_each(1)) as (rows,):
        known, scale = matrix_of(rows, options["cell_types"]), scale_of(rows, stated)
    if not 2 <= len(known.samples) <= MAX_CELL_TYPES:
        raise InputError(
            f"{known.name} gives {len(known.samples):,} cell types. Give between 2 and "
            f"{MAX_CELL_TYPES}, with one column for each."
        )
    scale = scale or _likely_scale(known, options["scale"])
    log.info(f"{known.name}: {len(known.samples)} cell types, {scale} values")
    return collapse_genes(to_linear(known, scale)), scale


def _likely_scale(known: Matrix, scale_of_samples: str) -> str:
    """Published references are often not on the scale of the samples."""
    if np.fmax.reduce(known.values, axis=None) > HIGHEST_LOG2:
        return "linear"
    logarithmic = spread_like_logarithms(known.values) and not known.whole_numbers()
    if logarithmic != (scale_of_samples == "log2"):
        raise InputError(
            f"{known.name} does not look like {scale_of_samples} values, which the samples are. "
            "Give --reference-scale log2 or --reference-scale linear."
        )
    return scale_of_samples


def _fit(samples: Matrix, known: Matrix, factors: NDArray[np.float64]) -> xr.Dataset:
    rows, profiles = _shared_markers(samples, known)
    fits = fit_samples(samples.values[rows], profiles)
    cells = np.array([fit.proportions for fit in fits]) / factors
    unexplained = np.array([fit.unexplained for fit in fits])
    return xr.Dataset(
        {
            "proportion": (("sample", "cell_type"), cells / cells.sum(axis=1, keepdims=True)),
            "status": ("sample", np.array([fit.status for fit in fits], object)),
            "flag": ("sample", np.where(unexplained > POOR_FIT, "poor fit", "").astype(object)),
            "sites_used": ("sample", np.array([fit.genes_used for fit in fits], np.int64)),
            "unexplained": ("sample", unexplained),
            "solver_status": ("sample", np.array([fit.solver_status for fit in fits], object)),
        },
        {"sample": samples.samples, "cell_type": known.samples},
    )


def _shared_markers(samples: Matrix, known: Matrix) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The samples' rows of the marker genes, and the reference at them."""
    types = len(known.samples)
    # A gene that any type lacks a value for sums to NaN, and is left out too.
    known = known.of_genes(known.values.sum(axis=1) > 0)
    profiles = known.values.astype(np.float64)
    if known.whole_numbers():
        log.info(f"{known.name} holds counts, so its columns are scaled to equal totals")
        profiles /= np.maximum(profiles.sum(axis=0), 1)
    measured = np.flatnonzero(~np.isnan(samples.values).all(axis=1))
    rows = dict(zip(samples.genes[measured], measured.tolist(), strict=True))
    shared = np.flatnonzero([gene in rows for gene in known.genes])
    if len(shared) < max(types, 0.1 * min(len(rows), len(known.genes))):
        raise InputError(
            f"{samples.name} ({', '.join(samples.genes[:3])}, ...) and {known.name} "
            f"({', '.join(known.genes[:3])}, ...) share only {len(shared):,} measured genes. Name "
            "the genes of both in the same way."
        )
    markers = shared[reference_markers(profiles[shared], MARKERS_PER_TYPE)]
    profiles = profiles[markers]
    directions = profiles / profiles.sum(axis=1, keepdims=True)
    strengths, contrasts = np.linalg.eigh(directions.T @ directions)
    if (tangled := (contrasts[:, strengths < 1e-10 * strengths[-1]] ** 2).sum(axis=1) > 1e-4).any():
        raise InputError(
            f"{known.name} cannot tell apart {', '.join(known.samples[tangled])} on the shared "
            "genes. Merge or remove one of these columns."
        )
    return np.array([rows[gene] for gene in known.genes[markers]]), profiles
