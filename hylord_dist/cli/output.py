"""Sends a result to standard output or to a file, and ends with the right exit status."""

from typing import TYPE_CHECKING

import click

from hylord_dist.errors import InputError, SamplesFailedError

if TYPE_CHECKING:
    from hylord_dist.api.answer import Answer


def check_output(path: str | None, force: bool) -> None:
    from hylord_dist.api.output import refuse_existing

    if path is not None:
        refuse_existing(path, force)


def deliver(
    answer: "Answer", path: str | None, *, force: bool, wait: float, format: str = "table"
) -> None:
    from hylord_dist.api.output import write
    from hylord_dist.report.table import hylord_table, proportion_table

    table = answer.proportions()
    if answer.samples_failed == len(table.samples):
        # The causes have been logged, and a table of blanks would help nobody.
        raise click.exceptions.Exit(InputError.exit_code)
    if path is not None:
        write(answer, path, format, force, wait)
    else:
        click.echo((hylord_table if format == "hylord" else proportion_table)(table), nl=False)
    exit_if_samples_failed(answer)


def exit_if_samples_failed(answer: "Answer") -> None:
    if answer.samples_failed:
        raise SamplesFailedError(
            f"There is no result for {answer.samples_failed:,} of the samples."
        )
