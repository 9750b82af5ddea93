import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import foxhunt_rt
from cli.shell import foxhunt
from foxhunt_rt import InputError
from foxhunt_rt.market.features import compute_features, compute_sigma
from foxhunt_rt.market.synthetic import planted_market
from report.pages import Page, without_checksums
from support.runs import market, with_another_future

BARS = market()
TIMES = pd.DatetimeIndex(BARS.time, tz="UTC")
CLOSE = pd.Series(BARS.close, TIMES)
TREND = np.sign(CLOSE.diff(20))


def test_worked_by_hand():
    prices = {"open": [10, 11, 13, 12, 15], "high": 20, "low": 5, "close": [10, 12, 12, 14, 16]}
    frame = pd.DataFrame(prices, TIMES[:5])
    targets = pd.Series([2, -0.5], TIMES[[1, 3]])
    result = foxhunt_rt.simulate(targets, frame, cost_bps=0, cost_per_unit=0.1, point_value=10)

    assert list(result.bars["position"]) == [0, 2, 2, 0]
    assert list(result.bars["pnl"]) == pytest.approx([0, -2.2, 4, 2 - 0.25 - 0.5 - 0.05])
    assert list(result.trades["exit_reason"]) == ["signal", "end"]
    assert list(result.equity["equity"]) == pytest.approx([240, 218, 258, 270])
    assert (result["start"], result["total_return"]) == (TIMES[1].isoformat(), pytest.approx(0.125))


@pytest.mark.parametrize("fold", [0, 1])
def test_a_runs_own_targets_give_that_runs_figures_and_trades(run, tmp_path, fold):
    folder, test = run.folder / f"fold-{fold}", run.summary["folds"][fold]["test"]
    options = run.summary["config"] | {"test_end": test["end"]}
    result = foxhunt_rt.simulate(folder / "bars.parquet", run.bars, tmp_path, **options)
    expected = {key: value for key, value in test.items() if not key.startswith("aux_dir")}
    assert {key: result[key] for key in expected} == expected
    assert (tmp_path / "trades.csv").read_bytes() == (folder / "trades.csv").read_bytes()
    assert result["trades"] > 0 and result["aux_dir_acc"] is None


def test_always_long_is_buy_and_hold():
    result = foxhunt_rt.simulate(pd.Series(1, TIMES[:1]), BARS, cost_bps=3)
    assert result["trades"] == 1
    np.testing.assert_allclose(result.equity["equity"], result.equity["buy_and_hold"])


@pytest.mark.parametrize("asked", [{}, {"brackets": "on"}])
def test_brackets_are_off_unless_asked_for(asked):
    result = foxhunt_rt.simulate(TREND, BARS, time_limit=3, **asked)
    assert ("timeout" in set(result.trades["exit_reason"])) == bool(asked)
    assert ("time_limit did nothing" in " ".join(result["warnings"])) != bool(asked)


@pytest.mark.parametrize("of_an_agent", [{"reward": "per_bar"}, {"hurdle": 2}])
def test_an_idle_bracket_is_named_whatever_an_agent_would_be_paid(of_an_agent):
    result = foxhunt_rt.simulate(TREND, BARS, time_limit=3, **of_an_agent)
    assert sum("time_limit did nothing" in text for text in result["warnings"]) == 1


@pytest.mark.parametrize(("size", "largest"), [(0.5, 1), (5, 5)])
def test_positions_that_are_given_never_hide_larger_targets(size, largest):
    result = foxhunt_rt.simulate(size * TREND, BARS, positions=(-1, 0, 1))
    assert result["capital"] == largest * BARS.close[20]


def test_a_strategy_that_only_resizes_is_judged_by_its_orders():
    result = foxhunt_rt.simulate(pd.Series([1, 0.5] * 500, TIMES), BARS)
    assert (result["trades"], result["orders"]) == (1, 999)
    assert "too few trades" not in result._repr_html_()


