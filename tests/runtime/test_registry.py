import itertools

import numpy as np
import pytest

from foxhunt_rt.runtime import FoldResetRegistry
from support.runtime_rig import PAIR, Rig, on_both_drivers


def test_registering_returns_the_buffer_untouched_and_a_reset_acts_in_place():
    registry = FoldResetRegistry()
    labels = registry.fill("labels", np.ones(2, np.int8), -1)
    pairs = registry.fill("pairs", np.ones(1, PAIR), 0)
    weights = registry.reinitialise("weights", np.ones(2), lambda: np.array([3.0, 4.0]))
    data = registry.keep("data", np.ones(2))
    assert labels.tolist() == weights.tolist() == [1, 1]
    registry.reset()
    assert (labels.tolist(), pairs.tolist()) == ([-1, -1], [(0, 0)])
    assert (weights.tolist(), data.tolist()) == ([3, 4], [1, 1])


def test_every_reset_calls_the_initialisers_in_registration_order():
    registry, ticket = FoldResetRegistry(), itertools.count()
    for name in "zab":
        registry.reinitialise(name, np.array(0), lambda: np.array(next(ticket)))
    registry.reset()
    registry.reset()
    assert list(registry.buffers.items()) == [("z", 3), ("a", 4), ("b", 5)]


def test_bad_registrations_are_refused_and_leave_no_trace():
    registry = FoldResetRegistry()
    registry.keep("taken", np.zeros(1))
    with pytest.raises(ValueError, match="'taken' is already registered"):
        registry.fill("taken", np.zeros(1), 0)
    with pytest.raises(ValueError, match="uint8 cannot hold -1"):
        registry.fill("labels", np.zeros(1, np.uint8), -1)
    with pytest.raises(TypeError, match="'list' must be a NumPy array or a DeviceSlice"):
        registry.keep("list", [0])
    with pytest.raises(TypeError):
        registry.buffers["smuggled"] = np.zeros(1)
    assert list(registry.buffers) == ["taken"]


@pytest.mark.parametrize("made", [np.zeros(1, np.float32), np.zeros(2, np.float64)])
def test_an_initialiser_is_neither_broadcast_nor_cast(made):
    registry = FoldResetRegistry()
    registry.reinitialise("weights", np.zeros(2, np.float32), lambda: made)
    with pytest.raises(ValueError, match=r"'weights' is \(2,\) of float32"):
        registry.reset()


@on_both_drivers
def test_a_graph_sees_device_buffers_after_their_reset():
    rig, registry = Rig(), FoldResetRegistry()
    seen = registry.keep("seen", rig.upload([0.0, 0.0]))
    p_up = registry.fill("p_up", rig.upload(0.0), 0.5)
    weight = registry.reinitialise("weight", rig.upload(0.0), lambda: np.array(7.0))

    def look():
        seen[0].copy_from_device(p_up, rig.stream)
        seen[1].copy_from_device(weight, rig.stream)

    graph = rig.stream.capture(look)
    with pytest.raises(ValueError, match="'p_up' is on a GPU, so reset needs a stream"):
        registry.reset()
    registry.reset(rig.stream)
    graph.launch(rig.stream)
    assert rig.read(seen) == [0.5, 7.0]
