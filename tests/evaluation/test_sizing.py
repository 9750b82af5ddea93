"""Sizing by risk, seen through `simulate` and checked against sums worked out here."""

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt import simulate
from support.portfolios import (
    DAYS,
    daily,
    targets_for,
    universe,
    wandering,
    wide,
    with_other_future,
)

FREE = {"cost_bps": 0}
LONG_DAYS = pd.bdate_range("1990-01-01", periods=4000, tz="UTC", name="time")


def all_long(frames):
    return pd.DataFrame({name: pd.Series(1.0, frame.index) for name, frame in frames.items()})


def equity_of(result):
    return result.equity.set_index("time")["equity"]


def yearly_volatility(equity):
    return equity.pct_change().iloc[100:].std() * np.sqrt(261)


def closes(frames):
    return pd.DataFrame({name: frame["close"] for name, frame in frames.items()})


def test_each_bars_cash_is_its_quantities_moves_less_its_own_costs():
    frames, terms = universe(), {"halts": {"point_value": 50, "cost_bps": 0, "cost_per_unit": 2}}
    result = simulate(targets_for(frames), frames, cost_bps=3, instruments=terms)
    for name, rows in result.bars.groupby("symbol", observed=True):
        value, rate, fee = (50, 0, 2) if name == "HALTS" else (1, 3e-4, 0)
        opens, close = frames[name]["open"].to_numpy(), frames[name]["close"].to_numpy()
        held = rows["quantity"].to_numpy()[:-1]  # the last bar also sells at its close
        before = np.append(0, held[:-1])
        points = before * (opens - np.roll(close, 1))[:-1] + held * (close - opens)[:-1]
        points -= np.abs(held - before) * (rate * opens[:-1] + fee)
        np.testing.assert_allclose(rows["cash_pnl"][:-1], value * points, atol=1e-7)
        assert held.any() and rows["quantity"].iloc[-1] == 0
    assert result["capital"] == 1_000_000
    assert result["cash_pnl"] == pytest.approx(result.bars["cash_pnl"].sum())
    assert result["cash_pnl"] == pytest.approx(result.trades["cash_pnl"].sum())
    assert result["net_return"] == pytest.approx(result.bars["net_return"].sum())


@pytest.mark.parametrize("sigma", [0.002, 0.03])
def test_a_target_of_one_moves_the_equity_by_the_instrument_risk(sigma):
    frames = {"A": wandering(1, sigma, LONG_DAYS)}
    result = simulate(all_long(frames), frames, sizing="risk", instrument_risk=0.08, **FREE)
    assert yearly_volatility(equity_of(result)) == pytest.approx(0.08, rel=0.05)


def test_a_year_of_hourly_bars_is_as_long_as_one_of_daily_bars():
    hours = pd.date_range("2020-01-01", periods=20_000, freq="h", tz="UTC", name="time")
    frames = {"A": wandering(1, 0.002, hours[(hours.hour < 7) & (hours.day_of_week < 5)])}
    equity = equity_of(simulate(all_long(frames), frames, sizing="risk", **FREE))
    assert equity.pct_change().iloc[200:].std() * np.sqrt(7 * 261) == pytest.approx(0.15, rel=0.05)


def test_equity_is_shared_equally_among_those_that_past_bars_show_to_be_trading():
    zigzag = 0.01 * (-1.0) ** np.arange(len(DAYS))  # whose volatility hardly changes
    frames = {
        "ALWAYS": daily(zigzag),
        "ENDS": daily(zigzag[:600], DAYS[:600]),
        "LISTS": daily(zigzag[300:], DAYS[300:]),
    }
    # A target that changes sides is resized at every close.
    targets = all_long(frames).mul((-1.0) ** np.arange(len(DAYS)), axis=0)
    result = simulate(targets, frames, instrument_risk=0.01, **FREE)
    order = wide(result.bars, "quantity")["ALWAYS"].shift(-1).abs()
    share = order * frames["ALWAYS"]["close"] / equity_of(result) * 0.01 * np.sqrt(261) / 0.01
    trading = (1 / share).round().to_numpy()
    assert set(trading[100:319]) == {2}  # the new one's volatility needs 20 bars
    assert set(trading[319:605]) == {3}  # for a week, an end cannot be told from a holiday
    assert set(trading[605:-2]) == {2}


def test_a_steady_target_is_resized_only_now_and_then():
    frames = {name: wandering(seed) for seed, name in enumerate("AB")}
    quantity = wide(simulate(all_long(frames), frames).bars, "quantity")["A"][30:-1]
    changes = quantity.pct_change().dropna()
    assert 5 < np.count_nonzero(changes) < 0.1 * len(quantity)
    assert changes[changes != 0].abs().min() > 0.09


