"""The same agent in JAX and in PyTorch, with a minimal simulator: position, return and cost."""
