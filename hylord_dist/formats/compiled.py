"""How the readers' kernels are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Text = NDArray[np.uint8]
Indices = NDArray[np.uint32]

# Casts. Numba turns a sum of a signed and an unsigned word into a float, so kernels say which.
u64: Any = numba.uint64
i64: Any = numba.int64

# No kernel allocates, so none needs reference counts on its arrays.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# Only kernels call a helper, and it is cached as a part of them.
_HELPER: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
helper = numba.njit(**_HELPER)

# Numba's cache watches only a kernel's own file, but these are compiled into kernels too.
_INCLUDED = ("compiled.py", "decimals.py", "head.py", "simd.py", "../kernels/keys.py")
_STAMP = zlib.crc32(b"".join((Path(__file__).parent / name).read_bytes() for name in _INCLUDED))


def kernel(function: Callable[..., Any]) -> Any:
    function.__qualname__ += f"_{_STAMP:08x}"
    return numba.njit(function, **_OPTIONS, cache=True, nogil=True)
