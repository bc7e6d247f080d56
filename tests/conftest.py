import logging
import os
import signal
import sys
from pathlib import Path

import pytest

from hylord_dist.cli.main import main

SHARED = Path(os.environ.get("HYLORD_DIST_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def shared():
    """The folder of public data. CI requires it; elsewhere its tests are skipped without it."""
    if not (SHARED / "data").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no public data in {SHARED}")
    return SHARED


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in a temporary folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DASK_SCHEDULER_ADDRESS", raising=False)
    logger = logging.getLogger("hylord_dist")

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["hylord-dist", *map(str, arguments)])
        handlers, level, stop = (
            list(logger.handlers),
            logger.level,
            signal.getsignal(signal.SIGTERM),
        )
        capsys.readouterr()
        try:
            with pytest.raises(SystemExit) as ended:
                main()
        finally:
            logger.handlers = handlers
            logger.setLevel(level)
            signal.signal(signal.SIGTERM, stop)
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed

    return run