@pytest.mark.parametrize("common", [0, 0.02])
def test_the_book_meets_its_volatility_target_however_its_instruments_move_together(common):
    rng = np.random.default_rng(0)
    shared = rng.normal(0, common, len(LONG_DAYS))
    frames = {n: daily(shared + rng.normal(0, 0.01, len(shared)), LONG_DAYS) for n in "ABCDEF"}
    result = simulate(all_long(frames), frames, volatility_target=0.2, **FREE)
    assert yearly_volatility(equity_of(result)) == pytest.approx(0.2, rel=0.06)


def test_a_book_that_was_narrow_or_flat_is_not_scaled_up_once_it_is_full():
    frames = {f"S{seed}": wandering(seed) for seed in range(16)}
    targets = all_long(frames)
    targets.iloc[:600, 1:] = targets.iloc[400:600] = 0
    returns = equity_of(simulate(targets, frames, volatility_target=0.1, **FREE)).pct_change()
    assert returns.iloc[601:621].std() * np.sqrt(261) < 0.15


def test_no_order_takes_the_book_over_its_leverage():
    frames = {name: frame for name, frame in universe().items() if name != "ENDS"}
    result = simulate(targets_for(frames), frames, volatility_target=0.3, max_leverage=1.5)
    orders = wide(result.bars, "quantity").apply(lambda own: own.dropna().shift(-1))
    leverage = (orders.abs() * closes(frames)).ffill().sum(axis=1) / equity_of(result)
    assert leverage[:-2].max() == pytest.approx(1.5)


def test_prices_that_stand_still_buy_no_vast_position():
    returns = np.random.default_rng(0).normal(0, 0.01, len(DAYS))
    returns[300:] = 0
    frames = {"A": daily(returns)}
    quantity = simulate(all_long(frames), frames, sizing="risk").bars["quantity"]
    assert quantity.max() < 12 * quantity[290]


def test_ruin_ends_trading_under_risk_but_not_in_units():
    returns = np.random.default_rng(0).normal(0, 0.001, len(DAYS))
    returns[500] = -0.3
    frames = {"A": daily(returns), "B": wandering(1)}
    targets = all_long(frames)
    targets.iloc[600:700] = 0
    ruined = simulate(targets, frames)
    assert ruined["ruined"] and ruined["total_return"] < -1
    assert not wide(ruined.bars, "quantity")[501:].any(axis=None)
    assert equity_of(ruined)[501:].nunique() == 1
    assert any("traded no more" in warning for warning in ruined["warnings"])

    units = simulate(all_long(frames), frames, sizing="units", capital=10)
    assert units["ruined"] and (wide(units.bars, "quantity")[1:-1] == 1).all(axis=None)


def test_in_units_a_portfolio_is_the_sum_of_its_instruments():
    frames = universe()
    targets = targets_for(frames)
    settings = {"instruments.CALM.point_value": 7, "brackets": True, "positions": (-2, 2)}
    whole = simulate(targets, frames, sizing="units", **settings)
    parts = [
        simulate(targets[name].dropna(), {name: frame}, **settings)
        for name, frame in frames.items()
    ]
    for key in ("cash_pnl", "capital", "trades"):
        assert whole[key] == pytest.approx(sum(part[key] for part in parts))
    assert (whole.bars["quantity"] == whole.bars["position"]).all()


def test_the_baselines_are_their_rules_at_the_same_size_and_costs():
    frames, settings = universe(), {"cost_bps": 5, "volatility_target": 0.1}
    trend = pd.DataFrame({name: np.sign(f["close"].diff(252)) for name, f in frames.items()})
    settings["test_start"] = "2002-06-01"
    other = simulate(targets_for(frames), frames, **settings)
    for key, rule in {"momentum": trend, "buy_and_hold": all_long(frames)}.items():
        own = simulate(rule, frames, **settings)
        assert other[key] == pytest.approx({name: own[name] for name in other[key]})


@pytest.mark.parametrize("seed", range(6))
def test_no_instruments_future_changes_an_earlier_quantity(seed):
    rng, frames = np.random.default_rng(seed), universe(seed)
    targets, name, time = (
        targets_for(frames, seed),
        [*frames][seed % 4],
        DAYS[rng.integers(740, 820)],
    )
    settings = {"volatility_target": 0.1, "max_leverage": 2, "brackets": seed % 2}
    # To end early is a future too, of which only the exit at the last bar may be foreseen.
    futures = with_other_future(frames[name], time, seed), frames[name].loc[:time]
    known = simulate(targets, frames, **settings).bars
    for future in futures:
        changed = simulate(targets, frames | {name: future}, **settings).bars
        before = min(time, future.index[-1])
        pd.testing.assert_frame_equal(
            *(bars[bars["time"] < before] for bars in (known, changed)), check_exact=True
        )
        assert not known.equals(changed)


def test_settings_that_do_nothing_are_named():
    frames = universe()
    settings = {"sizing": "units", "max_leverage": 2, "instruments": {"CLAM": {"cost_bps": 0}}}
    text = " ".join(simulate(targets_for(frames), frames, **settings)["warnings"])
    assert "max_leverage did nothing" in text and "settings of CLAM were not used" in text
