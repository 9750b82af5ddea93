"""The rules of the market from settings to files, against figures worked out with pandas."""

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from cli.shell import foxhunt
from foxhunt_rt import Config, InputError, simulate
from foxhunt_rt.agent.market import Market, visible
from foxhunt_rt.forecast.sample import Sample
from foxhunt_rt.market.load_universe import load_universe
from report.pages import Page, rows_of
from support.hours import (
    NEW_YORK,
    OVERNIGHT,
    REGULAR,
    halted,
    in_regular_hours,
    rates_for,
    round_the_clock,
    wall_clock,
)
from support.portfolios import DAYS, wandering, wide
from support.runs import DEVICES, FORECASTING, TINY

PRICES = ["open", "high", "low", "close"]


def held(frame, target=1.0, **settings):
    return simulate(pd.Series(target, frame.index), frame, **{"cost_bps": 0} | settings)


def flipping(frame):
    return pd.Series(np.resize([1.0, -1.0], len(frame)), frame.index)


def filled(result):
    bars = result.bars[:-1]
    return bars["time"][bars["quantity"].diff().fillna(0) != 0]


def warns(result, words):
    return any(words in warning for warning in result["warnings"])


@pytest.mark.parametrize("start", ["2024-03-06", "2024-10-30"])
def test_orders_fill_only_inside_the_session_across_clock_changes(start):
    frame = round_the_clock(start)
    result = simulate(flipping(frame), frame, session=REGULAR)
    assert set(wall_clock(filled(result))) == set(
        wall_clock(frame.index[in_regular_hours(frame.index)])
    )
    assert result.bars["position"].equals(result.bars["quantity"])


def test_an_overnight_session_is_shut_for_just_its_hour():
    frame = round_the_clock()
    fills = wall_clock(filled(simulate(flipping(frame), frame, session=OVERNIGHT)))
    assert set(wall_clock(frame.index)) - set(fills) == {"17:00", "17:30"}


@pytest.mark.parametrize("other_hours", [True, False])
def test_flat_at_close_earns_each_sessions_open_to_close_even_on_a_short_day(other_hours):
    frame = round_the_clock()
    frame = frame.drop(frame["2024-03-08 18:00":"2024-03-08 23:59"].index)
    inside = frame[in_regular_hours(frame.index)]
    result = held(frame if other_hours else inside, session=REGULAR, flat_at_close=True)
    inside = inside[0 if other_hours else 1 :]
    days = inside.groupby(inside.index.date)
    assert result.trades["pnl"].tolist() == pytest.approx(
        days["close"].last() - days["open"].first()
    )
    assert set(wall_clock(result.trades["exit_time"])) == {"15:30", "12:30"}
    assert set(result.trades["exit_reason"]) == {"session"}
    assert result["buy_and_hold"]["cash_pnl"] == result["cash_pnl"]
    assert warns(result, "Sessions whose bars end before the close: 1,")


def test_flat_at_close_trades_daily_bars_from_open_to_close_and_refuses_weeks():
    frame = wandering(0)
    result = held(frame, session=REGULAR, flat_at_close=True)
    assert result["pnl"] == pytest.approx((frame["close"] - frame["open"])[1:].sum())
    with pytest.raises(InputError, match="bars of a day or less"):
        held(frame, session=REGULAR, flat_at_close=True, bar="1w")


def test_the_sharpe_ratio_counts_the_sessions_days():
    frame = round_the_clock(days=30)
    result = held(frame, session=OVERNIGHT)
    days = (frame.index.tz_convert(NEW_YORK).tz_localize(None) + pd.Timedelta("7h")).date
    daily = result.bars["net_return"].groupby(days).sum()
    assert result["sharpe"] == pytest.approx(daily.mean() / daily.std() * 365.25**0.5)


def test_the_clock_features_follow_the_session_but_a_stored_agent_keeps_its_own():
    frame, given = round_the_clock(), Config(session=REGULAR)

    def at_the_open(*configs):
        market = Market(visible(load_universe(frame), *configs))
        values = market.features.values[wall_clock(frame.index) == "09:30"]
        return set(values[:, market.input_names.index("clock_day_cos")])

    assert at_the_open(given) == {1}
    assert at_the_open(given, Config()) == at_the_open(Config())
    assert len(at_the_open(Config())) == 2


def test_a_forecast_is_fitted_on_no_night_that_will_not_be_held():
    frame = round_the_clock()
    frame = frame[in_regular_hours(frame.index)]
    lifted = frame.copy()
    lifted[PRICES] *= 1.05 ** pd.factorize(frame.index.date)[0][:, None]

    def returns(data, flat):
        universe = visible(load_universe(data), Config(session=REGULAR, flat_at_close=flat))
        return Sample.of(universe.whole, np.full(len(data), 0.01)).raw

    assert np.abs(returns(lifted, True) - returns(frame, True)).max() < 0.05
    assert np.abs(returns(lifted, False) - returns(frame, False)).max() > 0.5


