"""The layout of cohort and reference stores. docs/store-format.md specifies it."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hylord_dist.errors import DamagedStoreError, InputError
from hylord_dist.kernels import keys as k
from hylord_dist.kernels.sites import Sites
from hylord_dist.store.chunks import codecs
from hylord_dist.store.folder import Folder
from hylord_dist.store.table import METHYLATION
from hylord_dist.version import __version__

FORMAT_VERSION = 1
ROOT = "zarr.json"
ATTRIBUTE = "hylord_dist"
COHORT, REFERENCE, RESULT = "cohort", "reference", "result"
COLUMN_DIMENSIONS = {COHORT: "sample", REFERENCE: "cell_type"}
TEXTS_PER_CHUNK = 1024
# In a group of its own, since xarray wants one chunking along each dimension of a dataset.
RECORD = "provenance/record"
CONTIGS_IN_ATTRIBUTE = 4096


class Variable(NamedTuple):
    dtype: str
    meaning: str


VARIABLES = {
    "modified": Variable("uint32", "reads that carry the mark"),
    "depth": Variable("uint32", "reads with a valid call; 0 where the site is not covered"),
    "level": Variable("float32", "modified fraction; NaN where missing"),
    "expression": Variable("float32", "expression as given; NaN where missing"),
    "spread": Variable("float32", "variance of the level that is due to differences of donors"),
    "contig_index": Variable("int32", "the site's place in `contig`"),
    "position": Variable("uint32", "zero-based position"),
    "mark": Variable("uint8", "0 for 5hmC, 1 for 5mC, 2 for their sum"),
    "feature": Variable("object", "probe, region or gene"),
    "contig": Variable("object", "contig name"),
    "sample": Variable("object", "sample name"),
    "cell_type": Variable("object", "cell type name"),
    RECORD: Variable("object", "JSON: where the column came from, and its checksum"),
}
GENOMIC_LABELS = ("contig_index", "position", "mark")
# Other readers take a lost chunk for fill values, so these are values that no real site has.
FILL_VALUES = {"uint32": 2**32 - 1, "int32": -1, "uint8": 255, "float32": "-Infinity", "object": ""}


def value_arrays(has_depth: bool, has_spread: bool, quantity: str) -> tuple[str, ...]:
    """The arrays that hold `Values`, in its order."""
    signal = "level" if quantity == METHYLATION else "expression"
    return (("modified", "depth") if has_depth else (signal,)) + ("spread",) * has_spread


def label_arrays(sites: Sites) -> tuple[str, ...]:
    return GENOMIC_LABELS if sites.genomic else ("feature",)


@dataclass(frozen=True)
class Header:
    """What a store's root object commits."""

    kind: str
    sites: Sites
    arrays: tuple[str, ...]
    quantity: str
    # Changes whenever committed values may change, which appending never causes.
    edition: str
    rows: int = 0
    # Rows whose new values wait in a row at the end, to be copied over them.
    replacing: dict[int, int] = field(default_factory=dict)

    @property
    def dimension(self) -> str:
        return COLUMN_DIMENSIONS[self.kind]

    def live_rows(self) -> list[int]:
        """The row that holds each column."""
        return [self.replacing.get(row, row) for row in range(self.rows - len(self.replacing))]

    def site_documents(self) -> dict[str, dict[str, Any]]:
        sites = self.sites
        documents = {
            name: _array(name, {"site": (sites.count, sites.chunk)}) for name in label_arrays(sites)
        }
        if sites.contigs is not None:
            documents["contig"] = _array("contig", {"contig": (len(sites.contigs),) * 2})
            if len(sites.contigs) <= CONTIGS_IN_ATTRIBUTE:
                # A single variable that is taken from the dataset keeps this, but not `contig`.
                documents["contig_index"]["attributes"]["contigs"] = sites.contigs
        return documents

    def column_documents(self) -> dict[str, dict[str, Any]]:
        grid = {self.dimension: (self.rows, 1), "site": (self.sites.count, self.sites.chunk)}
        texts = {self.dimension: (self.rows, TEXTS_PER_CHUNK)}
        labels = " ".join(label_arrays(self.sites))
        return {name: _array(name, grid, coordinates=labels) for name in self.arrays} | {
            self.dimension: _array(self.dimension, texts),
            RECORD.partition("/")[0]: {"zarr_format": 3, "node_type": "group", "attributes": {}},
            RECORD: _array(RECORD, texts),
        }

    def root_document(self) -> dict[str, Any]:
        sites = self.sites
        parts = (k.contig_of, k.position_of, k.mark_of)
        attributes = stamp(self.kind) | {
            "quantity": self.quantity,
            "arrays": self.arrays,
            "edition": self.edition,
            "replacing": list(self.replacing.items()),
            "sites_digest": sites.digest,
            "marks": sites.marks,
            "strands": sites.strands,
            "chunk_edges": np.stack([part(sites.edges) for part in parts], axis=-1).tolist(),
        }
        return group_document(
            {ATTRIBUTE: attributes}, self.site_documents() | self.column_documents()
        )


def stamp(kind: str) -> dict[str, Any]:
    return {"kind": kind, "format_version": FORMAT_VERSION, "written_by": __version__}


def group_document(attributes: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    """A group that lists its arrays, so that writing this one object changes them all at once."""
    return {
        "zarr_format": 3,
        "node_type": "group",
        "attributes": attributes,
        "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": arrays},
    }


def _array(name: str, grid: dict[str, tuple[int, int]], **attributes: str) -> dict[str, Any]:
    dtype, meaning = VARIABLES[name]
    shape, chunk_shape = zip(*grid.values(), strict=True)
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": "string" if dtype == "object" else dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": FILL_VALUES[dtype],
        "codecs": codecs(dtype),
        "attributes": {"long_name": meaning, **attributes},
        "dimension_names": list(grid),
    }


def read_root(folder: Folder, *kinds: str) -> dict[str, Any] | None:
    """The root document, once its format version and kind are checked; None if there is none."""
    data = folder.get(ROOT)
    if data is None:
        return None
    try:
        root = json.loads(data)
        attributes = root["attributes"].get(ATTRIBUTE)
        if attributes is None:
            raise InputError(
                f"{folder} is a zarr store that hylord-dist did not write. Open it with xarray "
                "and pass that to the Python API."
            )
        version, kind = attributes["format_version"], attributes["kind"]
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise DamagedStoreError(f"{folder}/{ROOT} is damaged: {error!r}") from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{folder} has store format {version}, and this release reads format "
            f"{FORMAT_VERSION}. Upgrade hylord-dist."
        )
    if kinds and kind not in kinds:
        raise InputError(f"{folder} is a {kind} store, where a {' or '.join(kinds)} is needed.")
    return root
