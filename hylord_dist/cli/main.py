"""The `hylord-dist` command."""

import atexit
import gc
import logging
import signal
import sys
from types import FrameType

import click

from hylord_dist.cli.complete import complete
from hylord_dist.cli.report import demo, report
from hylord_dist.cli.run import run
from hylord_dist.cli.stores import ingest, inspect, markers, reference
from hylord_dist.errors import HylordError, redact
from hylord_dist.version import __version__


@click.group(
    commands=[run, ingest, reference, markers, complete, report, inspect, demo],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="hylord-dist")
def commands() -> None:
    """Find which cell types make up bulk samples, from DNA methylation or gene expression.

    \b
    Examples:
      hylord-dist demo
      hylord-dist run -r reference.bed -l cell_types.txt sample.bed
    """


class _Messages(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        return prefix + redact(record.getMessage())


def _stop(number: int, frame: FrameType | None) -> None:
    """Unwind, so that a job that a scheduler cancels frees its lock and temporary files."""
    sys.exit(128 + number)


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Messages())
    logging.getLogger("hylord_dist").addHandler(handler)
    signal.signal(signal.SIGTERM, _stop)
    # Imports make a million objects that live for ever, and collecting among them is wasted time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        commands()
    except HylordError as error:
        click.echo(f"Error: {redact(str(error))}", err=True)
        sys.exit(error.exit_code)
