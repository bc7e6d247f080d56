"""Writes a result where the user asks, never over something that they did not mean to lose."""

import logging
import os
from itertools import count
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from hylord_dist.api.answer import Answer
from hylord_dist.api.inputs import DEFAULT_WAIT_SECONDS, Location
from hylord_dist.engine.jobs import is_store
from hylord_dist.errors import InputError, redact
from hylord_dist.report.table import hylord_table, proportion_table
from hylord_dist.store.folder import absolute, folder_and_key, folder_at, is_remote
from hylord_dist.store.lock import locked
from hylord_dist.store.results import holds_result, publish, read_result

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)


def refuse_existing(path: Location, force: bool) -> None:
    """Check an output before the work that would fill it."""
    url = absolute(path)
    if is_store(url):
        taken = holds_result(folder_at(url))
    else:
        folder, key = folder_and_key(url)
        taken = folder.has(key)
        if taken and not is_remote(url) and not Path(url).is_file():
            raise InputError(f"{path} is a folder or a device. Name a file to write.")
    if not is_remote(url):
        nearest = next(parent for parent in Path(url).parents if parent.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"Cannot write {path}: {nearest} is not a folder open to writing.")
    if taken and not force:
        raise InputError(f"{redact(url)} already exists. Pass --force to replace it.")


def save(
    result: "xr.Dataset",
    path: Location,
    *,
    format: str = "table",
    force: bool = False,
    wait: float = DEFAULT_WAIT_SECONDS,
) -> None:
    """Write the whole result to `NAME.zarr`, or its proportions to a table, in one step.

    With `format="hylord"`, a file that exists is kept and `NAME_1.txt` is written beside it.
    """
    write(Answer.of(result), path, format, force, wait)


def write(answer: Answer, path: Location, format: str, force: bool, wait: float) -> None:
    if is_store(absolute(path)):
        if format == "hylord":
            raise InputError("HyLoRD's format is a text file. Give the output another extension.")
        with locked(folder_at(path), wait) as lock:
            refuse_existing(path, force)
            publish(answer.dataset(), folder_at(path), lock)
        log.info(f"Wrote {folder_at(path)}")
        return
    folder, key = folder_and_key(path)
    refuse_existing(path, force or format == "hylord")
    if format != "hylord":
        separator = "," if key.lower().endswith(".csv") else "\t"
        folder.put(key, proportion_table(answer.proportions(), separator).encode())
        log.info(f"Wrote {folder}/{key}")
        return
    if not force and folder.has(key):
        taken = PurePosixPath(key)
        beside = (f"{taken.stem}_{number}{taken.suffix}" for number in count(1))
        key = next(name for name in beside if not folder.has(name))
        log.warning(f"{taken} already exists, so the result is in {key}")
    folder.put(key, hylord_table(answer.proportions()).encode())


def open_result(path: Location) -> "xr.Dataset":
    """A saved result, in memory. Unlike `xarray.open_zarr`, this notices a lost chunk."""
    folder = folder_at(path)
    result = read_result(folder)
    if result is None:
        raise InputError(f"There is no result at {folder}. Write one with -o NAME.zarr.")
    return result
