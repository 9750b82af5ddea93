"""`simulator.cuh` as the host compiles it, so its arithmetic is checked without a GPU."""

import numpy as np
import pytest

from foxhunt_rt.agent.rules import trading_rules
from foxhunt_rt.ops._walk import walk
from foxhunt_rt.ops.buffers import World
from foxhunt_rt.ops.constants import COST_KINDS, EXIT_REASONS
from foxhunt_rt.ops.records import ACCOUNT, TRADE
from foxhunt_rt.ops.reference.simulator import Simulator
from support.compare import assert_close, assert_equal
from support.lone import market_of
from support.training import RULES, rough_bars, ruled, small_config


def world_of(count, **settings):
    market = market_of(rough_bars())
    records = (ruled(market) if "session" in settings else market).records[:count]
    return World(records, None, None, trading_rules(small_config(**settings), ["data"]))


@pytest.mark.parametrize("count", [2, 1500])
@pytest.mark.parametrize("hold", [1, 9])
@pytest.mark.parametrize("brackets", [True, False])
@pytest.mark.parametrize("rules", [{}, RULES], ids=["plain", "rules"])
def test_every_fill_account_and_trade_is_the_references_to_the_bit(count, hold, brackets, rules):
    world = world_of(count, brackets=brackets, **rules)
    targets = np.random.default_rng(0).choice([-1.7, -1, 0, 0.3, 2], count).repeat(hold)[:count]
    targets[-2] = 1  # so that the window's end closes a trade
    accounts, expected_accounts = np.zeros((2, count), ACCOUNT)
    trades, expected_trades = np.zeros((2, count), TRADE)
    fills = walk(world.bars, world.rules, targets, trades=trades, accounts=accounts)

    account, pnl = np.zeros(1, ACCOUNT), [0.0]
    for bar in range(1, count):
        simulator = Simulator(world, account, expected_trades)
        simulator.step(targets[bar - 1 : bar])
        expected_accounts[bar] = account[0]
        if bar == count - 1:
            simulator.finish()
        pnl.append(simulator.pnl[0])

    assert_equal(fills["pnl"], pnl)
    assert_equal(fills["position"], [*expected_accounts["position"][:-1], 0])
    assert_equal(accounts, expected_accounts)
    assert_equal(trades, expected_trades)
    if brackets and count > 2 and hold > 1:
        assert len(set(trades["exit_reason"])) == (len(EXIT_REASONS) if rules else 5)


def test_the_kinds_of_cost_add_up_to_the_whole():
    world = world_of(1500, **RULES | {"daily_loss_limit": None})
    fills = walk(world.bars, world.rules, np.sin(np.arange(1500) / 5), by_kind=True)
    assert all(fills[kind].any() for kind in COST_KINDS)
    assert_close(sum(fills[kind] for kind in COST_KINDS), fills["costs"], rtol=0, atol=1e-12)


def test_the_costs_are_those_of_the_value_traded_and_of_the_trades():
    world, trades = world_of(500, cost_bps=7, cost_per_unit=0), np.zeros(500, TRADE)
    fills = walk(world.bars, world.rules, np.sin(np.arange(500) / 5), trades=trades)
    assert_close(fills["costs"], 7e-4 * fills["traded"], rtol=1e-12, atol=0)
    assert fills["costs"].sum() == pytest.approx((trades["gross_pnl"] - trades["pnl"]).sum())
    assert fills["costs"].sum() > 0


@pytest.mark.parametrize(
    "wrong",
    [
        {"trades": np.zeros(10, ACCOUNT)},
        {"trades": np.zeros(20, TRADE)[::2]},
        {"accounts": np.frombuffer(np.zeros(10, ACCOUNT).data.toreadonly(), ACCOUNT)},
        {"accounts": np.zeros(10 * ACCOUNT.itemsize + 8, np.uint8)[8:].view(ACCOUNT)},
    ],
)
def test_an_array_that_it_would_overrun_or_misread_is_refused(wrong):
    world = world_of(10)
    with pytest.raises(ValueError, match="walk needs 10"):
        walk(world.bars, world.rules, **{"targets": np.ones(10)} | wrong)


def test_too_few_targets_are_refused():
    world = world_of(10)
    with pytest.raises(ValueError, match="size 9"):
        walk(world.bars, world.rules, np.ones(9))
