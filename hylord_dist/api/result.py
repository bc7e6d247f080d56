"""A method's arrays as the xarray result, with what made it."""

import logging
import os
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from hylord_dist.errors import redact
from hylord_dist.store.reader import StoredTable
from hylord_dist.store.table import Table
from hylord_dist.version import __version__

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)

OK = "ok"
LIBRARIES = ("clarabel", "dask", "numba", "numpy", "xarray")
WARNING_LINES = 20


def provenance(command: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Attributes that zarr can store, and that hold no credentials."""
    return {
        "command": command,
        "versions": {"hylord-dist": __version__} | {name: version(name) for name in LIBRARIES},
        "options": {name: _plain(value) for name, value in options.items()},
    }


def _plain(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return redact(os.fspath(value))
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, Mapping):
        return {str(name): _plain(entry) for name, entry in value.items()}
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, int | float | None) else f"<{type(value).__name__}>"


def sample_notes(table: Table) -> dict[str, dict[str, Any]]:
    """For each sample: its source, row counts, checksum and metadata."""
    if isinstance(table, StoredTable):
        records = table.records()
    else:
        checksums = table.fingerprints() or [""] * len(table.columns)
        records = [{"files": [table.name], "checksum": checksum} for checksum in checksums]
    return {
        name: record
        | {"checksum": record["checksum"] and table.sites.digest[:8] + record["checksum"]}
        for name, record in zip(table.columns, records, strict=True)
    }


def with_notes(
    estimates: "xr.Dataset", notes: Mapping[str, Mapping[str, Any]], failed: Mapping[str, Exception]
) -> "xr.Dataset":
    """A row for each noted sample, with its source as variables and its metadata as coordinates."""
    result = _with_samples(estimates, list(notes))
    if failed:
        reasons = _texts([str(failed.get(name, "")) for name in notes])
        result["status"] = result["status"].where(reasons == "", reasons)
    ordered = notes.values()
    result = result.assign(
        source=("sample", _texts([", ".join(note["files"]) for note in ordered])),
        checksum=("sample", _texts([note.get("checksum", "") for note in ordered])),
        rows_read=("sample", np.array([note.get("rows", np.nan) for note in ordered], float)),
        rows_matched=("sample", np.array([note.get("matched", np.nan) for note in ordered], float)),
    )
    metadata = [note.get("metadata", {}) for note in ordered]
    names = []
    for field in dict.fromkeys(field for entries in metadata for field in entries):
        # The name becomes a folder of the result store.
        name = field.replace("/", "_").replace("\\", "_")
        while (
            name in result.variables or name in result.dims or name.startswith((".", "__", "zarr."))
        ):
            name = f"metadata_{name}"
        result.coords[name] = ("sample", _texts([entries.get(field, "") for entries in metadata]))
        names.append([field, name])
    return result.assign_attrs(metadata=dict(names))


def without_notes(result: "xr.Dataset") -> tuple["xr.Dataset", dict[str, dict[str, Any]]]:
    """Undo `with_notes`."""
    fields = result.attrs["metadata"]
    names = ["source", "checksum", "rows_read", "rows_matched", *fields.values()]
    rows = zip(*(result[name].to_numpy().tolist() for name in ["sample", *names]), strict=True)
    notes = {
        sample: {
            "files": [source],
            "checksum": checksum,
            "rows": read,
            "matched": matched,
            "metadata": dict(zip(fields, metadata, strict=True)),
        }
        for sample, source, checksum, read, matched, *metadata in rows
    }
    return result.drop_vars(names), notes


def _texts(texts: Sequence[str]) -> np.ndarray:
    return np.array(texts, object)


def _with_samples(result: "xr.Dataset", samples: Sequence[str]) -> "xr.Dataset":
    if result["sample"].to_numpy().tolist() == list(samples):
        return result.copy()
    blanks = {"O": "", "U": "", "T": "", "i": 0, "u": 0, "b": False}
    fill = {n: blanks[v.dtype.kind] for n, v in result.variables.items() if v.dtype.kind in blanks}
    return result.reindex(sample=_texts(samples), fill_value=fill)


def join_samples(parts: Sequence["xr.Dataset"]) -> "xr.Dataset":
    import xarray as xr

    if len(parts) == 1:
        return parts[0]
    return xr.concat(
        parts, "sample", data_vars="minimal", coords="minimal", compat="override", join="exact"
    )


def warn_of_problems(result: "xr.Dataset") -> int:
    samples, statuses = result["sample"].to_numpy(), result["status"].to_numpy()
    flags = result["flag"].to_numpy() if "flag" in result else [""] * len(samples)
    return log_problems(list(samples), list(statuses), list(flags))


def log_problems(samples: Sequence[str], statuses: Sequence[str], flags: Sequence[str]) -> int:
    """Log the samples that failed or are flagged, and return how many failed."""
    problems = [
        f"{name} has no result: {status}" if status != OK else f"{name} is flagged: {flag}"
        for name, status, flag in zip(samples, statuses, flags, strict=True)
        if status != OK or flag
    ]
    for problem in problems[:WARNING_LINES]:
        log.warning(problem)
    if len(problems) > WARNING_LINES:
        log.warning(
            f"{len(problems) - WARNING_LINES:,} more samples failed or are flagged. A .zarr result "
            "has each one's status and flag."
        )
    return sum(status != OK for status in statuses)
