"""The main job: proportions of known, and maybe unknown, cell types."""

import atexit
import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from numbers import Real
from typing import Any, Literal

from hylord_dist.api import inputs
from hylord_dist.api.answer import Answer, returning_xarray
from hylord_dist.api.cohorts import gather_cohorts
from hylord_dist.api.inputs import DEFAULT_WAIT_SECONDS, Data, Location, Names
from hylord_dist.api.known import Solver
from hylord_dist.api.result import provenance, warn_of_problems, with_notes
from hylord_dist.api.update import update_result
from hylord_dist.engine.align import SIGNALS, align
from hylord_dist.engine.arrays import ArrayTable
from hylord_dist.engine.compute import scratch_folder
from hylord_dist.errors import InputError
from hylord_dist.kernels.keys import LAST_KEY
from hylord_dist.kernels.sites import checksum, digest_of
from hylord_dist.methods.reference_based import METHODS
from hylord_dist.store.folder import Folder, folder_at
from hylord_dist.store.table import METHYLATION, RowSource, Table
from hylord_dist.version import __version__

log = logging.getLogger(__name__)

HYLORD_MIN_DEPTH = 10
MAX_CELL_TYPES = 256


def run(
    bulk: "Data | Sequence[Data] | None" = None,
    reference: "Data | None" = None,
    *,
    method: str = "corrected",
    cell_type_list: Names | None = None,
    cell_types: Sequence[str] | None = None,
    cpg_list: "Data | None" = None,
    signal: str = "both",
    min_read_depth: int | None = None,
    max_read_depth: int | None = None,
    depth: "Data | None" = None,
    reference_depth: "float | Data | None" = None,
    sample_sheet: Location | None = None,
    manifest: Location | None = None,
    layout: str | None = None,
    scale: str | None = None,
    reference_scale: str | None = None,
    scale_factors: Mapping[str, float] | Sequence[float] | None = None,
    additional_cell_types: int | Literal["auto"] = 0,
    max_iterations: int | None = None,
    convergence_threshold: float | None = None,
    bounds: "Data | None" = None,
    identify_with: "Data | None" = None,
    save_profiles: Location | None = None,
    update: Location | None = None,
    force: bool = False,
    scratch: Location | None = None,
    wait: float = DEFAULT_WAIT_SECONDS,
) -> Answer:
    """Estimate the proportion of each cell type in each bulk sample.

    `bulk` and `reference` are paths or URLs of text files or stores, or xarray or pandas objects.
    The options are those of `hylord-dist run`; docs/python.md describes them and the result.
    The work runs on the current Dask client, if there is one. With Dask arrays in and no unknown
    types, the result is lazy.
    """
    options = dict(locals())
    if min_read_depth is None:
        min_read_depth = HYLORD_MIN_DEPTH if method == "hylord" else 0
    _check(options)
    if scale in ("log2", "linear"):
        from hylord_dist.api.expression_reference import run_on_expression

        return Answer.of(run_on_expression(options))

    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder(scratch))
        jobs = inputs.sample_jobs(bulk, sample_sheet, layout=layout, scale=scale, depth=depth)
        probes = inputs.open_manifest(manifest)
        listed = stack.enter_context(inputs.open_cpg_list(cpg_list))
        one_depth = float(reference_depth) if isinstance(reference_depth, Real) else None
        known, names = _open_reference(options, folder)
        cohorts = gather_cohorts(jobs, known, folder, probes, together=bool(additional_cell_types))
        if options["min_read_depth"] or max_read_depth is not None:
            for table in (table for table, _ in cohorts.pairs if not table.has_depth):
                log.warning(f"{table.name} has no read depths, so the depth bounds do not apply")
        aligned = partial(
            align,
            cpg_list=listed,
            signal=signal,
            min_depth=min_read_depth,
            max_depth=max_read_depth,
        )
        attributes = provenance("run", options) | {"method": method}

        if additional_cell_types:
            from hylord_dist.api.unknown import fit_unknown_types

            estimates = fit_unknown_types(
                aligned(*cohorts.pairs[0]),
                additional=additional_cell_types,
                names=names,
                max_iterations=max_iterations,
                convergence_threshold=convergence_threshold,
                reference_depth=one_depth,
                bounds=bounds,
                atlas=identify_with,
                profiles=save_profiles,
                scratch=folder,
                manifest=probes,
                force=force,
            )
            result = with_notes(estimates, cohorts.notes, cohorts.failed)
            return Answer.of(
                result.assign_attrs(attributes, samples_failed=warn_of_problems(result))
            )

        assert known is not None
        tables = [known, *(table for table, _ in cohorts.pairs)]
        lazy = update is None and any(isinstance(t, ArrayTable) and t.lazy for t in tables)
        solver = Solver(cohorts, aligned, method, one_depth, lazy)
        attributes["settings"] = {
            "version_of_hylord-dist": __version__,
            "reference": _reference_digest(known),
            "method": method,
            "CpG_list": _list_digest(listed),
            "manifest": digest_of((probes or {}).items()),
            "signal": signal,
            "depth_option": f"{min_read_depth} {max_read_depth} {one_depth}",
        }
        if update is not None:
            return Answer.of(
                update_result(
                    folder_at(update), solver, attributes, start_again=force, wait_seconds=wait
                )
            )
        answer = solver.answer(attributes)
        if lazy:
            # The graph may read temporary stores whenever the caller computes it.
            atexit.register(stack.pop_all().close)
        return answer


