"""How loops are compiled: cached on disk, and free to run in many threads."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _Loader:
    """Numba's context, for loading only. Its own `refresh` imports the compiler and SciPy."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        rtsys.initialize(self._context)


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = super().load_overload(sig, _Loader(target_context))
        # Workers that compile for different types at once can leave code under the wrong types.
        return found if found is not None and found.signature.args == tuple(sig) else None


@cache
def _stamp(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    # Numba's cache watches a function's own file, but not the constants and helpers it imports.
    folders = {Path(__file__).parent, Path(inspect.getfile(function)).parent}
    function.__qualname__ += f"_{sum(map(_stamp, folders)):x}"
    dispatcher: Any = numba.njit(function, cache=True, nogil=True, error_model="numpy", **options)
    dispatcher._cache = _Cache(function)
    return dispatcher


# A loop that adds up floats runs on vector units only if it may add in any order.
vectorised: Any = partial(compiled, fastmath={"reassoc", "contract"})
