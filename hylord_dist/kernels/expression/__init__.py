"""Arithmetic of X ≈ WH. X is (gene, sample), W is (gene, cell type), H is (cell type, sample)."""
