"""Worked cases. Sigma x sqrt(horizon) is 1/8, so a fill at 128 has its levels at 112 and 144."""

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
    def run(prices, targets, adjustment=0.0, **settings):
        bars = make_bars(prices, adjustment)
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
