import numpy as np

from foxhunt_rt.layout import MASKED, NEXT_BAR_HEAD, REGIME_HEAD
from foxhunt_rt.market.labels import regime_labels, trade_outcomes
from support.compare import assert_equal
from support.training import WINDOW, rough_market, small_trainer


def test_each_state_gets_the_labels_of_its_own_bar(ops):
    trainer = small_trainer(ops, envs=1000)
    bars, features = rough_market()
    bar = ops.download(trainer.collector.accounts)["bar"] + np.arange(8)[:, None]
    trainer.collect()
    labels = ops.download(trainer.collector.rollout.labels)

    level = bars.close - np.cumsum(bars.adjustment)
    change = level[bar + 6] - level[bar]
    known = (change != 0) & (bar + 6 < WINDOW.stop)
    assert_equal(labels[NEXT_BAR_HEAD], np.where(known, change > 0, MASKED))
    regimes = regime_labels(bars, features.sigma, 6, WINDOW.start, WINDOW.stop)
    assert_equal(labels[REGIME_HEAD], regimes[bar])


def test_outcomes_follow_the_plan_of_the_settings(ops):
    plan = {"horizon": 6, "target_multiple": 0.5, "stop_multiple": 1.5, "time_limit": 9}
    labels = small_trainer(ops, **plan).collector.labels
    bars, features = rough_market()
    outcome, outcome_bar = trade_outcomes(bars, features.sigma, **plan)
    assert_equal(ops.download(labels.outcome), outcome)
    assert_equal(ops.download(labels.outcome_bar), outcome_bar)


def test_with_no_epsilon_a_rollout_is_greedy_on_the_online_weights_under_its_noise(ops):
    trainer = small_trainer(ops, epsilon=0, envs=100)
    collector = trainer.collector
    ops.fill(trainer.parameters.target, 0)
    ops.fill(trainer.average, 0)
    trainer.collect()
    assert ops.download(collector.noise).all()

    ops.pack(trainer.online, trainer.parameters.weights, collector.noise)
    for step, actions in enumerate(ops.download(collector.rollout.actions)):
        ops.forward(trainer.online, collector.rollout.states[step], collector.q)
        assert_equal(actions, ops.download(collector.q).mean(axis=1).argmax(axis=1))
