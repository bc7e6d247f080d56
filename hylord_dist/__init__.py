"""Cell type proportions of bulk samples, from DNA methylation or gene expression."""
