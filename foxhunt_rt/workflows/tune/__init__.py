"""A search over settings, in which each fold chooses from its own past alone."""
