"""Results of any size, without running a method."""

import numpy as np
import xarray as xr

HOSTILE = [
    "</script><script>window.hacked=1</script>",
    '<img src=x onerror="window.hacked=1">',
    "=1+1",
    "$x^$ and $\\frac$",
    "_leading",
    "{{ 7 * 7 }} &amp; <!--",
    'tab\tand "quotes"',
    "__proto__",
    "细胞 é 🧬",
    "long " * 60 + "end",
]


def made_up(samples, types, *, failed=(), flagged=(), intervals=True, seed=0):
    """`samples` and `types` are counts or names."""
    rng = np.random.default_rng(seed)
    if isinstance(samples, int):
        samples = [f"donor_{number:04}" for number in range(samples)]
    if isinstance(types, int):
        types = [f"cell type {number + 1}" for number in range(types)]
    count, grid = len(samples), ("sample", "cell_type")
    tissue = np.arange(count) % 3
    typical = rng.dirichlet(np.full(len(types), 0.4), 3) + 0.002
    shares = np.array([rng.dirichlet(30 * typical[row]) for row in tissue])
    shares[list(failed)] = np.nan
    reach = rng.uniform(0.003, 0.02, shares.shape) if intervals else np.nan
    status, flag = np.full(count, "ok", object), np.full(count, "", object)
    status[list(failed)], flag[list(flagged)] = "too few sites", "poor fit"
    points = rng.normal(0, 0.03, (len(types), 8))
    return xr.Dataset(
        {
            "proportion": (grid, shares),
            "lower": (grid, (shares - reach).clip(0)),
            "upper": (grid, (shares + reach).clip(max=1)),
            "status": ("sample", status),
            "flag": ("sample", flag),
            "sites_used": ("sample", rng.integers(20_000_000, 28_000_000, count)),
            "mean_depth": ("sample", rng.gamma(9, 3, count)),
            "residual_sd": ("sample", rng.gamma(9, 0.004, count) + 0.15 * (flag != "")),
            "separation": (
                ("cell_type", "other_cell_type"),
                np.linalg.norm(points[:, None] - points, axis=2),
            ),
        },
        {
            "sample": np.array(samples, object),
            "cell_type": np.array(types, object),
            "other_cell_type": np.array(types, object),
            "tissue": ("sample", np.array(["blood", "liver", "cortex"], object)[tissue]),
            "age": ("sample", rng.integers(18, 90, count).astype(str).astype(object)),
        },
        {"metadata": {"tissue": "tissue", "age": "age"}, "method": "corrected", "command": "run"},
    )
