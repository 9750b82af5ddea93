"""Paper trading gives a CPU backtest's numbers, to the bit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from foxhunt_rt import Config, PaperTrader, load_bars
from foxhunt_rt.market.times import iso
from workflows.paper.desk import FIRST, altered, messages, trained, with_quotes

COLUMNS = ["target", "position", "pnl", "net_return", "p_up"]


def assert_as_backtest(agent, bars, first, folder, **settings):
    """On all but the last bar, which has the closing exit. Returns the answers and the trades."""
    foxhunt_rt.backtest(
        agent, bars, folder / "test", start=iso(bars.time[first]), device="cpu", **settings
    )
    table = pd.read_parquet(folder / "test" / "bars.parquet")[:-1]
    exactly = dict.fromkeys(("stop_price", "target_price"), float)
    trades = pd.read_csv(folder / "test" / "trades.csv", converters=exactly)

    feed, answers = messages(bars[first:-1]), []
    for part in np.array_split(feed, 3):  # each goes on from the saved state
        with PaperTrader(agent, folder / "state", bars[:first] or None, **settings) as trader:
            answers += map(trader.step, part)
    paper = pd.DataFrame(answers)

    assert paper["time"].tolist() == [time.isoformat() for time in table["time"]]
    assert paper[COLUMNS].to_numpy().tobytes() == table[COLUMNS].to_numpy(np.float64).tobytes()
    assert paper["q"].tolist() == table.filter(regex=r"^q_\d").to_numpy().tolist()
    assert paper["total_pnl"].tolist() == table["pnl"].cumsum().tolist()
    assert paper["pnl"].any()
    return paper, trades


def test_a_synthetic_market_gives_the_backtests_numbers_and_plans(agent, bars, tmp_path):
    paper, trades = assert_as_backtest(agent, bars, FIRST, tmp_path)
    assert paper["target"].nunique() > 1
    assert {"signal", "stop", "target"} <= set(trades["exit_reason"])

    times = pd.to_datetime(paper["time"])
    for trade in trades.itertuples():
        held = paper[(times >= trade.entry_time) & (times < trade.exit_time)]
        assert (held["stop_price"] == trade.stop_price).all()
        assert (held["target_price"] == trade.target_price).all()
    assert paper["stop_price"].isna().equals(paper["position"] == 0)
    assert paper["target_price"].isna().equals(paper["position"] == 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"eval_aux": "neutral"},
        {"brackets": False},
        {"cost_bps": 3, "cost_per_unit": 0.01, "time_limit": 2, "stop_multiple": 0.5},
    ],
    ids=str,
)
def test_adjusted_settings_act_as_in_a_backtest(agent, bars, tmp_path, settings):
    assert_as_backtest(agent, bars[: FIRST + 40], FIRST, tmp_path, **settings)


@pytest.mark.parametrize("settings", [{"bridge": "off"}, {"order_flow": "hidden"}], ids=str)
def test_an_agent_sees_only_what_it_saw_in_training(agent, bars, tmp_path, expected, settings):
    blind = altered(agent, config=Config(**dict(agent.config) | settings))
    paper, _ = assert_as_backtest(blind, bars[: FIRST + 40], FIRST, tmp_path)
    assert paper["q"][1] != expected[1]["q"]


def test_quotes_and_other_positions_give_the_backtests_numbers(bars, tmp_path):
    quoted = with_quotes(bars)
    agent = trained(quoted, tmp_path / "run", positions=(-2, -0.5, 0, 0.5, 2))
    assert_as_backtest(agent, quoted[: FIRST + 60], FIRST, tmp_path)


def test_no_history_gives_the_numbers_of_a_backtest_from_the_first_bar(agent, bars, tmp_path):
    assert_as_backtest(agent, bars[:40], 0, tmp_path)


def test_gaps_and_narrow_bars_give_the_backtests_numbers(agent, bars, tmp_path):
    frame = bars[: FIRST + 70].to_frame().drop([FIRST - 1, *range(FIRST + 10, FIRST + 37)])
    frame.loc[FIRST + 5, "high"] = frame.loc[FIRST + 5, "low"]
    assert_as_backtest(agent, replace(bars, **_columns(frame)), FIRST - 1, tmp_path)


def _columns(frame):
    times = frame.pop("time").dt.tz_localize(None)
    return {name: column.to_numpy() for name, column in frame.assign(time=times).items()}


def test_bitcoin_gives_the_backtests_numbers(market_data, tmp_path):
    bars = load_bars(market_data / "btcusdt_5m")
    quiet = np.flatnonzero(bars.volume == 0)[0]
    agent = trained(bars[:1000], tmp_path / "run")
    paper, _ = assert_as_backtest(agent, bars[: quiet + 150], quiet - 150, tmp_path)
    assert paper["target"].nunique() > 1


def test_es_gives_the_backtests_numbers_with_a_position_held_across_the_roll(market_data, tmp_path):
    bars = load_bars(list((market_data / "es_nq_1m").glob("*-20241201-*")), symbol="ES")
    (roll,) = np.flatnonzero(bars.adjustment)
    agent = trained(bars[:1000], tmp_path / "run", positions=(1, 2), horizon=30)
    paper, _ = assert_as_backtest(agent, bars[: roll + 100], roll - 100, tmp_path)

    before, after = paper.iloc[99], paper.iloc[100]
    assert before["position"] and after["position"]
    assert after["stop_price"] == before["stop_price"] + 72.75
    assert abs(after["pnl"]) < 10
