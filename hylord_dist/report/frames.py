"""A result as a pandas DataFrame."""

import numpy as np
import pandas as pd
import xarray as xr

from hylord_dist.report.estimates import GRID, checked, grid_of, metadata_names

LEADING_COLUMNS = ("proportion", "lower", "upper", "status", "flag")


def frame_of(result: xr.Dataset, long: bool) -> pd.DataFrame:
    result = checked(result)
    samples, cell_types = (pd.Index(result[name].to_numpy().tolist(), name=name) for name in GRID)
    if not long:
        return pd.DataFrame(grid_of(result, "proportion"), samples, cell_types)
    variables = sorted(str(name) for name, data in result.items() if "sample" in data.dims)
    columns = {
        "sample": samples.repeat(len(cell_types)),
        "cell_type": np.tile(cell_types, len(samples)),
    }
    for name in dict.fromkeys([*LEADING_COLUMNS, *metadata_names(result).values(), *variables]):
        if name in ("lower", "upper"):
            columns[name] = grid_of(result, name).ravel()
        elif name in result and set(result[name].dims) <= set(GRID):
            spread = result[name].variable.set_dims({name: result.sizes[name] for name in GRID})
            columns[name] = spread.to_numpy().ravel()
    return pd.DataFrame(columns)
