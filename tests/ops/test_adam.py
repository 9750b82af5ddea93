import numpy as np
import pytest

from foxhunt_rt.layout import NUM_GROUPS
from foxhunt_rt.ops._passes import squared_norms
from foxhunt_rt.ops.cuda.geometry import NORM_PARTS
from foxhunt_rt.ops.records import ADAM_ENTRY
from foxhunt_rt.ops.tensors import flatten, unflatten
from support.compare import assert_close
from support.training import DEVICES, contents
from support.twins import Twins


def step(twins, clip, learning_rate=0.1, tau=0.25):
    """On whatever gradient was set, so this stands in for the count and the norms of its update."""
    updates = twins.get("job")[0]["updates"] + 1
    twins.tell(learning_rate=learning_rate, grad_clip=clip, tau=tau, updates=updates)
    if (ops := twins.tested.ops).name != "cpu":
        squares, gradient = np.zeros((NUM_GROUPS, NORM_PARTS), np.float32), twins.get("gradient")[0]
        for index, (offset, length, group, scale) in enumerate(twins.get("adam.table")[0]):
            squares[group, index % NORM_PARTS] += np.sum((scale * gradient[offset:][:length]) ** 2)
        ops.upload(twins.tested.optimiser.squares, squares)
    twins.run(lambda t: t.step())


@pytest.mark.parametrize("device", DEVICES)
def test_adam_agrees_with_a_worked_example(device):
    twins = Twins(device, 1, 3)
    twins.set("weights", 1)
    twins.set("target", 0)
    gradient = np.zeros(twins.oracle.table.size)

    # Norm 5, clipped to 2.5: g = (1.5, -2). The first step is the learning rate, against the sign.
    gradient[:2] = 3, -4
    twins.set("gradient", gradient)
    step(twins, clip=2.5)
    for weights, target in zip(twins.get("weights"), twins.get("target"), strict=True):
        assert_close(weights[:3], [0.9, 1.1, 1])
        assert_close(target[:3], [0.225, 0.275, 0.25])

    # g = (1, 0): m = (0.235, -0.18) over 0.19, and v = (0.00324775, 0.003996) over 0.001999.
    gradient[:2] = 1, 0
    twins.set("gradient", gradient)
    step(twins, clip=2.5)
    for weights in twins.get("weights"):
        assert_close(
            weights[:3], [0.9 - 0.1 * 1.236842 / 1.274632, 1.1 + 0.1 * 0.947368 / 1.413860, 1]
        )


def test_a_norm_takes_all_of_its_tensor_and_nothing_else():
    gradient = np.random.default_rng(0).integers(1, 9, 20_000).astype(np.float32)
    lengths = 1, 7, 8, 127, 128, 129, 64 * 262
    table = np.array([(4, length, 0, 1) for length in lengths], ADAM_ENTRY)
    expected = [np.square(gradient[4 : 4 + length]).sum() for length in lengths]
    assert squared_norms(table, gradient).tolist() == expected


def test_the_cpu_steps_every_weight_once():
    twins = Twins("cpu", 1, 3)
    table = twins.oracle.table
    ones = flatten(table, unflatten(table, np.ones(table.size)))
    twins.set("weights", 0)
    twins.set("gradient", ones)
    step(twins, clip=1e6)
    assert_close(twins.get("weights")[0], -0.1 * ones)


@pytest.mark.parametrize("device", DEVICES)
def test_each_group_is_clipped_alone_and_aux_weight_scales_once(device):
    twins = Twins(device, 1, 3, aux_weight=0.5)
    aux = twins.oracle.table.tensors["aux.trade_outcome.fc2.bias"].offset
    gradient = np.zeros(twins.oracle.table.size)
    gradient[0], gradient[aux] = 1000, 4
    twins.set("gradient", gradient)
    step(twins, clip=10)
    assert_close(twins.get("first_moment")[0][[0, aux]], [0.1 * 10, 0.1 * 0.5 * 4])


@pytest.mark.parametrize("actions", [2, 3, 7])
@pytest.mark.parametrize("device", DEVICES)
def test_adam_agrees_with_the_reference(device, actions):
    twins = Twins(device, 1, actions, aux_weight=0.3)
    table = twins.oracle.table
    for scale in (1, 1e-3, 1e-2):  # both groups clipped, neither, and the policy's alone
        noise = scale * twins.rng.standard_normal(table.size)
        twins.set("gradient", flatten(table, unflatten(table, noise)))
        step(twins, clip=5, learning_rate=0.01)
    assert_close(*twins.get("first_moment"), atol=1e-8)
    assert_close(*twins.get("second_moment"), rtol=1e-4, atol=0)
    assert_close(*twins.get("weights"))
    assert_close(*twins.get("target"))
    assert_close(*twins.get("online.noise"))
    assert_close(*twins.get("target.noise"))


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda", "cuda-portable"])
@pytest.mark.parametrize("rows", [33, 2100])
def test_the_norms_that_reduce_leaves_clip_each_group_to_the_limit(device, rows):
    twins = Twins(device, rows, 3, aux_weight=0.5, grad_clip=1e-3)
    twins.prepare_update()
    twins.tested.differentiate()
    twins.tested.step()
    aux = twins.oracle.table.tensors["aux.trunk.fc1.weight"].offset
    for moments in np.split(twins.get("first_moment")[0].astype(float), [aux]):
        assert_close(np.linalg.norm(moments), 0.1 * 1e-3, rtol=1e-5, atol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("actions", [2, 7])
@pytest.mark.parametrize(("processors", "sharers"), [(132, 1), (1, 1), (3, 2)])
def test_a_step_leaves_both_networks_as_drawing_and_packing_would(processors, sharers, actions):
    trainer = Twins("cuda", 200, actions, processors=processors).tested
    ops, ops.sharers = trainer.ops, sharers
    trainer.cycle()
    stepped = contents(ops, trainer.memory)
    for noisy in (trainer.online, trainer.target):
        for buffer in (noisy.noise, noisy.network.matrices, noisy.network.vectors):
            ops.fill(buffer, 0)
    trainer.redraw()
    assert [name for name, x in contents(ops, trainer.memory).items() if x != stepped[name]] == []
