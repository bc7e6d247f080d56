"""Options that several commands share, each declared once."""

import functools
import logging
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import click

from hylord_dist.formats.names import LAYOUT_NAMES, SCALES

Command = Callable[..., None]


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(
        lambda inner, add: add(inner), reversed(decorators), command
    )


def _names(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> list[str] | None:
    return [name.strip() for names in given for name in names.split(",") if name.strip()] or None


def _factors(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    names, _, numbers = zip(*(part.rpartition("=") for part in text.split(",")), strict=True)
    factors = [click.FLOAT(number, option, context) for number in numbers]
    return dict(zip(map(str.strip, names), factors, strict=True)) if any(names) else factors


SIGNALS = ("both", "5mC", "5hmC", "sum")

force = click.option("--force", is_flag=True, help="Replace an output that exists.")
replace = click.option(
    "--replace", is_flag=True, help="Replace what has changed under the same name."
)
cell_type_list = click.option(
    "-l",
    "--cell-type-list",
    metavar="FILE",
    help="Names of the reference's columns, one on each line.",
)
cell_types = click.option(
    "--cell-types", metavar="A,B", multiple=True, callback=_names, help="Use only these cell types."
)
signal = click.option(
    "--signal",
    type=click.Choice(SIGNALS, case_sensitive=False),
    help="Marks to use: both apart (the default), one of them, or their sum.",
)
scale = click.option(
    "--scale",
    type=click.Choice(SCALES),
    help="The scale of a matrix, where it is not plain. log2 and linear mean gene expression.",
)
scale_factors = click.option(
    "--scale-factors",
    metavar="[NAME=]X,...",
    callback=_factors,
    help="Each type's expression signal per cell. Turns shares of signal into shares of cells.",
)
scratch = click.option(
    "--scratch",
    metavar="FOLDER",
    help="A place for temporary stores that every worker sees. The default is TMPDIR, or the "
    "working directory with --scheduler.",
)
reading = together(
    click.option("--sample-sheet", metavar="FILE", help="A table of names, files and metadata."),
    click.option(
        "--layout",
        type=click.Choice(LAYOUT_NAMES),
        metavar="NAME",
        help=f"The files' layout, where the content cannot show it: {', '.join(LAYOUT_NAMES)}.",
    ),
    scale,
    click.option("--depth", metavar="FILE", help="A matrix of read depths for a matrix of levels."),
    click.option("--manifest", metavar="FILE", help="The positions of array probes."),
    scratch,
)


def computing(command: Command) -> Command:
    """Add the options that say where the work runs. The command is given `wait` if it takes it."""

    @click.option(
        "-t",
        "--threads",
        type=click.IntRange(min=0),
        help="Threads to use. The default is all cores.",
    )
    @click.option(
        "--workers", type=click.IntRange(min=1), help="Start this many local Dask workers."
    )
    @click.option(
        "--scheduler",
        metavar="ADDRESS",
        envvar="DASK_SCHEDULER_ADDRESS",
        help="Use a running Dask cluster.",
    )
    @click.option(
        "--wait",
        type=click.FloatRange(min=0),
        default=600,
        metavar="SECONDS",
        show_default=True,
        help="How long to wait for a worker, or for another writer.",
    )
    @click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors.")
    @functools.wraps(command)
    def run(
        threads: int | None,
        workers: int | None,
        scheduler: str | None,
        wait: float,
        quiet: bool,
        **options: Any,
    ) -> None:
        import dask

        source = click.get_current_context().get_parameter_source("scheduler")
        if workers and source is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError("Give --workers or --scheduler, not both.")
        logging.getLogger("hylord_dist").setLevel(logging.WARNING if quiet else logging.INFO)
        if "wait" in command.__annotations__:
            options["wait"] = wait
        with ExitStack() as stack:
            stack.enter_context(dask.config.set(num_workers=threads or None))
            if workers or scheduler:
                from hylord_dist.engine.cluster import connect

                stack.enter_context(connect(scheduler, workers, threads, wait))
            command(**options)

    return run
