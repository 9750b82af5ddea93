"""Which column is which, and what its cells hold."""
