"""Worked cases. Sigma x sqrt(horizon) is 1/8, so a fill at 128 has its levels at 112 and 144."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from foxhunt_rt.config import Config
from foxhunt_rt.layout import FEATURE_DIM
from foxhunt_rt.market.features import Features
from foxhunt_rt.ops.constants import EXIT_REASONS
from foxhunt_rt.ops.devices import open_device
from support.lone import market_of
from support.scripted import run_script
from support.stepping import act_at_random
from support.training import DEVICES, LISTINGS, make_bars, rough_market
from support.twins import Twins

POSITIONS = (-1, 0, 1, 2)
FIRST = (125, 125, 125, 125)
CALM = (128, 131, 127, 130)  # open, high, low, close


@pytest.fixture(params=DEVICES)
def simulate(request):
    def run(prices, targets, adjustment=0.0, conditions=(), **settings):
        conditions = {name: np.array(each) for name, each in dict(conditions).items()}
        bars = replace(make_bars(prices, adjustment), conditions=conditions)
        features = Features(
            np.zeros((len(bars), FEATURE_DIM), np.float32), np.full(len(bars), 1 / 32)
        )
        config = Config(**{"positions": POSITIONS, "horizon": 16, "cost_bps": 0} | settings)
        q = [np.equal(POSITIONS, target) for target in targets]
        ops, market = open_device(request.param).ops, market_of(bars, features=features)
        decisions, trades = run_script(ops, market, config, [range(len(bars))], q)
        assert decisions["target"].tolist() == targets
        return SimpleNamespace(
            pnl=decisions["pnl"].tolist(),
            position=decisions["position"].tolist(),
            net_return=decisions["net_return"].tolist(),
            records=trades[trades["side"] != 0],
            trades=[
                (t["side"], entry, t["exit_bar"], t["exit_price"], EXIT_REASONS[t["exit_reason"]])
                for entry, t in enumerate(trades)
                if t["side"]
            ],
        )

    return run


def test_an_order_fills_at_the_next_open_and_fixes_the_plan_there(simulate):
    run = simulate([FIRST, CALM, (133, 135, 129, 134), CALM], [1, 0, 0, 0], stop_multiple=0.5)
    assert run.position == [0, 1, 0, 0]
    assert run.pnl == [0, 2, 3, 0]
    assert run.net_return == [0, 2 / 125, 3 / 130, 0]
    assert run.trades == [(1, 1, 2, 133, "signal")]
    assert run.records[["entry_price", "stop_price", "target_price"]].tolist() == [(128, 120, 144)]


@pytest.mark.parametrize(
    ("side", "opening", "reason"),
    [
        (1, 100, "stop"),
        (1, 112, "stop"),
        (1, 150, "target"),
        (-1, 150, "stop"),
        (-1, 100, "target"),
    ],
)
def test_an_open_through_a_level_exits_there_and_drops_the_order(simulate, side, opening, reason):
    run = simulate([FIRST, CALM, (opening, 160, 90, 130)], [side, -side, 0])
    assert run.trades == [(side, 1, 2, opening, reason)]
    assert run.pnl == [0, 2 * side, (opening - 130) * side]


@pytest.mark.parametrize(
    ("side", "high", "low", "price", "reason"),
    [
        (1, 130, 112, 112, "stop"),
        (1, 144, 127, 144, "target"),
        (1, 150, 100, 112, "stop"),
        (-1, 144, 127, 144, "stop"),
        (-1, 130, 112, 112, "target"),
        (-1, 150, 100, 144, "stop"),
    ],
)
def test_the_entry_bars_range_meets_the_stop_before_the_target(
    simulate, side, high, low, price, reason
):
    run = simulate([FIRST, (128, high, low, 129), CALM], [side, 0, 0])
    assert run.trades == [(side, 1, 1, price, reason)]
    assert run.pnl == [0, side * (price - 128), 0]


def test_time_runs_out_at_the_close_and_the_next_order_opens_a_new_trade(simulate):
    run = simulate([FIRST, CALM, CALM, CALM], [1, 1, 1, 1], time_limit=2)
    assert run.trades == [(1, 1, 2, 130, "timeout"), (1, 3, 3, 130, "end")]


def test_a_level_goes_before_the_time_limit(simulate):
    run = simulate([FIRST, CALM, (130, 144, 129, 131)], [1, 1, 1], time_limit=2)
    assert run.trades == [(1, 1, 2, 144, "target")]


def test_without_brackets_no_part_of_the_plan_is_enforced(simulate):
    prices = [FIRST, CALM, (100, 160, 90, 130), CALM]
    run = simulate(prices, [1, 1, 1, 1], time_limit=1, brackets=False)
    assert run.trades == [(1, 1, 3, 130, "end")]


def test_every_unit_pays_both_costs_and_so_does_the_closing_exit(simulate):
    run = simulate([FIRST, CALM], [2, 2], cost_bps=100, cost_per_unit=0.25)
    net = 2 * (2 - (1.28 + 0.25) - (1.30 + 0.25))
    assert run.pnl == pytest.approx([0, net])
    assert run.records[["gross_pnl", "pnl"]].tolist() == [(4, pytest.approx(net))]
    assert run.position == [0, 0]


def test_a_reversal_closes_one_trade_and_opens_another(simulate):
    run = simulate([FIRST, CALM, (132, 133, 128, 129), CALM], [1, -1, 0, 0], cost_per_unit=0.5)
    assert run.trades == [(1, 1, 2, 132, "signal"), (-1, 2, 3, 128, "signal")]
    assert run.pnl == [0, 1.5, 2 + 3 - 1, 0.5]
    assert run.records["pnl"].tolist() == [3, 3]


def test_resizing_keeps_the_entry_and_the_plan(simulate):
    run = simulate([FIRST, CALM, (136, 139, 135, 138), (138, 150, 137, 149)], [1, 2, 2, 0])
    assert run.trades == [(1, 1, 3, 144, "target")]
    assert run.records[["entry_price", "gross_pnl"]].tolist() == [(128, 16 + 8)]


def test_a_roll_is_neither_a_profit_nor_a_touch(simulate):
    prices = [FIRST, CALM, (180, 182, 179, 181), (181, 181, 160, 161)]
    run = simulate(prices, [1, 1, 1, 1], adjustment=[0, 0, 50, 0])
    assert run.pnl == [0, 2, 1, -19]
    assert run.trades == [(1, 1, 3, 162, "stop")]
    assert run.records["gross_pnl"].tolist() == [-16]


WILD = (130, 160, 90, 131)


def test_no_order_and_no_level_fills_in_a_shut_bar(simulate):
    prices = [FIRST, CALM, CALM, WILD, (110, 111, 109, 110), CALM]
    run = simulate(prices, [1, 1, -1, 1, 0, 0], conditions={"is_shut": [0, 1, 0, 1, 0, 0]})
    assert run.position == [0, 0, 1, 1, 0, 0]
    assert run.pnl == [0, 0, 2, 1, -21, 0]
    assert run.trades == [(1, 2, 4, 110, "stop")]


def test_time_that_runs_out_in_a_shut_bar_ends_the_trade_at_the_next_open(simulate):
    run = simulate([FIRST, CALM, CALM, WILD], [1] * 4, 0, {"is_shut": [0, 0, 1, 0]}, time_limit=2)
    assert run.trades == [(1, 1, 3, 130, "timeout")]


def test_a_sessions_last_bar_closes_the_position_unless_it_is_shut(simulate):
    conditions = {"is_last": [0, 1, 0, 1, 0], "is_shut": [0, 0, 0, 1, 0]}
    run = simulate([FIRST, CALM, CALM, CALM, CALM], [1] * 5, 0, conditions, cost_per_unit=0.5)
    assert run.trades == [(1, 1, 1, 130, "session"), (1, 2, 4, 130, "end")]
    assert run.pnl[:3] == [0, 1, 1.5]


def test_every_fill_slips_and_the_levels_lie_on_the_tick(simulate):
    prices = [FIRST, (128.07, 131, 127, 130), (130, 144.08, 129, 131)]
    run = simulate(prices, [2, 2, 2], tick_size=0.01, slippage_ticks=3)
    assert run.records[["stop_price", "target_price"]].tolist() == [(112.06, 144.08)]
    assert run.trades == [(1, 1, 2, 144.08, "target")]
    assert run.records["pnl"] == pytest.approx([2 * (16.01 - 0.06)])


def test_a_level_is_a_tick_away_at_least_and_stays_on_the_tick_through_a_dividend(simulate):
    prices = [FIRST, (100, 101, 99, 100), (99, 100, 98, 99)]
    run = simulate(prices, [1, 1, 1], [0, 0, -0.7], tick_size=50)
    assert run.records[["stop_price", "target_price"]].tolist() == [(50, 150)]


def test_funding_is_paid_by_the_position_that_is_carried_into_its_stamp(simulate):
    conditions = {"funding": [9, 9, 0.5, 0.25, 9], "funding_within": [9, 0.125, 1, 9, 9]}
    run = simulate([(130,) * 4] * 5, [2, -1, 0, 0, 0], 0, conditions)
    assert run.pnl == [0, -0.25, -1 + 1, 0.25, 0]
    assert run.records["gross_pnl"].tolist() == [0, 0]


def test_a_short_pays_for_each_night_and_a_long_for_none(simulate):
    days = {"day": [0, 1, 1, 2, 5, 6]}
    run = simulate([(100,) * 4] * 6, [-1, -1, -1, 1, 1, 1], 0, days, borrow_rate=0.0365)
    assert run.pnl == pytest.approx([0, 0, 0, -0.01, -0.03, 0])


@pytest.mark.parametrize(("roll_cost", "paid"), [(False, 0), (True, 2 * (1.3 + 1.8 + 2 * 0.25))])
def test_a_roll_can_cost_two_fills(simulate, roll_cost, paid):
    prices = [FIRST, CALM, (180,) * 4, (180,) * 4]
    costs = {"cost_bps": 100, "tick_size": 0.25, "slippage_ticks": 1, "roll_cost": roll_cost}
    run = simulate(prices, [2] * 4, [0, 0, 50, 0], {"is_roll": [0, 0, 1, 0]}, **costs)
    assert run.pnl[2] == pytest.approx(-paid)


@pytest.mark.parametrize(
    "limit",
    [
        {"daily_loss_limit": 500, "point_value": 50},
        {"daily_loss_limit": 0.1, "capital": 100},
        {"daily_loss_limit": 0.05},  # of two units at about 100
    ],
    ids=str,
)
def test_a_days_loss_at_the_limit_keeps_the_account_flat_until_the_next_day(simulate, limit):
    closes = [100, 100, 97, 94, 90, 99, 99, 99, 90, 90]
    prices = [(a, max(a, b), min(a, b), b) for a, b in zip([100, *closes], closes, strict=False)]
    prices[5] = (98, 99, 98, 99)  # which wins most of it back
    run = simulate(prices, [1] * 10, 0, {"day": [0] * 7 + [1] * 3}, brackets=False, **limit)
    assert run.trades == [(1, 1, 5, 98, "loss_limit"), (1, 7, 9, 90, "end")]


def test_below_zero_the_levels_keep_their_sides_and_a_gain_is_a_positive_return(simulate):
    prices = [(0,) * 4, (-8, -7, -9, -7), (-7, -3, -7, -3)]
    run = simulate(prices, [1, 1, 1], 0, {"floor": [32.0, 64, 64]})
    assert run.records[["stop_price", "target_price"]].tolist() == [(-12, -4)]
    assert run.net_return == [0, 1 / 32, 3 / 64]


@pytest.mark.parametrize("device", DEVICES)
def test_the_reward_is_the_net_return_over_the_deciding_closes_volatility(device):
    own = {"late": {"cost_per_unit": 2.0}}
    twins = Twins(device, 50, 3, brackets=False, cost_bps=0, cost_per_unit=0.5, instruments=own)
    bars, accounts = rough_market().records, twins.get("accounts")[0].copy()
    decided, filled = bars[accounts["bar"]], bars[accounts["bar"] + 1]
    cost = np.where(accounts["instrument"] == list(LISTINGS).index("late"), 2, 0.5)
    assert set(cost) == {0.5, 2}
    act_at_random(twins, 0)
    position = twins.get("rollout.actions")[0][0] - 1
    pnl = position * (filled["close"] - filled["open"]) - cost * np.abs(position)
    assert twins.get("rollout.rewards")[0][0] == pytest.approx(
        pnl / decided["close"] / decided["sigma"]
    )
