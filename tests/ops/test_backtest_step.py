from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from foxhunt_rt.agent.market import Market, plan_outcomes
from foxhunt_rt.layout import MASKED, OUTCOME_PROFIT, OUTCOME_STOP, OUTCOME_TIMEOUT
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.ops.constants import EXIT_REASONS, EXIT_STOP, EXIT_TARGET, EXIT_TIMEOUT
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.ops.reference.device import ReferenceOps
from support.compare import assert_close, assert_equal
from support.scripted import run_script
from support.training import DEVICES, RULES, rough_bars, ruled, small_config

LANE = 20


@cache
def long_market():
    """Three instruments with costs of their own, which 1,000 lanes tile."""
    bars, edges = rough_bars(1000 * LANE), pairwise(LANE * k for k in (0, 40, 200, 1000))
    parts = (bars[start:stop] for start, stop in edges)
    return Market(Universe(dict(zip(("early", "whole", "late"), parts, strict=True)), "long"))


def wander(ops, lanes, actions, **settings):
    """Lanes of unequal length, on Q-values that drift slowly."""
    rng = np.random.default_rng(lanes)
    windows = [range(k * LANE, (k + 1) * LANE - k % 4) for k in range(lanes)]
    q = np.cumsum(rng.standard_normal((LANE + 2, lanes, 8, actions)), axis=0)
    config = small_config(actions, **settings)
    market = ruled(long_market()) if config.session else long_market()
    return run_script(ops, market, config, windows, q)


@pytest.mark.gpu
@pytest.mark.parametrize("actions", [2, 3, 7])
@pytest.mark.parametrize("lanes", [1, 255, 257, 1000])
@pytest.mark.parametrize("rules", [{}, RULES], ids=["plain", "rules"])
def test_decisions_and_trades_agree_exactly_with_the_reference(lanes, actions, rules):
    decisions, trades = wander(open_device("cuda").ops, lanes, actions, **rules)
    expected_decisions, expected_trades = wander(ReferenceOps(np.float64), lanes, actions, **rules)
    assert_equal(trades, expected_trades, "trades")
    assert_close(decisions["q"], expected_decisions["q"], atol=1e-5)
    decisions["q"] = expected_decisions["q"]
    assert_equal(decisions, expected_decisions, "decisions")


@pytest.mark.parametrize(
    ("settings", "exits"),
    [({}, EXIT_REASONS[:5]), ({"brackets": False}, ("signal", "end")), (RULES, EXIT_REASONS)],
    ids=["brackets", "none", "rules"],
)
@pytest.mark.parametrize("actions", [2, 3, 7])
@pytest.mark.parametrize("device", DEVICES)
def test_trades_pnl_sums_to_the_bars_pnl_in_every_lane(device, actions, settings, exits):
    decisions, trades = wander(open_device(device).ops, 257, actions, **settings)
    by_lane = [records["pnl"].reshape(-1, LANE).sum(axis=1) for records in (trades, decisions)]
    assert_close(*by_lane, rtol=0, atol=1e-9)
    reasons = {EXIT_REASONS[reason] for reason in trades["exit_reason"][trades["side"] != 0]}
    assert reasons == set(exits)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("rules", [{}, RULES], ids=["plain", "rules"])
def test_the_outcome_table_foretells_what_the_simulator_does(device, rules):
    settings = {"target_multiple": 0.8, "time_limit": 9} | rules
    market = ruled(long_market()) if rules else long_market()
    _, trades = wander(open_device(device).ops, 1000, 3, **settings)
    outcome, when = plan_outcomes(market, market.universe.whole, small_config(**settings))
    (entries,) = np.nonzero(trades["side"])
    plan, trades = (entries, (trades["side"][entries] > 0).astype(int)), trades[entries]
    label = np.full(len(EXIT_REASONS), MASKED)
    label[[EXIT_TARGET, EXIT_STOP, EXIT_TIMEOUT]] = OUTCOME_PROFIT, OUTCOME_STOP, OUTCOME_TIMEOUT
    happened = label[trades["exit_reason"]]

    by_plan = happened != MASKED
    assert_equal(outcome[plan][by_plan], happened[by_plan])
    on_time = by_plan & ~market.records["is_shut"][when[plan].clip(max=market.rows - 1)]
    assert_equal(when[plan][on_time], trades["exit_bar"][on_time])
    assert (happened[by_plan & ~on_time] == OUTCOME_TIMEOUT).all()
    is_over = when[plan] < trades["exit_bar"]  # which only a shut market can delay
    assert market.records["is_shut"][trades["exit_bar"][~by_plan & is_over]].all()
    assert set(happened[by_plan]) == {OUTCOME_PROFIT, OUTCOME_STOP, OUTCOME_TIMEOUT}


@pytest.mark.parametrize("device", DEVICES)
def test_each_lane_pays_the_costs_of_its_own_instrument(device):
    costs = {"early": {"cost_per_unit": 0.5}, "late": {"cost_per_unit": 2.0}}
    _, trades = wander(open_device(device).ops, 257, 3, cost_bps=0, instruments=costs)
    (entries,) = np.nonzero(trades["side"])
    each_way = long_market().universe.whole.spread(np.array([0.5, 0.01, 2]))[entries]
    assert_close((trades["gross_pnl"] - trades["pnl"])[entries], 2 * each_way)
    assert len(set(each_way)) == 3
