"""hylord-dist report and demo"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import hylord_dist
from hylord_dist.cli import options

if TYPE_CHECKING:
    import xarray as xr


@click.command()
@click.argument("result", metavar="RESULT.zarr")
@click.option("-o", "--output", required=True, metavar="REPORT.html", help="The page to write.")
@click.option("--title", help="The page's heading.")
@options.force
def report(result: str, output: str, title: str | None, force: bool) -> None:
    """Write a result as one web page that works offline.

    \b
    Example:
      hylord-dist report result.zarr -o report.html
    """
    hylord_dist.write_report(result, output, title=title, force=force)


@click.command()
@click.option(
    "-o",
    "--output",
    default="hylord-demo",
    show_default=True,
    metavar="FOLDER",
    help="Where the example files, the result and the report go.",
)
@options.force
@options.computing
def demo(output: str, force: bool) -> None:
    """Deconvolve a simulated cohort, and print the estimates beside the truth.

    The example files stay, to try the other commands on. The first run takes longer, because it
    compiles the kernels.

    \b
    Example:
      hylord-dist demo
    """
    click.echo(_beside_truth(hylord_dist.demo(output, force=force)))
    click.echo(f"Example files: {Path(output)}")
    click.echo(f"Report:        {Path(output, 'output', 'report.html')}")


def _beside_truth(result: "xr.Dataset") -> str:
    estimates, truths = (100 * result[name] for name in ("proportion", "true_proportion"))
    rows = [["", *result["cell_type"].to_numpy()]]
    for name, *values in zip(
        result["sample"].to_numpy(), estimates.to_numpy(), truths.to_numpy(), strict=True
    ):
        rows.append([name, *map("{:.1f} ({:4.1f})".format, *values)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.rjust, row, widths)) for row in rows)
    error = float(((estimates - truths) ** 2).mean()) ** 0.5
    return "\n".join(
        [
            "\nEstimated percentages, with the truth in brackets:\n",
            *lines,
            f"\nRoot mean square error: {error:.2f} percentage points\n",
        ]
    )
