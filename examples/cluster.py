"""Ingest and solve on Dask workers. Any cluster serves; deploy/ has Slurm and Kubernetes ones."""

from distributed import Client, LocalCluster

import hylord_dist

if __name__ == "__main__":
    # Dask's defaults would serve the dashboard on every interface.
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster, Client(cluster):
        hylord_dist.ingest("samples", "on_cluster.zarr", sites="output/reference.zarr")
        result = hylord_dist.deconvolve("on_cluster.zarr", "output/reference.zarr")
    print(hylord_dist.to_pandas(result).round(3))
