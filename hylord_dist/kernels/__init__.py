"""Arithmetic on plain arrays. Nothing here imports Dask, xarray or zarr."""
