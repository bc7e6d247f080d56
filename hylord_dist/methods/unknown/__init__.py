"""Deconvolution with cell types that the reference lacks, or with no reference at all."""
