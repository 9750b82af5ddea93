"""Cutting a range of rows or bars into parts."""

from itertools import pairwise


def equal_parts(whole: range, count: int) -> list[range]:
    """In order. Their lengths differ by at most one."""
    edges = (whole.start + len(whole) * k // count for k in range(count + 1))
    return [range(*ends) for ends in pairwise(edges)]