def test_the_dates_of_a_run_narrow_the_figures_and_an_earlier_target_still_holds():
    dates = {"test_start": "2020-01-02", "test_end": "2020-01-02"}
    result = foxhunt_rt.simulate(pd.Series(-1, TIMES[:1]), BARS, **dates)
    assert (result["bars"], set(result.bars["target"])) == (288, {-1})
    with pytest.raises(InputError, match="No bar is left to trade"):
        foxhunt_rt.simulate(pd.Series(1, TIMES[-1:]), BARS)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(25, 998))
def test_later_bars_and_targets_change_no_earlier_fill(cut):
    other = TREND.where(np.arange(1000) < cut, 0.3)
    before, after = (
        foxhunt_rt.simulate(*each, brackets=True).bars.set_index("time")[: TIMES[cut - 1]]
        for each in ((TREND, BARS), (other, with_another_future(BARS, cut)))
    )
    pd.testing.assert_frame_equal(before, after, check_exact=True)


def hourly(close):
    return np.sign(close.resample("1h").last().diff())


@pytest.mark.parametrize(
    ("rule", "signs"),
    [
        (lambda close: np.sign(close.diff()), []),
        (lambda close: np.sign(close.diff().shift(-1)), ["right side"]),
        (lambda close: np.sign(close.diff(30).shift(-30)), ["Sharpe ratio"]),
        (hourly, ["Sharpe ratio", "first bar"]),
        (
            lambda close: hourly(close).reindex(close.index, method="ffill"),
            ["Sharpe ratio", "first bar"],
        ),
        (lambda close: hourly(close).shift(freq="55min"), []),
    ],
)
def test_a_rule_that_has_seen_the_future_is_called_out(rule, signs):
    bars = planted_market("noise", 10_000, 0).bars
    result = foxhunt_rt.simulate(rule(bars.to_frame().set_index("time")["close"]), bars)
    found = [warning for warning in result["warnings"] if "seen the future" in warning]
    assert [sign in warning for sign, warning in zip(signs, found, strict=True)] == [True] * len(
        signs
    )


@pytest.mark.parametrize(("label", "has_seen"), [("MS", True), ("ME", False)])
def test_a_months_result_on_its_first_day_is_called_out(label, has_seen):
    frame = planted_market("noise", 1000, 0).bars.to_frame()
    frame["time"] = pd.bdate_range("2010", periods=1000, tz="UTC")
    monthly = np.sign(frame.set_index("time")["close"].resample(label).last().diff())
    assert ("first bar of" in " ".join(foxhunt_rt.simulate(monthly, frame)["warnings"])) == has_seen


def test_the_command_writes_a_backtests_files_and_speaks_of_no_agent(tmp_path):
    BARS.to_frame().to_parquet(data := tmp_path / "bars.parquet")
    TREND.rename("target").to_csv(targets := tmp_path / "targets.csv")
    done = foxhunt("simulate", targets, data, "--out", out := tmp_path / "out", "--set=cost_bps=2")
    assert done.status == 0, done.stderr
    names = "bars.parquet equity.parquet hindsight.parquet report.html summary.json trades.csv"
    assert sorted(path.name for path in out.iterdir()) == names.split()
    stored = json.loads((out / "summary.json").read_text())
    assert without_checksums(stored) == foxhunt_rt.simulate(targets, data, cost_bps=2)

    page = Page.of(out)
    assert page.headline in " ".join(done.stdout.split())
    for text in (done.stdout, page.text):
        assert "tuned on these bars" in " ".join(text.split())
        assert not any(
            word in text.replace(str(tmp_path), "") for word in ("agent", "seed", "epoch")
        )
    assert foxhunt("simulate", targets, data, "--out", out).status == 2


def test_loaded_bars_that_were_changed_are_checked_again():
    bars = foxhunt_rt.load_bars(BARS)
    assert foxhunt_rt.simulate(TREND, bars)["trades"]
    bars.close[500] = np.nan
    with pytest.raises(InputError, match="row 500: close"):
        foxhunt_rt.simulate(TREND, bars)


def test_sigma_alone_is_that_of_the_features():
    np.testing.assert_array_equal(compute_sigma(BARS), compute_features(BARS).sigma)
