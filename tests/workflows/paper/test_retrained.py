"""A retrained agent takes over an account, and gains nothing by what it has seen."""

import numpy as np
import pytest

import foxhunt_rt
from foxhunt_rt import Config, InputError, PaperTrader
from foxhunt_rt.agent.agent import unwrap
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.market.times import iso
from foxhunt_rt.results.record import Record
from foxhunt_rt.workflows.paper.state import DRIFT, STATE, State
from report.pages import Page, rows_of
from support.portfolios import DAYS, universe
from support.runs import FORECASTING, TINY
from workflows.paper.desk import FIRST, altered, contents, entries, journal, messages, without

LAST = FIRST + 20  # the old agent's


@pytest.fixture(scope="module")
def signalled(bars):
    return bars.to_frame().assign(vix=np.random.default_rng(0).normal(size=len(bars)))


@pytest.fixture(scope="module")
def other():
    """With a forecast, a signal and other positions."""
    frame = planted_market("drift", 3000, 5, ic=0.5).bars.to_frame()
    frame["vix"] = np.random.default_rng(1).normal(size=len(frame))
    settings = FORECASTING | {"positions": (-2, 0, 2), "cost_bps": 0.5, "device": "cpu"}
    (agent,) = foxhunt_rt.train(frame, signal_columns="vix", **settings).agents
    assert len(unwrap(agent)[0].forecaster.terms)
    return agent


def seeing(agent, bars, last):
    return altered(agent, seen=(iso(bars.time[288]), iso(bars.time[last])))


@pytest.fixture
def stopped(agent, bars, folder):
    """With a position wanted."""
    agent = altered(agent, config=Config(**dict(agent.config) | {"positions": (-1, 0.5, 1)}))
    for stop in (FIRST, LAST + 1):
        PaperTrader(agent, folder, bars[:stop], catch_up=True).close()
    assert journal(folder)[-1]["target"]
    return folder


def test_it_keeps_the_account_and_sees_what_a_fresh_start_would(
    other, bars, signalled, stopped, caplog
):
    new, before, history = seeing(other, bars, LAST + 1), journal(stopped), signalled[: LAST + 2]
    with PaperTrader(new, stopped, history, catch_up=True, retrained=True) as trader:
        assert trader.warnings == ()
        answer = trader.step(messages(bars[LAST + 2 :])[0] | {"vix": signalled["vix"][LAST + 2]})
    assert "has taken over" in caplog.text and "cost_bps=1.0 (now 0.5)" in caplog.text
    *old, filled, _ = journal(stopped)
    assert old == before and filled["position"] == before[-1]["target"]
    assert "held_over" not in filled
    assert answer["total_cash_pnl"] == pytest.approx(sum(x["cash_pnl"] for x in journal(stopped)))

    fresh = stopped.with_name("fresh")
    PaperTrader(new, fresh, signalled[: LAST + 3]).close()
    ours, theirs = (State.load(each / STATE).tracks["data"].features for each in (stopped, fresh))
    assert ours[f"{DRIFT}counts"][0] == 2
    for key, array in theirs.items():
        np.testing.assert_array_equal(ours[key], array, key)


@pytest.mark.parametrize("is_fed", [False, True])
def test_it_makes_no_decision_while_it_knows_the_future(other, bars, signalled, stopped, is_fed):
    new, history = seeing(other, bars, LAST + 30), signalled[: LAST + 41]
    wanted = journal(stopped)[-1]["target"]
    with PaperTrader(new, stopped, history, catch_up=not is_fed, retrained=True) as trader:
        for bar in history[LAST + 1 :].to_dict("records") * is_fed:
            trader.step(bar)
        assert "positions were held" in " ".join(trader.warnings)
        page = Page(trader.report().read_text())
    taken = journal(stopped)[-40:]
    assert ["held_over" in bar for bar in taken] == [True] * 29 + [False] * 11
    assert {bar["position"] for bar in taken[:30]} == {wanted}
    assert {bar["target"] for bar in taken[29:]} <= {-2, 0, 2}

    assert "Agent 2 had been trained on some of the bars" in " ".join(page.warnings)
    assert "flatters" not in page.text and "new agent" in page.text
    assert [row[3] for row in rows_of(page.panel("Agents"))] == ["22", "39"]


