import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("HYLORD_DIST_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def shared():
    """The folder of public data. CI requires it; elsewhere its tests are skipped without it."""
    if not (SHARED / "data").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no public data in {SHARED}")
    return SHARED
