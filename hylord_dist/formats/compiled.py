"""How the readers' kernels are compiled."""

from functools import partial
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from hylord_dist.kernels.compiled import compiled

Text = NDArray[np.uint8]
Indices = NDArray[np.uint32]

# Casts. Numba turns a sum of a signed and an unsigned word into a float, so kernels say which.
u64: Any = numba.uint64
i64: Any = numba.int64

# No kernel allocates, so none needs reference counts on its arrays.
_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True}
kernel: Any = partial(compiled, **_OPTIONS)
# Only kernels call a helper, and it is cached as a part of them.
_HELPER: dict[str, Any] = {**_OPTIONS, "error_model": "numpy", "no_cpython_wrapper": True}
helper = numba.njit(**_HELPER)