def test_the_flag_may_stay_and_the_old_agent_is_then_refused(
    agent, other, bars, signalled, stopped
):
    new = seeing(other, bars, LAST)
    for _ in range(2):
        PaperTrader(new, stopped, signalled[: LAST + 2], catch_up=True, retrained=True).close()
    assert [entry["kind"] for entry in entries(stopped)].count("agent") == 2
    with pytest.raises(InputError, match="belongs to another agent"):
        PaperTrader(agent, stopped, bars, catch_up=True)


def test_one_that_is_blind_to_order_flow_may_follow_one_that_saw_it(agent, bars, stopped, feed):
    config = Config(**dict(agent.config) | {"order_flow": "hidden"})
    blind = altered(agent, config=config, weights=unwrap(agent)[0].weights * np.float32(1.01))
    with PaperTrader(blind, stopped, bars, retrained=True) as trader:
        assert "target" in trader.step(feed[21] | {"taker_buy_volume": None})


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({}, {"retrained": False}, "belongs to another agent.* add --retrained"),
        ({}, {"history": None}, "needs --history"),
        ({}, {"history": slice(LAST)}, "lacks the last bar taken"),
        ({}, {"point_value": 5}, r"point_value=1.0 \(now 5.0\)"),
        ({}, {"sizing": "risk"}, r"sizing=units \(now risk\)"),
        ({}, {"stamped": "end"}, "stamped=start"),
        ({"bar_seconds": 900}, {}, "trades 5m bars"),
    ],
)
def test_what_would_not_add_up_is_refused(other, signalled, stopped, changes, options, cause):
    options, saved = {"history": slice(None), "retrained": True} | options, contents(stopped)
    options["history"] = options["history"] and signalled[options["history"]]
    with pytest.raises(InputError, match=cause):
        PaperTrader(altered(other, **changes), stopped, catch_up=True, **options)
    assert contents(stopped) == saved


def test_a_portfolio_keeps_its_book_and_gains_an_instrument(folder):
    frames, days = universe(), DAYS[[745, 750, 755]]
    early, middle, late = ({k: x.loc[:day] for k, x in frames.items()} for day in days)
    (old,) = foxhunt_rt.train(without(early, "CALM"), device="cpu", **TINY).agents
    new = altered(old, weights=unwrap(old)[0].weights * np.float32(1.01))
    for history in (early, middle):
        PaperTrader(old, folder, without(history, "CALM"), catch_up=True).close()
    with pytest.raises(InputError, match=r"capital=None \(now 5000.0\)"):
        PaperTrader(new, folder, late, catch_up=True, retrained=True, capital=5000)
    with PaperTrader(new, folder, late, catch_up=True, retrained=True) as trader:
        assert {order["symbol"] for order in trader.to_place} == {*frames}
        assert any("New in the history" in text and "CALM" in text for text in trader.warnings)
        answer = trader.step(dict(frames["CALM"].iloc[756]) | {"time": DAYS[756], "symbol": "CALM"})
    equity = Record.of(entries(folder)).tables.accounts.agent.equity
    assert equity[-1] == pytest.approx(1e6 + answer["total_cash_pnl"], abs=1e-6)
    assert equity[-2] == pytest.approx(State.load(folder / STATE).book.totals["equity"], abs=1e-6)


def test_other_risk_and_costs_leave_the_last_orders_and_the_equity_as_they_were(folder):
    frames = universe()
    first, second, third = ({k: x.loc[:day] for k, x in frames.items()} for day in DAYS[745:748])
    (old,) = foxhunt_rt.train(first, device="cpu", **TINY).agents
    new = altered(old, weights=unwrap(old)[0].weights * np.float32(1.01))
    for history in (first, second):
        with PaperTrader(old, folder, history, catch_up=True) as trader:
            given = {order["symbol"]: order["position"] for order in trader.to_place}
    settings = {"instrument_risk": 0.01, "cost_bps": 50}
    PaperTrader(new, folder, third, catch_up=True, retrained=True, **settings).close()
    assert any(given.values())
    assert {bar["symbol"]: bar["quantity"] for bar in journal(folder)} == given
    equity = Record.of(entries(folder)).tables.accounts.agent.equity
    assert equity[-2] == pytest.approx(State.load(folder / STATE).book.totals["equity"], abs=1e-6)
