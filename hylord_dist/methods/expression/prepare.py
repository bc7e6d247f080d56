"""From a matrix as users bring it to one row for each gene, linear and complete."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hylord_dist.errors import InputError
from hylord_dist.kernels.expression.subspace import fill_missing
from hylord_dist.methods.expression.matrix import Matrix, most_expressed

log = logging.getLogger(__name__)

# Rows in which HTSeq and STAR count the reads that belong to no gene.
TALLIES = frozenset(
    [
        "__no_feature",
        "__ambiguous",
        "__too_low_aQual",
        "__not_aligned",
        "__alignment_not_unique",
        "N_unmapped",
        "N_multimapping",
        "N_noFeature",
        "N_ambiguous",
    ]
)
MOST_MISSING_IN_SAMPLE = 0.5
MOST_MISSING_IN_GENE = 0.2


def without_tallies(matrix: Matrix) -> Matrix:
    return matrix.of_genes(np.array([gene not in TALLIES for gene in matrix.genes], bool))


def annotate(matrix: Matrix, genes_of_probes: Mapping[str, str]) -> Matrix:
    """Rows renamed from probes to genes. A probe of no gene, or of several (`///`), is left out."""
    genes = [genes_of_probes.get(probe, "") for probe in matrix.genes]
    known = np.array([bool(gene) and "//" not in gene for gene in genes])
    if not known.any():
        raise InputError(
            f"{matrix.name}: the annotation gives a gene for none of its rows, which are named "
            f"like {matrix.genes[0]!r}. Use the annotation of this platform."
        )
    log.info(f"{matrix.name}: {known.sum():,} of {len(known):,} probes belong to one gene")
    return replace(matrix, genes=np.array(genes, object)).of_genes(known)


def collapse_genes(matrix: Matrix) -> Matrix:
    """Of the rows that share a name, the one with the highest mean logarithm."""
    if len(set(matrix.genes)) == len(matrix.genes):
        return matrix
    ranked = most_expressed(np.nan_to_num(matrix.values), matrix.pseudocount, len(matrix.genes))
    rows = {gene: row for row, gene in enumerate(matrix.genes)}
    rows.update({matrix.genes[row]: row for row in ranked[::-1]})
    log.info(
        f"{matrix.name}: {len(matrix.genes):,} rows name {len(rows):,} genes; each keeps its most "
        "expressed row"
    )
    return matrix.of_genes(np.fromiter(rows.values(), int))


def sample_statuses(matrix: Matrix) -> NDArray[np.object_]:
    """For each sample, `ok` or why it cannot be used."""
    missing = np.isnan(matrix.values)
    measured = ~missing.all(axis=1)
    statuses = np.full(len(matrix.samples), "ok", object)
    statuses[~(matrix.values > 0).any(axis=0)] = "no gene is expressed"
    gaps = missing.sum(axis=0) - (~measured).sum()
    statuses[gaps > MOST_MISSING_IN_SAMPLE * measured.sum()] = "most values are missing"
    return statuses


def without_gaps(matrix: Matrix, cell_types: int) -> Matrix:
    """Genes with many missing values left out, and the other missing values predicted."""
    missing = np.isnan(matrix.values).sum(axis=1)
    if not missing.any():
        return matrix
    kept = missing <= MOST_MISSING_IN_GENE * len(matrix.samples)
    values = matrix.values[kept]
    if np.count_nonzero((values > 0).any(axis=1)) < cell_types:
        raise InputError(
            f"{matrix.name}: nearly every gene is missing in more than {MOST_MISSING_IN_GENE:.0%} "
            "of the samples. Choose samples that were measured on the same genes."
        )
    log.warning(
        f"{matrix.name}: {(~kept).sum():,} genes with many missing values are left out, and "
        f"{missing[kept].sum():,} missing values are predicted from the other genes"
    )
    if missing[kept].any():
        fill_missing(values, cell_types)
    return replace(matrix, genes=matrix.genes[kept], values=values)
