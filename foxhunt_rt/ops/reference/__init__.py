"""The definition of each operation: the CPU device in float32, the kernels' oracle in float64."""
