import pytest

from foxhunt_rt.ops.devices import open_device
from support.training import DEVICES


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def ops(device):
    return open_device(device).ops
