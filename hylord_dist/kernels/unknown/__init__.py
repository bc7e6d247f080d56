"""Arithmetic for cell types that the reference lacks."""
