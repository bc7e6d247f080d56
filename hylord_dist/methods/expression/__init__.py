"""Deconvolution of gene expression, with no reference, with marker genes or with a reference."""
