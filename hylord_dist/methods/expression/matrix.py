"""An expression matrix in memory, with its names."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hylord_dist.errors import InputError

Index = NDArray[np.integer] | NDArray[np.bool_]


@dataclass(frozen=True)
class Matrix:
    """`values` is (gene, sample), with NaN where one is missing. It is never changed in place."""

    name: str
    genes: NDArray[np.object_]
    samples: NDArray[np.object_]
    values: NDArray[np.float32]
    # What is added before taking logarithms: nothing, if the values came as plain logarithms.
    pseudocount: float = 1.0

    def holding(self, values: NDArray, pseudocount: float | None = None) -> Self:
        pseudocount = self.pseudocount if pseudocount is None else pseudocount
        return replace(self, values=values.astype(np.float32, copy=False), pseudocount=pseudocount)

    def of_genes(self, genes: Index) -> Self:
        if genes.dtype == bool and genes.all():
            return self
        return replace(self, genes=self.genes[genes], values=self.values[genes])

    def of_samples(self, samples: Index) -> Self:
        if samples.dtype == bool and samples.all():
            return self
        return replace(self, samples=self.samples[samples], values=self.values[:, samples])

    def totals(self) -> NDArray[np.float64]:
        return self.values.sum(axis=0, dtype=np.float64)

    def whole_numbers(self) -> bool:
        """Whether the values may be counts."""
        return not (abs(self.values - np.rint(self.values)) > 0).any()

    def refuse(self, wrong: NDArray[np.bool_], problem: str) -> None:
        if wrong.any():
            gene, sample = np.unravel_index(wrong.argmax(), wrong.shape)
            raise InputError(
                f"{self.name}: {self.values[gene, sample]:g} (gene {self.genes[gene]!r}, sample "
                f"{self.samples[sample]!r}) {problem}."
            )


def most_expressed(values: NDArray, offset: float, count: int) -> NDArray[np.intp]:
    """The expressed genes with the largest sums of log2(value + offset), largest first."""
    with np.errstate(divide="ignore"):
        sums = np.log2(values + np.float32(offset)).sum(axis=1, dtype=np.float64)
    order = np.argsort(-sums, kind="stable")
    return order[values.max(axis=1)[order] > 0][:count]
