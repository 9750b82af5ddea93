import numpy as np
import pytest

from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.evaluator import Evaluator
from foxhunt_rt.agent.trainer import Trainer
from foxhunt_rt.layout import AUX_DIR_PROB_INDEX, MASKED, NEXT_BAR_HEAD, NUM_POLICY_TENSORS
from foxhunt_rt.market.labels import next_bar_labels
from foxhunt_rt.ops.tensors import unflatten
from support.compare import assert_equal
from support.training import latest_states, rough_market, small_config, small_job, small_trainer


def collect(trainer):
    """A rollout's states, and the p_up that the acting network gives each."""
    ops, collector = trainer.ops, trainer.collector
    trainer.collect()
    p_up = []
    for step in range(trainer.config.rollout_steps):
        softmax = collector.exp_aux_nb_softmax_buf
        ops.forward(collector.network, latest_states(trainer)[step], collector.q, softmax)
        p_up.append(ops.download(softmax)[:, 1])
    return ops.download(latest_states(trainer)), np.array(p_up)


def test_slot_121_is_the_previous_steps_p_up_or_one_half_where_an_episode_starts(ops):
    trainer = small_trainer(ops)
    states, p_up = map(np.concatenate, zip(*(collect(trainer) for _ in range(4)), strict=True))
    expected = np.roll(p_up, 1, axis=0)
    expected[::12] = 0.5  # eleven steps and a closing state
    assert_equal(states[..., AUX_DIR_PROB_INDEX], expected)
    assert (p_up != 0.5).all()
    assert_equal(states[..., 122:], 0)


def test_slot_121_is_one_half_at_construction_and_after_a_fold_reset(ops):
    trainer = Trainer(ops, DeviceMarket(ops, rough_market()), small_config())
    assert_equal(ops.download(trainer.collector.prev_aux_dir_prob), 0.5)
    trainer.reset(small_job())
    trainer.cycle()
    assert (ops.download(trainer.collector.prev_aux_dir_prob) != 0.5).all()
    trainer.reset(small_job(fold=2))
    assert_equal(collect(trainer)[0][0, :, AUX_DIR_PROB_INDEX], 0.5)


def test_with_the_bridge_off_slot_121_is_always_one_half(ops):
    trainer = small_trainer(ops, bridge="off")
    trainer.cycle()
    assert_equal(collect(trainer)[0][..., AUX_DIR_PROB_INDEX], 0.5)


def test_the_leak_puts_the_previous_steps_true_direction_in_slot_121(ops):
    trainer = small_trainer(ops, bridge="leak")
    trainer.collect()
    rollout = trainer.collector.rollout
    rose = ops.download(rollout.labels)[NEXT_BAR_HEAD, :-1]
    slot = ops.download(latest_states(trainer))[1:, :, AUX_DIR_PROB_INDEX]
    assert_equal(slot, np.where(rose == MASKED, 0.5, rose))
    assert {0, 1} <= set(slot.flat)


def test_the_leak_in_a_backtest_knows_its_windows_and_nothing_beyond(ops):
    market, config = rough_market(), small_config(bridge="leak")
    steps = range(390, 440), range(500, 530), range(420, 510)
    *apart, across = windows = [market.universe.window(each) for each in steps]
    evaluator = Evaluator(ops, DeviceMarket(ops, market), config)
    weights, scaler = small_trainer(ops).average_weights(), small_job().scaler
    tests = (
        *evaluator.in_lanes(weights, scaler, apart),
        evaluator.continuous(weights, scaler, across),
    )
    for test, window in zip(tests, windows, strict=True):
        rose = next_bar_labels(window, config.horizon)
        assert_equal(test.decisions["p_up"], np.where(rose == MASKED, 0.5, rose))


@pytest.mark.parametrize("bridge", ["off", "on"])
def test_the_aux_loss_reaches_the_policy_through_the_bridge_alone(ops, bridge):
    def trained(aux_weight):
        # So low a clip binds, and one norm for both groups would show.
        trainer = small_trainer(
            ops, bridge=bridge, aux_weight=aux_weight, grad_clip=0.001, learning_rate=0.003
        )
        for _ in range(3):
            trainer.cycle()
        assert np.linalg.norm(ops.download(trainer.parameters.gradient)[:1000]) > 0.001
        return unflatten(trainer.table, ops.download(trainer.parameters.weights)).values()

    same = [a.tobytes() == b.tobytes() for a, b in zip(trained(0), trained(1), strict=True)]
    assert all(same[:NUM_POLICY_TENSORS]) == (bridge == "off")
    assert not any(same[NUM_POLICY_TENSORS:])
