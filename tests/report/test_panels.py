import json

import numpy as np
import pytest

from foxhunt_rt.evaluation.statistics import wilson_interval
from foxhunt_rt.report.axes import Axis
from foxhunt_rt.report.marks import thinned
from report.pages import Page, path_of, rows_of, text_of


def test_a_runs_panels_come_in_order_and_agree_with_its_summary(copy):
    folder = copy("run")
    page, run = Page.of(folder), json.loads((folder / "summary.json").read_text())
    test = run["test"]
    assert "; ".join(page.titles) == (
        "Equity; Drawdown; The agent and the baselines; Year by year; Price and trades; What the "
        "agent leans on; Mean reward by epoch; Direction accuracy by epoch; Calibration of the "
        "direction forecast; Forecasts of each trade's outcome; Costs; Cost sensitivity; Exits by "
        "reason; Data; Settings"
    )
    equity = page.panel("Equity")
    assert f"agent {test['total_return']:+.2%}" in text_of(equity)
    assert f"buy-and-hold {test['buy_and_hold']['total_return']:+.2%}" in text_of(equity)
    assert f"ridge {test['ridge']['total_return']:+.2%}" in text_of(equity)
    assert path_of(equity, "line border").count("M") == 1
    assert f"deepest is {test['equity_drawdown']:.2%}" in text_of(page.panel("Drawdown"))
    assert sum(int(row[2]) for row in rows_of(page.panel("Exits by reason"))) == test["trades"]


def test_exits_and_outcomes_are_counted(backtest):
    happened, called = [0, 0, 0, 1, 2, -1], [0, 0, 1, 2, 2, -1]
    page = Page.of(backtest(np.zeros(6), trades=5, outcome=happened, outcome_called=called))
    stop, target = rows_of(page.panel("Exits by reason"))[1:3]
    assert stop == ["stop", "", "3", "0.0%", "-3.0000"]
    assert target == ["target", "", "2", "100.0%", "+4.0000"]
    calls = page.panel("Forecasts of each trade's outcome")
    assert list(map(" ".join, rows_of(calls))) == ["profit 2 1 0", "stop 0 0 1", "timeout 0 0 1"]
    assert "Right at 60.0% of 5 entry bars" in text_of(calls)


@pytest.mark.parametrize(
    ("net", "words"), [(0.05, "break even at 3.50 bps"), (-0.05, "no cost breaks even")]
)
def test_the_break_even_cost_is_the_gross_return_over_the_turnover(backtest, net, words):
    costs = text_of(Page.of(backtest(np.full(1000, net / 1000))).panel("Cost sensitivity"))
    assert "charged: 1.00 bps" in costs and words in costs


def test_calibration_skips_masked_labels_and_counts_one_sample_a_horizon(backtest):
    rose = np.repeat([1, 0, -1], [100, 300, 600])
    panel = Page.of(backtest(np.zeros(1000), p_up=0.85, rose=rose)).panel(
        "Calibration of the direction forecast"
    )
    x0, y0, x1, y1 = map(float, path_of(panel, "line flat dashed")[1:].split())
    x, low, _, high = map(float, path_of(panel, "line agent")[1:].replace("L", " ").split())
    shares = [(x - x0) / (x1 - x0), (low - y0) / (y1 - y0), (high - y0) / (y1 - y0)]
    assert shares == pytest.approx([0.85, *wilson_interval(0.25, 40)], abs=0.002)


@pytest.mark.parametrize("bars", [1, 2, 1000])
def test_what_cannot_be_drawn_says_why(backtest, bars):
    page = Page.of(backtest(np.zeros(bars), trades=0, ridge=np.nan))
    assert len(page.root.findall(".//p[@class='absent']")) == 4
    assert page.panel("Equity").find(".//path[@class='line ridge']") is None


def test_long_prices_get_room_for_their_labels(backtest):
    page = Page.of(backtest(np.zeros(2), trades=0, close=[1.01e-5, 1.02e-5]))
    label = next(page.panel("Price and trades").iter("text"))
    assert label.text == "0.00001010" and float(label.get("x")) >= 80


def test_thinning_keeps_the_ends_and_each_columns_extremes_in_order():
    x, y = np.arange(10_000) / 100, np.random.default_rng(0).normal(size=10_000)
    columns, (kept_x, kept_y) = y.reshape(100, 100), thinned(x, y)
    assert set(kept_y) == {y[0], y[-1], *columns.min(axis=1), *columns.max(axis=1)}
    assert (np.diff(kept_x) > 0).all()


@pytest.mark.parametrize(
    ("values", "unit", "labels"),
    [
        ([-0.004, 0.012], "percent", "0.0% 0.5% 1.0%"),
        ([1.0801, 1.0809, np.nan], "plain", "1.0802 1.0804 1.0806 1.0808"),
        ([1], "whole", "1"),
        ([1, 3], "whole", "1 2 3"),
    ],
)
def test_ticks_are_round_and_distinct(values, unit, labels):
    assert " ".join(Axis.around([values], unit).ticks.values()) == labels


def test_a_time_tick_names_the_bar_that_it_stands_at():
    times = np.arange("2021-01-04", "2021-07-01", dtype="M8[D]")
    times = times[np.is_busday(times)].astype("M8[ns]")
    ticks = {str(times[bar])[:10]: label for bar, label in Axis.of_bars(times).ticks.items()}
    assert (ticks["2021-02-01"], ticks["2021-05-03"]) == ("Feb 2021", "May 2021")
