"""Estimate a cell type that the reference lacks, and keep its profile for later samples."""

import hylord_dist

result = hylord_dist.deconvolve(
    "output/cohort.zarr",
    "output/reference.zarr",
    cell_types=["neuron", "oligodendrocyte", "microglia", "endothelial"],
    additional_cell_types=1,
    identify_with="output/reference.zarr",
    save_profiles="learned.zarr",
)
print(hylord_dist.to_pandas(result).round(3))

later = hylord_dist.deconvolve("samples/sample_1.bed.gz", "learned.zarr")
print(hylord_dist.to_pandas(later).round(3))
