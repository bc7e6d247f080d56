"""Dask graphs and the clusters that run them."""
