"""Catching up from a history, and the orders that it ends with."""

import json
import os
import pty
import shutil
import subprocess
import sys
from collections import defaultdict
from io import BytesIO, TextIOWrapper

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from cli.shell import foxhunt
from foxhunt_rt import InputError, PaperTrader
from foxhunt_rt.cli.orders import show_orders
from foxhunt_rt.formatting import amount
from foxhunt_rt.market.bars import PRICES
from foxhunt_rt.workflows.paper.state import State
from support.portfolios import DAYS, universe
from support.runs import TINY
from workflows.paper.desk import (
    FIRST,
    altered,
    assert_same_money,
    contents,
    journal,
    lines,
    without,
)

FRAMES = universe()
SIGNALS = pd.DataFrame({"vix": np.random.default_rng(0).random(len(DAYS))}, DAYS)[::3]


def until(day, frames=FRAMES):
    cut = {name: frame.loc[: DAYS[day]] for name, frame in frames.items()}
    return {name: frame for name, frame in cut.items() if len(frame) > 2}


@pytest.fixture(scope="module")
def manager():
    settings = TINY | {"instruments.ENDS.point_value": 20}
    return foxhunt_rt.train(until(720), signals=SIGNALS, device="cpu", **settings).agents[0]


def job(agent, folder, history, **options):
    with PaperTrader(agent, folder, history, catch_up=True, **options) as trader:
        return trader


@pytest.mark.parametrize("settings", [{"max_leverage": 1}, {"sizing": "units"}], ids=str)
def test_a_daily_job_that_misses_days_has_the_backtests_money(manager, folder, settings):
    """One instrument lists on the way, and one is halted."""
    settings = settings | {"signals": SIGNALS}
    counts = [
        job(manager, folder, until(day), **settings).caught_up for day in (727, 728, 745, 770)
    ]
    assert counts == [1, 1, 17, 25]
    job(manager, folder, until(789), **settings)
    foxhunt_rt.backtest(manager, until(790), folder / "test", start=DAYS[727], **settings)
    assert_same_money(folder, folder / "test")
    timely = {bar["time"] for bar in journal(folder) if "late" not in bar}
    assert timely == {DAYS[day].isoformat() for day in (727, 728, 745, 770, 789)}
    assert all(bar["caught_up"] for bar in journal(folder))


def test_the_orders_are_what_the_next_bar_fills_and_a_second_run_changes_nothing(manager, folder):
    entered = kept = 0
    for day in range(745, 753):
        orders, saved = job(manager, folder, until(day), signals=SIGNALS).to_place, contents(folder)
        again = job(manager, folder, until(day), signals=SIGNALS)
        assert (again.caught_up, again.to_place, contents(folder)) == (0, orders, saved)
        held = {bar["symbol"]: bar["quantity"] for bar in journal(folder)}
        for order in orders:
            sign = {"buy": 1, "sell": -1, "hold": 0}[order["side"]]
            change = sign * order["quantity"]
            assert held[order["symbol"]] + change == pytest.approx(order["position"])

        # Each opens where it closed, and stands still.
        with PaperTrader(
            manager, shutil.copytree(folder, folder.with_name(str(day))), signals=SIGNALS
        ) as trader:
            closes = {bar["symbol"]: bar["close"] for bar in journal(folder)}
            for order in orders:
                bar = dict.fromkeys(PRICES, closes[order["symbol"]]) | {"volume": 1}
                answer = trader.step(bar | {"time": DAYS[day + 1], "symbol": order["symbol"]})
                if order["bars_left"] == 1:
                    assert not answer["quantity"]
                    continue
                assert answer["quantity"] == order["position"]
                for level in ("stop_price", "target_price"):
                    assert answer[level] == order[level]
                entered += order["is_entry"]
                kept += bool(order["position"]) and not order["is_entry"]
    assert entered and kept


@pytest.mark.parametrize("sizing", ["risk", "units"])
def test_the_orders_and_the_exits_add_up_to_the_position(manager, folder, sizing):
    """One instrument has a holiday, on which its order is given again."""
    held, placed, exits = defaultdict(float), set(), []
    for day in range(735, 749):
        trader = job(manager, folder, until(day), signals=SIGNALS, sizing=sizing, time_limit=4)
        new = [each for each in trader.to_place if (each["symbol"], each["time"]) not in placed]
        placed |= {(each["symbol"], each["time"]) for each in new}
        for each in (*trader.exits, *new):
            held[each["symbol"]] += each["quantity"] * (-1 if each["side"] == "sell" else 1)
        assert held == pytest.approx({each["symbol"]: each["position"] for each in trader.to_place})
        exits += [(x["time"], x["symbol"], x["reason"], x["price"]) for x in trader.exits]
    assert exits and exits == [
        (bar["time"], bar["symbol"], trade["exit_reason"], trade["exit_price"])
        for bar in journal(folder)
        for trade in bar["closed"]
        if trade["exit_reason"] != "signal"
    ]


