"""The few patterns across samples that all genes are mixtures of, and each gene's noise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

ROUNDS = 6
# Directions followed beyond the wanted ones: they speed convergence and show the next eigenvalues.
SPARE_DIRECTIONS = 20
# A gene's noise is shrunk towards that of similarly expressed genes, worth this many samples.
PRIOR_SAMPLES = 4
# Values are single precision, so nothing is known better than this, relative to a gene's mean.
LEAST_VARIANCE = 1e-12
# One eigenvalue over the next.
CLEAR_GAP = 2
ABOVE_NOISE = 1.05


@dataclass(frozen=True)
class Subspace:
    """Genes, scaled to mean one, are about `coordinates @ patterns`."""

    coordinates: NDArray[np.float64]
    patterns: NDArray[np.float64]
    # The standard error of each of a gene's coordinates.
    noise: NDArray[np.float64]
    # Leading eigenvalues of the weighted genes, over the largest that independent noise would give.
    spectrum: NDArray[np.float64]

    @property
    def leaves_only_noise(self) -> bool:
        rank = len(self.patterns)
        return bool(len(self.spectrum) > rank + 2 and self.spectrum[rank] < ABOVE_NOISE)


def expression_trend(variances: NDArray[np.float64]) -> NDArray[np.float64]:
    """The median variance near each gene, for genes in order of expression."""
    ranks = np.arange(len(variances))
    groups = np.array_split(ranks, np.clip(len(ranks) // 50, 1, 20))
    medians = [np.median(variances[group]) for group in groups]
    return np.interp(ranks, [group.mean() for group in groups], medians)


def fit_subspace(expression: NDArray, rank: int, rounds: int = ROUNDS) -> Subspace:
    """Principal components with noisy genes and noisy samples weighted down.

    Genes come most expressed first, none is zero throughout, and samples have equal totals.
    """
    genes, samples = expression.shape
    spare_samples = max(samples - rank, 1)
    width = min(samples, genes, rank + SPARE_DIRECTIONS)
    sample_weights = np.ones(samples)
    rows = expression / expression.mean(axis=1, dtype=np.float64, keepdims=True)
    variances = rows.var(axis=1) + LEAST_VARIANCE
    trend = expression_trend(variances)
    basis = _first_basis(rows, width)
    for remaining in reversed(range(rounds)):
        # The trend keeps a gene that fits by luck from taking over a component.
        gene_weights = 1 / (variances + 2 * trend)
        basis, spectrum = _leading_directions(rows, np.sqrt(gene_weights), basis)
        leading = basis[:, :rank]
        coordinates = rows @ leading
        squares = coordinates @ leading.T
        squares -= rows
        squares *= squares
        variances = squares.sum(axis=1) / spare_samples + LEAST_VARIANCE
        trend = expression_trend(variances)
        # That largest eigenvalue is Marchenko and Pastur's.
        spectrum /= gene_weights @ variances * (1 + (samples / genes) ** 0.5) ** 2
        if remaining and samples > rank + 1:
            misfit = gene_weights @ squares + LEAST_VARIANCE
            sample_weights = _sample_weights(misfit, leading, sample_weights)
            np.multiply(expression, sample_weights, out=rows)
            rows /= (rows @ sample_weights / (sample_weights @ sample_weights))[:, None]

    variances = (variances * spare_samples + trend * PRIOR_SAMPLES) / (
        spare_samples + PRIOR_SAMPLES
    )
    if width > rank:
        # Donors and batches move many samples together, which averaging does not remove. What a
        # gene has of the next components shows how much of that it also has of the leading ones.
        variances = np.maximum(variances, ((rows @ basis[:, rank : rank + 3]) ** 2).mean(axis=1))
    return Subspace(coordinates, leading.T / sample_weights, np.sqrt(variances), spectrum)


def _first_basis(rows: NDArray[np.float64], width: int) -> NDArray[np.float64]:
    """Made of genes, not random numbers, so that the order of the samples changes nothing."""
    return np.linalg.qr(rows[np.linspace(0, len(rows) - 1, width, dtype=int)].T)[0]


def _leading_directions(
    rows: NDArray[np.float64], scales: NDArray[np.float64], basis: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Two steps of subspace iteration from `basis`, so the cost is linear in the samples."""
    for _ in range(2 if basis.shape[1] < len(basis) else 0):
        basis = np.linalg.qr(rows.T @ (rows @ basis * scales[:, None] ** 2))[0]
    scores = rows @ basis * scales[:, None]
    spectrum, rotation = np.linalg.eigh(scores.T @ scores)
    return basis @ rotation[:, ::-1], np.maximum(spectrum[::-1], 0)


def _sample_weights(
    misfit: NDArray[np.float64], leading: NDArray[np.float64], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """One over each sample's noise, allowing for how much of it the components have absorbed."""
    freedom = 1 - (leading**2).sum(axis=1)
    variances = (misfit + 0.2 * misfit.sum() / freedom.sum()) / (freedom + 0.2) / weights**2
    weights = np.maximum(variances, np.median(variances) / 4) ** -0.5
    return weights / weights.mean()


def independent_patterns(expression: NDArray, most: int) -> int:
    """The rank of the matrix as far as `most`, where less than rounding counts as nothing."""
    rows = expression / np.linalg.norm(expression.astype(np.float64), axis=1, keepdims=True)
    sketch = rows @ np.random.default_rng(0).normal(size=(rows.shape[1], most + SPARE_DIRECTIONS))
    singular_values = np.linalg.svd(sketch, compute_uv=False)
    return min(most, int((singular_values > 1e-5 * singular_values[0]).sum()))


def suggest_types(expression: NDArray) -> int:
    """The last clear gap in the spectrum, or else the widest; 1 if nothing rises above noise."""
    genes, samples = expression.shape
    most = min(samples, genes, SPARE_DIRECTIONS)
    if (exact := independent_patterns(expression, most)) < most or most < 4:
        return exact
    # Weights learned at one rank widen the gap after it, so several ranks are averaged.
    ranks = {min(rank, most // 2) for rank in (1, 3, 6)}
    spectra = [
        fit_subspace(expression, rank, ROUNDS // 2).spectrum[1:most] for rank in sorted(ranks)
    ]
    if spectra[0][0] < ABOVE_NOISE:
        return 1
    spectrum = np.exp(np.log(spectra).mean(axis=0))
    gaps = (spectrum[:-1] / spectrum[1:])[: max(2, 2 * samples // 3)]
    clear = np.flatnonzero(gaps >= CLEAR_GAP)
    return 2 + int(clear[-1] if clear.size else gaps.argmax())


def fill_missing(expression: NDArray[np.float32], rank: int) -> None:
    """Replace each NaN by what the other genes and samples predict at this rank."""
    genes, samples = np.nonzero(np.isnan(expression))
    means = np.nanmean(expression, axis=1)
    scales = np.where(means > 0, means, 1)[:, None]
    rows = expression / scales
    rows[genes, samples] = means[genes] > 0
    # Barely expressed genes are mostly noise, and should not set the patterns.
    weights = (means / (means + np.median(means[means > 0])))[:, None] ** 2
    basis = np.random.default_rng(0).normal(size=(rows.shape[1], rank)).astype(np.float32)
    for _ in range(20):
        basis = np.linalg.qr(rows.T @ (rows @ basis * weights))[0]
        predicted = np.einsum("ik,ik->i", (rows @ basis)[genes], basis[samples])
        rows[genes, samples] = np.maximum(predicted, 0)
    expression[genes, samples] = rows[genes, samples] * scales[genes, 0]
