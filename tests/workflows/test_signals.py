"""A user's own signals, from training to the report."""

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from foxhunt_rt.layout import FEATURE_DIM, MOST_SIGNALS
from report.pages import Page, rows_of
from support.portfolios import DAYS, TEST_START, daily, universe, wandering
from support.runs import DEVICES, TINY
from workflows.test_learning import SETTINGS

DATED = TINY | {"test_start": TEST_START, "folds": 2, "device": "cpu"}


def noise(names, seed=0, days=DAYS):
    values = np.random.default_rng(seed).standard_normal((len(days), len(names)))
    return pd.DataFrame(values, days, list(names))


@pytest.mark.parametrize("device", DEVICES)
def test_an_edge_that_only_one_signal_shows_is_learnt_among_forty_idle_ones(device, tmp_path):
    days = pd.bdate_range("2000-01-03", periods=3000, tz="UTC", name="time")
    frames, tables = {}, {}
    for seed, name in enumerate("ABCDEF"):
        table = noise(["edge", "shock", *(f"idle_{n}" for n in range(40))], seed, days)
        returns = 0.01 * (0.25 * table["edge"].shift(fill_value=0) + table.pop("shock"))
        frames[name], tables[name] = daily(returns.to_numpy(), days), 1e9 + 1e-3 * table
    signals = pd.concat(tables, names=["symbol"])
    result = foxhunt_rt.train(frames, tmp_path, signals=signals, device=device, **SETTINGS)

    # Two thirds of each return come after the open, so knowing the edge earns about 0.13.
    assert result["test"]["mean_reward"] > 0.07
    assert next(iter(result["folds"][0]["forecast"]["terms"])) == "edge"
    assert rows_of(Page.of(tmp_path).panel("What the agent leans on"))[0][0] == "edge (signal)"
    assert not any("leak" in warning for warning in result["warnings"])


@pytest.mark.parametrize("change", [lambda x: 1e-20 * x, lambda x: 1e20 * x, lambda x: x + 1e10])
def test_a_signals_unit_and_level_change_no_forecast(change):
    bars, signals = wandering(0), noise("ab")
    plain, changed = (
        foxhunt_rt.train(bars, signals=each, **DATED).bars for each in (signals, change(signals))
    )
    np.testing.assert_allclose(changed["p_up"], plain["p_up"], atol=1e-4)
    assert not np.allclose(foxhunt_rt.train(bars, **DATED).bars["p_up"], plain["p_up"], atol=1e-4)


def test_the_most_signals_fit_with_gaps_wild_values_and_ones_that_start_in_the_test(tmp_path):
    signals = noise([f"s{n}" for n in range(MOST_SIGNALS)])
    signals.iloc[:400, 0] = signals.iloc[:750, 1] = np.nan
    signals.iloc[350, 2], signals["s3"] = 1e12, 1.0
    result = foxhunt_rt.train(wandering(0), tmp_path, signals=signals, **DATED | {"folds": 1})
    assert np.isfinite(result.bars["q_0"]).all()

    def forecasts(table):
        (agent,) = result.agents
        return foxhunt_rt.backtest(agent, wandering(0), signals=table, start=TEST_START).bars[
            "p_up"
        ]

    # What never moved in training taught nothing, and one wild value drowns no other.
    np.testing.assert_allclose(forecasts(signals.assign(s1=5.0, s3=9.0)), result.bars["p_up"], 1e-6)
    assert not np.allclose(forecasts(signals.assign(s2=-signals["s2"])), result.bars["p_up"], 1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_no_signals_future_changes_an_earlier_target_or_quantity(seed):
    frames, signals = universe(), noise("ab", seed)
    signals.iloc[: 360 * seed, 1] = np.nan
    time = DAYS[np.random.default_rng(seed).integers(722, 880)]
    other = signals.mask(np.tile(time <= DAYS, (2, 1)).T, 1e4 * noise("ab", 9))
    known, changed = (
        foxhunt_rt.train(frames, signals=each, **DATED | {"select_features": seed == 1}).bars
        for each in (signals, other)
    )
    pd.testing.assert_frame_equal(
        known[known["time"] < time], changed[changed["time"] < time], check_exact=True
    )
    assert seed == 1 or not known["q_0"].equals(changed["q_0"])


def test_an_agent_records_its_signals_and_their_lag_and_names_one_that_is_missing():
    bars, signals = wandering(0).join(noise(["own"], 1)), noise(["vix", "carry"])
    options = {"signals": signals, "signal_lag": "2d", "signal_columns": "own"}
    result = foxhunt_rt.train(bars, **options, **DATED | {"folds": 1})
    (agent,) = result.agents
    again = foxhunt_rt.backtest(agent, bars, signals=signals[["carry", "vix"]], start=TEST_START)
    assert again.bars.equals(result.bars)
    with pytest.raises(foxhunt_rt.InputError, match="not given: carry"):
        foxhunt_rt.backtest(agent, bars, signals=signals[["vix"]])
    with pytest.raises(foxhunt_rt.InputError, match="not given: own"):
        foxhunt_rt.backtest(agent, wandering(0), signals=signals)


def test_a_signal_that_foretells_the_next_bar_of_any_instrument_is_named(caplog):
    frames = universe()
    close = frames["ENDS"]["close"]
    signals = pd.DataFrame(
        {
            "tomorrow": close.pct_change().shift(-1) + 0.01 * noise("a")["a"],
            "centred": close.rolling(3, center=True).mean(),
            "honest": close.pct_change(),
            "level": close,
        }
    )
    foxhunt_rt.features(frames, signals=signals)
    leaks = [text for text in caplog.messages if "foretells the next bar of ENDS" in text]
    assert [text.split()[2] for text in leaks] == ["tomorrow", "centred"]


def test_features_are_by_time_or_by_symbol_and_time_with_signals_as_joined():
    frames, signals = universe(), 1e9 + noise("a")
    several = foxhunt_rt.features(frames, signals=signals, signal_lag="7d")
    one = foxhunt_rt.features(frames["LATE"], signals=signals, signal_lag="7d")
    assert (several.index.names, one.index.names) == (["symbol", "time"], ["time"])
    assert one.shape == (len(frames["LATE"]), FEATURE_DIM + 1) and "trend_16" in one
    pd.testing.assert_frame_equal(several.loc["LATE"], one)
    np.testing.assert_array_equal(one["a"], signals["a"].shift(5)[one.index])


def test_a_feature_given_back_as_a_signal_is_warned_of_unless_it_is_lagged(caplog):
    hours = pd.date_range("2024-01-01", periods=500, freq="h", tz="UTC", name="time")
    bars = wandering(0, days=hours)
    mine = foxhunt_rt.features(bars)["return_lag_0"].rename("mine")
    lagged = foxhunt_rt.features(bars, signals=mine, signal_lag="1h")
    assert not caplog.messages and np.array_equal(lagged["mine"], mine)
    foxhunt_rt.features(bars, signals=mine)
    assert sum("mine" in text and "--signal-lag" in text for text in caplog.messages) == 2


@pytest.mark.parametrize(("lag", "warned"), [(None, True), ("4h", False)])
def test_a_signal_that_was_resampled_from_the_bars_is_called_a_leak_until_lagged(lag, warned):
    bars = wandering(1, days=pd.date_range("2020", periods=5000, freq="15min", tz="UTC"))
    signal = bars["close"].pct_change().resample("4h").sum().rename("past")
    result = foxhunt_rt.simulate(bars["close"] * 0 + 1, bars, signals=signal, signal_lag=lag)
    assert any("past foretells" in text for text in result["warnings"]) == warned
