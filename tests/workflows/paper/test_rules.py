"""The rules of the market act on a feed as they do in a backtest."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from foxhunt_rt import InputError, PaperTrader, load_bars
from foxhunt_rt.workflows.paper.state import STATE, State
from support.hours import REGULAR, halted, rates_for, round_the_clock
from workflows.paper.desk import altered, assert_same_money, messages, trained

FIRST = 900
COLUMNS = ["target", "position", "quantity", "pnl", "net_return"]
RULES = {
    "session": REGULAR,
    "tick_size": 0.01,
    "slippage_ticks": 1,
    "borrow_rate": 0.05,
    "roll_cost": True,
    "daily_loss_limit": 0.002,
}


@pytest.fixture(scope="module")
def frame():
    frame = halted(round_the_clock("2024-02-18", 24), slice(942, 946))
    return frame.assign(adjustment=0.01 * (np.arange(len(frame)) % 40 == 39))


@pytest.fixture(scope="module")
def agent(frame, tmp_path_factory):
    path = trained(frame, tmp_path_factory.mktemp("run"), positions=(-1, 1), session=REGULAR)
    return foxhunt_rt.Agent.load(path, "cpu")


def both(agent, frame, folder, first=FIRST, **settings):
    """A feed's answers, a backtest's bars, and the trader's warnings."""
    bars, replies = load_bars(frame), []
    test = foxhunt_rt.backtest(agent, bars, start=frame.index[first], **settings)
    for part in np.array_split(messages(bars[first:]), 3):
        with PaperTrader(agent, folder, bars[:first], **settings) as trader:
            replies += map(trader.step, part)
    answers = pd.DataFrame([reply for reply in replies if "waiting" not in reply])
    return answers[: len(test.bars) - 1], test.bars[:-1], " ".join(trader.warnings)


