"""The zarr stores: their layout, and how they are written, read and verified."""
