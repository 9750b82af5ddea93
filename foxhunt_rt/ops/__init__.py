"""Each operation twice, behind `interface.Ops`: `cuda` launches kernels, `reference` is NumPy."""