@pytest.mark.parametrize("flat_at_close", [False, True])
@pytest.mark.parametrize("sizing", ["units", "risk"])
def test_every_rule_gives_the_backtests_numbers(agent, frame, folder, sizing, flat_at_close):
    settings = RULES | {"sizing": sizing, "flat_at_close": flat_at_close}
    frame = frame.assign(adj_close=frame["close"] * 1.002 ** ((np.arange(len(frame)) + 9) // 70))
    paper, test, _ = both(agent, frame, folder, funding=rates_for(frame), **settings)
    pd.testing.assert_frame_equal(paper[COLUMNS], test[COLUMNS], rtol=1e-12, atol=1e-12)
    assert test["quantity"].any()


@pytest.mark.parametrize("sizing", ["units", "risk"])
def test_catching_up_journals_the_backtests_costs_and_trades(agent, frame, folder, sizing):
    settings = RULES | {"sizing": sizing, "funding": rates_for(frame)}
    frame = frame.assign(adj_close=frame["close"] * 1.002 ** ((np.arange(len(frame)) + 9) // 70))
    for stop in (FIRST + 1, 960, 1010):
        PaperTrader(agent, folder, frame[:stop], catch_up=True, **settings).close()
    test = foxhunt_rt.backtest(
        agent, frame[:1011], folder / "test", start=frame.index[FIRST], **settings
    )
    assert all(test["costs"].values())
    assert_same_money(folder, folder / "test")


@pytest.mark.parametrize("sizing", ["units", "risk"])
def test_the_order_is_flat_just_while_the_loss_limit_would_refuse_it(agent, frame, folder, sizing):
    settings = {"session": None, "halts": False, "brackets": False, "daily_loss_limit": 0.002}
    paper, test, _ = both(agent, frame, folder, sizing=sizing, **settings)
    assert (paper["order"] == 0).any()
    assert paper["order"][:-1].tolist() == pytest.approx(test["quantity"][1:].tolist())


@pytest.mark.parametrize("bar", ["1h", "1d"])
def test_lines_make_the_sessions_bars_and_pay_each_rate_once(agent, frame, folder, bar):
    agent = altered(agent, bar_seconds=pd.Timedelta(bar.replace("d", "D")).total_seconds())
    first = frame.index.get_loc("2024-03-06 08:30" if bar == "1h" else "2024-03-06 00:00")
    rules = {"funding": rates_for(frame), "session": "08:30-16:00 UTC", "bar": bar}
    paper, test, _ = both(agent, frame, folder, first, roll_cost=True, **rules)
    pd.testing.assert_frame_equal(paper[COLUMNS], test[COLUMNS], rtol=1e-9, atol=1e-9)


def test_a_short_day_closes_the_position_once_the_next_bar_shows_it(agent, frame, folder):
    frame = frame.drop(frame["2024-03-11 17:00":"2024-03-11 23:59"].index)
    paper, test, warnings = both(
        agent, frame, folder, flat_at_close=True, brackets=False, cost_bps=0
    )
    assert paper["position"][test["time"] == "2024-03-11 16:30Z"].item()
    assert paper["pnl"].tolist()[:190] == test["pnl"].tolist()[:190]
    assert not paper["position"][test["time"] == "2024-03-12 00:00Z"].item()
    assert "of 2024-03-11T16:30:00+00:00, came before the close" in warnings


def test_prices_pass_through_zero_as_in_a_backtest(agent, frame, folder):
    prices = frame.columns[:4]
    frame = frame.assign(
        **frame[prices].sub(np.interp(range(len(frame)), [950, 1000], [0, 120]), axis=0)
    )
    paper, test, warnings = both(agent, frame, folder, session=None)
    assert paper[COLUMNS].equals(test[COLUMNS]) and "zero or below" in warnings


def test_a_growing_file_of_rates_is_read_again_and_its_end_is_warned_of(
    agent, frame, folder, tmp_path
):
    bars, path = load_bars(frame), tmp_path / "rates.csv"
    rates = rates_for(frame).rename("rate").rename_axis("time")
    rates[:57].to_csv(path)
    with PaperTrader(agent, folder, bars[:FIRST], funding=path) as trader:
        early = list(map(trader.step, messages(bars[FIRST:910])))
        sooner = pd.Series(0.001, pd.date_range("2024-03-07 23:00Z", periods=1, name="time"))
        rates = pd.concat([rates, sooner]).sort_index().rename("rate")
        rates[:66].to_csv(path)
        later = list(map(trader.step, messages(bars[910:1030])))
        assert "funding" not in " ".join(trader.warnings)
        list(map(trader.step, messages(bars[1030:1060])))
        assert "after the funding rates ended, at 2024-03-10T08:00" in " ".join(trader.warnings)
        path.write_text("time,rate\nsoon,high\n")
        trader.step(messages(bars[1060:])[0])
        assert "its old rates were kept" in " ".join(trader.warnings)
    test = foxhunt_rt.backtest(agent, bars, start=frame.index[FIRST], funding=rates)
    assert [each["pnl"] for each in early + later] == test.bars["pnl"][:130].tolist()
    with pytest.raises(InputError, match="was started with funding"):
        PaperTrader(agent, folder)


def test_a_state_that_is_older_than_a_rule_refuses_it(agent, frame, folder):
    PaperTrader(agent, folder, halts=False).close()
    state = State.load(folder / STATE)
    settings = {key: value for key, value in state.settings.items() if key != "borrow_rate"}
    replace(state, settings=settings).save(folder / STATE)
    with pytest.raises(InputError, match=r"borrow_rate=0.0 \(now 0.1\)"):
        PaperTrader(agent, folder, halts=False, borrow_rate=0.1)


def test_whole_bars_after_a_finer_history_are_each_answered_at_once(agent, frame, folder):
    hourly, options = altered(agent, bar_seconds=3600), {"session": None, "bar": "1h"}
    test = foxhunt_rt.backtest(hourly, frame, start=frame.index[FIRST], **options).bars[:10]
    with PaperTrader(hourly, folder, frame[:FIRST], **options) as trader:
        feed = messages(load_bars(frame[FIRST:], bar="1h")[:10])
        answers = pd.DataFrame(map(trader.step, feed))
    assert answers[COLUMNS].equals(test[COLUMNS])
    assert answers["waiting"].notna().tolist() == [True] * 2 + [False] * 8