def test_nothing_fills_in_a_halt_and_the_order_waits_for_the_reopening():
    frame = halted(round_the_clock(), slice(50, 60))
    targets = pd.Series([1.0, -1.0], frame.index[[0, 52]])
    assert filled(simulate(targets, frame)).tolist() == frame.index[[1, 60]].tolist()
    for data, settings in ((frame, {"halts": False}), (frame.assign(volume=0), {})):
        assert filled(simulate(targets, data, **settings)).tolist() == frame.index[[1, 53]].tolist()


def test_a_halt_at_the_close_keeps_the_position_overnight_and_is_warned_of():
    result = held(halted(round_the_clock(), slice(41, 42)), session=REGULAR, flat_at_close=True)
    assert result.trades["exit_time"][0] == pd.Timestamp("2024-03-07 20:30Z")
    assert warns(result, "Sessions whose last bar has no trade: 1,")


def test_the_position_that_is_reported_under_risk_is_the_target_that_was_filled():
    frame = round_the_clock()
    bars = simulate(flipping(frame), frame, session=REGULAR, sizing="risk").bars
    assert bars["position"].equals(np.sign(bars["quantity"])) and bars["position"].any()


def test_a_short_pays_for_every_calendar_day():
    frame = wandering(0)
    nights = DAYS.to_series().diff().dt.days
    owed = (2 * frame["close"].shift() * 0.03 * nights / 365)[2:].sum()
    result = held(frame, -2, borrow_rate=0.03, point_value=5)
    assert result["costs"]["borrowing"] == pytest.approx(5 * owed)
    assert result["cash_pnl"] == pytest.approx(
        held(frame, -2, point_value=5)["cash_pnl"] - 5 * owed
    )


