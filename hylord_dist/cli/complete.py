"""hylord-dist complete"""

from pathlib import Path
from typing import Any

import click

import hylord_dist
from hylord_dist.cli import options
from hylord_dist.cli.output import check_output, deliver


def _numbers(context: click.Context, option: click.Parameter, text: str | None) -> list[int] | None:
    return None if text is None else [click.INT(part, option, context) for part in text.split(",")]


def _names_or_file(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None or ("," not in text and (Path(text).exists() or "/" in text)):
        return text
    return [name.strip() for name in text.split(",")]


@click.command()
@click.argument("matrix")
@click.option("-k", "--cell-types", type=int, metavar="K", help="The number of cell types.")
@click.option(
    "--method",
    type=click.Choice(["simplex", "clusdec", "dsa"]),
    help="The corners of the genes' simplex (the default), ClusDec's search, or DSA on --markers.",
)
@click.option("--markers", metavar="FILE", help="A cell type and one of its markers on each line.")
@click.option(
    "--scale",
    type=click.Choice(["log2", "linear"]),
    help="The scale of the values, where they do not make it plain.",
)
@click.option(
    "--samples",
    metavar="A,B|FILE",
    callback=_names_or_file,
    help="Use only these columns. A file has one name on each line.",
)
@click.option("--annotation", metavar="FILE", help="A table of probes and their genes.")
@click.option("--gene-column", metavar="NAME", help="The annotation's column of genes.")
@click.option(
    "--top-genes",
    type=int,
    metavar="N",
    help="Use the N most expressed genes. The default is 20,000, or 10,000 with clusdec.",
)
@click.option(
    "--library-sizes",
    type=click.Choice(["auto", "equalise", "keep"]),
    default="auto",
    help="Whether samples are scaled to equal totals. By default the data decide.",
)
@options.scale_factors
@click.option(
    "--clusters", type=int, metavar="C", help="ClusDec's gene clusters. The default is 10."
)
@click.option("--gene-clusters", metavar="FILE", help="A gene and its cluster on each line.")
@click.option(
    "--combination",
    metavar="I,J,...",
    callback=_numbers,
    help="Use these clusters, not the best ones.",
)
@click.option("--seed", type=int, default=0, show_default=True, help="The start of k-means.")
@click.option(
    "-o", "--output", metavar="PATH", help="NAME.tsv for the table, NAME.zarr for the whole result."
)
@click.option(
    "--save-profiles", metavar="FILE", help="Write W, each type's expression, as a table."
)
@click.option("--save-signatures", metavar="FILE", help="Write each type's signature genes.")
@click.option("--save-scores", metavar="FILE", help="Write ClusDec's scores of all combinations.")
@options.force
@options.computing
def complete(
    matrix: str,
    clusters: int | None,
    gene_clusters: str | None,
    output: str | None,
    save_profiles: str | None,
    save_signatures: str | None,
    save_scores: str | None,
    force: bool,
    wait: float,
    **settings: Any,
) -> None:
    """Find cell types and their proportions from MATRIX, gene expression with no reference.

    \b
    Examples:
      hylord-dist complete expression.tsv --cell-types 3
      hylord-dist complete expression.tsv --markers markers.tsv -o result.zarr
      hylord-dist complete expression.tsv --cell-types 3 --method clusdec --clusters 10
    """
    from hylord_dist.api.answer import Answer
    from hylord_dist.api.expression_result import (
        profile_rows,
        save_rows,
        score_rows,
        signature_rows,
    )

    if clusters is not None and gene_clusters:
        raise click.UsageError("Give --clusters or --gene-clusters, not both.")
    grouping = gene_clusters or clusters
    if (
        save_scores
        and settings["method"] != "clusdec"
        and not (grouping or settings["combination"])
    ):
        raise click.UsageError("--save-scores needs --method clusdec.")
    tables = {profile_rows: save_profiles, signature_rows: save_signatures, score_rows: save_scores}
    paths = [path for path in (output, *tables.values()) if path]
    if len(set(paths)) < len(paths):
        raise click.UsageError("Two outputs have the same name. Give each its own.")
    for path in paths:
        if path != output and path.rstrip("/").endswith(".zarr"):
            raise click.UsageError(f"{path} would be a text table. Only -o writes a .zarr store.")
        check_output(path, force)

    result = hylord_dist.complete(matrix, clusters=grouping, **settings)
    for rows, table in tables.items():
        if table:
            save_rows(rows(result), table)
    deliver(Answer.of(result), output, force=force, wait=wait)
