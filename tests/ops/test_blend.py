import pytest

from support.compare import assert_close
from support.training import DEVICES
from support.twins import Twins


@pytest.mark.parametrize("actions", [2, 3, 7])
@pytest.mark.parametrize("device", DEVICES)
def test_the_average_moves_its_share_of_the_way(device, actions):
    twins = Twins(device, 1, actions, average_rate=0.25)
    average, weights = twins.randomise("average"), twins.randomise("weights")
    twins.run(lambda t: t.ops.blend(t.average, t.parameters.weights, t.job))
    for blended in twins.get("average"):
        assert_close(blended, 0.75 * average + 0.25 * weights)
