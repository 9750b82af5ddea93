"""The checks that `smoke` makes of a small run."""