def test_a_trades_time_limit_is_announced_and_then_its_exit(agent, bars, folder, expected, capsys):
    at = FIRST + next(at for at, each in enumerate(expected) if each["target"])
    settings = {"time_limit": 1, "stop_multiple": 50, "target_multiple": 50}
    job(agent, folder, bars[: FIRST + 1], **settings)
    show_orders(trader := job(agent, folder, bars[: at + 1], **settings))
    assert "Close data at the next close" in capsys.readouterr().err
    show_orders(job(agent, folder, bars[: at + 2], **settings))
    held, close = trader.to_place[0]["position"], bars.close[at + 1]
    assert f"data's {held:+g} was closed at {close:.7g} (timeout)" in capsys.readouterr().err


def test_an_order_that_has_had_no_bar_is_not_asked_for_again(manager, folder, capsys):
    orders = job(manager, folder, until(745), signals=SIGNALS).to_place
    name = next(order["symbol"] for order in orders if order["quantity"])
    show_orders(job(manager, folder, until(746) | {name: until(745)[name]}, signals=SIGNALS))
    said = capsys.readouterr().err
    assert f"no bar of {DAYS[746].date()} 00:00 for {name}." in said
    assert f"{name}'s order is still that of {DAYS[745].date()} 00:00. Do not place it" in said


def test_a_new_instrument_leaves_the_orders_that_were_given_as_they_are(manager, folder):
    given = job(manager, folder, without(until(745), "CALM"), signals=SIGNALS).to_place
    assert any(order["position"] for order in given)
    trader = job(manager, folder, until(745), signals=SIGNALS)
    assert (trader.caught_up, trader.to_place) == (0, given)
    trader = job(manager, folder, until(746), signals=SIGNALS)
    assert trader.caught_up == 1 and {order["symbol"] for order in trader.to_place} == {*FRAMES}
    filled = {bar["symbol"]: bar["quantity"] for bar in journal(folder)}
    assert filled == {order["symbol"]: order["position"] for order in given} | {"CALM": 0}


def test_only_the_instrument_whose_file_is_late_has_late_decisions(manager, folder):
    options = {"signals": SIGNALS, "sizing": "units"}
    job(manager, folder, until(744), **options)
    for day, lagging in ((747, 744), (747, 746), (748, 747)):
        job(manager, folder, until(day) | {"ENDS": until(lagging)["ENDS"]}, **options)
    late = defaultdict(list)
    for bar in journal(folder):
        late[bar["symbol"]] += [DAYS.get_loc(bar["time"])] * ("late" in bar)
    assert (late["CALM"], late["ENDS"]) == ([745, 746], [745, 746, 747])

    trader = job(manager, folder, until(748), **options)
    cash = sum(
        bar["cash_pnl"]
        for bar in journal(folder)
        if DAYS.get_loc(bar["time"]) - 1 in late[bar["symbol"]]
    )
    assert f"live made {amount(cash, '+')} in 3 bars" in trader.report().read_text()


def test_a_feed_and_a_history_take_turns(agent, trader, bars, folder, feed, expected):
    list(map(trader.step, feed[:5]))
    trader.close()
    with PaperTrader(agent, folder, bars[: FIRST + 20], catch_up=True) as trader:
        assert (trader.caught_up, trader.warnings) == (15, ())
        assert list(map(trader.step, feed[19:25])) == expected[19:25]
    assert ["caught_up" in bar for bar in journal(folder)] == [False] * 5 + [True] * 15 + [
        False
    ] * 5
    assert job(agent, folder, bars[: FIRST + 22]).caught_up == 0


def test_a_catch_up_that_is_cut_off_goes_on(agent, bars, folder, monkeypatch):
    for name in ("calm", "cut"):
        job(agent, folder / name, bars[:FIRST])
    job(agent, folder / "calm", bars[: FIRST + 9])
    save, saves = State.save, iter(range(4))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(State, "save", lambda *both: (next(saves), save(*both)))
        job(agent, folder / "cut", bars[: FIRST + 9])
    assert job(agent, folder / "cut", bars[: FIRST + 9]).caught_up == 6
    assert contents(folder / "cut") == contents(folder / "calm")


