"""A result, or the path of one, as a page or a DataFrame."""

import os
from pathlib import PurePosixPath

import pandas as pd
import xarray as xr

from hylord_dist.api.inputs import Location
from hylord_dist.api.output import open_result, refuse_existing
from hylord_dist.errors import InputError, redact
from hylord_dist.report.estimates import checked
from hylord_dist.report.frames import frame_of
from hylord_dist.report.page import page_of
from hylord_dist.store.folder import folder_and_key

Result = xr.Dataset | Location

DEFAULT_TITLE = "Cell type proportions"


def loaded(result: Result) -> xr.Dataset:
    if not isinstance(result, str | os.PathLike):
        return checked(result)
    if PurePosixPath(result).suffix.lower() in (".tsv", ".csv", ".txt"):
        raise InputError(
            f"{redact(os.fspath(result))} is a table, and the whole result is needed. Write one "
            "with -o NAME.zarr."
        )
    return open_result(result)


def write_report(
    result: Result, path: Location, *, title: str | None = None, force: bool = False
) -> None:
    """Write a result as one HTML page, which holds all that it needs and works offline.

    The page appears only once it is whole, and replaces an existing file only with `force`.
    """
    folder, key = folder_and_key(path)
    if not key.lower().endswith((".html", ".htm")):
        raise InputError(f"A report is a web page. Give {folder}/{key} the extension .html.")
    refuse_existing(path, force)
    # A name that came from a file name may hold bytes that are not text.
    folder.put(key, page_of(loaded(result), title or DEFAULT_TITLE).encode(errors="replace"))


def to_pandas(result: Result, *, long: bool = False) -> pd.DataFrame:
    """The proportions, with a row for each sample and a column for each cell type.

    The `long` form has a row for each sample and cell type, with the interval, the status, the
    flag, the metadata and the quality figures. What the result lacks is NaN.
    """
    return frame_of(loaded(result), long)
