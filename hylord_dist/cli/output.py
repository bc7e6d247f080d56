"""Sends a result to standard output or to a file, and ends with the right exit status."""

from typing import TYPE_CHECKING

import click

from hylord_dist.errors import InputError, SamplesFailedError

if TYPE_CHECKING:
    import xarray as xr


def check_output(path: str | None, force: bool) -> None:
    from hylord_dist.api.output import refuse_existing

    if path is not None:
        refuse_existing(path, force)


def deliver(
    result: "xr.Dataset", path: str | None, *, force: bool, wait: float, format: str = "table"
) -> None:
    from hylord_dist.api.output import save
    from hylord_dist.report.table import hylord_table, proportion_table

    if result.attrs.get("samples_failed") == result.sizes["sample"]:
        # The causes have been logged, and a table of blanks would help nobody.
        raise click.exceptions.Exit(InputError.exit_code)
    if path is not None:
        save(result, path, format=format, force=force, wait=wait)
    else:
        click.echo((hylord_table if format == "hylord" else proportion_table)(result), nl=False)
    exit_if_samples_failed(result)


def exit_if_samples_failed(result: "xr.Dataset") -> None:
    if failed := result.attrs.get("samples_failed"):
        raise SamplesFailedError(f"There is no result for {failed:,} of the samples.")
