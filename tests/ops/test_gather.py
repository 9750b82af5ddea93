import numpy as np
import pytest

from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.evaluator import Evaluator
from foxhunt_rt.agent.rules import trading_rules
from foxhunt_rt.config import Config
from foxhunt_rt.layout import AUX_DIR_PROB_INDEX, PADDING_START, PORTFOLIO_START
from foxhunt_rt.market.features import Features
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.ops.records import ACCOUNT, single
from support.compare import assert_close, assert_equal
from support.lone import market_of
from support.stepping import act_at_random
from support.training import DEVICES, make_bars, rough_forecast, rough_market, small_job
from support.twins import Twins


def gather(twins, operation, bridged):
    def work(t):
        c = t.collector
        probabilities = c.prev_aux_dir_prob if bridged else None
        getattr(t.ops, operation)(c.world, c.accounts, probabilities, t.replay.batch.states)

    twins.poison("batch.states")
    twins.run(work)
    return twins.get("batch.states")


def trade_a_while(twins):
    for step in range(8):
        act_at_random(twins, step)


@pytest.mark.parametrize("operation", ["experience_state_gather", "backtest_state_gather"])
def test_states_agree_with_the_reference(twins, operation):
    trade_a_while(twins)
    accounts = twins.get("accounts")[1]
    accounts["bars_left"] = np.arange(twins.rows) % 5 != 4
    twins.set("accounts", accounts)
    live = (accounts["bars_left"] > 0) | (operation == "experience_state_gather")
    probabilities = twins.set("prev_aux_dir_prob", twins.rng.random(twins.rows))

    for bridged in (True, False):
        tested, oracle = gather(twins, operation, bridged)
        assert_close(tested, oracle)
        assert_equal(tested[live, AUX_DIR_PROB_INDEX], probabilities[live] if bridged else 0.5)
        assert_equal(tested[:, AUX_DIR_PROB_INDEX + 1 :], 0)
        assert_equal(tested.any(axis=1), live)


@pytest.mark.parametrize("operation", ["experience_state_gather", "backtest_state_gather"])
def test_a_forecast_that_pays_is_in_the_slots_after_121(make_twins, operation):
    twins = make_twins(reward="forecast")
    trade_a_while(twins)
    accounts = twins.get("accounts")[1]
    accounts["bars_left"] = 1
    twins.set("accounts", accounts)
    tested, oracle = gather(twins, operation, bridged=True)
    assert_close(tested, oracle)
    assert_equal(tested[:, 122:125], rough_forecast().shown[accounts["bar"]])
    assert_equal(tested[:, 125:], 0)


@pytest.mark.parametrize("device", DEVICES)
def test_market_slots_are_the_bars_scaled_features_and_every_account_slot_moves(device):
    twins = Twins(device, 257, 7)
    trade_a_while(twins)
    states, _ = gather(twins, "experience_state_gather", bridged=False)
    scaler, market = small_job().scaler, rough_market()
    features = market.features.values[twins.get("accounts")[0]["bar"]]
    scaled, unknown = ((features - scaler.mean) / scaler.scale).clip(-5, 5), np.isnan(features)
    assert_close(states[:, :PORTFOLIO_START][~unknown], scaled[~unknown])
    assert_equal(states[:, :PORTFOLIO_START][unknown], 0)
    assert set(unknown.nonzero()[1]) == {market.signals[0].slot}

    account = states[:, PORTFOLIO_START:PADDING_START]
    assert np.abs(account).max() <= 1
    assert account.std(axis=0).min() > 0
    assert np.unique(account, axis=1).shape == account.shape


@pytest.mark.parametrize("device", DEVICES)
def test_the_account_slots_of_a_worked_trade(device):
    """Long two from 128, at closes of 132 and then 125, with a cost of 0.25 a unit."""
    ops = open_device(device).ops
    bars = make_bars([(125,) * 4, (128, 133, 127, 132), (132, 132, 124, 125)])
    features = Features(np.zeros((3, 104), np.float32), np.full(3, 1 / 32))
    rules = {"horizon": 16, "time_limit": 10, "stop_multiple": 0.5, "cost_per_unit": 0.25}
    config = Config(positions=(0, 2), cost_bps=0, **rules)
    e = Evaluator(ops, DeviceMarket(ops, market_of(bars, features=features)), config)
    ops.fill(e.world.scaler, 1)
    ops.upload(e.world.rules, trading_rules(config, ["data"]))
    ops.upload(e.accounts[:1], single(ACCOUNT, bars_left=3))
    ops.upload(e.predictor.q[:1], np.tile(np.float32([0, 1]), (1, 8, 1)))
    for _ in range(2):
        ops.backtest_step(
            e.world, e.predictor.q[:1], e.prev_aux_dir_prob[:1], e.accounts[:1], e.ledger
        )
    ops.backtest_state_gather(e.world, e.accounts[:1], None, e.predictor.states[:1])

    move, first, second = 125 / 8, 7.5 / 125 * 32, -14 / 132 * 32  # M, and the two rewards
    expected = {
        104: 1,
        105: 1,
        106: np.tanh(-6 / (2 * move)),
        107: 2 / 34,
        108: np.tanh(8 / (2 * move)),
        109: np.tanh(-6 / (2 * move)),
        110: np.tanh(-second / 8),
        111: np.tanh(second / 4),
        112: 63 / 64 / 64,
        113: 0,
        114: 1,
        115: np.tanh((144 - 125) / (2 * move)),
        116: np.tanh((125 - 120) / move),
        117: 0.8,
        118: np.tanh(24 / (3 * move)),
        119: np.tanh(0.25 * 32 / 125),
        120: np.tanh(4 * (first * 63 / 64 + second) / 64),
    }
    assert_close(ops.download(e.predictor.states[:1])[0, list(expected)], list(expected.values()))
