"""A study as its owner keeps it: a reference, incoming files, a cohort and a result."""

import fsspec
import numpy as np
import pandas as pd
import xarray as xr

import hylord_dist
from hylord_dist.kernels import keys as k
from hylord_dist.simulate import simulate
from tests.services.processes import environment, finish


class Specimens:
    """Simulated files, the counts in them, and their proportions as found in this process."""

    def __init__(self, folder, sites, count):
        cohort = simulate(sites, cell_types=4, samples=count)
        self.modified, self.depth = cohort.bulk.signal, cohort.bulk.depth
        contig = np.array(cohort.contigs)[k.contig_of(cohort.keys)]
        start = k.position_of(cohort.keys)
        self.files = [folder / f"specimen_{number}.bed" for number in range(count)]
        for path, modified, depth in zip(self.files, self.modified, self.depth, strict=True):
            percent = 100 * modified // np.maximum(depth, 1)
            fields = [contig, start, start + 1, "m", depth, ".", start, start + 1, "255,0,0", depth]
            _write(path, [*fields, percent, modified, depth - modified, *[0] * 5], depth > 0)
        percents = np.round(100 * np.nan_to_num(cohort.reference.levels()))
        _write(folder / "reference.bed", [contig, start, start + 1, "m", *percents], slice(None))
        self.reference = folder / "reference.zarr"
        hylord_dist.build_reference([folder / "reference.bed"], self.reference)
        self.proportions = hylord_dist.deconvolve(self.files, self.reference).proportion.to_numpy()
        # No specimen's answer may pass for another's.
        assert len(np.unique(self.proportions.round(3), axis=0)) == count


def _write(path, columns, rows):
    table = pd.DataFrame(dict(enumerate(columns)))[rows]
    table.to_csv(path, sep="\t", header=False, index=False)


class Project:
    def __init__(self, specimens, root, s3=None):
        self.specimens = specimens
        self.root = str(root)
        self.settings = s3.settings if s3 else {}
        self.env = environment(**self.settings)
        self.storage_options = s3.storage_options if s3 else None
        self.files = s3.filesystem() if s3 else fsspec.filesystem("file", auto_mkdir=True)
        self.reference, self.incoming, self.cohort, self.result = self.places = [
            f"{root}/{name}"
            for name in ("reference.zarr", "incoming/", "cohort.zarr", "result.zarr")
        ]
        self.files.put(str(specimens.reference), self.reference, recursive=True)
        self.ingest = ["ingest", "--sites", self.reference, "-o", self.cohort, self.incoming]
        self.update = ["run", "-r", self.reference, self.cohort, "-o", self.result, "--update"]
        # The specimen in each sample's file.
        self.delivered = {}

    def deliver(self, **specimens):
        for name, specimen in specimens.items():
            self.files.put_file(str(self.specimens.files[specimen]), f"{self.incoming}{name}.bed")
        self.delivered |= specimens

    def command(self, *arguments, env=None, status=0):
        done = finish(["hylord-dist", *arguments], env or self.env, status)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def nightly(self, env=None, status=0):
        return finish(["hylord-nightly", *self.places], env or self.env, status)

    def opened(self, store, **options):
        """With plain xarray, which shares no code with the writer."""
        if self.files.exists(f"{store}/zarr.json"):
            options |= {"chunks": None, "storage_options": self.storage_options}
            return xr.open_zarr(store, **options).load()
        return None

    def stored(self):
        """The specimen in each sample of the cohort. A row that is not a whole specimen fails."""
        if (cohort := self.opened(self.cohort)) is None:
            return {}
        found = {}
        for row, name in enumerate(cohort["sample"].to_numpy()):
            if not name.endswith("(being replaced)"):
                same = self.specimens.modified == cohort["modified"][row].to_numpy()
                same &= self.specimens.depth == cohort["depth"][row].to_numpy()
                [found[name]] = np.flatnonzero(same.all(axis=1))
        return found

    def solved(self):
        """The specimen whose answer each sample has. Any other answer fails."""
        if (result := self.opened(self.result)) is None:
            return {}
        found = {}
        for name, row in zip(result["sample"].data, result["proportion"].data, strict=True):
            assert name not in found
            errors = np.abs(self.specimens.proportions - row).max(axis=1)
            assert errors.min() < 1e-6, (name, errors)
            found[name] = errors.argmin()
        return found

    def assert_complete(self):
        assert self.stored() == self.solved() == self.delivered
        hidden = [path for path in self.files.find(self.root) if "/." in path.split(".zarr")[-1]]
        # A kill can leave the one file that was being written. Nothing reads it.
        assert [path for path in hidden if not path.endswith(".partial")] == []
        for store in self.cohort, self.result:
            assert self.opened(store, consolidated=False).equals(self.opened(store))
