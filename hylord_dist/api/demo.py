"""The whole pipeline on a simulated cohort, leaving example files to try other commands on."""

import gzip
import logging
import os
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from hylord_dist.api.deconvolve import deconvolve
from hylord_dist.api.inputs import Location
from hylord_dist.api.output import save
from hylord_dist.api.references import build_reference
from hylord_dist.api.report import write_report
from hylord_dist.api.stores import ingest
from hylord_dist.errors import InputError
from hylord_dist.formats.export import bed_lines
from hylord_dist.kernels.keys import contig_of, position_of
from hylord_dist.kernels.values import Values
from hylord_dist.report.table import Proportions, delimited, proportion_table
from hylord_dist.simulate import Cohort, simulate
from hylord_dist.store.folder import folder_at, is_remote

log = logging.getLogger(__name__)

SITES = 30_000
GENES = 2_000
SEED = 1
CELL_TYPES = ("neuron", "oligodendrocyte", "astrocyte", "microglia", "endothelial")
# The mean composition of each group.
GROUPS = {"control": (0.45, 0.27, 0.16, 0.06, 0.06), "case": (0.25, 0.23, 0.27, 0.19, 0.06)}
SAMPLES_PER_GROUP = 4
CONCENTRATION = 25


def demo(folder: Location = "hylord-demo", *, force: bool = False) -> xr.Dataset:
    """Simulate a small cohort, write it as bedMethyl files, and deconvolve those.

    The example inputs go in `folder`; the stores, the result and the report go in its `output`
    folder. A second run replaces the result and the report, and refuses to replace an example that
    has changed; `force` makes everything anew. The result holds the truth as `true_proportion`.
    """
    if is_remote(os.fspath(folder)):
        raise InputError("The demo writes to a folder on this computer, not to a URL.")
    rng = np.random.default_rng(SEED)
    groups = [group for group in GROUPS for _ in range(SAMPLES_PER_GROUP)]
    shares = np.array([rng.dirichlet(np.multiply(GROUPS[g], CONCENTRATION)) for g in groups])
    log.info(f"Simulating {len(groups)} samples of {len(CELL_TYPES)} cell types at {SITES:,} CpGs")
    cohort = simulate(SITES, len(CELL_TYPES), proportions=shares, seed=SEED)
    truth = xr.DataArray(shares, {"sample": list(cohort.samples), "cell_type": list(CELL_TYPES)})
    home = Path(folder_at(folder).url)
    _write(home, _example_files(cohort, groups, truth, rng), force)

    output = home / "output"
    reference, samples = output / "reference.zarr", output / "cohort.zarr"
    for store in (reference, samples) if force else ():
        folder_at(store).remove()
    log.info("Reading the files. The first run after an install also compiles the kernels.")
    build_reference([home / _sorted_file(name) for name in CELL_TYPES], reference, replace=True)
    ingest(None, samples, sites=reference, sample_sheet=home / "samples.tsv", replace=True)
    result = deconvolve(samples, reference, cell_types=CELL_TYPES).sel(sample=list(cohort.samples))
    result["true_proportion"] = truth
    save(result, output / "result.zarr", force=True)
    write_report(result, output / "report.html", title="A simulated cohort", force=True)
    return result


def _write(home: Path, files: dict[str, bytes], force: bool) -> None:
    folder = folder_at(home)
    found = dict(zip(files, folder.get_each(list(files)), strict=True))
    foreign = [name for name, data in found.items() if data not in (None, files[name])]
    if folder.has("output") and not any(found.values()):
        foreign.append("output")
    if foreign and not force:
        raise InputError(
            f"{home / foreign[0]} exists, and is not as the demo writes it. Choose another folder "
            "with -o, or pass --force to replace it."
        )
    for name, data in files.items():
        if found[name] != data:
            folder.put(name, data)


def _sorted_file(cell_type: str) -> str:
    return f"sorted/{cell_type}.bed.gz"


def _example_files(
    cohort: Cohort, groups: list[str], truth: xr.DataArray, rng: np.random.Generator
) -> dict[str, bytes]:
    paths = [f"samples/{name}.bed.gz" for name in cohort.samples]
    sheet = [("sample", "file", "group"), *zip(cohort.samples, paths, groups, strict=True)]
    modified, depth = cohort.reference.arrays()
    covered = depth.all(axis=0)
    levels = modified[:, covered] / depth[:, covered]
    return {
        **dict(zip(paths, _bedmethyl(cohort, cohort.bulk), strict=True)),
        **dict(
            zip(map(_sorted_file, CELL_TYPES), _bedmethyl(cohort, cohort.reference), strict=True)
        ),
        "samples.tsv": delimited(sheet).encode(),
        "reference.bed": bed_lines(cohort.keys[covered], cohort.contigs, levels),
        "cell_types.txt": delimited(zip(CELL_TYPES)).encode(),
        "truth.tsv": proportion_table(Proportions.of(truth.to_dataset(name="proportion"))).encode(),
        "expression.tsv": _expression(cohort.samples, cohort.proportions, rng),
    }


def _bedmethyl(cohort: Cohort, values: Values) -> list[bytes]:
    """Each column as a compressed file in modkit's layout."""
    sites = zip(contig_of(cohort.keys).tolist(), position_of(cohort.keys).tolist(), strict=True)
    places = [(cohort.contigs[contig], f"{start}\t{start + 1}") for contig, start in sites]
    texts = (
        "".join(
            f"{contig}\t{span}\tm\t{depth}\t.\t{span}\t255,0,0\t{depth}\t"
            f"{100 * modified / depth:.2f}\t{modified}\t{depth - modified}\t0\t0\t0\t0\t0\n"
            for (contig, span), modified, depth in zip(places, *counts, strict=True)
            if depth
        )
        for counts in zip(*(array.tolist() for array in values.arrays()), strict=True)
    )
    return [gzip.compress(text.encode(), 1, mtime=0) for text in texts]


def _expression(
    samples: tuple[str, ...], shares: NDArray[np.float64], rng: np.random.Generator
) -> bytes:
    """The same mixtures as a linear expression matrix, where a fifth of the genes mark one type."""
    types = shares.shape[1]
    profiles = rng.lognormal(6, 1, (GENES, 1)) * rng.lognormal(0, 0.3, (GENES, types))
    marked = np.eye(types)[np.arange(GENES // 5) % types]
    profiles[: len(marked)] *= types * marked + 0.01
    matrix = (profiles @ shares.T * rng.lognormal(0, 0.03, (GENES, len(samples)))).round(1)
    rows = ([f"gene_{number}", *row] for number, row in enumerate(matrix.tolist(), 1))
    return delimited([["gene", *samples], *rows]).encode()
