"""Paper trading of several instruments, and with signals."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from foxhunt_rt import InputError, PaperTrader
from support.portfolios import DAYS, universe
from support.runs import TINY
from workflows.paper.desk import contents, lines, without

START = DAYS[740]
SIGNALS = pd.DataFrame({"vix": np.random.default_rng(0).random(len(DAYS))}, DAYS)[::3]
FRAMES = {name: frame.loc[: DAYS[800]] for name, frame in universe().items()}
HISTORY = {name: frame[frame.index < START] for name, frame in FRAMES.items()}
ROWS = pd.concat(FRAMES, names=["symbol"]).reset_index().sort_values(["time", "symbol"])
FEED = [
    bar | {"time": bar["time"].isoformat()}
    for bar in ROWS[ROWS["time"] >= START].to_dict("records")
]


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("run"), {"instruments.ENDS.point_value": 20}
    foxhunt_rt.train(HISTORY, folder, signals=SIGNALS, device="cpu", **TINY, **settings)
    return folder / "fold-0" / "agent.safetensors"


@pytest.mark.parametrize(
    "settings", [{}, {"volatility_target": 0.1, "max_leverage": 1}, {"sizing": "units"}]
)
def test_a_portfolio_is_traded_as_its_backtest_across_a_restart(agent, tmp_path, settings):
    answers = []
    for part in (FEED[:101], FEED[101:]):  # which stops partway through a day
        with PaperTrader(agent, tmp_path, HISTORY, signals=SIGNALS, **settings) as trader:
            answers += map(trader.step, part)
    test = foxhunt_rt.backtest(
        agent, FRAMES, start=START, signals=SIGNALS, device="cpu", **settings
    )

    last = -len(FRAMES)  # where only the backtest sells
    paper, bars = pd.DataFrame(answers[:last]), test.bars[:last]
    assert list(paper["symbol"]) == list(bars["symbol"]) and bars["quantity"].any()
    for column in ("target", "position", "quantity", "pnl", "cash_pnl"):
        np.testing.assert_array_equal(paper[column], bars[column], column)
    np.testing.assert_allclose(paper["p_up"], bars["p_up"], atol=1e-5)
    assert answers[last - 1]["total_cash_pnl"] == pytest.approx(bars["cash_pnl"].sum())

    orders = pd.DataFrame(paper.groupby("time")["orders"].last().tolist())
    for name, own in bars.groupby("symbol", observed=True):
        held, ordered = own["quantity"].to_numpy()[1:], orders[name].dropna().to_numpy()[:-1]
        np.testing.assert_array_equal(held[held != 0], ordered[held != 0])


def test_signals_may_come_with_the_bars_and_null_is_no_new_value(agent, tmp_path):
    sent, latest = [], {}
    for bar in FEED[:16]:
        value = SIGNALS["vix"].asof(bar["time"])
        news = None if latest.get(bar["symbol"]) == value else value
        sent.append(bar | {"signals": {"vix": news}})
        latest[bar["symbol"]] = value
    with (
        PaperTrader(agent, tmp_path / "table", HISTORY, signals=SIGNALS) as by_table,
        PaperTrader(agent, tmp_path / "feed", HISTORY) as by_feed,
    ):
        assert list(map(by_feed.step, sent)) == list(map(by_table.step, FEED[:16]))


@pytest.mark.parametrize(
    ("bar", "words"),
    [
        (without(FEED[5], "symbol") | {"vix": 1}, "no symbol. Say which it is of: CALM, ENDS"),
        (FEED[5], "needs the signal vix"),
        (FEED[5] | {"vix": "high"}, "The signal vix is 'high'"),
        (FEED[3] | {"vix": 1}, "comes after a later one of CALM"),
    ],
)
def test_a_bar_that_cannot_be_traded_is_named_and_changes_nothing(agent, tmp_path, bar, words):
    with PaperTrader(agent, tmp_path, HISTORY) as trader:
        for each in (*FEED[:3], FEED[4]):
            trader.step(each | {"vix": 1})
        before = contents(tmp_path)
        with pytest.raises(InputError, match=words):
            trader.step(bar)
    assert contents(tmp_path) == before


def test_a_contract_stands_for_its_root_and_a_new_name_is_warned_of(agent, tmp_path):
    with PaperTrader(agent, tmp_path, HISTORY, signals=SIGNALS) as trader:
        assert trader.step(FEED[0] | {"symbol": "calmH4"})["symbol"] == "CALM"
        assert trader.step(FEED[1] | {"symbol": "EDNS"})["order"] == 0
        assert any(text.startswith("EDNS: It was not among") for text in trader.warnings)


def test_the_command_takes_symbols_and_signals(agent, tmp_path):
    pd.concat(HISTORY, names=["symbol"]).to_parquet(tmp_path / "history.parquet")
    SIGNALS.to_csv(tmp_path / "vix.csv")
    options = ["--state=state", "--history=history.parquet", "--symbols=all", "--signals=vix.csv"]
    command = [sys.executable, "-m", "foxhunt_rt", "paper", agent, *options]
    done = subprocess.run(command, cwd=tmp_path, input=lines(FEED[:12]), capture_output=True)
    with PaperTrader(agent, tmp_path / "own", HISTORY, signals=SIGNALS) as trader:
        assert list(map(json.loads, done.stdout.splitlines())) == list(map(trader.step, FEED[:12]))


def test_a_table_that_has_run_out_is_warned_of(agent, tmp_path):
    for name, table in {"whole": SIGNALS, "old": SIGNALS[: DAYS[700]]}.items():
        with PaperTrader(agent, tmp_path / name, HISTORY, signals=table) as trader:
            trader.step(FEED[0])
            assert any("vix, which are stale" in text for text in trader.warnings) == (
                name == "old"
            )


def test_a_signal_beside_the_bars_comes_with_the_history_and_with_each_bar(tmp_path):
    bars = FRAMES["CALM"].join(SIGNALS).ffill()
    (agent,) = foxhunt_rt.train(bars[:740], signal_columns="vix", device="cpu", **TINY).agents
    with pytest.raises(InputError, match="not given: vix"):
        PaperTrader(agent, tmp_path, HISTORY["CALM"])
    with PaperTrader(agent, tmp_path, bars[:740]) as trader:
        answers = [trader.step(bar) for _, bar in bars[740:760].reset_index().iterrows()]
        assert not any("vix" in warning for warning in trader.warnings)
    test = foxhunt_rt.backtest(agent, bars[:760], start=START)
    assert [answer["p_up"] for answer in answers] == list(test.bars["p_up"])


def test_the_historys_last_signal_holds_until_a_new_one_and_a_table_may_stand_in(tmp_path):
    bars = FRAMES["CALM"].join(SIGNALS).ffill()
    (agent,) = foxhunt_rt.train(bars[:740], signal_columns="vix", device="cpu", **TINY).agents
    bar = dict(bars.reset_index().iloc[740])
    assert bar["vix"] == bars["vix"].iloc[739]
    with (
        PaperTrader(agent, tmp_path / "null", bars[:740]) as by_history,
        PaperTrader(agent, tmp_path / "sent", bars[:740]) as by_feed,
        PaperTrader(agent, tmp_path / "table", HISTORY["CALM"], signals=SIGNALS) as by_table,
    ):
        expected = by_feed.step(bar)["q"]
        assert by_history.step(bar | {"vix": None})["q"] == expected
        assert by_table.step(without(bar, "vix"))["q"] == expected


def test_what_a_backtest_says_of_the_tables_of_signals_is_said_here_too(agent, tmp_path):
    with PaperTrader(agent, tmp_path, HISTORY, signals=SIGNALS, signal_lag="2d") as trader:
        assert any("not the lag that the agent was trained" in text for text in trader.warnings)


def test_one_instrument_of_a_portfolio_does_not_take_anothers_bars(agent, tmp_path):
    with PaperTrader(agent, tmp_path, {"CALM": HISTORY["CALM"]}, signals=SIGNALS) as trader:
        assert [trader.step(bar)["symbol"] for bar in FEED[:2]] == ["CALM", "ENDS"]
