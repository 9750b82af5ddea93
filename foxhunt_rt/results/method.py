"""Which results may be mixed, whatever release made them."""

# Raise it with any change after which the same bars, settings and seed give another agent, test
# or score, other than by rounding. `tests/results/test_method.py` fails until then, for all that
# the reference shows.
METHOD = 1
