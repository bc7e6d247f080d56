"""Compare two groups of samples in xarray. Like every example, run it in the demo's folder."""

import xarray as xr

import hylord_dist

result = hylord_dist.deconvolve(sample_sheet="samples.tsv", reference="output/reference.zarr")
trusted = result.where((result.status == "ok") & (result.flag == ""), drop=True)
print(trusted.proportion.groupby("group").mean().to_pandas().round(3))

# Any lazy selection of a store can be deconvolved, here the first half of the genome.
cohort = xr.open_zarr("output/cohort.zarr")
half = cohort.isel(site=slice(cohort.sizes["site"] // 2))
from_half = hylord_dist.deconvolve(half, "output/reference.zarr").compute()
change = abs(from_half.proportion - result.proportion).max()
print(f"Half of the sites move no share by more than {change:.3f}")
