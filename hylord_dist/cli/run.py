"""hylord-dist run"""

from contextlib import suppress
from typing import Any

import click

from hylord_dist.cli import options
from hylord_dist.cli.output import check_output, deliver, exit_if_samples_failed
from hylord_dist.formats.names import SCALES


def _count_or_auto(context: click.Context, option: click.Parameter, value: str) -> int | str:
    return "auto" if value.lower() == "auto" else click.IntRange(min=0)(value, option, context)


def _number_or_file(context: click.Context, option: click.Parameter, value: str | None) -> Any:
    with suppress(TypeError, ValueError):
        return float(value)  # type: ignore[arg-type]
    return value


@click.command()
@click.argument("bulk", nargs=-1)
@click.option(
    "-r",
    "--reference-matrix",
    "--reference",
    "reference",
    metavar="PATH",
    help="A reference table or store.",
)
@options.cell_type_list
@click.option("-c", "--cpg-list", metavar="FILE", help="Use only these sites.")
@click.option(
    "-o",
    "--outpath",
    "--output",
    "output",
    metavar="PATH",
    help="NAME.tsv for the table, NAME.zarr for the whole result.",
)
@click.option(
    "--format",
    type=click.Choice(["table", "hylord"]),
    default="table",
    help="A row of fractions for each sample (the default), or HyLoRD's percentages.",
)
@options.force
@click.option("--update", is_flag=True, help="Solve only the samples that the .zarr output lacks.")
@click.option(
    "--method",
    type=click.Choice(["corrected", "hylord"]),
    default="corrected",
    help="Weighted and corrected for reference noise (the default), or HyLoRD's least squares.",
)
@options.cell_types
@click.option(
    "--reference-depth",
    metavar="N|FILE",
    callback=_number_or_file,
    help="The read depth of a reference that holds none: a number, or a matrix.",
)
@click.option("--reference-scale", type=click.Choice(SCALES), help="As --scale, for the reference.")
@click.option(
    "--min-read-depth",
    type=click.IntRange(min=0),
    help="Keep depths above this. The default is 0, or 10 with --method hylord.",
)
@click.option("--max-read-depth", type=click.IntRange(min=0), help="Keep depths below this.")
@options.signal
@click.option("--only-methylation-signal", is_flag=True, help="The same as --signal 5mC.")
@click.option("--only-hydroxy-signal", is_flag=True, help="The same as --signal 5hmC.")
@click.option(
    "--additional-cell-types",
    default="0",
    metavar="K|auto",
    callback=_count_or_auto,
    help="Also estimate this many types that the reference lacks.",
)
@click.option(
    "--max-iterations", type=click.IntRange(min=1), help="Rounds of the fit of additional types."
)
@click.option(
    "--convergence-threshold",
    type=click.FloatRange(min=0),
    help="The change at which that fit stops.",
)
@click.option("--bounds", metavar="FILE", help="Known purities or bounds for each sample.")
@click.option(
    "--identify-with", metavar="ATLAS", help="Rank the learned profiles against an atlas."
)
@click.option(
    "--save-profiles", metavar="NAME.zarr", help="Save known and learned profiles as a reference."
)
@options.scale_factors
@options.reading
@options.computing
def run(
    bulk: tuple[str, ...],
    output: str | None,
    format: str,
    force: bool,
    update: bool,
    signal: str | None,
    only_methylation_signal: bool,
    only_hydroxy_signal: bool,
    wait: float,
    **settings: Any,
) -> None:
    """Estimate the cell type proportions of BULK: files, folders, a matrix or a store.

    \b
    Examples:
      hylord-dist run -r reference.bed -l cell_types.txt sample_1.bed sample_2.bed.gz
      hylord-dist run -r reference.zarr cohort.zarr -o result.zarr
      hylord-dist run -r reference.zarr cohort.zarr --additional-cell-types auto
    """
    from hylord_dist.api import deconvolve
    from hylord_dist.report.table import require_one_sample

    signals = {signal, only_methylation_signal and "5mC", only_hydroxy_signal and "5hmC"} - {
        None,
        False,
    }
    if len(signals) > 1:
        raise click.UsageError("The options for the signal exclude each other. Give one of them.")
    if update and (format == "hylord" or not (output or "").rstrip("/").endswith(".zarr")):
        raise click.UsageError("--update needs -o NAME.zarr.")
    if format == "hylord":
        require_one_sample(len(bulk))
    check_output(output, force or update or format == "hylord")
    answer = deconvolve.run(
        list(bulk),
        signal=str(signals.pop()) if signals else "both",
        update=output if update else None,
        force=force,
        wait=wait,
        **settings,
    )
    if update:
        exit_if_samples_failed(answer)
    else:
        deliver(answer, output, force=force, wait=wait, format=format)
