import numpy as np

from foxhunt_rt.layout import MASKED, NEXT_BAR_HEAD, REGIME_HEAD
from foxhunt_rt.market.features import compute_sigma
from foxhunt_rt.market.labels import regime_labels, trade_outcomes
from support.compare import assert_equal
from support.training import (
    WINDOW,
    by_row,
    last_trained,
    latest_states,
    rough_market,
    small_trainer,
)


def test_each_state_gets_the_labels_of_its_own_bar(ops):
    trainer, market = small_trainer(ops, envs=1000), rough_market()
    accounts = ops.download(trainer.collector.accounts).copy()
    bar = accounts["bar"] + np.arange(8)[:, None]
    trainer.collect()
    labels = ops.download(trainer.collector.rollout.labels)

    level = market.records["close"] - np.cumsum(market.records["adjustment"])
    change = level[bar + 6] - level[bar]
    known = (change != 0) & (bar + 6 <= last_trained(accounts["instrument"]))
    assert_equal(labels[NEXT_BAR_HEAD], np.where(known, change > 0, MASKED))
    window = market.warm(WINDOW)
    regimes = window.put(regime_labels(window, market.sigma, 6), np.full(market.rows, MASKED))
    assert_equal(labels[REGIME_HEAD], regimes[bar])


def test_no_label_reaches_into_another_instrument_or_a_warm_up_or_beyond_the_window(ops):
    labels, (instrument, trained) = small_trainer(ops).collector.labels, by_row()
    fits = trained & (np.arange(len(trained)) + 6 <= last_trained(instrument))
    assert_equal(ops.download(labels.regime) != MASKED, fits)
    assert_equal(ops.download(labels.next_bar)[~fits], MASKED)
    entries, sides = np.nonzero(ops.download(labels.outcome) != MASKED)
    assert_equal(instrument[ops.download(labels.outcome_bar)[entries, sides]], instrument[entries])


def test_outcomes_follow_the_plan_of_the_settings_in_each_instrument_as_if_alone(ops):
    plan = {"horizon": 6, "target_multiple": 0.5, "stop_multiple": 1.5, "time_limit": 9}
    labels = small_trainer(ops, **plan).collector.labels
    for _, bars, rows in rough_market().universe.whole.spans:
        outcome, outcome_bar = trade_outcomes(bars, compute_sigma(bars), **plan)
        assert_equal(ops.download(labels.outcome)[rows], outcome)
        assert_equal(ops.download(labels.outcome_bar)[rows], rows.start + outcome_bar)


def test_with_no_epsilon_a_rollout_is_greedy_on_the_online_weights_under_its_noise(ops):
    trainer = small_trainer(ops, epsilon=0, envs=100)
    collector = trainer.collector
    ops.fill(trainer.parameters.target, 0)
    ops.fill(trainer.average, 0)
    trainer.collect()
    assert ops.download(collector.noise).all()

    ops.pack(trainer.online.network, trainer.parameters.weights, collector.noise)
    for step, actions in enumerate(ops.download(collector.rollout.actions)):
        ops.forward(trainer.online.network, latest_states(trainer)[step], collector.q)
        assert_equal(actions, ops.download(collector.q).mean(axis=1).argmax(axis=1))
