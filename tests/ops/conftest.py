from functools import partial

import pytest

from support.twins import Twins

# The CPU device runs the reference's own code, so one tile and two uneven ones are enough.
CASES = [("cpu", 1, 2), ("cpu", 257, 7)] + [
    pytest.param(("cuda", rows, actions), marks=pytest.mark.gpu)
    for rows in (1, 255, 257, 1000)
    for actions in (2, 3, 7)
]


@pytest.fixture(params=CASES, ids=lambda case: "-".join(map(str, case)))
def make_twins(request):
    return partial(Twins, *request.param)


@pytest.fixture
def twins(make_twins):
    return make_twins()
