"""How loops are compiled: cached on disk, and free to run in many threads."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba


@cache
def _stamp(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    # Numba's cache watches a function's own file, but not the constants and helpers it imports.
    folders = {Path(__file__).parent, Path(inspect.getfile(function)).parent}
    function.__qualname__ += f"_{sum(map(_stamp, folders)):x}"
    return numba.njit(function, cache=True, nogil=True, error_model="numpy", **options)


# A loop that adds up floats runs on vector units only if it may add in any order.
vectorised: Any = partial(compiled, fastmath={"reassoc", "contract"})
