"""Accuracy and speed with unknown cell types, beside DeMethify. Errors are in percentage points.

    python -m benchmarks.unknown_types [--demethify CHECKOUT --python ITS_PYTHON] [--parts PART...]

DeMethify gets the read depths and its default settings, with each of two starts and on each of two
choices of sites. The run that comes nearest to the truth counts. With --work its answers are kept.
"""

import io
import json
import logging
import re
import resource
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import linear_sum_assignment

from benchmarks.accuracy import dataset, score, summary, table
from benchmarks.speed import linked, mebibytes
from benchmarks.timing import OURS, folder_options, heading, measure, row, simulated, work_folder
from hylord_dist import InputError, deconvolve
from hylord_dist.simulate import simulate

ATLASES = {
    "Loyfer": "loyfer_wgbs_atlas/reference.tsv.gz",
    "Lee": "brain_references/reference_lee.tsv.gz",
    "Tian": "brain_references/reference_tian.tsv.gz",
}
# Many runs share a process, since DeMethify compiles its loops anew in each.
PEER_MAIN = """
import json, sys
from demethify.demethify import main
for sys.argv[1:] in json.load(open(sys.argv[1])):
    main()
"""
PEER_ANSWER = "celltypes_proportions.csv"
# DeMethify gets this many sites of a genome, and the whole of a list of markers.
PEER_SITES = 8000
PEER_STARTS = ("uniform_", "SVD")


@dataclass(frozen=True)
class Case:
    """`truth` has the `hidden` types last. The frames have a row for each site."""

    name: str
    truth: np.ndarray
    hidden: int
    bulk: pd.DataFrame | xr.Dataset | list[Path]
    reference: pd.DataFrame | xr.Dataset | Path | None

    def run(self, count: int | str | None = None, **options: Any) -> xr.Dataset:
        wanted = self.hidden if count is None else count
        return deconvolve(self.bulk, self.reference, additional_cell_types=wanted, **options)

    def paired(self, found: np.ndarray) -> np.ndarray:
        """The truth, with its hidden types in the order of the estimates that are nearest."""
        known = self.truth.shape[1] - self.hidden
        misses = (np.nan_to_num(found)[:, known:, None] - self.truth[:, None, known:]) ** 2
        order = linear_sum_assignment(misses.sum(axis=0))[1]
        return self.truth[:, np.r_[:known, known + order]]

    def errors(self, found: np.ndarray) -> dict[str, float]:
        """Mean squares, over all types and over the hidden ones."""
        squares = (np.nan_to_num(found, nan=1 / found.shape[1]) - self.paired(found)) ** 2
        return {"squares": squares.mean(), "hidden": squares[:, -self.hidden :].mean()}

    def score(self) -> dict[str, float]:
        """A refusal is scored as equal shares, with intervals from 0 to 1."""
        try:
            result = self.run()
        except InputError:
            blank = ("sample", "cell_type"), np.full_like(self.truth, np.nan)
            result = xr.Dataset(dict.fromkeys(("proportion", "lower", "upper"), blank))
        found = result["proportion"].to_numpy()
        return score(result, self.paired(found)) | self.errors(found)

    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame | None]:
        """The samples' levels and depths, and the reference."""
        if isinstance(self.bulk, pd.DataFrame):
            return self.bulk, self.bulk * 0 + 1, self.reference
        if isinstance(self.bulk, xr.Dataset):
            bulk, known = self.bulk.transpose(), self.reference.transpose()
            levels, reference = ((data.modified / data.depth).to_pandas() for data in (bulk, known))
            return levels, bulk.depth.to_pandas(), reference
        files = {path.stem: bed(path) for path in self.bulk}
        levels, depth = (pd.DataFrame({n: f[c] for n, f in files.items()}) for c in (10, 9))
        return levels / 100, depth, self.reference and bed(self.reference).drop(columns=2) / 100


