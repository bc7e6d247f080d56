"""hylord-dist ingest, reference, markers and inspect"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import click

import hylord_dist
from hylord_dist.cli import options


@click.command()
@click.argument("files", nargs=-1)
@click.option("-o", "--output", required=True, metavar="COHORT.zarr", help="The store.")
@click.option("--sites", metavar="REFERENCE", help="Give a new store the sites of this reference.")
@options.replace
@options.reading
@options.computing
def ingest(files: tuple[str, ...], output: str, wait: float, **settings: Any) -> None:
    """Create a cohort store from FILES or folders, or append the samples that it lacks.

    \b
    Examples:
      hylord-dist ingest --sites reference.zarr -o cohort.zarr calls/*.bed.gz
      hylord-dist ingest -o s3://bucket/cohort.zarr s3://bucket/incoming/
    """
    from hylord_dist.api.stores import write_cohort

    write_cohort(list(files), output, wait=wait, **settings)


@click.command()
@click.argument("files", metavar="[NAME=]FILE...", nargs=-1)
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="PATH",
    help="REFERENCE.zarr, or a text file to export to HyLoRD's format.",
)
@options.cell_type_list
@options.replace
@options.force
@options.reading
@options.computing
def reference(files: tuple[str, ...], output: str, wait: float, **settings: Any) -> None:
    """Build a reference from sorted-cell samples or from one table, or add cell types to it.

    Files with the same NAME are pooled as donors.

    \b
    Examples:
      hylord-dist reference -o reference.zarr neuron=a.bed neuron=b.bed microglia=c.bed
      hylord-dist reference -o reference.zarr -l cell_types.txt reference.bed
      hylord-dist reference -o reference.bed reference.zarr
    """
    from hylord_dist.api.references import write_reference

    named: dict[str | None, list[str]] = defaultdict(list)
    for argument in files:
        name, _, path = argument.partition("=")
        plain = not (name and path) or "/" in name or Path(argument).exists()
        named[None if plain else name].append(argument if plain else path)
    by_type = named if set(named) - {None} else list(files)
    write_reference(by_type, output, wait=wait, **settings)


@click.command()
@click.argument("reference")
@click.option("--top", type=click.IntRange(min=1), required=True, help="How many sites to choose.")
@click.option("-o", "--output", required=True, metavar="CPGS.bed", help="The CpG list to write.")
@options.force
@options.cell_type_list
@options.cell_types
@options.signal
@options.scale
@options.scratch
@options.computing
def markers(reference: str, top: int, signal: str | None, **settings: Any) -> None:
    """Choose the sites of REFERENCE that best tell its cell types apart.

    \b
    Example:
      hylord-dist markers reference.zarr --top 10000 -o cpgs.bed
    """
    hylord_dist.markers(reference, top, signal=signal or "both", **settings)


@click.command()
@click.argument("store")
@click.option("--verify", is_flag=True, help="Read every chunk, and check it.")
@options.computing
def inspect(store: str, verify: bool) -> None:
    """Describe a cohort, reference or result STORE.

    \b
    Example:
      hylord-dist inspect --verify cohort.zarr
    """
    from hylord_dist.report.table import summary_table

    click.echo(summary_table(hylord_dist.inspect(store, verify=verify)), nl=False)
    if verify:
        click.echo("Every chunk is sound.", err=True)
