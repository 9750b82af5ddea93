import numpy as np
import pytest

from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.evaluator import Evaluator
from foxhunt_rt.ops.constants import DRAW_ONLINE_NOISE, DRAW_TARGET_NOISE
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.ops.tensors import unflatten
from foxhunt_rt.runtime import DeviceSlice
from support.compare import assert_close
from support.training import contents, rough_market, small_config, small_job, small_trainer


def differing(ops, first, second):
    ours, theirs = contents(ops, first.memory), contents(ops, second.memory)
    return [name for name in ours if ours[name] != theirs[name]]


def test_after_a_fold_reset_a_used_trainer_equals_a_new_one(ops):
    used, new = small_trainer(ops), small_trainer(ops)
    used.reset(small_job(seed=9, fold=0, window=range(500, 2000)))
    for _ in range(3):
        used.cycle()
    assert {"weights", "ring.states", "job", "labels.regime"} < set(differing(ops, used, new))

    used.reset(small_job())
    assert differing(ops, used, new) == []
    for _ in range(3):
        used.cycle()
        new.cycle()
    assert differing(ops, used, new) == []


def unregistered(owner):
    """The paths to all buffers that `owner` can reach and that its registry does not hold."""
    known = {id(buffer) for buffer in owner.memory.registry.buffers.values()}
    # What a reset loads from, and views of registered buffers.
    exempt = {"_assigned", "_first_weights", "exp_aux_to_label_buf"}
    seen, found, waiting = set(), [], [("", owner)]
    while waiting:
        path, thing = waiting.pop()
        if id(thing) in seen or id(thing) in known:
            continue
        seen.add(id(thing))
        if isinstance(thing, np.ndarray | DeviceSlice):
            found.append(path)
            continue
        if isinstance(thing, list | tuple):
            thing = dict(enumerate(thing))
        parts = thing if isinstance(thing, dict) else getattr(thing, "__dict__", {})
        waiting += [(f"{path}.{name}", part) for name, part in parts.items() if name not in exempt]
    return found


def check_the_registries(device):
    ops = open_device(device).ops
    trainer = small_trainer(ops)
    trainer.cycle()
    assert unregistered(trainer) == []
    assert unregistered(Evaluator(ops, DeviceMarket(ops, rough_market()), small_config())) == []
    trainer.collector.forgotten = ops.empty((4,), np.float32)
    assert unregistered(trainer) == [".collector.forgotten"]


def test_a_buffer_left_out_of_the_registry_is_found(device):
    check_the_registries(device)


@pytest.mark.fake
def test_a_buffer_left_out_of_the_cuda_sides_registry_is_found_without_a_gpu():
    check_the_registries("cuda")


def test_every_tensor_trains(ops):
    trainer = small_trainer(ops)
    before = unflatten(trainer.table, ops.download(trainer.parameters.weights))
    trainer.cycle()
    after = unflatten(trainer.table, ops.download(trainer.parameters.weights))
    assert [name for name in before if not np.abs(after[name] - before[name]).max() > 0] == []
    assert all(0 < loss < np.inf for loss in trainer.losses().values())


def test_cycles_that_are_queued_ahead_each_give_their_own_losses(ops):
    ahead, singly, ticks = small_trainer(ops), small_trainer(ops), []
    expected = [singly.cycle() or singly.losses() for _ in range(11)]
    assert list(ahead.cycles(11, lambda: ticks.append(1))) == expected
    assert len(ticks) == len({losses["td"] for losses in expected}) == 11


def test_a_cycle_counts_its_work_and_moves_the_average_a_tenth(ops):
    trainer = small_trainer(ops)
    trainer.cycle()
    before = trainer.average_weights()
    trainer.cycle()
    weights = ops.download(trainer.parameters.weights)
    assert_close(trainer.average_weights(), 0.9 * before + 0.1 * weights)
    assert trainer.progress() == (4, 15 * 24)  # one of the sixteen rows closes an episode


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("envs", "bridge"), [(24, "on"), (1024, "off"), (1024, "on"), (9000, "on")]
)
def test_the_graph_does_what_its_kernels_do_one_at_a_time(envs, bridge, monkeypatch):
    def launch_and_wait(*arguments, early=False, **options):
        launch(*arguments, **options)
        ops.synchronize()

    ops = open_device("cuda").ops
    graphed, eager = (small_trainer(ops, envs=envs, bridge=bridge, rollout_steps=40) for _ in "ab")
    launch = ops.launch
    monkeypatch.setattr(ops, "launch", launch_and_wait)
    for _ in range(5):
        graphed.cycle()
        eager._cycle()
    assert differing(ops, graphed, eager) == []


def test_an_update_is_double_dqn_with_its_own_noise_for_each_network_and_the_settings_given():
    settings = {"grad_clip": 0.01, "tau": 0.3, "learning_rate": 0.004, "huber_delta": 0.7}
    ops = ReferenceOps(np.float64)
    t = small_trainer(ops, **settings)
    t.collect()
    p = t.parameters
    p.target[:] = small_trainer(ops).parameters.weights * 0.8
    weights, target, job = p.weights.copy(), p.target.copy(), t.job.copy()
    t.redraw()
    t.replay.sample()
    t.differentiate()
    t.step()

    def q_values(flat, purpose, states):
        noise, q = np.empty(t.table.noise_size), np.empty_like(t.q)
        ops.draw_noise(noise, job, purpose)
        ops.pack(t.online.network, flat, noise)
        ops.forward(t.online.network, states, q)
        return q

    batch = t.replay.batch
    best = q_values(weights, DRAW_ONLINE_NOISE, batch.next_states).argmax(axis=2, keepdims=True)
    later = np.take_along_axis(q_values(target, DRAW_TARGET_NOISE, batch.next_states), best, 2)
    now = q_values(weights, DRAW_ONLINE_NOISE, batch.states)[np.arange(40), :, batch.actions]
    error = np.abs(now - batch.returns[:, None] - batch.discounts[:, None] * later[..., 0])
    assert_close(t.td_losses, np.where(error < 0.7, error**2 / 2, 0.7 * (error - 0.35)))

    policy = slice(t.table.tensors["aux.trunk.fc1.weight"].offset)
    assert_close(np.linalg.norm(p.first_moment[policy]), 0.1 * 0.01, atol=0)
    assert_close(np.abs(p.weights - weights).max(), 0.004)
    assert_close(p.target, 0.7 * target + 0.3 * p.weights)