def test_a_roll_pays_for_two_fills_and_a_dividend_for_none():
    frame = wandering(0).assign(adjustment=0.0)
    frame.iloc[[100, 200], -1] = 0.5
    frame["adj_close"] = frame["close"] * 1.01 ** (np.arange(len(frame)) // 70)
    costs = {"cost_per_unit": 0.5, "tick_size": 0.25, "slippage_ticks": 1, "roll_cost": True}
    assert held(frame, **costs)["costs"] == {
        "fees": 1,
        "slippage": 0.5,
        "rolls": 3,
        "borrowing": 0,
        "funding": 0,
    }
    assert warns(held(frame.drop(columns="adjustment"), **costs), "roll_cost did nothing")


@pytest.mark.parametrize("step", ["30min", "8h", "1D"])
def test_funding_is_each_rate_times_the_open_of_its_bar_times_the_position_then(step):
    frame = round_the_clock(days=30, step=step)
    rates, targets = rates_for(frame), flipping(frame) + 0.5
    stamps = rates.index.floor("h")
    bar = stamps.floor(step)
    carried = targets.shift(2).reindex(bar), targets.shift(1).reindex(bar)
    owed = rates.to_numpy() * frame["open"].reindex(bar) * np.where(stamps == bar, *carried)
    result = simulate(targets, frame, funding=rates)
    assert result["costs"]["funding"] == pytest.approx(owed.sum(), rel=1e-12)
    assert result["pnl"] == pytest.approx(simulate(targets, frame)["pnl"] - owed.sum())
    assert not warns(result, "funding")


@pytest.mark.parametrize("bar", ["30min", "1h", "1d"])
def test_no_funding_is_paid_for_hours_in_which_flat_at_close_holds_nothing(bar):
    frame = round_the_clock()
    rules = {"session": "09:30-16:00 UTC", "flat_at_close": True, "funding": rates_for(frame)}
    result = simulate(
        pd.Series(1.0, frame.index[:1]), frame.between_time("09:30", "15:59"), bar=bar, **rules
    )
    assert result["trades"] and not result["costs"]["funding"]


def test_an_evenings_loss_counts_towards_the_next_session():
    frame = round_the_clock()
    frame.loc["2024-03-06 23:00":, PRICES] -= 20
    trades = held(frame, session=REGULAR, daily_loss_limit=10).trades
    assert trades["exit_reason"].tolist() == ["loss_limit", "end"]
    assert trades["entry_time"][1] == pd.Timestamp("2024-03-08 14:30Z")


def test_a_halted_position_keeps_its_room_under_max_leverage():
    frames = {"A": halted(round_the_clock(), slice(200, 260)), "B": round_the_clock(seed=1)}
    targets = pd.DataFrame(9.0, frames["A"].index, list(frames))
    targets.iloc[205:, 0] = 0
    result = simulate(targets, frames, max_leverage=1)
    closes = pd.concat(frames, axis=1).xs("close", axis=1, level=1)
    worth = (wide(result.bars, "quantity") * closes).sum(axis=1)
    assert 0.95 < (worth.to_numpy() / result.equity["equity"]).max() < 1.03


def test_a_book_that_is_flat_at_night_reaches_its_volatility_target():
    rules = {"session": REGULAR, "flat_at_close": True, "volatility_target": 0.1}
    returns = held(round_the_clock(days=120), sizing="risk", **rules).bars["net_return"]
    assert returns.std() * (48 * 365) ** 0.5 == pytest.approx(0.1, rel=0.1)


def test_one_bitcoin_pays_the_known_funding_of_january_2025(market_data):
    targets = pd.Series(
        [1.0, 0.0], pd.to_datetime(["2024-12-31 16:00", "2025-01-31 16:00"], utc=True)
    )
    data, funding = market_data / "perps_4h", market_data / "perps_funding"
    result = simulate(targets, data / "BTCUSDT.csv.gz", funding=funding)
    assert result["costs"]["funding"] == pytest.approx(726.64, abs=0.005)
    assert warns(result, "The funding rates end at 2026-02-24T16:00:00 UTC, before the bars do")


def test_under_risk_the_loss_limit_is_the_whole_books():
    frames = {name: round_the_clock(days=20, seed=seed) for seed, name in enumerate("ABC")}
    targets = pd.DataFrame(1.0, frames["A"].index, list(frames))
    result = simulate(targets, frames, daily_loss_limit=3000)
    equity = result.equity.set_index("time")["equity"]
    days = equity.groupby(equity.index.date)
    opening = days.last().shift(fill_value=1e6).reindex(equity.index.date).to_numpy()
    reached = (equity <= 0.997 * opening).groupby(equity.index.date).cummax()
    locked = reached.groupby(equity.index.date).shift(fill_value=False)
    is_in = result.bars.groupby("time")["quantity"].apply(np.count_nonzero)
    assert 0 < locked.sum() < len(locked) / 2
    assert is_in[30:-1].tolist() == (3 * ~locked)[30:-1].tolist()
    assert simulate(targets, frames, daily_loss_limit=0.003)["cash_pnl"] == result["cash_pnl"]


def through_zero(count=1200):
    """It falls to about -20, with a close of exactly zero on the way, and comes back."""
    frame = wandering(0, 0.002, pd.bdate_range("2016", periods=count, tz="UTC", name="time"))
    dip = np.interp(range(count), [count - 200, count - 150, count - 100], [0, 120, 0])
    frame[PRICES] = frame[PRICES].sub(dip, axis=0)
    frame[PRICES] = frame[PRICES].round(2) - round(frame["close"].iloc[count - 160], 2)
    return frame


@pytest.mark.parametrize("sizing", ["units", "risk"])
def test_prices_at_and_below_zero_trade_with_the_right_pnl(sizing):
    frame = through_zero()
    assert (frame["close"] == 0).any() and (frame["close"] < -10).any()
    result = simulate(flipping(frame), frame, cost_bps=10, sizing=sizing)
    quantity = result.bars["quantity"].to_numpy()[:-1]
    opens, close = frame["open"].to_numpy()[:-1], frame["close"].to_numpy()[:-1]
    cash = -(units := np.diff(quantity, prepend=0)) @ opens - 1e-3 * np.abs(units) @ np.abs(opens)
    assert result.bars["pnl"][:-1].sum() == pytest.approx(cash + quantity[-1] * close[-1])
    assert np.sign(result.bars["net_return"]).equals(np.sign(result.bars["pnl"]))
    assert np.isfinite(result["sharpe"]) and warns(result, "price of zero or below")


def test_features_are_finite_below_zero_and_foretell_no_such_fall():
    frame = through_zero()
    features, before = foxhunt_rt.features(frame), (frame["low"] <= 0).argmax()
    assert np.isfinite(features.to_numpy()).all()
    assert features[:before].equals(foxhunt_rt.features(frame[:before]))
    moves = frame["close"].diff()[1:]
    assert (np.sign(features["return_lag_0"][1:]) == np.sign(moves)).all()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("size", [TINY, FORECASTING], ids=["realised", "forecast"])
def test_an_agent_trains_below_zero(device, size):
    frame = through_zero()
    frame = pd.concat([frame, frame]).set_axis(pd.bdate_range("2010", periods=2400, tz="UTC"))
    result = foxhunt_rt.train(frame, device=device, **size)
    assert np.isfinite(result.bars.select_dtypes("number").to_numpy()).all()


ALL = {
    "session": REGULAR,
    "tick_size": 0.01,
    "slippage_ticks": 1,
    "borrow_rate": 0.05,
    "roll_cost": True,
    "daily_loss_limit": 0.01,
}


def rolling_frame():
    frame = halted(round_the_clock(days=40), slice(1520, 1530))
    return frame.assign(adjustment=0.01 * (np.arange(len(frame)) % 40 == 39))


@pytest.mark.parametrize("device", DEVICES)
def test_a_run_is_trained_and_tested_under_the_rules_and_splits_its_costs(device, tmp_path):
    frame = rolling_frame()
    settings = TINY | ALL | {"folds": 3, "funding": rates_for(frame), "device": device}
    run = foxhunt_rt.train(frame, tmp_path / "run", **settings)
    test, trades = run["test"], run.trades
    assert in_regular_hours(trades["entry_time"]).all()
    assert all(test["costs"].values())
    total = (trades["gross_cash_pnl"] - trades["cash_pnl"]).sum()
    assert sum(test["costs"].values()) == pytest.approx(total)
    shown = dict(row[:2] for row in rows_of(Page.of(tmp_path / "run").panel("Costs")))
    assert {kind: float(money) for kind, money in shown.items()} == pytest.approx(
        test["costs"] | {"total": total}, rel=1e-4
    )

    again = foxhunt_rt.backtest(
        run.agents[-1], frame, start=run["folds"][-1]["test"]["start"], funding=settings["funding"]
    )
    assert again["costs"] == pytest.approx(run["folds"][-1]["test"]["costs"])
    assert warns(foxhunt_rt.backtest(run.agents[-1], frame), "trained with funding")
    with pytest.raises(InputError, match="other values of funding"):
        foxhunt_rt.train(
            frame, tmp_path / "run", resume=True, **settings | {"funding": rates_for(frame, 1)}
        )


def test_buy_and_hold_pays_to_hold_through_the_borders_of_folds():
    frame = rolling_frame()
    rules = ALL | {"funding": rates_for(frame), "daily_loss_limit": None}
    test = foxhunt_rt.train(frame, device="cpu", **TINY | rules | {"folds": 4})["test"]
    alone = held(frame, cost_bps=1, test_start=test["start"], **rules)
    assert test["buy_and_hold"]["cash_pnl"] == pytest.approx(alone["cash_pnl"])


def test_a_study_compares_arms_whose_rules_differ(tmp_path):
    frame = rolling_frame()
    arms = {"any": {}, "days": {"session": REGULAR, "flat_at_close": True}}
    study = foxhunt_rt.study(
        frame, tmp_path, arms=arms, seeds=1, funding=rates_for(frame), device="cpu", **TINY
    )
    inside = in_regular_hours(study.trades["exit_time"])
    is_ruled = (study.trades["arm"] == "days").to_numpy()
    assert inside[is_ruled].all() and not inside[~is_ruled].all()
    assert all(arm["costs"]["funding"] and arm["costs"]["fees"] for arm in study["arms"])


def test_the_command_takes_funding_and_prints_the_costs_that_were_paid(tmp_path):
    frame = round_the_clock()
    frame.to_csv(tmp_path / "bars.csv")
    rates_for(frame).rename("funding_rate").rename_axis("time").to_csv(tmp_path / "rates.csv")
    flipping(frame).rename("target").to_csv(tmp_path / "targets.csv")
    done = foxhunt(
        *("simulate", tmp_path / "targets.csv", tmp_path / "bars.csv", "--out", tmp_path / "out"),
        *("--funding", tmp_path / "rates.csv", "--set", f"session={REGULAR}"),
    )
    labels = [line.split()[0] for line in done.stdout.splitlines() if line.startswith("  ")]
    assert {"fees", "funding"} <= set(labels) and "borrowing" not in labels


@pytest.mark.parametrize(
    ("step", "settings", "words"),
    [
        ("1D", {"session": REGULAR}, "the session stopped no order"),
        ("1D", {"daily_loss_limit": 5}, "daily_loss_limit did nothing"),
        ("4h", {"session": "01:00-03:00 UTC"}, "No bar starts inside the session"),
        ("4h", {"session": "00:00-06:00 UTC"}, "run on past the session's close: 8,"),
        ("4h", {"session": "02:00-08:00 UTC"}, "start before the session's open and run into it"),
        ("4h", {"borrow_rate": 3}, "For 3%, write 0.03"),
        ("4h", {"slippage_ticks": 1, "instruments.X.tick_size": 1}, "for want of a tick_size"),
    ],
)
def test_a_rule_that_does_not_do_what_was_meant_is_warned_of(step, settings, words):
    frame = round_the_clock(step=step)
    assert warns(held(frame, **settings), words) and not warns(held(frame), words)


def test_a_session_beside_times_with_no_zone_is_warned_of():
    frame = round_the_clock(start="2024-05-01").tz_localize(None)
    assert warns(held(frame, session=REGULAR), f"pass --timezone {NEW_YORK}")
    assert not warns(held(frame, session=REGULAR, timezone=NEW_YORK), "pass --timezone")
