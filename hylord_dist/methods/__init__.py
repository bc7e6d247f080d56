"""The estimators, built from kernels and run by the engine."""