deconvolve = returning_xarray(run, "deconvolve")


def _check(options: dict[str, Any]) -> None:
    for name, choices in (("method", METHODS), ("signal", SIGNALS)):
        if options[name] not in choices:
            raise InputError(
                f"There is no {name} {options[name]!r}. Choose from {', '.join(choices)}."
            )
    additional = options["additional_cell_types"]
    if additional != "auto" and additional not in range(MAX_CELL_TYPES):
        raise InputError(
            f"The number of additional cell types must be auto, or 0 or more: {additional!r}."
        )
    if options["reference"] is None and not additional:
        raise InputError("Give a reference with -r, or a number of --additional-cell-types.")
    for name in ("bounds", "identify_with", "save_profiles"):
        if options[name] is not None and not additional:
            raise InputError(f"--{name.replace('_', '-')} needs --additional-cell-types.")
    if options["update"] is not None and (additional or options["scale"] in ("log2", "linear")):
        raise InputError(
            "--update needs samples that are solved one by one against a methylation reference. "
            "Learn unknown types once with --save-profiles, and update against those."
        )
    if options["scale_factors"] is not None and options["scale"] not in ("log2", "linear"):
        raise InputError("--scale-factors is for expression. Pass --scale log2 or --scale linear.")
    depth = options["reference_depth"]
    if isinstance(depth, Real) and not float(depth) > 1:
        raise InputError(f"The reference depth must be more than 1, not {depth}.")


def _open_reference(options: dict[str, Any], scratch: Folder) -> tuple[Table | None, list[str]]:
    """The known cell types, and the names that are left for additional ones."""
    names, additional = (
        inputs.read_names(options["cell_type_list"]),
        options["additional_cell_types"],
    )
    spare = MAX_CELL_TYPES if additional == "auto" else additional
    if options["reference"] is None:
        if len(names) > spare:
            raise InputError(f"The cell type list has {len(names)} names for {spare} types.")
        return None, names
    depth: Any = (
        None if isinstance(options["reference_depth"], Real) else options["reference_depth"]
    )
    try:
        job = inputs.one_job(
            options["reference"], "reference", scale=options["reference_scale"], depth=depth
        )
        job = inputs.with_cell_type_names(job, names, spare)
        _check_cell_types(len(options["cell_types"] or job.columns), job.place, additional)
        known = inputs.choose_cell_types(inputs.as_table(job, scratch), options["cell_types"])
    except InputError as error:
        # The readers do not know that this table's scale has an option of its own.
        raise InputError(re.sub("--scale (?!log2)", "--reference-scale ", str(error))) from None
    if known.quantity != METHYLATION:
        raise InputError(f"{known.name} holds expression. Pass --scale log2 or --scale linear.")
    return known, names[len(job.columns) :]


def _check_cell_types(count: int, place: str, additional: object) -> None:
    if count < 2 and not additional:
        raise InputError(f"Only one cell type is to be fitted from {place}; a mixture needs two.")
    if count > MAX_CELL_TYPES:
        raise InputError(
            f"{place} has {count:,} columns, and the limit is {MAX_CELL_TYPES} cell types. "
            "Were the samples and the reference swapped?"
        )


def _reference_digest(reference: Table) -> str | None:
    checksums = reference.fingerprints()
    if checksums is None:
        return None
    return digest_of([reference.sites.digest, *reference.columns, *checksums])


def _list_digest(listed: RowSource | None) -> str:
    if listed is None or listed.contigs is None:
        return digest_of(() if listed is None else listed.features())
    return digest_of([*listed.contigs, checksum(listed.between(0, LAST_KEY, slice(0))[0])])
