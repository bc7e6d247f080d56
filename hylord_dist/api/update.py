"""Brings a published result up to date, solving only the samples that it lacks."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hylord_dist.api.known import Solver
from hylord_dist.api.result import join_samples, warn_of_problems, with_notes, without_notes
from hylord_dist.errors import InputError
from hylord_dist.store.folder import Folder
from hylord_dist.store.lock import locked
from hylord_dist.store.results import UNFINISHED, publish, read_result

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)


def update_result(
    folder: Folder,
    solver: Solver,
    attributes: Mapping[str, Any],
    *,
    start_again: bool,
    wait_seconds: float,
) -> "xr.Dataset":
    """Samples that the input no longer has stay in the result."""
    cohorts, settings = solver.cohorts, attributes["settings"]
    if None in settings.values():
        raise InputError("A change in lazy arrays cannot be noticed. Update from stores or files.")
    with locked(folder, wait_seconds) as lock:
        old = read_result(folder)
        former = settings if old is None else old.attrs.get("settings", {})
        changed = [
            name.replace("_", " ") for name in settings if former.get(name) != settings[name]
        ]
        if changed and not start_again:
            raise InputError(
                f"{folder} was made with a different {', '.join(changed)}. Pass --force to solve "
                "every sample again, or write to another path."
            )
        kept = []
        old_notes: dict[str, dict[str, Any]] = {}
        if old is not None and not changed:
            estimates, old_notes = without_notes(old)
            kept = [estimates]
        current = {
            name
            for name, note in cohorts.notes.items()
            if note.get("checksum") and note["checksum"] == old_notes.get(name, {}).get("checksum")
        }
        stale = [name for name in cohorts.notes if name not in current]
        log.info(f"{len(current):,} samples are up to date, and {len(stale):,} are to be solved")
        parts = [part.drop_sel(sample=stale, errors="ignore") for part in kept]
        estimates = join_samples([*parts, *solver.all_but(current)]).compute()
        result = with_notes(
            estimates.drop_attrs(deep=False), old_notes | cohorts.notes, cohorts.failed
        )
        result = result.assign_attrs(attributes)
        if old is None or changed or not result.equals(old) or folder.has(UNFINISHED):
            publish(result, folder, lock)
    return result.assign_attrs(samples_failed=warn_of_problems(result.sel(sample=stale)))
