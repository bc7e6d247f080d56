"""Small cohorts as dictionaries and files, and an answer that shares no code with the package."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd


def least_squares_on_simplex(reference, bulk):
    """The exact minimiser in float64, by trying every set of non-zero proportions."""
    kept = ~np.isnan(bulk) & ~np.isnan(reference).any(axis=1)
    reference, bulk = reference[kept].astype(float), bulk[kept].astype(float)
    count, best = reference.shape[1], (np.inf, None)
    for size in range(1, count + 1):
        for last, *others in combinations(range(count), size):
            contrasts = reference[:, others] - reference[:, [last]]
            shares = np.zeros(count)
            shares[others] = np.linalg.lstsq(contrasts, bulk - reference[:, last])[0]
            shares[last] = 1 - shares.sum()
            error = np.sum((reference @ shares - bulk) ** 2)
            if shares.min() >= 0 and error < best[0]:
                best = error, shares
    return best[1]


def bedmethyl_line(contig, position, code, modified, depth, strand=".", other=0):
    ends = position, position + 1
    fields = [contig, *ends, code, depth, strand, *ends, "255,0,0", depth]
    fields += [
        f"{100 * modified / depth:.2f}",
        modified,
        depth - modified - other,
        other,
        0,
        0,
        0,
        0,
    ]
    return "\t".join(map(str, fields)) + "\n"


@dataclass
class Study:
    """Arrays over (CpG, mark, column) with the marks h and m, and depths over (CpG, sample)."""

    cpgs: list[tuple[str, int]]
    profiles: np.ndarray
    proportions: np.ndarray
    modified: np.ndarray
    depth: np.ndarray

    @classmethod
    def random(cls, seed=0, cpgs=300, types=3, samples=2, depth=30, missing=0.1):
        rng = np.random.default_rng(seed)
        contigs = np.sort(rng.choice(["chr1", "chr10", "chr2", "chrX", "chrM"], cpgs))
        positions = 1000 + np.cumsum(rng.integers(2, 150, cpgs))
        profiles = rng.dirichlet([0.5, 1, 1], (cpgs, types)).transpose(0, 2, 1)[:, :2]
        profiles = np.floor(profiles * 1e4) / 1e4
        proportions = rng.dirichlet(np.ones(types), samples)
        reads = rng.poisson(depth, (cpgs, samples)) * (rng.random((cpgs, samples)) >= missing)
        levels = (profiles @ proportions.T).transpose(0, 2, 1)
        chances = np.concatenate([levels, 1 - levels.sum(axis=2, keepdims=True)], axis=2)
        modified = rng.multinomial(reads, chances).transpose(0, 2, 1)[:, :2]
        sites = list(zip(contigs.tolist(), positions.tolist(), strict=True))
        return cls(sites, profiles, proportions, modified, reads)

    def levels(self, sample, min_depth=0):
        depth = np.where(self.depth[:, sample] > min_depth, self.depth[:, sample], np.nan)
        return self.modified[:, :, sample] / depth[:, None]

    def expected(self, min_depth=0, pick=lambda array: array.reshape(-1, *array.shape[2:])):
        """`pick` turns an array over (CpG, mark, ...) into the rows that are fitted."""
        return np.array(
            [
                least_squares_on_simplex(pick(self.profiles), pick(self.levels(sample, min_depth)))
                for sample in range(self.depth.shape[1])
            ]
        )

    def sample_lines(self, sample):
        return [
            bedmethyl_line(*cpg, code, counts[mark], depth, other=counts[1 - mark])
            for cpg, counts, depth in zip(
                self.cpgs, self.modified[:, :, sample], self.depth[:, sample], strict=True
            )
            for mark, code in enumerate("hm")
            if depth
        ]

    def reference_lines(self):
        return [
            f"{contig}\t{at}\t{at + 1}\t{code}\t" + "\t".join(f"{100 * x:.2f}" for x in row) + "\n"
            for (contig, at), rows in zip(self.cpgs, self.profiles, strict=True)
            for code, row in zip("hm", rows, strict=True)
        ]

    def write(self, folder):
        """The paths of the reference and of the samples."""
        folder.mkdir(exist_ok=True)
        samples = [folder / f"s{sample}.bed" for sample in range(self.depth.shape[1])]
        for sample, path in enumerate(samples):
            path.write_text("".join(self.sample_lines(sample)))
        (folder / "reference.bed").write_text("".join(self.reference_lines()))
        return folder / "reference.bed", samples

    def coordinates(self):
        sites = pd.DataFrame([(*cpg, code) for cpg in self.cpgs for code in "hm"])
        names = ("chrom", "position", "mark")
        return {name: ("site", sites[column].to_numpy()) for column, name in enumerate(names)}