@pytest.mark.parametrize("stops", [(302, 303, 304, 341, 400), (300, 322, 400)], ids=str)
def test_a_bar_that_the_history_has_not_finished_waits(agent, bars, folder, stops):
    hourly, rows = altered(agent, bar_seconds=3600), bars[:404].to_frame()
    rows["time"] = pd.date_range("2024-03-01", periods=404, freq="15min", tz="UTC")
    for stop in stops:
        last = job(hourly, folder, rows[:stop], bar="1h").last_time
        assert last == rows["time"][stop // 4 * 4 - 4]
        if stop == 322:
            with PaperTrader(hourly, folder, bar="1h") as trader:
                list(map(trader.step, rows[322:326].to_dict("records")))
    foxhunt_rt.backtest(hourly, rows, folder / "test", start=rows["time"][296], bar="1h")
    assert_same_money(folder, folder / "test")


def test_a_bar_that_has_not_closed_is_left_for_later(agent, bars, folder):
    rows, now = bars[:400].to_frame(), pd.Timestamp.now("UTC").floor("h")
    rows["time"] = pd.date_range(end=now + pd.Timedelta("1h"), periods=400, freq="h")
    trader = job(altered(agent, bar_seconds=3600), folder, rows)
    assert trader.last_time + pd.Timedelta("1h") <= pd.Timestamp.now("UTC")
    assert any("not closed yet" in warning for warning in trader.warnings)


@pytest.mark.parametrize("has_days_off", [False, True])
def test_todays_bar_waits_only_in_a_market_that_never_shuts(agent, bars, folder, has_days_off):
    rows, today = bars[:400].to_frame(), pd.Timestamp.now("UTC").floor("D")
    rows["time"] = pd.date_range(end=today, periods=400)
    rows = rows.drop(index=[395, 396] * has_days_off)
    last = job(altered(agent, bar_seconds=86400), folder, rows).last_time
    assert last == today if has_days_off else last + pd.Timedelta("1D") <= pd.Timestamp.now("UTC")


@pytest.mark.parametrize(
    "restate",
    [lambda x: x * 0.98, lambda x: x / 2, lambda x: x + 7],
    ids=["dividend", "split", "roll"],
)
def test_restated_prices_are_no_gain_or_loss(agent, bars, folder, expected, restate):
    at = next(at for at, each in enumerate(expected) if each["position"] == each["target"] != 0)
    rows = bars[: FIRST + at + 2].to_frame()
    for stop in (FIRST + 1, -1):
        job(agent, folder, rows[:stop])
    trader = job(agent, folder, rows.assign(**restate(rows[[*PRICES]])))
    assert abs(journal(folder)[-1]["pnl"]) < 0.5  # of a price of 100
    assert any("counts as no gain or loss" in warning for warning in trader.warnings)


def test_a_bar_that_was_taken_unfinished_is_warned_of(agent, bars, folder):
    rows = bars[: FIRST + 2].to_frame()
    early = rows[:-1].copy()
    early.loc[FIRST, "close"] = early.loc[FIRST, "open"]
    job(agent, folder, early)
    for history in (rows[:-1], rows):  # that evening, and the next
        assert "decided on an unfinished bar" in " ".join(job(agent, folder, history).warnings)


def test_a_history_that_ends_before_the_last_bar_is_warned_of_once(agent, bars, folder):
    job(agent, folder, bars[:FIRST])
    saved = contents(folder)
    assert "ends before the last bar" in " ".join(job(agent, folder, bars[: FIRST - 1]).warnings)
    assert (contents(folder), job(agent, folder, bars[:FIRST]).warnings) == (saved, ())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: None, "needs --history"),
        (lambda rows: rows[::3], "900-second bars"),
        (lambda rows: rows.drop(columns="taker_buy_volume"), "has no taker_buy_volume"),
        (lambda rows: {"ES": rows}, "is of ES, and the state trades data"),
        (lambda rows: rows.assign(**rows[[*PRICES]] ** 3 / 100), "looks like another instrument"),
    ],
)
def test_a_wrong_history_is_refused_and_changes_nothing(agent, bars, folder, change, cause):
    job(agent, folder, bars[:FIRST])
    saved = contents(folder)
    with pytest.raises(InputError, match=cause):
        job(agent, folder, change(bars.to_frame()))
    assert contents(folder) == saved