def bed(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", header=None, index_col=[0, 1, 3])


@dataclass(frozen=True)
class Peer:
    checkout: Path
    python: Path
    work: Path

    def inputs(self, case: Case) -> list[Path]:
        """A folder of files for each choice of sites: by the samples' or the reference's spread."""
        home = self.work / "demethify" / re.sub(r"\W+", "_", case.name)
        if not home.exists():
            levels, depth, reference = case.frames()
            sites = levels.index if reference is None else reference.dropna().index
            levels, depth = levels.reindex(sites), depth.reindex(sites)
            spreads = {"samples": levels.var(axis=1)}
            if reference is not None and len(sites) > PEER_SITES:
                spreads["reference"] = reference.loc[sites].var(axis=1)
            for name, spread in spreads.items():
                (folder := home / name).mkdir(parents=True)
                top = spread.nlargest(PEER_SITES).index
                for number, sample in enumerate(levels):
                    columns = {"percent_modified": levels[sample], "valid_coverage": depth[sample]}
                    calls = pd.DataFrame(columns).loc[top].fillna(0)
                    calls.to_csv(folder / f"sample_{number:03}.csv", index=False)
                if reference is not None:
                    reference.loc[top].to_csv(folder / "reference.csv", index=False)
        return sorted(home.iterdir())

    def run(self, jobs: list[tuple[Path, int, str]]) -> float:
        """The seconds of a process that fits each folder with a number of types, from a start."""
        commands = []
        for folder, count, start in jobs:
            reference = [part for path in folder.glob("reference.csv") for part in ("--ref", path)]
            samples = "--methfreq", *sorted(folder.glob("sample_*.csv"))
            options = "--nbunknown", count, "--init", start, "--outdir", folder / start
            commands.append([*reference, *samples, *options])
        listing = self.work / "commands.json"
        listing.write_text(json.dumps([list(map(str, command)) for command in commands]))
        command = self.python, "-c", PEER_MAIN, listing
        return measure(*command, env={"PYTHONPATH": str(self.checkout)}).seconds

    def score(self, cases: list[Case]) -> Iterator[dict[str, float]]:
        runs = [(case, list(product(self.inputs(case), PEER_STARTS))) for case in cases]
        jobs = [(folder, case.hidden, start) for case, tries in runs for folder, start in tries]
        if missing := [job for job in jobs if not (job[0] / job[2] / PEER_ANSWER).exists()]:
            self.run(missing)
        for case, tries in runs:
            answers = (pd.read_csv(Path(*attempt, PEER_ANSWER), index_col=0) for attempt in tries)
            scores = (case.errors(answer.to_numpy().T) for answer in answers)
            yield min(scores, key=lambda errors: errors["squares"])


@dataclass(frozen=True)
class Bench:
    shared: Path
    work: Path
    seeds: int
    peer: Peer | None
    only: str

    def genome(
        self, seed: int, hidden: int, *, cpgs: int = 200_000, types: int = 12, samples: int = 16
    ) -> Case:
        """A cohort of simulate.py. If every type is hidden, its reference is left unused."""
        name = f"genome_{cpgs}_{types}_{samples}_{hidden}_{seed}"
        sizes = "--cpgs", cpgs, "--cell-types", types, "--samples", samples
        options = *sizes, "--hidden", hidden % types, "--seed", seed
        folder = simulated(self.shared, self.work / name, *options)
        truth, known = table(folder / "truth.tsv"), (folder / "cell_types.txt").read_text().split()
        truth = truth[[*known, *truth.columns.difference(known)]]
        bulk = [folder / "bulk" / f"{sample}.bed" for sample in truth.index]
        reference = folder / "reference.bed" if hidden < types else None
        return Case(name, truth.to_numpy(), hidden, bulk, reference)

    def compare(self, name: str, cohorts: Iterable[Case], peer: bool = True) -> None:
        if not re.search(self.only, name):
            return
        cases = list(cohorts)
        ours = [case.score() for case in cases]
        equal = [case.errors(np.full_like(case.truth, np.nan)) for case in cases]
        theirs = list(self.peer.score(cases)) if self.peer and peer else []
        wins = sum(our["squares"] < its["squares"] for our, its in zip(ours, theirs, strict=False))
        rival = summary(theirs, intervals=False), of_hidden(theirs)
        won = f"{wins} of {len(theirs)}" if theirs else ""
        row(name, summary(ours), of_hidden(ours), *rival, won, summary(equal, intervals=False))


def of_hidden(scores: list[dict[str, float]]) -> str:
    return summary([{"squares": errors["hidden"]} for errors in scores], intervals=False)


def comparison_heading() -> None:
    ours = "RMSE (coverage, width)", "Unknown types"
    heading("Case", *ours, "DeMethify", "Its unknown types", "Cohorts won", "Equal shares")


def in_memory(name: str, hidden: int, **options: Any) -> Case:
    """If every type is hidden, there is no reference."""
    cohort = simulate(**options)
    known = len(cohort.cell_types) - hidden
    bulk = dataset(cohort, cohort.bulk, "sample")
    reference = dataset(cohort, cohort.reference, "cell_type").isel(cell_type=slice(known))
    return Case(name, cohort.proportions, hidden, bulk, reference if known else None)


def alone(case: Case) -> Iterator[Case]:
    for number, path in enumerate(case.bulk):
        yield replace(case, truth=case.truth[[number]], bulk=[path])


def genomes(bench: Bench) -> None:
    comparison_heading()
    free = {"types": 4, "samples": 24}
    bench.compare("1 of 12 hidden, seed 1", [bench.genome(1, 1)])
    bench.compare("The same, each sample alone", alone(bench.genome(1, 1)), peer=False)
    bench.compare("4 types and no reference, seed 2", [bench.genome(2, 4, **free)])
    seeds = range(3, 3 + bench.seeds)
    for hidden in (1, 2, 3):
        bench.compare(
            f"{hidden} of 12 hidden, more seeds", (bench.genome(s, hidden) for s in seeds)
        )
    bench.compare("No reference, more seeds", (bench.genome(s, 4, **free) for s in seeds))


def left_out(name: str, atlas: pd.DataFrame) -> Iterator[Case]:
    """16 mixtures of an atlas's profiles, with the shares that simulate.py draws, all at 30×."""
    for seed, hidden in enumerate(atlas):
        profiles = atlas[[*atlas.columns.drop(hidden), hidden]].to_numpy().T
        shares = np.random.default_rng(seed).dirichlet([*[0.7] * (len(profiles) - 1), 2], 16)
        yield in_memory(f"{name} {hidden}", 1, profiles=profiles, proportions=shares, seed=seed)


def salas(folder: Path) -> Iterator[Case]:
    """Each type left out in turn, and last of all no reference."""
    bulk, reference = (table(folder / f"{name}.tsv.gz") for name in ("bulk", "reference"))
    truth = table(folder / "truth.tsv").loc[bulk.columns]
    for hidden in reference:
        known = reference.drop(columns=hidden)
        yield Case(f"Salas {hidden}", truth[[*known, hidden]].to_numpy(), 1, bulk, known)
    yield Case("Salas", truth.to_numpy(), truth.shape[1], bulk, None)


def real(bench: Bench) -> None:
    comparison_heading()
    data = bench.shared / "data/methylation"
    *partial, free = salas(data / "salas_blood_mixtures")
    bench.compare("Salas mixtures, each type left out", partial)
    bench.compare("Salas mixtures, no reference", [free])
    for name, path in ATLASES.items():
        cases = left_out(name, table(data / path).dropna())
        bench.compare(f"{name} atlas, each type left out", cases)


def counting(bench: Bench) -> None:
    """Cohorts of 16 samples and 12 types at 50,000 CpGs, from two simulators that share no code."""
    heading("Simulator", "Hidden", "`auto` is right", "RMSE (coverage, width)", "An extra type")
    sizes = {"sites": 50_000, "cell_types": 12, "samples": 16}
    makers = {
        "simulate.py": lambda seed, hidden: bench.genome(seed, hidden, cpgs=50_000),
        "hylord_dist.simulate": lambda seed, hidden: in_memory("", hidden, seed=seed, **sizes),
    }
    for (name, make), hidden in product(makers.items(), range(4)):
        cases = [make(100 * hidden + seed, hidden) for seed in range(5 * bench.seeds)]
        right = sum(case.run("auto").attrs["unknown_types_found"] == hidden for case in cases)
        if hidden:
            cells = summary([case.score() for case in cases]), ""
        else:
            cells = "", f"{np.mean([case.run(1)['proportion'][:, -1] for case in cases]):.2%}"
        row(name, hidden, f"{right} of {len(cases)}", *cells)


def processor_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def against_peer(bench: Bench, peer: Peer, name: str, case: Case) -> None:
    """Both programs read the sites that vary most between the samples."""
    folder = peer.inputs(case)[-1]
    files = {path.stem: pd.read_csv(path) for path in sorted(folder.glob("sample_*.csv"))}
    tables = {
        column: pd.DataFrame({sample: calls[column] for sample, calls in files.items()})
        for column in ("percent_modified", "valid_coverage")
    }
    if case.reference is not None:
        tables["reference"] = pd.read_csv(folder / "reference.csv")
    for stem, frame in tables.items():
        frame.rename("site_{}".format).to_csv(folder / f"{stem}.tsv", sep="\t", index_label="site")
    options = ["--depth", folder / "valid_coverage.tsv", "--additional-cell-types", case.hidden]
    if case.reference is not None:
        options += ["-r", folder / "reference.tsv"]
    started = processor_seconds()
    ours = measure(*OURS, "run", folder / "percent_modified.tsv", *options, repeats=3)
    between = processor_seconds()
    theirs = peer.run([(folder, case.hidden, PEER_STARTS[0])])
    busy = (processor_seconds() - between) / ((between - started) / 3)
    error = summary([case.errors(table(io.StringIO(ours.output)).to_numpy())], intervals=False)
    ratios = f"{theirs / ours.seconds:.1f}×", f"{busy:.1f}×"
    row(name, f"{ours.seconds:.1f} s", error, f"{theirs:.1f} s", *ratios)


def speed(bench: Bench) -> None:
    if bench.peer:
        heading(f"{PEER_SITES:,} sites", "Time", "RMSE", "DeMethify", "Ratio", "In processor time")
        against_peer(bench, bench.peer, "1 of 12 hidden", bench.genome(1, 1))
        against_peer(bench, bench.peer, "No reference", bench.genome(2, 4, types=4, samples=24))


def size(bench: Bench) -> None:
    case = bench.genome(1, 1, cpgs=2_500_000)
    folder = case.reference.parent
    reference, cohort = folder / "reference.zarr", folder / "cohort.zarr"
    if not cohort.exists():
        measure(*OURS, "reference", "-o", reference, case.reference)
        files = linked(case.bulk, folder / "64", 64)
        measure(*OURS, "ingest", "--sites", reference, "-o", cohort, files)
    heading("5 million rows × 64 samples", "Time", "Processor time", "Memory", "Ratio")
    times = []
    for count in (0, 1, "auto"):
        started = processor_seconds()
        arguments = "-r", reference, cohort, "--additional-cell-types", count
        cost = measure(*OURS, "run", *arguments, repeats=2)
        times.append(cost.seconds)
        busy, ratio = (processor_seconds() - started) / 2, cost.seconds / times[0]
        cells = f"{cost.seconds:.1f} s", f"{busy:.1f} s", mebibytes(cost), f"{ratio:.1f}×"
        row(f"`--additional-cell-types {count}`", *cells)


def main() -> None:
    parts = {part.__name__: part for part in (genomes, real, counting, speed, size)}
    parser = folder_options(__doc__)
    parser.add_argument("--demethify", type=Path, help="a checkout of DeMethify")
    parser.add_argument("--python", type=Path, default=sys.executable, help="one that can run it")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--only", default="", help="compare on the cases that match this pattern")
    options = parser.parse_args()
    logging.getLogger("hylord_dist").setLevel(logging.ERROR)
    with work_folder(options.work) as work:
        peer = options.demethify and Peer(options.demethify, options.python, work)
        for name in options.parts:
            parts[name](Bench(options.shared, work, options.seeds, peer, options.only))


if __name__ == "__main__":
    main()
