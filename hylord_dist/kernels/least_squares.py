"""HyLoRD's estimator: plain least squares on the simplex, each sample over the sites it covers."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.compiled import compiled, vectorised
from hylord_dist.kernels.values import Values

Floats = NDArray[np.float64]

# Column products are formed this many bytes at a time, to stay in the processor's cache.
PRODUCT_BYTES = 1 << 20
SLAB_SITES = 6000
# A contrast of cell types with less than this share of the mean variance is rounding error.
SINGULAR = 1e-6


@dataclass
class Sums:
    """Arrays that add up over sites. Their first axis is the sample."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def __iter__(self) -> Iterator[Floats]:
        return (getattr(self, field.name) for field in fields(self))

    def of(self, samples: slice) -> Self:
        """A view of some samples."""
        return type(self)(*(array[samples] for array in self))


@dataclass
class Squares(Sums):
    """`gram` holds the products of the cell types and the sample, each less the site's mean."""

    gram: Floats
    sites: Floats
    depth: Floats
    sampling: Floats

    @classmethod
    def zeros(cls, samples: int, cell_types: int) -> Self:
        return cls(np.zeros((samples, cell_types + 1, cell_types + 1)), *np.zeros((3, samples)))


def weighted_grams(weights: NDArray, columns: NDArray) -> Floats:
    """Σ_i weights[s, i] columns[j, i] columns[k, i], shaped (s, j, k)."""
    count, sites = columns.shape
    grams = np.zeros((len(weights), count, count))
    if 3 * len(weights) < count:
        for gram, weight in zip(grams, weights, strict=True):
            gram += (columns * weight) @ columns.T
        return grams
    columns = np.ascontiguousarray(columns)
    first, second = np.triu_indices(count)
    width = max(PRODUCT_BYTES // (len(first) * columns.itemsize), 256)
    products = np.empty((len(first), width), columns.dtype)
    packed = np.zeros((len(weights), len(first)))
    for start in range(0, sites, width):
        filled = _fill_products(columns, start, products)
        packed += weights[:, start : start + filled] @ products[:, :filled].T
    grams[:, first, second] = grams[:, second, first] = packed
    return grams


@compiled
def _fill_products(columns: NDArray, start: int, products: NDArray) -> int:
    filled = min(products.shape[1], columns.shape[1] - start)
    pair = 0
    for j in range(len(columns)):
        left = columns[j, start:]
        for k in range(j, len(columns)):
            right, product = columns[k, start:], products[pair]
            for i in range(filled):
                product[i] = left[i] * right[i]
            pair += 1
    return filled


def add_squares(sums: Squares, reference: Values, bulk: Values) -> tuple[Floats, int]:
    """Add the sites that every cell type covers. Return their own products and their number."""
    samples, sites = bulk.signal.shape
    count = len(reference.signal)
    whole_gram, whole_sites = np.zeros((count, count)), 0
    for start in range(0, sites, SLAB_SITES):
        levels = reference.at(slice(start, start + SLAB_SITES)).levels()
        centred, mean = np.empty(levels.shape[::-1]), np.empty(levels.shape[1])
        _centre(np.ascontiguousarray(levels), centred, mean)
        complete, gram = ~np.isnan(mean), centred.T @ centred
        whole_gram += gram
        whole_sites += int(np.count_nonzero(complete))

        missing, target = np.empty((samples, len(mean)), np.bool_), np.empty((samples, len(mean)))
        totals = np.zeros((4, samples))
        _cover(bulk.signal, bulk.depth, start, mean, missing, target, totals)
        cross = target @ centred
        sums.gram[:, :-1, -1] += cross
        sums.gram[:, -1, :-1] += cross
        sums.gram[:, -1, -1] += totals[0]
        sums.sites += totals[1]
        sums.depth += totals[2]
        sums.sampling += totals[3]
        # Add up the sample's sites, or take its gaps from the whole, whichever are fewer.
        for own, gaps, covered in zip(sums.gram[:, :-1, :-1], missing, totals[1], strict=True):
            few_gaps = 2 * covered > len(mean)
            rows = centred.compress(gaps if few_gaps else ~gaps, axis=0)
            own += gram - rows.T @ rows if few_gaps else rows.T @ rows
    return whole_gram, whole_sites


@compiled
def _centre(levels: NDArray[np.float32], centred: Floats, mean: Floats) -> None:
    """Shares sum to one, so centring a site changes no answer, and it helps conditioning."""
    for i in range(len(mean)):
        total = 0.0
        for k in range(len(levels)):
            total += levels[k, i]
        mean[i] = centre = total / len(levels)
        for k in range(len(levels)):
            centred[i, k] = levels[k, i] - centre if centre == centre else 0.0


@vectorised
def _cover(
    signal: NDArray,
    depth: NDArray[np.uint32] | None,
    start: int,
    mean: Floats,
    missing: NDArray[np.bool_],
    target: Floats,
    totals: Floats,
) -> None:
    for s in range(len(signal)):
        signals = signal[s, start:]
        if depth is not None:
            depths = depth[s, start:]
        squares = sites = reads = sampling = 0.0
        for i in range(len(mean)):
            count = 1.0 if depth is None else float(depths[i])
            inverse = 1 / count
            level = signals[i] * inverse
            offset = level - mean[i]
            present = (count > 0) & (offset == offset)
            missing[s, i] = not present
            target[s, i] = offset = offset if present else 0.0
            squares += offset * offset
            sites += 1.0 if present else 0.0
            reads += count if present else 0.0
            # The site's mean stands in for the sample's level, which one read cannot estimate.
            sampling += mean[i] * (1 - mean[i]) * inverse if present else 0.0
        totals[0, s], totals[1, s], totals[2, s], totals[3, s] = squares, sites, reads, sampling


def tangled_types(gram: Floats) -> NDArray[np.bool_]:
    """The cell types whose shares can be traded without changing the fit.

    `gram` is shaped (..., type, type) and comes from profiles that are centred at each site.
    """
    count = gram.shape[-1]
    size = np.trace(gram, axis1=-2, axis2=-1)[..., None, None] / count
    # Centring leaves the sum of the shares without information. The constraint supplies it.
    values, vectors = np.linalg.eigh(gram / np.where(size > 0, size, 1) + 1 / count)
    return (vectors**2 * (values < SINGULAR)[..., None, :]).sum(axis=-1) > 1e-4


def distances(gram: Floats, noise: Floats) -> Floats:
    """Between each pair of profiles, from their products and the noise in each one's square."""
    products = gram - np.diag(noise)
    own = np.diag(products)
    return np.sqrt((own + own[:, None] - 2 * products).clip(0))