def test_a_history_that_starts_after_the_last_bar_is_warned_of(agent, bars, folder):
    job(agent, folder, bars[:FIRST])
    trader = job(agent, folder, bars[FIRST + 5 : FIRST + 10])
    assert trader.caught_up == 5 and "lacked the last bar taken" in " ".join(trader.warnings)


def test_a_gap_in_a_portfolios_history_names_every_instrument(manager, folder):
    job(manager, folder, until(745), signals=SIGNALS)
    window = {name: frame.loc[DAYS[747] :] for name, frame in until(752).items()}
    warnings = " ".join(job(manager, folder, window, signals=SIGNALS).warnings)
    assert "lacked the last bar taken of CALM, ENDS, HALTS, LATE," in warnings


def test_an_instrument_that_lags_or_is_missing_does_not_stop_the_job(manager, folder):
    job(manager, folder, until(745), signals=SIGNALS)
    trader = job(manager, folder, without(until(748), "CALM"), signals=SIGNALS)
    assert "has no bars of CALM" in " ".join(trader.warnings)
    assert {order["symbol"]: order["time"] for order in trader.to_place}["CALM"] == DAYS[
        745
    ].isoformat()
    warnings = " ".join(job(manager, folder, until(749), signals=SIGNALS).warnings)
    assert "CALM: Its bars from" in warnings and "has no bars of" not in warnings
    calm = [bar["time"] for bar in journal(folder) if bar["symbol"] == "CALM"]
    assert calm == [DAYS[day].isoformat() for day in (745, 748, 749)]


def test_a_bar_that_completes_a_day_says_that_its_orders_replace_the_earlier_ones(manager, folder):
    job(manager, folder, until(745), signals=SIGNALS)
    job(manager, folder, until(746) | {"CALM": until(745)["CALM"]}, signals=SIGNALS)
    for day, is_said in ((746, True), (746, True), (747, False)):
        warnings = job(manager, folder, until(day), signals=SIGNALS).warnings
        assert any("orders replace those" in text for text in warnings) == is_said


def test_signals_that_only_a_feed_has_sent_cannot_be_caught_up(manager, folder):
    with pytest.raises(InputError, match="past values of vix"):
        job(manager, folder, until(745))
    assert not folder.exists()


def test_the_command_prints_orders_and_does_not_wait_at_a_terminal(manager, tmp_path):
    manager.save(tmp_path / "agent")
    pd.concat(until(745), names=["symbol"]).to_parquet(tmp_path / "bars.parquet")
    SIGNALS.to_csv(tmp_path / "vix.csv")
    command = [sys.executable, "-m", "foxhunt_rt", "paper", "agent", "--state=state", "--catch-up"]
    command += ["--history=bars.parquet", "--symbols=all", "--signals=vix.csv"]
    keyboard, terminal = pty.openpty()
    done = subprocess.run(
        command, cwd=tmp_path, stdin=terminal, capture_output=True, text=True, timeout=300
    )
    os.close(keyboard), os.close(terminal)
    assert done.returncode == 0, done.stderr
    orders = job(manager, tmp_path / "own", until(745), signals=SIGNALS).to_place
    line = {"time": DAYS[745].isoformat(), "caught_up": 1, "exits": [], "to_place": orders}
    assert json.loads(done.stdout) == line
    rows = [text.split()[:3] for text in done.stderr.splitlines()]
    trades = [order for order in orders if order["quantity"]]
    assert trades
    for order in trades:
        assert [order["symbol"], order["side"], f"{order['quantity']:,.7g}"] in rows


def test_the_command_goes_on_with_a_feed_once_it_has_caught_up(
    agent_file, trader, bars, folder, feed, expected, monkeypatch
):
    trader.close()
    bars[: FIRST + 4].to_frame().to_parquet(history := folder.with_name("today.parquet"))

    def run(sent):
        monkeypatch.setattr("sys.stdin", TextIOWrapper(BytesIO(lines(sent))))
        return foxhunt("paper", agent_file, "--state", folder, "--history", history, "--catch-up")

    assert "go by the position" in run([]).stderr
    done = run(feed[4:6])
    summary, *answers = map(json.loads, done.stdout.splitlines())
    assert (summary["caught_up"], answers) == (0, expected[4:6])
    assert "No new bars" in done.stderr and "add < /dev/null" in done.stderr
